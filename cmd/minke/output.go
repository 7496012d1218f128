package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"strconv"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
)

// alignBytes is about how much of a table is held back so that its columns line up.
const alignBytes = 32 << 10

// holdBack is the longest that a row waits for others to line up with. It is a variable
// for the tests that compare a table's spacing.
var holdBack = time.Second / 2

func buffered(w io.Writer) *bufio.Writer { return bufio.NewWriterSize(w, 64<<10) }

// A cellPrinter writes one line for each cell, as a table or as JSON Lines. Every
// stored byte goes through cell.Escape.
type cellPrinter struct {
	json, counters bool
	// types adds a column to the table for telling values from delete markers.
	types bool

	out     *bufio.Writer
	table   *tabwriter.Writer
	pending int
}

type cellRecord struct {
	Row       string `json:"row"`
	Family    string `json:"family"`
	Qualifier string `json:"qualifier"`
	Timestamp int64  `json:"timestamp"`
	Type      string `json:"type"`
	Value     string `json:"value"`
}

func cellRecordOf(c cell.Cell) cellRecord {
	return cellRecord{cell.Escape(c.Row()), cell.Escape(c.Family()), cell.Escape(c.Qualifier()), c.Timestamp(), c.Type().String(), cell.Escape(c.Value())}
}

func (p *cellPrinter) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.json, "json", false, "print JSON Lines: one object for each cell")
	cmd.Flags().BoolVar(&p.counters, "counters", false, "print values of eight bytes as decimal numbers")
}

func (p *cellPrinter) open(w io.Writer) { p.out = buffered(w) }

func (p *cellPrinter) print(row client.Row) error {
	key := cell.Escape(row.Key)
	for _, c := range row.Cells {
		r := cellRecord{key, cell.Escape(c.Family), cell.Escape(c.Qualifier), c.Timestamp, c.Type.String(), cell.Escape(c.Value)}
		if p.counters && len(c.Value) == 8 {
			r.Value = strconv.FormatInt(int64(binary.BigEndian.Uint64(c.Value)), 10)
		}
		if err := p.record(r); err != nil {
			return err
		}
	}
	return nil
}

func (p *cellPrinter) record(r cellRecord) error {
	if p.json {
		return printJSON(p.out, r)
	}
	if p.table == nil {
		p.table = tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
		if err := p.line("ROW", "COLUMN", "TIMESTAMP", "TYPE", "VALUE"); err != nil {
			return err
		}
	}
	return p.line(r.Row, r.Family+":"+r.Qualifier, strconv.FormatInt(r.Timestamp, 10), r.Type, r.Value)
}

func (p *cellPrinter) line(row, column, timestamp, kind, value string) error {
	if p.types {
		value = kind + "\t" + value
	}
	n, err := fmt.Fprintf(p.table, "%s\t%s\t%s\t%s\n", row, column, timestamp, value)
	if p.pending += n; err != nil || p.pending < alignBytes {
		return err
	}
	return p.flush()
}

func (p *cellPrinter) flush() error {
	if p.pending = 0; p.table != nil {
		if err := p.table.Flush(); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

// printOnly writes a row that is the whole output.
func (p *cellPrinter) printOnly(w io.Writer, row client.Row) error {
	p.open(w)
	if err := p.print(row); err != nil {
		return err
	}
	return p.flush()
}

// printAll writes rows that are the whole output, also while the next is slow to come.
// What came before an error is written too.
func (p *cellPrinter) printAll(w io.Writer, rows iter.Seq2[client.Row, error]) (err error) {
	p.open(w)
	var mu sync.Mutex
	var due *time.Timer
	flush := func() error {
		mu.Lock()
		defer mu.Unlock()
		if due != nil {
			due.Stop()
			due = nil
		}
		return p.flush()
	}
	defer func() { err = cmp.Or(err, flush()) }()
	for row, err := range rows {
		if err != nil {
			return err
		}
		mu.Lock()
		if due == nil {
			due = time.AfterFunc(holdBack, func() { _ = flush() }) // p.out keeps its error for the next write.
		}
		err = p.print(row)
		mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
