package main

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/gateway"
	"github.com/minkedb/minke/internal/memory"
	"github.com/minkedb/minke/internal/settings"
)

func gatewayCommands(load loader) (commands []*cobra.Command) {
	for _, kind := range gatewayKinds {
		commands = append(commands, gatewayCommand(load, kind))
	}
	return commands
}

func gatewayCommand(load loader, kind gatewayKind) *cobra.Command {
	cmd := &cobra.Command{
		Use:   kind.Name + " [start]",
		Short: "Run a gateway that serves " + kind.serves,
		Long: "Runs a gateway that serves " + kind.serves + `, until SIGTERM or Ctrl-C.
It waits for its cluster, and then prints a line that starts with "ready".`,
		Example: fmt.Sprintf("  minke %s\n  minke %[1]s -p %d --bind 0.0.0.0 --group web -Dhbase.zookeeper.quorum=zk1,zk2,zk3", kind.Name, kind.Port+1),
		// HBase writes some long flags with one dash.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := parseGatewayFlags(cmd, kind.Kind, args); err != nil {
				return exitError{err, exitUsage}
			}
			if cmd.Flags().Changed("help") {
				return cmd.Help()
			}
			site, err := load()
			if err != nil {
				return err
			}
			options, err := gateway.Configure(site, kind.Kind, kind.protocol)
			if err != nil {
				return err
			}
			if options.Cluster, err = clientConfig(site); err != nil {
				return err
			}
			if options.Logger, err = settings.Logger(site, cmd.ErrOrStderr()); err != nil {
				return err
			}
			g, err := gateway.Listen(options)
			if err != nil {
				return err
			}
			memory.CollectOften(memory.Available()) // its heap is so small that Go would collect after every few replies
			return g.Run(cmd.Context(), func() {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "ready: %s gateway at %s, in group %s\n", kind.Name, g.Address, g.Group) // no reason to stop serving
			})
		},
	}
	flags := cmd.Flags()
	flags.IntP("port", "p", kind.Port, "listen on this `port`, as "+kind.PortKey)
	flags.StringP("bind", "b", "127.0.0.1", "listen on this `address`, as "+kind.BindKey)
	flags.Bool("readonly", false, "refuse every write, as "+kind.ReadOnlyKey+"; also -ro")
	flags.String("group", "default", "be listed in the group of this `name`, as "+gateway.KeyGroup)
	// A start script written for HBase keeps working. These choose among transports that
	// are all served, size pools of threads that do not exist, or place a page that does not.
	for _, flag := range []string{"f framed", "c compact", " http", " nonblocking", " hsha", " threadpool", " threadedselector"} {
		short, name, _ := strings.Cut(flag, " ")
		flags.BoolP(name, short, false, "")
		flags.Lookup(name).Hidden = true
	}
	for _, flag := range []string{"i infoport", "w workers", "m minWorkers", "s selectors", "q queue", "k keepAliveSec", "t readTimeout"} {
		short, name, _ := strings.Cut(flag, " ")
		flags.IntP(name, short, 0, "")
		flags.Lookup(name).Hidden = true
	}
	return cmd
}

// parseGatewayFlags turns the flags that stand for keys into the last of the overrides.
func parseGatewayFlags(cmd *cobra.Command, kind gateway.Kind, args []string) error {
	flags := cmd.Flags()
	args = slices.Clone(args)
	for i, arg := range args {
		if name, dashed := strings.CutPrefix(arg, "-"); arg == "-ro" {
			args[i] = "--readonly"
		} else if dashed && flags.Lookup(name) != nil {
			args[i] = "--" + name
		}
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if rest := flags.Args(); len(rest) > 0 && !slices.Equal(rest, []string{"start"}) {
		return fmt.Errorf("unexpected argument %q; SIGTERM stops a gateway", strings.Join(rest, " "))
	}
	for name, key := range map[string]string{"port": kind.PortKey, "bind": kind.BindKey, "readonly": kind.ReadOnlyKey, "group": gateway.KeyGroup} {
		if flag := flags.Lookup(name); flag.Changed {
			if _, err := parseText(flag.Value.String()); err != nil {
				return exitErrorf(exitUsage, "--%s: %w", name, err)
			}
			if err := flags.Set("define", key+"="+flag.Value.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

// innerGateways run in the process of `minke start`.
type innerGateways []*gateway.Gateway

// listenForGateways binds the ports of those that the values of --gateway name.
func listenForGateways(site *config.Config, wanted []string, logger *slog.Logger) (all innerGateways, err error) {
	for _, text := range wanted {
		name, port, hasPort := strings.Cut(text, ":")
		i := slices.IndexFunc(gatewayKinds, func(kind gatewayKind) bool { return kind.Name == name })
		number, bad := strconv.ParseUint(port, 10, 16)
		if i < 0 || hasPort && bad != nil {
			return all, exitErrorf(exitUsage, "--gateway %q: want rest, thrift or thrift2, alone or with :PORT", text)
		}
		options, err := gateway.Configure(site, gatewayKinds[i].Kind, gatewayKinds[i].protocol)
		if err != nil {
			return all, err
		}
		if options.Logger = logger; hasPort {
			options.Port = int(number)
		}
		g, err := gateway.Listen(options)
		if err != nil {
			return all, fmt.Errorf("%w or --gateway %s:PORT", err, name)
		}
		all = append(all, g)
	}
	return all, nil
}

func (all innerGateways) close() {
	for _, g := range all {
		g.Close()
	}
}

// run returns once all are ready. Its context ends with ctx or when one fails, and stop
// has them finish their calls.
func (all innerGateways) run(ctx context.Context, cluster client.Config) (_ context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	running, ctx := errgroup.WithContext(ctx)
	var starting sync.WaitGroup
	for _, g := range all {
		g.Cluster = cluster
		starting.Add(1)
		running.Go(func() error {
			ready := sync.OnceFunc(starting.Done)
			defer ready()
			return g.Run(ctx, ready)
		})
	}
	starting.Wait()
	return ctx, func() error {
		cancel()
		return running.Wait()
	}
}

// String is what the line "ready" says of them.
func (all innerGateways) String() string {
	var text strings.Builder
	for _, g := range all {
		text.WriteString("; " + g.Kind.Name + " gateway at " + g.Address)
	}
	return text.String()
}
