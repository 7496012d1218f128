package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/split"
)

func createCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create TABLE FAMILY[:KEY=VALUE,...]...",
		Short: "Create a table",
		Long:  "Create a table. The keys are HBase's, such as VERSIONS, TTL (in seconds) and BLOOMFILTER.",
		Example: `  minke table create pets f
  minke table create events d:VERSIONS=3,TTL=86400 meta --split g --split '\x80' --set DURABILITY=ASYNC_WAL
  minke table create hashes f --presplit hex --regions 16`,
		Args: arguments(2, -1),
	}
	var splits splitFlags
	splits.add(cmd)
	settings := setFlag(cmd)
	return operator(load, cmd, func(args []string) (action, error) {
		table, err := parseTable(args, *settings)
		if err != nil {
			return nil, err
		}
		keys, err := splits.keys()
		return func(ctx context.Context, c *client.Client) (report, error) {
			defer showProgress(cmd.ErrOrStderr(), "creating "+escape(table.Name)).stop()
			return done(table.Name, "create"), c.CreateTable(ctx, table, keys...)
		}, err
	})
}

// splitFlags are the ways to give a new table its regions.
type splitFlags struct {
	rows        []string
	file        string
	algorithm   split.Algorithm
	regions     int
	first, last []byte
}

func (s *splitFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&s.rows, "split", nil, "start a region at this `row`; can be repeated")
	flags.Func("split-file", "start a region at each row in this `file`, which has one a line", once(&s.file, parseText))
	flags.Func("presplit", "make regions of equal width for rows that start with `hex|decimal|uniform` keys", once(&s.algorithm, parseAlgorithm))
	flags.Func("regions", "the `number` of regions for --presplit", once(&s.regions, parseCount))
	flags.Func("first-row", "the lowest `row` for --presplit", once(&s.first, parseKey))
	flags.Func("last-row", "the highest `row` for --presplit", once(&s.last, parseKey))
	cmd.MarkFlagsMutuallyExclusive("split", "split-file", "presplit")
	cmd.MarkFlagsRequiredTogether("presplit", "regions")
	completeFlag(cmd, "presplit", oneOf("hex", "decimal", "uniform"))
}

func (s *splitFlags) keys() ([][]byte, error) {
	switch {
	case s.algorithm != nil:
		keys, err := s.algorithm(s.regions, s.first, s.last)
		if err != nil {
			return nil, exitError{err, exitUsage}
		}
		return keys, nil
	case s.first != nil || s.last != nil:
		return nil, exitErrorf(exitUsage, "--first-row and --last-row need --presplit")
	case s.file != "":
		return readKeyFile(s.file)
	}
	return parseEach(s.rows, parseKey)
}

func readKeyFile(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	keys, err := split.ReadKeys(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// parseAlgorithm also takes RegionSplitter's names.
func parseAlgorithm(text string) (split.Algorithm, error) {
	switch strings.ToLower(text) {
	case "hex", "hexstringsplit":
		return split.HexString, nil
	case "decimal", "decimalstringsplit":
		return split.DecimalString, nil
	case "uniform", "uniformsplit":
		return split.Uniform, nil
	}
	return nil, errors.New("want hex, decimal or uniform")
}

func alterCommand(load loader) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE [FAMILY[:KEY=VALUE,...]...]",
		Short: "Change a table's settings, and add, change or drop families",
		Long:  "Change a table in one step, while it is served. A family that the table lacks is added.\nSettings that are not named stay as they are.",
		Example: `  minke table alter pets f:VERSIONS=5,COMPRESSION=SNAPPY photos
  minke table alter pets --set MAX_FILESIZE=1073741824 --unset f:TTL --drop-family photos`,
		Args: arguments(1, -1),
	}
	settings := setFlag(cmd)
	unset := cmd.Flags().StringArray("unset", nil, "remove the table's `KEY`, or a FAMILY:KEY; can be repeated")
	drop := cmd.Flags().StringArray("drop-family", nil, "remove this `family` and its data; can be repeated")
	completeFlag(cmd, "drop-family", fromCluster(load, familyNames))
	return operator(load, cmd, func(args []string) (action, error) {
		if len(args)+len(*settings)+len(*unset)+len(*drop) == 1 {
			return nil, exitErrorf(exitUsage, "nothing to change: name a family, or give --set, --unset or --drop-family")
		}
		changes, err := parseTable(args, *settings)
		return func(ctx context.Context, c *client.Client) (report, error) {
			defer showProgress(cmd.ErrOrStderr(), "altering "+escape(args[0])).stop()
			table, err := c.DescribeTable(ctx, args[0])
			if err != nil {
				return report{}, err
			}
			if err := alter(&table, changes, *unset, *drop); err != nil {
				return report{}, err
			}
			return done(args[0], "alter"), c.AlterTable(ctx, table)
		}, err
	})
}

