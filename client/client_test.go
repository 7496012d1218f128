package client_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/minketest"
)

type b = []byte

// A fixture is a table of the families f and g, split at "c" and "f".
type fixture struct {
	*client.Client
	t     *testing.T
	ctx   context.Context
	table string
}

func connect(t *testing.T, config client.Config) *client.Client {
	c, err := client.Connect(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func newFixture(t *testing.T) fixture {
	f := fixture{connect(t, client.Config{ZooKeeper: []string{minketest.Start(t).ZooKeeper}}), t, t.Context(), t.Name()}
	require.NoError(t, f.CreateTable(f.ctx, client.Table{
		Name:       f.table,
		Attributes: map[string]string{"coprocessor$1": "|org.apache.hadoop.hbase.coprocessor.AggregateImplementation||"},
		Families:   []client.Family{{Name: "f", Attributes: map[string]string{"VERSIONS": "5"}}, {Name: "g"}},
	}, b("f"), b("c")))
	return f
}

// put makes a put of columns spelled "family:qualifier", each with itself as its value.
func put(row string, timestamp int64, columns ...string) client.Put {
	p := client.Put{Row: b(row)}
	for _, column := range columns {
		family, qualifier, _ := strings.Cut(column, ":")
		p.Values = append(p.Values, client.Value{Family: b(family), Qualifier: b(qualifier), Value: b(column), Timestamp: &timestamp})
	}
	return p
}

func (f fixture) apply(operations ...client.Operation) {
	_, err := f.Batch(f.ctx, f.table, operations...)
	require.NoError(f.t, err)
}

// fill writes the rows "a" to "h", of three cells each.
func (f fixture) fill() {
	for _, row := range "abcdefgh" {
		f.apply(put(string(row), 1, "f:1", "f:2", "g:3"))
	}
}

func (f fixture) cells(row string, q client.Query) string {
	got, err := f.Get(f.ctx, f.table, client.Get{Row: b(row), Query: q})
	require.NoError(f.t, err)
	var cells []string
	for _, c := range got.Cells {
		cells = append(cells, fmt.Sprintf("%s:%s@%d", c.Family, c.Qualifier, c.Timestamp))
	}
	return strings.Join(cells, " ")
}

// scan spells each Row as its key and its qualifiers, and calls between after each.
func (f fixture) scan(s client.Scan, between func(n int)) string {
	var rows []string
	for row, err := range f.Scan(f.ctx, f.table, s) {
		require.NoError(f.t, err)
		text := string(row.Key)
		for _, c := range row.Cells {
			text += string(c.Qualifier)
		}
		if rows = append(rows, text); between != nil {
			between(len(rows))
		}
	}
	return strings.Join(rows, " ")
}

func TestConnect(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, nothing := minketest.Start(t), listener.Addr().String()
	_, err = client.Connect(t.Context(), client.Config{ZooKeeper: []string{nothing}, Timeout: 50 * time.Millisecond})
	require.ErrorContains(t, err, "did not answer in time")
	require.NoError(t, listener.Close())
	for _, config := range []client.Config{{ZooKeeper: []string{nothing}}, {Registry: []string{nothing}}} {
		_, err := client.Connect(t.Context(), config)
		require.ErrorContains(t, err, nothing)
		require.ErrorContains(t, err, "refused")
	}
	_, err = client.Connect(t.Context(), client.Config{ZooKeeper: []string{server.ZooKeeper}, ZNode: "/other"})
	require.ErrorContains(t, err, "/other/meta-region-server")

	for _, config := range []client.Config{{ZooKeeper: []string{nothing, server.ZooKeeper}}, {Registry: []string{nothing, server.Address}}} {
		c := connect(t, config)
		meta, err := c.DescribeTable(t.Context(), "hbase:meta")
		require.NoError(t, err)
		require.Equal(t, "info", meta.Families[0].Name)
		exists, err := c.Exists(t.Context(), "hbase:namespace", client.Get{Row: b("default")})
		require.NoError(t, err)
		require.True(t, exists)

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		_, err = c.ListTables(ended)
		require.ErrorIs(t, err, context.Canceled)
		c.Close()
		_, err = c.ListTables(t.Context())
		require.ErrorIs(t, err, client.ErrClosed)
	}
}

func TestTableLife(t *testing.T) {
	f := newFixture(t)
	table, err := f.DescribeTable(f.ctx, f.table)
	require.NoError(t, err)
	require.Equal(t, "5", table.Families[0].Attributes["VERSIONS"])
	require.ErrorIs(t, f.CreateTable(f.ctx, table), client.ErrTableExists)
	names, err := f.ListTables(f.ctx)
	require.NoError(t, err)
	require.Contains(t, names, f.table)
	regions, err := f.Regions(f.ctx, f.table)
	require.NoError(t, err)
	require.Len(t, regions, 3)
	require.Equal(t, "c f", fmt.Sprintf("%s %s", regions[1].Start, regions[1].End))

	f.fill()
	require.NoError(t, f.FlushTable(f.ctx, f.table))
	require.ErrorIs(t, f.DeleteTable(f.ctx, f.table), client.ErrTableNotDisabled)
	require.NoError(t, f.DisableTable(f.ctx, f.table))
	require.ErrorIs(t, f.Put(f.ctx, f.table, put("a", 1, "f:1")), client.ErrTableDisabled)
	_, err = f.Batch(f.ctx, f.table, put("d", 1, "f:1"))
	require.ErrorIs(t, err, client.ErrTableDisabled)
	require.NoError(t, f.DeleteTable(f.ctx, f.table))

	require.ErrorIs(t, f.Put(f.ctx, f.table, put("a", 1, "f:1")), client.ErrTableNotFound)
	_, err = f.DescribeTable(f.ctx, f.table)
	require.ErrorIs(t, err, client.ErrTableNotFound)
	_, err = f.Regions(f.ctx, f.table)
	require.ErrorIs(t, err, client.ErrTableNotFound)
	_, err = f.Count(f.ctx, f.table, client.Scan{})
	require.ErrorIs(t, err, client.ErrTableNotFound)

	// The cache still holds a region of the old table.
	require.NoError(t, f.CreateTable(f.ctx, table, b("h")))
	f.apply(put("g", 1, "f:1"), put("h", 1, "f:2"))
	require.Equal(t, "g1 h2", f.scan(client.Scan{}, nil))
}

func TestGetAndDelete(t *testing.T) {
	f := newFixture(t)
	for timestamp := range int64(4) {
		require.NoError(t, f.Put(f.ctx, f.table, put("r", timestamp, "f:a", "f:b")))
	}
	f.apply(put("r", 1, "g:"))
	all := client.Query{Versions: client.AllVersions}
	for want, q := range map[string]client.Query{
		"f:a@3 f:b@3 g:@1": {NoCacheBlocks: true},
		"f:b@3 f:b@2":      {Columns: []client.Column{{Family: b("f"), Qualifier: b("b")}}, Versions: 2},
		"f:a@3 f:b@3":      {Columns: []client.Column{{Family: b("f"), Qualifier: b("b")}, {Family: b("f")}}},
		"f:a@0 f:b@0":      {TimeRange: client.TimeRange{To: 1}},
		"f:a@1 f:b@1 g:@1": {FamilyTimeRanges: map[string]client.TimeRange{"f": {From: 1, To: 2}}},
		"f:b@3":            {StoreOffset: 1, StoreLimit: 1},
		"f:a@3":            {Filter: "ColumnPrefixFilter('a')"},
	} {
		require.Equal(t, want, f.cells("r", q))
	}
	for _, step := range []struct {
		markers []client.Marker
		want    string
	}{
		{[]client.Marker{{Type: client.TypeDelete, Family: b("f"), Qualifier: b("a")}}, "f:a@2 f:a@1 f:a@0 f:b@3 f:b@2 f:b@1 f:b@0 g:@1"},
		{[]client.Marker{{Type: client.TypeDeleteFamilyVersion, Family: b("f"), Timestamp: new(int64(1))}}, "f:a@2 f:a@0 f:b@3 f:b@2 f:b@0 g:@1"},
		{[]client.Marker{{Type: client.TypeDeleteColumn, Family: b("f"), Qualifier: b("b"), Timestamp: new(int64(2))}}, "f:a@2 f:a@0 f:b@3 g:@1"},
		{[]client.Marker{{Type: client.TypeDeleteFamily, Family: b("g")}}, "f:a@2 f:a@0 f:b@3"},
		{nil, ""},
	} {
		require.NoError(t, f.Delete(f.ctx, f.table, client.Delete{Row: b("r"), Markers: step.markers}))
		require.Equal(t, step.want, f.cells("r", all))
	}
	require.Equal(t, "", f.scan(client.Scan{}, nil))
	for row, err := range f.Scan(f.ctx, f.table, client.Scan{Raw: true}) {
		require.NoError(t, err)
		require.Equal(t, client.TypeDeleteFamily, row.Cells[0].Type)
		f.apply(put("s", 1, "f:a"), put("s", 2, "f:a"), client.Delete{Row: b("s"), Timestamp: new(int64(1))})
	}
	require.Equal(t, "f:a@2", f.cells("s", all))

	expired := put(strings.Repeat("z", 32767), 1, "f:a")
	expired.TTL = time.Hour
	f.apply(expired)
	require.Equal(t, "", f.cells(string(expired.Row), all))
}

func TestCountersAndConditions(t *testing.T) {
	f := newFixture(t)
	increment := client.Increment{Row: b("r"), Amounts: []client.Amount{{Family: b("f"), Qualifier: b("n"), By: 2}}}
	var group errgroup.Group
	for range 20 {
		group.Go(func() error { _, err := f.Increment(f.ctx, f.table, increment); return err })
	}
	require.NoError(t, group.Wait())
	for _, want := range []string{"g:s", "g:sg:s"} {
		row, err := f.Append(f.ctx, f.table, client.Append{Row: b("r"), Values: []client.Value{{Family: b("g"), Qualifier: b("s"), Value: b("g:s")}}})
		require.NoError(t, err)
		require.Equal(t, want, string(row.Value("g", "s")))
	}

	absent := client.Condition{Family: b("f"), Qualifier: b("a")}
	for i, step := range []struct {
		condition client.Condition
		want      bool
	}{
		{absent, true},
		{absent, false},
		{client.Condition{Family: b("f"), Qualifier: b("a"), Operator: client.Less, Value: b("a")}, true},
		{client.Condition{Family: b("f"), Qualifier: b("a"), Operator: client.Greater, Value: b("a")}, false},
		{client.Condition{Filter: "ValueFilter(=, 'binary:f:a')"}, true},
		{client.Condition{Filter: "ValueFilter(=, 'binary:f:a')", TimeRange: client.TimeRange{From: 2}}, false},
	} {
		applied, _, err := f.CheckAndMutate(f.ctx, f.table, step.condition, put("r", 1, "f:a"))
		require.NoError(t, err)
		require.Equal(t, step.want, applied, i)
	}
	absent.Operator = client.NotEqual
	applied, row, err := f.CheckAndMutate(f.ctx, f.table, absent, put("r", 1, "f:b"), increment)
	require.NoError(t, err)
	require.True(t, applied)
	require.EqualValues(t, 42, binary.BigEndian.Uint64(row.Value("f", "n")))

	_, err = f.MutateRow(f.ctx, f.table, put("x", 1, "f:a"), put("x", 1, "none:a"))
	require.ErrorIs(t, err, client.ErrNoSuchFamily)
	_, err = f.MutateRow(f.ctx, f.table, put("x", 1, "f:b"), put("x", 1, "g:c"))
	require.NoError(t, err)
	require.Equal(t, "f:b@1 g:c@1", f.cells("x", client.Query{}))
}

func TestBatchFailsOneByOne(t *testing.T) {
	f := newFixture(t)
	f.fill()
	results, err := f.Batch(f.ctx, f.table,
		client.Get{Row: b("h")}, put("a", 1, "none:1"), client.Get{}, put("b", 1, "f:0"), client.Get{Row: b("missing")},
		client.Increment{Row: b("d"), Amounts: []client.Amount{{Family: b("f"), Qualifier: b("n"), By: 1}}}, client.Get{Row: b("a")})
	require.ErrorIs(t, err, client.ErrNoSuchFamily)
	var outcomes []string
	for _, r := range results {
		outcomes = append(outcomes, fmt.Sprintf("%s%d/%t", r.Row.Key, len(r.Row.Cells), r.Err == nil))
	}
	require.Equal(t, "h3/true 0/false 0/false 0/true 0/true d1/true a3/true", strings.Join(outcomes, " "))
	class, _ := errors.AsType[client.Class](results[1].Err)
	require.Equal(t, client.ErrNoSuchFamily, class)
	require.Equal(t, "f:0@1 f:1@1 f:2@1 g:3@1", f.cells("b", client.Query{}))
}

func TestBadInput(t *testing.T) {
	f := newFixture(t)
	for want, operation := range map[string]client.Operation{
		"not 32768":          put(strings.Repeat("r", 32768), 1, "f:a"),
		"not 128":            put("r", 1, strings.Repeat("f", 128)+":a"),
		"negative: -1":       put("r", -1, "f:a"),
		"names no column":    put("r", 1),
		"type of delete":     client.Delete{Row: b("r"), Markers: []client.Marker{{Family: b("f")}}},
		"backwards":          client.Get{Row: b("r"), Query: client.Query{TimeRange: client.TimeRange{From: 2, To: 1}}},
		"NoSuchThingAtAll":   client.Get{Row: b("r"), Query: client.Query{Filter: "NoSuchThingAtAll()"}},
		"NoSuchColumnFamily": client.Get{Row: b("r"), Query: client.Query{Columns: []client.Column{{Family: b("x")}}}},
	} {
		_, err := f.Batch(f.ctx, f.table, operation)
		require.ErrorContains(t, err, want)
	}
	_, err := f.MutateRow(f.ctx, f.table, put("a", 1, "f:a"), put("b", 1, "f:a"))
	require.ErrorContains(t, err, "two rows")
	require.Equal(t, "", f.scan(client.Scan{}, nil))
}

func TestEveryRange(t *testing.T) {
	f := newFixture(t)
	f.fill()
	bounds := []string{"", "b", "c", "cc", "f"}
	for i := range len(bounds) * len(bounds) * 8 {
		start, stop := bounds[i/8/len(bounds)], bounds[i/8%len(bounds)]
		s := client.Scan{Start: b(start), Stop: b(stop), Reversed: i&1 > 0, ExcludeStart: i&2 > 0, IncludeStop: i&4 > 0, Caching: 2}
		keys, sign := strings.Split("abcdefgh", ""), 1
		if s.Reversed {
			slices.Reverse(keys)
			sign = -1
		}
		var want []string
		for _, key := range keys {
			if (start == "" || sign*strings.Compare(key, start) > 0 || key == start && !s.ExcludeStart) &&
				(stop == "" || sign*strings.Compare(key, stop) < 0 || key == stop && s.IncludeStop) {
				want = append(want, key+"123")
			}
		}
		require.Equal(t, strings.Join(want, " "), f.scan(s, nil), "%+v", s)
		n, err := f.Count(f.ctx, f.table, s)
		require.NoError(t, err)
		require.EqualValues(t, len(want), n, "%+v", s)
	}
}

func TestScanOptions(t *testing.T) {
	f := newFixture(t)
	f.fill()
	for want, s := range map[string]client.Scan{
		"a123 b123 c123":      {Limit: 3, MaxResultSize: 1},
		"a12 a3 b12 b3":       {Limit: 2, Batch: 2, MaxResultSize: 1},
		"b1 b2 b3 c1 c2 c3":   {Start: b("b"), Limit: 2, AllowPartial: true, MaxResultSize: 1},
		"h123 g123 f123 e123": {Limit: 4, Batch: 3, Reversed: true, Caching: 1},
		"d123":                {Query: client.Query{Filter: "PrefixFilter('d')"}},
		"g3 h3":               {Start: b("g"), Query: client.Query{Columns: []client.Column{{Family: b("g")}}}},
	} {
		require.Equal(t, want, f.scan(s, nil))
		keys := map[byte]bool{}
		for _, part := range strings.Fields(want) {
			keys[part[0]] = true
		}
		n, err := f.Count(f.ctx, f.table, s)
		require.NoError(t, err)
		require.EqualValues(t, len(keys), n, want)
	}
}

func TestScanOutlivesItsScanner(t *testing.T) {
	f := newFixture(t)
	f.fill()
	for want, s := range map[string]client.Scan{
		"c123 d123 e123 f123": {Start: b("c"), Limit: 4, Caching: 1},
		"e1 e2 e3 d1 d2 d3":   {Start: b("e"), Limit: 2, Reversed: true, Batch: 1, Caching: 1},
	} {
		require.Equal(t, want, f.scan(s, func(n int) {
			if n <= 2 {
				require.NoError(t, f.DisableTable(f.ctx, f.table))
				require.NoError(t, f.EnableTable(f.ctx, f.table))
			}
		}))
	}
}
