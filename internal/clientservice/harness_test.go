package clientservice_test

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filterlang"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/minketest"
)

// A caller sends ClientService's messages, as they are, to one region of a real server.
type caller struct {
	t       testing.TB
	address string
	admin   *client.Client
	conn    *rpcclient.Conn
	region  *pb.RegionSpecifier
}

// connectTo starts at hbase:meta.
func connectTo(t testing.TB, address string) caller {
	admin, err := client.Connect(t.Context(), client.Config{Registry: []string{address}})
	require.NoError(t, err)
	t.Cleanup(admin.Close)
	return caller{t: t, address: address, admin: admin}.withCodec(cellblock.KeyValue).in("hbase:meta,,1")
}

func startServer(t testing.TB, settings ...string) caller {
	return connectTo(t, minketest.Start(t, settings...).Address)
}

// startTable starts a server with a table "t" of one region.
func startTable(t testing.TB, settings ...string) caller {
	return startServer(t, settings...).create("t", nil)[0]
}

func (c caller) withCodec(codec cellblock.Codec) caller {
	var err error
	c.conn, err = rpcclient.Dial(c.t.Context(), c.address, rpcclient.Options{Service: rpcclient.ClientService, Codec: codec})
	require.NoError(c.t, err)
	c.t.Cleanup(c.conn.Close)
	return c
}

func (c caller) in(region string) caller {
	c.region = &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: []byte(region)}
	return c
}

// create makes a table with a family f of three versions and g of one, and returns its regions.
func (c caller) create(name string, attributes map[string]string, splits ...string) (regions []caller) {
	var keys [][]byte
	for _, key := range splits {
		keys = append(keys, []byte(key))
	}
	require.NoError(c.t, c.admin.CreateTable(c.t.Context(), client.Table{Name: name, Attributes: attributes, Families: []client.Family{
		{Name: "f", Attributes: map[string]string{"VERSIONS": "3"}}, {Name: "g"},
	}}, keys...))
	name = strings.TrimPrefix(name, "default:")
	for _, region := range c.in("hbase:meta,,1").rows(&pb.Scan{StartRow: []byte(name + ",,"), StopRow: []byte(name + " ,,")}) {
		regions = append(regions, c.in(region))
	}
	require.Len(c.t, regions, len(splits)+1)
	return regions
}

func (c caller) flush() { require.NoError(c.t, c.admin.FlushTable(c.t.Context(), "t")) }

func (c caller) call(method string, request, response proto.Message, block ...cell.Cell) ([]cell.Cell, error) {
	cells, err := c.conn.Call(c.t.Context(), method, request, response, cell.List(slices.Concat(block...)))
	return slices.Collect(cells.All), err
}

// cellsIn returns a result's own cells, or else those of the cell block.
func cellsIn(result *pb.Result, block []cell.Cell) (cells []cell.Cell) {
	for _, c := range result.GetCell() {
		cells = append(cells, cell.Append(nil, c.Row, c.Family, c.Qualifier, int64(c.GetTimestamp()), cell.Type(c.GetCellType()), c.Value))
	}
	return append(cells, block[:result.GetAssociatedCellCount()]...)
}

// spell gives "family:qualifier=value" for each cell.
func spell(cells []cell.Cell) string {
	words := make([]string, len(cells))
	for i, c := range cells {
		words[i] = fmt.Sprintf("%s:%s=%s", c.Family(), c.Qualifier(), c.Value())
	}
	return strings.Join(words, " ")
}

func (c caller) tryGet(get *pb.Get) ([]cell.Cell, error) {
	var response pb.GetResponse
	block, err := c.call("Get", &pb.GetRequest{Region: c.region, Get: get}, &response)
	return cellsIn(response.Result, block), err
}

// get spells all versions in a row.
func (c caller) get(row string) string {
	cells, err := c.tryGet(&pb.Get{Row: []byte(row), MaxVersions: new(uint32(math.MaxInt32))})
	require.NoError(c.t, err)
	return spell(cells)
}

// mutationOf takes each cell as "family:qualifier=value", in the message.
func mutationOf(kind pb.MutationProto_MutationType, row string, cells ...string) *pb.MutationProto {
	m := &pb.MutationProto{Row: []byte(row), MutateType: &kind}
	for _, text := range cells {
		column, value, _ := strings.Cut(text, "=")
		family, qualifier, _ := strings.Cut(column, ":")
		m.ColumnValue = append(m.ColumnValue, &pb.MutationProto_ColumnValue{
			Family: []byte(family), QualifierValue: []*pb.MutationProto_ColumnValue_QualifierValue{{Qualifier: []byte(qualifier), Value: []byte(value)}},
		})
	}
	return m
}

func putOf(row string, cells ...string) *pb.MutationProto {
	return mutationOf(pb.MutationProto_PUT, row, cells...)
}

