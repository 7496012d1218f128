package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
)

// A location is a region and the server that was last known to hold it. It never changes.
type location struct {
	schema.Region
	specifier *pb.RegionSpecifier
	server    string
}

func (l *location) endpoint() endpoint {
	if l.Table == schema.MetaTable {
		return endpoint{l.server, metaService}
	}
	return endpoint{l.server, rpcclient.ClientService}
}

// A position picks one of a table's regions: the one that holds row, or with before,
// the one that holds what comes just before it. Before an empty row lies the table's end.
type position struct {
	row    []byte
	before bool
}

// reaches reports whether a region starts early enough to hold p.
func (p position) reaches(l *location) bool {
	if p.before {
		return len(p.row) == 0 || bytes.Compare(l.Start, p.row) < 0
	}
	return bytes.Compare(l.Start, p.row) <= 0
}

func (p position) in(l *location) bool {
	if p.before {
		return p.reaches(l) && (len(l.End) == 0 || len(p.row) > 0 && bytes.Compare(p.row, l.End) <= 0)
	}
	return l.Contains(p.row)
}

// A regionCache holds each table's known regions, in order and without overlap.
type regionCache struct {
	mu     sync.RWMutex
	tables map[schema.TableName][]*location
}

func (r *regionCache) find(table schema.TableName, p position) *location {
	r.mu.RLock()
	defer r.mu.RUnlock()
	known := r.tables[table]
	if i := sort.Search(len(known), func(i int) bool { return !p.reaches(known[i]) }); i > 0 && p.in(known[i-1]) {
		return known[i-1]
	}
	return nil
}

// add puts l in the place of the regions that it overlaps.
func (r *regionCache) add(l *location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tables == nil {
		r.tables = map[schema.TableName][]*location{}
	}
	known := r.tables[l.Table]
	from := sort.Search(len(known), func(i int) bool { return len(known[i].End) == 0 || bytes.Compare(known[i].End, l.Start) > 0 })
	overlaps := sort.Search(len(known)-from, func(i int) bool { return len(l.End) > 0 && bytes.Compare(known[from+i].Start, l.End) >= 0 })
	r.tables[l.Table] = slices.Replace(known, from, from+overlaps, l)
}

// index returns where l itself is, or -1. The caller holds mu.
func (r *regionCache) index(l *location) int {
	known := r.tables[l.Table]
	i, found := slices.BinarySearchFunc(known, l, func(a, b *location) int { return bytes.Compare(a.Start, b.Start) })
	if !found || known[i] != l {
		return -1
	}
	return i
}

func (r *regionCache) forget(l *location) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.index(l); i >= 0 {
		r.tables[l.Table] = slices.Delete(r.tables[l.Table], i, i+1)
	}
}

