package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"iter"
	"strconv"
	"sync"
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
// stored byte is spelled as by cell.Escape.
type cellPrinter struct {
	json, counters bool
	// types adds a column to the table for telling values from delete markers.
	types bool

	out *bufio.Writer
	// table is nil until its header has been added.
	table *aligner
}

// appendCellJSON ends a line that has the start of a JSON object with a cell of a row.
func appendCellJSON(line, row []byte, c client.Cell) []byte {
	line = append(cell.AppendQuoted(append(line, `"row":`...), row), ',')
	return append(cell.AppendMembers(line, c.Family, c.Qualifier, c.Timestamp, c.Type, c.Value), "}\n"...)
}

// appendStored ends a line with a cell from a file or a log.
func appendStored(line []byte, c cell.Cell, asJSON bool) []byte {
	if !asJSON {
		return append(c.AppendString(line), '\n')
	}
	return appendCellJSON(line, c.Row(), client.Cell{Family: c.Family(), Qualifier: c.Qualifier(), Timestamp: c.Timestamp(), Type: c.Type(), Value: c.Value()})
}

func (p *cellPrinter) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&p.json, "json", false, "print JSON Lines: one object for each cell")
	cmd.Flags().BoolVar(&p.counters, "counters", false, "print values of eight bytes as decimal numbers")
}

func (p *cellPrinter) open(w io.Writer) { p.out = buffered(w) }

func (p *cellPrinter) print(row client.Row) (err error) {
	for _, c := range row.Cells {
		if p.counters && len(c.Value) == 8 {
			c.Value = strconv.AppendInt(nil, int64(binary.BigEndian.Uint64(c.Value)), 10)
		}
		if p.json {
			_, err = p.out.Write(appendCellJSON(append(p.out.AvailableBuffer(), '{'), row.Key, c))
		} else if p.tabulate(row.Key, c); p.table.size() >= alignBytes {
			err = p.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *cellPrinter) tabulate(row []byte, c client.Cell) {
	if p.table == nil && p.types {
		p.table = newAligner("ROW", "COLUMN", "TIMESTAMP", "TYPE", "VALUE")
	} else if p.table == nil {
		p.table = newAligner("ROW", "COLUMN", "TIMESTAMP", "VALUE")
	}
	t := p.table
	t.add(cell.AppendEscaped(t.text, row))
	t.add(cell.AppendEscaped(append(cell.AppendEscaped(t.text, c.Family), ':'), c.Qualifier))
	t.add(strconv.AppendInt(t.text, c.Timestamp, 10))
	if p.types {
		t.add(append(t.text, c.Type.String()...))
	}
	t.add(cell.AppendEscaped(t.text, c.Value))
}

func (p *cellPrinter) flush() error {
	if p.table != nil {
		p.table.drain(p.out)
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
