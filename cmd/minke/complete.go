package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
)

// completionTimeout bounds how long the Tab key may hang a shell.
const completionTimeout = 2 * time.Second

// addCompletions teaches the shell each command's arguments, by the words of its usage line.
func addCompletions(cmd *cobra.Command, load loader) {
	for _, child := range cmd.Commands() {
		addCompletions(child, load)
	}
	if cmd.HasSubCommands() || cmd.ValidArgsFunction != nil {
		return
	}
	words := strings.Fields(cmd.Use)[1:]
	table := max(0, slices.IndexFunc(words, func(word string) bool { return strings.Trim(word, "[].") == "TABLE" }))
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		word := ""
		if n := len(words); len(args) < n || n > 0 && strings.Contains(words[n-1], "...") {
			word = strings.Trim(words[min(len(args), n-1)], "[].")
		}
		switch word {
		case "TABLE":
			return fromCluster(load, tableNames)(cmd, args, typed)
		case "REGION":
			return fromCluster(load, regionNames)(cmd, args[table:], typed)
		case "SERVER":
			return fromCluster(load, serverNames)(cmd, args, typed)
		case "SNAPSHOT":
			return fromCluster(load, snapshotNames)(cmd, args, typed)
		case "COLUMN":
			return fromCluster(load, familyNames)(cmd, args[table:], typed)
		case "DIR":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case "FILE":
			return nil, cobra.ShellCompDirectiveDefault
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeFlag takes a flag that the command has just defined.
func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func oneOf(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}

// fromCluster offers the names that list finds, and none if the cluster does not answer.
func fromCluster(load loader, list func(context.Context, *client.Client, []string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		err := withClient(cmd, load, func(ctx context.Context, c *client.Client) (err error) {
			names, err = list(ctx, c, args)
			return err
		})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names = slices.DeleteFunc(mapped(names, escape), func(name string) bool { return !strings.HasPrefix(name, typed) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func tableNames(ctx context.Context, c *client.Client, _ []string) ([]string, error) {
	return c.ListTables(ctx)
}

func serverNames(ctx context.Context, c *client.Client, _ []string) ([]string, error) {
	return c.Servers(ctx)
}

func regionNames(ctx context.Context, c *client.Client, args []string) ([]string, error) {
	regions, err := c.Regions(ctx, args[0])
	return mapped(regions, func(r client.Region) string { return r.Encoded }), err
}

func familyNames(ctx context.Context, c *client.Client, args []string) ([]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	table, err := c.DescribeTable(ctx, args[0])
	return mapped(table.Families, func(f client.Family) string { return f.Name }), err
}
