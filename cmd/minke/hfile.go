package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/hfile"
	"github.com/minkedb/minke/internal/cell"
)

// hfileCache bounds the index blocks that a dump keeps.
const hfileCache = 4 << 20

func hfileCommand() *cobra.Command {
	return group("hfile", "Read a data file of Minke's or HBase's, without a server",
		"  minke hfile info FILE\n  minke hfile dump FILE", hfileDumpCommand(), hfileInfoCommand())
}

func withHFile(path string, use func(*hfile.Reader) error) error {
	// Opening a pipe would block, so this comes first.
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !stat.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file, so not an HFile", path)
	case stat.Size() == 0:
		return fmt.Errorf("%s is empty, so not an HFile", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	r, err := hfile.Open(file, stat.Size(), path, hfile.NewCache(hfileCache))
	if err == nil {
		err = use(r)
	}
	return errors.Join(err, file.Close())
}

func hfileDumpCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "dump FILE",
		Short: "Print every cell of a data file",
		Long: `Print one line for each cell: row/family:qualifier/timestamp/Type value.
Bytes other than printable ASCII, and the backslash, are written as \xNN.
At a damaged block the output stops, and the command fails.`,
		Example: "  minke hfile dump FILE | grep /DeleteFamily",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			out := buffered(cmd.OutOrStdout())
			err := withHFile(args[0], func(r *hfile.Reader) error { return dumpHFile(cmd.Context(), r, out, asJSON) })
			return cmp.Or(err, out.Flush())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON Lines: one object for each cell")
	return cmd
}

func dumpHFile(ctx context.Context, r *hfile.Reader, out *bufio.Writer, asJSON bool) error {
	var it hfile.Iterator
	it.Reset(r, hfile.ReadOptions{})
	run, _, err := it.Seek(cell.FirstOnRow(nil, nil))
	for ; run != nil; run, err = it.Next() {
		for i := 0; i < run.Len() && err == nil; i++ {
			line := out.AvailableBuffer()
			if asJSON {
				line = append(line, '{')
			}
			_, err = out.Write(appendStored(line, run.Cell(i), asJSON))
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return err
}

// An hfileRecord is what `hfile info` prints. What a file does not record is left out.
type hfileRecord struct {
	Version          string `json:"version"`
	Size             int64  `json:"size"`
	Compression      string `json:"compression"`
	Encoding         string `json:"encoding"`
	Bloom            string `json:"bloom"`
	BloomPrefix      int    `json:"bloom_prefix,omitzero"`
	Checksum         string `json:"checksum"`
	BytesPerChecksum int    `json:"bytes_per_checksum"`
	IndexLevels      int    `json:"index_levels"`
	Cells            int64  `json:"cells"`
	Markers          int64  `json:"markers"`
	DataSize         int64  `json:"data_size"`
	Tags             bool   `json:"tags"`
	CompressedTags   bool   `json:"compressed_tags"`
	FirstRow         string `json:"first_row,omitzero"`
	LastRow          string `json:"last_row,omitzero"`
	MinTimestamp     *int64 `json:"min_timestamp,omitzero"`
	MaxTimestamp     *int64 `json:"max_timestamp,omitzero"`
	MaxSequence      uint64 `json:"max_sequence"`
	Major            bool   `json:"major"`
	Created          string `json:"created,omitzero"`
	Table            string `json:"table,omitzero"`
	Family           string `json:"family,omitzero"`
	Region           string `json:"region,omitzero"`
}

func hfileInfoCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "info FILE",
		Short:   "Check a data file, and print its format and what it says of its cells",
		Long:    "Print a data file's format and what it says of its cells. Then read all of it, and fail if any is damaged.",
		Example: "  minke hfile info FILE --json",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withHFile(args[0], func(r *hfile.Reader) error {
				if err := describeHFile(r).report().print(cmd.OutOrStdout(), asJSON); err != nil {
					return err
				}
				return r.Verify()
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func describeHFile(r *hfile.Reader) hfileRecord {
	d, info := r.Describe(), r.Info()
	record := hfileRecord{
		Version: fmt.Sprintf("%d.%d", d.MajorVersion, d.MinorVersion), Size: d.Size, IndexLevels: d.IndexLevels,
		Compression: d.Compression.String(), Encoding: d.Encoding.String(), Bloom: d.Bloom.String(), BloomPrefix: d.BloomPrefix,
		Checksum: d.Checksum.String(), BytesPerChecksum: d.BytesPerChecksum,
		Cells: info.Cells, Markers: info.Markers, DataSize: info.DataSize, Tags: info.HasTags, CompressedTags: !d.PlainTags,
		FirstRow: cell.Escape(info.FirstRow), LastRow: cell.Escape(info.LastRow), MaxSequence: info.MaxSeq, Major: info.Major,
		Table: cell.Escape([]byte(info.Table)), Family: cell.Escape([]byte(info.Family)), Region: cell.Escape([]byte(info.Region)),
	}
	if info.Cells > 0 && (info.MinTime != cell.Oldest || info.MaxTime != cell.Latest) {
		record.MinTimestamp, record.MaxTimestamp = &info.MinTime, &info.MaxTime
	}
	if info.Created != 0 {
		record.Created = time.UnixMilli(info.Created).UTC().Format(time.RFC3339)
	}
	return record
}

// report has a line for each field, under its name in JSON.
func (r hfileRecord) report() report {
	var text strings.Builder
	for field, value := range reflect.ValueOf(r).Fields() {
		if name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitzero"); !optional || !value.IsZero() {
			text.WriteString(columns(name, reflect.Indirect(value)))
		}
	}
	return report{r, text.String()}
}
