package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/axiomhq/hyperloglog"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/typed"
)

// A Measure asks about the values of one column.
type Measure struct {
	Family, Qualifier []byte
	// Type, unless empty, asks for Sum, Min and Max. It is tinyint, smallint, int, bigint,
	// float, double or decimal, as Java's Bytes.toBytes stores them; or text, for numbers
	// that are spelled out. An empty value is passed over, and any other misfit is an error.
	Type     string
	Distinct bool
}

func (m Measure) in(c Column) bool {
	return bytes.Equal(c.Family, m.Family) && (c.Qualifier == nil || bytes.Equal(c.Qualifier, m.Qualifier))
}

// A Summary answers a Measure.
type Summary struct {
	// Values counts the column's cells.
	Values int64
	// Sum, Min and Max are in decimal digits, and empty if there was no number. Only a
	// sum of floats is rounded.
	Sum, Min, Max string
	// Distinct estimates how many of the values differ, with a standard error of 0.8%.
	Distinct int64
}

// Summarize measures the cells that a scan would return, so a scan that names Columns must
// name the measured ones. The servers do that in one pass, several regions at once, and take
// as long as ctx allows. HBase cannot.
func (c *Client) Summarize(ctx context.Context, table string, scan Scan, measures ...Measure) ([]Summary, error) {
	if scan.Limit != 0 {
		return nil, invalidError{errors.New("a summary cannot stop after a number of rows")}
	}
	wanted, merges := make([]*pb.Measure, len(measures)), make([]summaryMerge, len(measures))
	// Reading only the measured columns is quicker, where the others have no say in the result.
	named := scan.Columns
	narrow := len(named) == 0 && !scan.Raw && !scan.filtered() && scan.StoreOffset == 0 && scan.StoreLimit == 0
	for i, m := range measures {
		if len(named) > 0 && !slices.ContainsFunc(named, m.in) {
			return nil, invalid("the column %s:%s is not among those that are read; name it too, or name none", cell.Escape(m.Family), cell.Escape(m.Qualifier))
		}
		wanted[i] = &pb.Measure{Family: pb.Present(m.Family), Qualifier: pb.Present(m.Qualifier), Distinct: &m.Distinct}
		if m.Type != "" {
			var err error
			if merges[i].kind, err = typed.ParseNumber(m.Type); err != nil {
				return nil, invalidError{err}
			}
			wanted[i].Type = &m.Type
		}
		if narrow {
			scan.Columns = append(slices.Clip(scan.Columns), Column{wanted[i].Family, wanted[i].Qualifier})
		}
	}
	var mu sync.Mutex
	err := c.aggregate(ctx, table, scan, func(ctx context.Context, l *location, part *pb.Scan) error {
		var response pb.SummarizeResponse
		if err := c.callAggregate(ctx, l, part, "Summarize", &pb.SummarizeRequest{Scan: part, Measures: wanted}, &response); err != nil {
			return err
		}
		if len(response.Summaries) != len(merges) {
			return fmt.Errorf("%s gave %d summaries for %d columns", l.server, len(response.Summaries), len(merges))
		}
		mu.Lock()
		defer mu.Unlock()
		for i, s := range response.Summaries {
			if err := merges[i].add(s); err != nil {
				return fmt.Errorf("the summary from %s: %w", l.server, err)
			}
		}
		return nil
	})
	if errors.Is(err, exception.UnknownProtocol) {
		err = fmt.Errorf("only Minke's servers summarize columns: %w", err)
	}
	if err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(merges))
	for i := range merges {
		m := &merges[i]
		summaries[i] = Summary{m.values, m.totals.Sum, m.totals.Min, m.totals.Max, min(m.values, int64(m.sketch.Estimate()))}
	}
	return summaries, nil
}

// A summaryMerge joins the regions' summaries of a column.
type summaryMerge struct {
	kind   typed.Type
	values int64
	totals typed.Totals
	sketch hyperloglog.Sketch
}

func (m *summaryMerge) add(s *pb.Summary) (err error) {
	m.values += int64(s.GetValues())
	m.totals, err = m.kind.Merge([]typed.Totals{m.totals, {Sum: s.GetSum(), Min: s.GetMin(), Max: s.GetMax()}})
	if err != nil || s.Sketch == nil {
		return err
	}
	var sketch hyperloglog.Sketch
	if err := sketch.UnmarshalBinary(s.Sketch); err != nil {
		return err
	}
	return m.sketch.Merge(&sketch)
}