func alter(table *client.Table, changes client.Table, unset, drop []string) error {
	for _, text := range unset {
		if err := unsetKey(table, text); err != nil {
			return err
		}
	}
	table.Attributes = merged(table.Attributes, changes.Attributes)
	for _, f := range changes.Families {
		if i, err := familyIndex(table, escape(f.Name)); err == nil {
			table.Families[i].Attributes = merged(table.Families[i].Attributes, f.Attributes)
		} else {
			table.Families = append(table.Families, f)
		}
	}
	for _, name := range drop {
		i, err := familyIndex(table, name)
		if err != nil {
			return err
		}
		table.Families = slices.Delete(table.Families, i, i+1)
	}
	return nil
}

// unsetKey takes KEY or FAMILY:KEY. A key that is not set is an error, as it is likely mistyped.
func unsetKey(table *client.Table, text string) error {
	typed, layers := text, []map[string]string{table.Attributes, table.Configuration}
	if family, rest, ok := strings.Cut(text, ":"); ok {
		i, err := familyIndex(table, family)
		if err != nil {
			return err
		}
		typed, layers = rest, []map[string]string{table.Families[i].Attributes, table.Families[i].Configuration}
	}
	// Other clients store keys in any case, such as coprocessor$1.
	for _, key := range []string{string(cell.Unescape(typed)), settingKey(typed)} {
		found := false
		for _, layer := range layers {
			if _, ok := layer[key]; ok {
				delete(layer, key)
				found = true
			}
		}
		if found {
			return nil
		}
	}
	return fmt.Errorf("table %s has no setting %s", table.Name, text)
}

func familyIndex(table *client.Table, escaped string) (int, error) {
	i := slices.IndexFunc(table.Families, func(f client.Family) bool { return f.Name == string(cell.Unescape(escaped)) })
	if i < 0 {
		return 0, fmt.Errorf("table %s has no family %s", table.Name, escaped)
	}
	return i, nil
}

func merged(old, changes map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, old)
	maps.Copy(all, changes)
	return all
}

func setFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("set", nil, "give the table a `KEY=VALUE`; can be repeated")
}

// parseTable reads a table's name and families, and its settings.
func parseTable(args, settings []string) (table client.Table, err error) {
	table.Name = args[0]
	if table.Families, err = parseEach(args[1:], parseFamily); err == nil {
		table.Attributes, err = parseAttributes(settings)
	}
	return table, err
}

func parseFamily(text string) (family client.Family, err error) {
	name, settings, ok := strings.Cut(text, ":")
	if strings.ContainsAny(name, "=,") {
		return family, exitErrorf(exitUsage, "%q is not FAMILY or FAMILY:KEY=VALUE,...", text)
	}
	if family.Name = string(cell.Unescape(name)); ok {
		family.Attributes, err = parseAttributes(strings.Split(settings, ","))
	}
	return family, err
}

func parseAttributes(pairs []string) (map[string]string, error) {
	attributes := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = settingKey(key); !ok || key == "" {
			return nil, exitErrorf(exitUsage, "%q is not KEY=VALUE", pair)
		}
		attributes[key] = string(cell.Unescape(value))
	}
	return attributes, nil
}

func settingKey(text string) string {
	key := string(cell.Unescape(strings.TrimSpace(text)))
	// A server would keep versions=3 as an application's own attribute, without effect.
	if !strings.Contains(key, ".") {
		key = strings.ToUpper(key)
	}
	return key
}
