//go:build outside

package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

func connect(t *testing.T, zooKeeper string) *client.Client {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{zooKeeper}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// A side is a program's table on one of the two servers. It writes down its answers.
type side struct {
	*program
	regions     []client.Region
	data, admin *rpcclient.Conn
	lines       []string
	// cells are those of the last reply that no result has taken yet.
	cells cell.List
}

func (p *program) open(c *client.Client, table client.Table, options rpcclient.Options) *side {
	t, s := p.t, &side{program: p}
	require.NoError(t, c.CreateTable(t.Context(), table, p.splits...))
	t.Cleanup(func() {
		require.NoError(t, c.DisableTable(p.cleanup, table.Name))
		require.NoError(t, c.DeleteTable(p.cleanup, table.Name))
	})
	var err error
	s.regions, err = c.Regions(t.Context(), table.Name)
	require.NoError(t, err)
	s.data, err = rpcclient.Dial(t.Context(), s.regions[0].Server, options)
	require.NoError(t, err)
	t.Cleanup(s.data.Close)
	s.admin, err = rpcclient.Dial(t.Context(), s.regions[0].Server, rpcclient.Options{Service: rpcclient.AdminService})
	require.NoError(t, err)
	t.Cleanup(s.admin.Close)
	return s
}

func (s *side) region(i int) *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: s.regions[i].Name}
}