func stamped(timestamp uint64, m *pb.MutationProto) *pb.MutationProto {
	m.Timestamp = &timestamp
	return m
}

// eightBytes is a long below 256.
func eightBytes(n byte) string { return string([]byte{7: n}) }

func (c caller) tryMutate(m *pb.MutationProto, block ...cell.Cell) ([]cell.Cell, error) {
	var response pb.MutateResponse
	cells, err := c.call("Mutate", &pb.MutateRequest{Region: c.region, Mutation: m, NonceGroup: new(uint64(1))}, &response, block...)
	return cellsIn(response.Result, cells), err
}

// mutate spells the result.
func (c caller) mutate(m *pb.MutationProto, block ...cell.Cell) string {
	c.t.Helper()
	cells, err := c.tryMutate(m, block...)
	require.NoError(c.t, err)
	return spell(cells)
}

// batchOf numbers its actions from 1. Each is a get or a mutation.
func (c caller) batchOf(actions ...proto.Message) *pb.RegionAction {
	batch := &pb.RegionAction{Region: c.region}
	for i, m := range actions {
		get, _ := m.(*pb.Get)
		mutation, _ := m.(*pb.MutationProto)
		batch.Action = append(batch.Action, &pb.Action{Index: new(uint32(i + 1)), Get: get, Mutation: mutation})
	}
	return batch
}

// multi spells each region's outcome, and each entry as its index and its cells or exception.
func (c caller) multi(request *pb.MultiRequest, block ...cell.Cell) (outcomes []string) {
	var response pb.MultiResponse
	cells, err := c.call("Multi", request, &response, block...)
	require.NoError(c.t, err)
	class := func(e *pb.NameBytesPair) string { return strings.TrimPrefix(path.Ext(e.GetName()), ".") }
	for _, region := range response.RegionActionResult {
		outcome := class(region.Exception)
		if region.Processed != nil {
			outcome += fmt.Sprint("processed=", *region.Processed)
		}
		for _, entry := range region.ResultOrException {
			require.True(c.t, region.Processed != nil || (entry.Result == nil) != (entry.Exception == nil))
			outcome += fmt.Sprintf("[%d %s%s]", entry.GetIndex(), class(entry.Exception), spell(cellsIn(entry.Result, cells)))
			cells = cells[entry.Result.GetAssociatedCellCount():]
		}
		outcomes = append(outcomes, outcome)
	}
	require.Empty(c.t, cells)
	return outcomes
}

func requestOf(batches ...*pb.RegionAction) *pb.MultiRequest {
	return &pb.MultiRequest{RegionAction: batches, NonceGroup: new(uint64(1))}
}

// A page is a reply to a scan, with its cell block.
type page struct {
	*pb.ScanResponse
	cells []cell.Cell
}

func (p page) rows() (rows []string) {
	at := 0
	for _, count := range p.CellsPerResult {
		rows, at = append(rows, string(p.cells[at].Row())), at+int(count)
	}
	return rows
}

// String gives the rows, each with a "+" if it is partial, and the flags that are present.
func (p page) String() string {
	words := p.rows()
	for i := range words {
		if p.PartialFlagPerResult[i] {
			words[i] += "+"
		}
	}
	for i, flag := range []*bool{p.MoreResultsInRegion, p.MoreResults, p.HeartbeatMessage} {
		if flag != nil {
			words = append(words, fmt.Sprintf("%s=%t", []string{"region", "more", "heartbeat"}[i], *flag))
		}
	}
	return strings.Join(words, " ")
}

func (c caller) tryScan(request *pb.ScanRequest) (p page, err error) {
	request.Region, p.ScanResponse = c.region, new(pb.ScanResponse)
	p.cells, err = c.call("Scan", request, p.ScanResponse)
	return p, err
}

func (c caller) scan(request *pb.ScanRequest) page {
	c.t.Helper()
	p, err := c.tryScan(request)
	require.NoError(c.t, err)
	require.NotNil(c.t, p.ScannerId)
	require.True(c.t, request.ScannerId == nil || *request.ScannerId == *p.ScannerId)
	return p
}

func rowCount(n uint32) *uint32 { return &n }

func (c caller) rows(scan *pb.Scan) []string {
	return c.scan(&pb.ScanRequest{Scan: scan, NumberOfRows: rowCount(math.MaxInt32)}).rows()
}

func (c caller) filter(text string) *pb.Filter {
	f, err := filterlang.Parse(text)
	require.NoError(c.t, err)
	return f
}

// requireRefusal takes what a call returned: c.requireRefusal(class, text)(c.tryGet(...)).
func (c caller) requireRefusal(class exception.Class, text string) func(any, error) {
	return func(_ any, err error) {
		c.t.Helper()
		require.ErrorContains(c.t, err, text)
		require.Equal(c.t, class, exception.ClassOf(err), "%v", err)
	}
}