// correct drops a location that has failed, or puts in its place the one that the error names.
func (r *regionCache) correct(l *location, err error) {
	var host string
	var port int
	_, hint, _ := strings.Cut(err.Error(), "hostname=")
	if _, unread := fmt.Sscanf(hint, "%s port=%d", &host, &port); unread != nil || !errors.Is(err, exception.RegionMoved) {
		r.forget(l)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := r.index(l); i >= 0 {
		r.tables[l.Table][i] = &location{l.Region, l.specifier, net.JoinHostPort(host, strconv.Itoa(port))}
	}
}

func (c *Client) locateMeta(ctx context.Context) (*location, error) {
	if l := c.regions.find(schema.MetaTable, position{}); l != nil {
		return l, nil
	}
	server, err := c.findMeta(ctx)
	if err != nil {
		return nil, err
	}
	region := schema.Region{Table: schema.MetaTable, ID: 1}
	l := &location{region, pb.FromRegionName(region.Name()), server}
	c.regions.add(l)
	return l, nil
}

// locate makes one attempt to find a region.
func (c *Client) locate(ctx context.Context, table schema.TableName, p position) (*location, error) {
	if table == schema.MetaTable {
		return c.locateMeta(ctx)
	}
	if l := c.regions.find(table, p); l != nil {
		return l, nil
	}
	if !canExist(table) {
		return nil, tableNotFound(table)
	}
	row, err := c.readMeta(ctx, metaKey(table, p), []byte(table.String()+",,"), "info")
	if err != nil {
		return nil, err
	}
	l, err := parseLocation(row)
	if err != nil {
		return nil, err
	}
	if l == nil || l.server == "" || l.Table != table || !p.in(l) {
		return nil, c.explain(ctx, table, exception.NotServingRegion.New("no server holds row '%s' of table %s", cell.Escape(p.row), table))
	}
	c.regions.add(l)
	return l, nil
}

// canExist rules out the names that would find another table's rows in hbase:meta, or not fit a key.
func canExist(table schema.TableName) bool {
	return table.Qualifier != "" && !strings.ContainsAny(table.Namespace+table.Qualifier, ",\x00") && len(table.String()) < cell.MaxRowLen/2
}

// metaKey returns a row of hbase:meta that sorts just after that of p's region.
func metaKey(table schema.TableName, p position) []byte {
	id := "99999999999999"
	if p.before {
		if len(p.row) == 0 {
			return []byte(table.String() + "\x00,,")
		}
		id = "00000000000000"
	}
	// A region's name must fit a row too, so no start key reaches what is cut off here.
	room := max(0, cell.MaxRowLen-len(table.String())-len(id)-2)
	return fmt.Appendf(nil, "%s,%s,%s", table, p.row[:min(len(p.row), room)], id)
}

// readMeta returns the last row of hbase:meta from high down to low that has the family, if any.
func (c *Client) readMeta(ctx context.Context, high, low []byte, family string) (row Row, err error) {
	scan := &pb.Scan{
		Column:   []*pb.Column{{Family: []byte(family)}},
		StartRow: high, StopRow: low, IncludeStopRow: new(true), Reversed: new(true),
	}
	err = c.atRegion(ctx, schema.MetaTable, position{}, func(meta *location) error {
		var response pb.ScanResponse
		request := &pb.ScanRequest{Region: meta.specifier, Scan: scan, NumberOfRows: new(uint32(1)), CloseScanner: new(true)}
		cells, err := c.call(ctx, meta.endpoint(), "Scan", request, &response, nil)
		if err == nil && len(response.CellsPerResult) > 0 {
			row, err = takeRow(&cells, int(response.CellsPerResult[0]), nil)
		}
		return err
	})
	return row, err
}

// parseLocation reads a row of hbase:meta. It returns nil unless that describes a live region.
func parseLocation(row Row) (*location, error) {
	encoded := row.Value("info", "regioninfo")
	if encoded == nil {
		return nil, nil
	}
	var info pb.RegionInfo
	if err := pb.ParseMagic(encoded, &info); err != nil {
		return nil, fmt.Errorf("row %s of hbase:meta: %w", cell.Escape(row.Key), err)
	}
	if info.GetOffline() || info.GetSplit() {
		return nil, nil
	}
	return &location{info.Schema(), pb.FromRegionName(string(row.Key)), dialable(string(row.Value("info", "server")))}, nil
}

// dialable puts brackets around a host that is an IPv6 address, which hbase:meta may leave out.
func dialable(address string) string {
	i := strings.LastIndexByte(address, ':')
	if i < 0 {
		return address
	}
	return net.JoinHostPort(strings.Trim(address[:i], "[]"), address[i+1:])
}

// explain replaces the error of an unserved region if its table is gone or disabled.
func (c *Client) explain(ctx context.Context, table schema.TableName, unserved error) error {
	state, err := c.readState(ctx, table)
	if err != nil {
		return err
	}
	if state == Disabled || state == pb.TableState_DISABLING {
		return ErrTableDisabled.New("table %s is disabled", table)
	}
	return unserved
}

// readState makes one attempt to read a table's state from hbase:meta.
func (c *Client) readState(ctx context.Context, table schema.TableName) (TableState, error) {
	if !canExist(table) {
		return 0, tableNotFound(table)
	}
	key := []byte(table.String())
	row, err := c.readMeta(ctx, key, key, "table")
	if err != nil {
		return 0, err
	}
	if len(row.Cells) == 0 {
		return 0, tableNotFound(table)
	}
	var state pb.TableState
	if err := proto.Unmarshal(row.Value("table", "state"), &state); err != nil {
		return 0, fmt.Errorf("the state of table %s in hbase:meta: %w", table, err)
	}
	return state.GetState(), nil
}

func tableNotFound(table schema.TableName) error {
	return ErrTableNotFound.New("table %.300s does not exist", table)
}

// atRegion makes one attempt at a call to a region.
func (c *Client) atRegion(ctx context.Context, table schema.TableName, p position, call func(*location) error) error {
	l, err := c.locate(ctx, table, p)
	if err != nil {
		return err
	}
	return c.learn(ctx, l, call(l))
}

// learn forgets a location that err casts doubt on, and returns the error to act on.
func (c *Client) learn(ctx context.Context, l *location, err error) error {
	if !retryable(err) || inPlace(err) {
		return err
	}
	c.regions.correct(l, err)
	if l.Table != schema.MetaTable && errors.Is(err, exception.NotServingRegion) {
		return c.explain(ctx, l.Table, err)
	}
	return err
}

// onRow calls the region that holds a row, with retries.
func (c *Client) onRow(ctx context.Context, table string, row []byte, call func(*location) error) error {
	return c.retry(ctx, func() error { return c.atRegion(ctx, schema.ParseTableName(table), position{row: row}, call) })
}