func (s *side) note(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

func (s *side) call(method string, request, response proto.Message, cells cell.List) (ok bool) {
	ctx, cancel := s.deadline()
	defer cancel()
	var err error
	if s.cells, err = s.data.Call(ctx, method, request, response, cells); err != nil {
		s.note("%s", string(exception.ClassOf(err)))
		s.lastError = err
	}
	return err == nil
}

func present(b *bool) string {
	if b == nil {
		return "absent"
	}
	return fmt.Sprint(*b)
}

// result writes down a Result's cells, wherever they travelled.
func (s *side) result(r *pb.Result) {
	if r == nil {
		s.note("no result")
		return
	}
	var cells cell.List
	for _, c := range r.Cell {
		cells = cell.Append(cells, c.Row, c.Family, c.Qualifier, int64(c.GetTimestamp()), cell.Type(c.GetCellType()), c.Value)
	}
	for range r.GetAssociatedCellCount() {
		c := cell.At(s.cells)
		cells, s.cells = append(cells, c...), s.cells[len(c):]
	}
	var line strings.Builder
	var row []byte
	for c := range cells.All {
		if string(c.Row()) != string(row) {
			row = c.Row()
			fmt.Fprintf(&line, "row %s ", cell.Escape(row))
		}
		fmt.Fprintf(&line, "%s:%s/%s/%s=%s%s ", c.Family(), cell.Escape(c.Qualifier()), s.clock.name(c.Timestamp()), c.Type(), cell.Escape(c.Value()), cell.Escape(c.Tags()))
	}
	s.note("%sexists=%s partial=%t", &line, present(r.Exists), r.GetPartial())
}

func (s *side) get(region int, get *pb.Get) {
	var response pb.GetResponse
	if s.call("Get", &pb.GetRequest{Region: s.region(region), Get: get}, &response, nil) {
		s.result(response.Result)
	}
}

// No scan of a program's table needs this many calls.
const maxCalls = 2000

// scan reads one region to its end, as the Java client does.
func (s *side) scan(region int, first *pb.ScanRequest) {
	request := proto.CloneOf(first)
	request.Region = s.region(region)
	for seq := range uint64(maxCalls) {
		var response pb.ScanResponse
		if !s.call("Scan", request, &response, nil) {
			return
		}
		results := response.Results
		for i, count := range response.CellsPerResult {
			results = append(results, &pb.Result{AssociatedCellCount: new(int32(count)), Partial: new(response.PartialFlagPerResult[i])})
		}
		for _, r := range results {
			if s.result(r); request.LimitOfRows != nil && !r.GetPartial() {
				*request.LimitOfRows--
			}
		}
		metrics := map[string]int64{}
		for _, metric := range response.GetScanMetrics().GetMetrics() {
			metrics[metric.GetName()] = metric.GetValue()
		}
		s.note("more=%s inRegion=%s heartbeat=%t scanned=%d filtered=%d", present(response.MoreResults), present(response.MoreResultsInRegion),
			response.GetHeartbeatMessage(), metrics["ROWS_SCANNED"], metrics["ROWS_FILTERED"])
		if !response.GetMoreResults() || !response.GetMoreResultsInRegion() {
			return
		}
		request.Region, request.Scan, request.ScannerId, request.NextCallSeq = nil, nil, response.ScannerId, new(seq)
	}
	s.t.Errorf("a scan did not end: %s", describe(first))
}

func (s *side) mutate(region int, mutation *pb.MutationProto, condition *pb.Condition, cells cell.List) {
	var response pb.MutateResponse
	request := &pb.MutateRequest{Region: s.region(region), Mutation: mutation, Condition: condition, NonceGroup: new(s.nonceGroup)}
	if s.call("Mutate", request, &response, cells) {
		s.result(cmp.Or(response.Result, &pb.Result{}))
		s.note("processed=%s", present(response.Processed))
	}
}

// multi writes down entries by their index, which is all that clients go by.
func (s *side) multi(regions []int, actions []*pb.RegionAction, cells cell.List) {
	request := proto.CloneOf(&pb.MultiRequest{RegionAction: actions, NonceGroup: new(s.nonceGroup)})
	for i, action := range request.RegionAction {
		action.Region = s.region(regions[i])
	}
	var response pb.MultiResponse
	if !s.call("Multi", request, &response, cells) {
		return
	}
	for _, outcome := range response.RegionActionResult {
		s.note("region exception=%q processed=%s", outcome.GetException().GetName(), present(outcome.Processed))
		entries, start := map[uint32][]string{}, len(s.lines)
		for _, entry := range outcome.ResultOrException {
			s.note("action %d exception=%q", entry.GetIndex(), entry.GetException().GetName())
			s.result(entry.Result)
			entries[entry.GetIndex()], s.lines = append(entries[entry.GetIndex()], s.lines[start:]...), s.lines[:start]
		}
		for _, index := range slices.Sorted(maps.Keys(entries)) {
			s.lines = append(s.lines, entries[index]...)
		}
	}
}

func (s *side) mutateRows(region int, request *pb.MutateRowsRequest) {
	encoded, err := proto.Marshal(request)
	require.NoError(s.t, err)
	call := &pb.CoprocessorServiceCall{
		Row: request.MutationRequest[0].Row, ServiceName: new("MultiRowMutationService"), MethodName: new("MutateRows"), Request: encoded,
	}
	var response pb.CoprocessorServiceResponse
	if s.call("ExecService", &pb.CoprocessorServiceRequest{Region: s.region(region), Call: call}, &response, nil) {
		s.note("response %x", response.Value.Value)
	}
}

func (s *side) administer(method string, request, response proto.Message) {
	_, err := s.admin.Call(s.t.Context(), method, request, response, nil)
	require.NoError(s.t, err)
}

func (s *side) flush(region int) {
	s.administer("FlushRegion", &pb.FlushRegionRequest{Region: s.region(region)}, &pb.FlushRegionResponse{})
}

func (s *side) compact(region int) {
	s.administer("CompactRegion", &pb.CompactRegionRequest{Region: s.region(region), Major: new(true)}, &pb.CompactRegionResponse{})
	for {
		var info pb.GetRegionInfoResponse
		s.administer("GetRegionInfo", &pb.GetRegionInfoRequest{Region: s.region(region), CompactionState: new(true)}, &info)
		if info.GetCompactionState() == pb.GetRegionInfoResponse_NONE {
			return
		}
		time.Sleep(2 * time.Millisecond)
	}
}
