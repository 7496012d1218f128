package clientservice_test

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterlang"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/minketest"
)

// A firstRegion holds the rows before "x" of a table with the families f and g, and n
// with NEW_VERSION_BEHAVIOR. The expected answers here are real HBase's.
type firstRegion struct {
	t    *testing.T
	conn *rpcclient.Conn
	name *pb.RegionSpecifier
}

func openFirstRegion(t *testing.T) firstRegion {
	c, err := client.Connect(t.Context(), client.Config{ZooKeeper: []string{minketest.Start(t).ZooKeeper}})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: "t", Families: []client.Family{
		{Name: "f", Attributes: map[string]string{"VERSIONS": "3"}}, {Name: "g"},
		{Name: "n", Attributes: map[string]string{"NEW_VERSION_BEHAVIOR": "true"}},
	}}, []byte("x")))
	regions, err := c.Regions(t.Context(), "t")
	require.NoError(t, err)
	conn, err := rpcclient.Dial(t.Context(), regions[0].Server, rpcclient.Options{Service: rpcclient.ClientService, Codec: cellblock.KeyValueWithTags})
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return firstRegion{t, conn, &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: regions[0].Name}}
}

func oneCellMutation(kind pb.MutationProto_MutationType, row, family string, timestamp uint64) *pb.MutationProto {
	return &pb.MutationProto{Row: []byte(row), MutateType: &kind, ColumnValue: []*pb.MutationProto_ColumnValue{{
		Family:         []byte(family),
		QualifierValue: []*pb.MutationProto_ColumnValue_QualifierValue{{Qualifier: []byte("q"), Value: []byte("8 bytes!"), Timestamp: &timestamp}},
	}}}
}

func (r firstRegion) try(method string, request, response proto.Message) (cell.List, error) {
	return r.conn.Call(r.t.Context(), method, request, response, nil)
}

func (r firstRegion) mutate(m *pb.MutationProto, condition *pb.Condition) (cell.List, error) {
	return r.try("Mutate", &pb.MutateRequest{Region: r.name, Mutation: m, Condition: condition}, &pb.MutateResponse{})
}

func (r firstRegion) put(row, family string, timestamp uint64) {
	_, err := r.mutate(oneCellMutation(pb.MutationProto_PUT, row, family, timestamp), nil)
	require.NoError(r.t, err)
}

func (r firstRegion) scan(scan *pb.Scan) (*pb.ScanResponse, error) {
	var response pb.ScanResponse
	_, err := r.try("Scan", &pb.ScanRequest{Region: r.name, Scan: scan, NumberOfRows: new(uint32(100)), TrackScanMetrics: new(true)}, &response)
	return &response, err
}

// ifPresent holds for a row with any cell.
func ifPresent(row string) *pb.Condition {
	return &pb.Condition{Row: []byte(row), Filter: filtertest.Filter(&pb.FirstKeyOnlyFilter{})}
}

func TestWhichErrorComesFirst(t *testing.T) {
	r := openFirstRegion(t)
	_, err := r.mutate(oneCellMutation(pb.MutationProto_PUT, "y", "f", 1), nil)
	require.Equal(t, exception.FailedSanityCheck, exception.ClassOf(err), "a put outside the region")

	missing := oneCellMutation(pb.MutationProto_PUT, "a", "missing", 1)
	_, err = r.mutate(missing, ifPresent("a"))
	require.NoError(t, err, "the condition fails first")
	r.put("a", "f", 1)
	_, err = r.mutate(missing, ifPresent("a"))
	require.ErrorIs(t, err, exception.NoSuchColumnFamily)

	missing.ColumnValue[0].QualifierValue[0].Value = make([]byte, 10<<20)
	_, err = r.mutate(missing, nil)
	require.Equal(t, exception.DoNotRetry, exception.ClassOf(err), "the size is checked before the family")

	_, err = r.scan(&pb.Scan{
		Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{1}}},
		Column:    []*pb.Column{{Family: []byte("f"), Qualifier: [][]byte{{'q'}}}, {Family: []byte("missing")}},
	})
	require.ErrorIs(t, err, exception.NoSuchColumnFamily)

	for _, id := range []uint64{12345, math.MaxUint64} {
		_, err = r.try("Scan", &pb.ScanRequest{ScannerId: &id}, &pb.ScanResponse{})
		require.ErrorIs(t, err, exception.UnknownScanner)
	}
}

func TestResultsOfCounters(t *testing.T) {
	r := openFirstRegion(t)
	increment := oneCellMutation(pb.MutationProto_INCREMENT, "a", "f", math.MaxInt64)
	increment.Nonce = new(uint64(7))
	increment.Attribute = []*pb.NameBytesPair{{Name: new("_ttl"), Value: binary.BigEndian.AppendUint64(nil, 1e9)}}
	first, err := r.mutate(increment, nil)
	require.NoError(t, err)
	require.True(t, cell.At(first).HasTags())
	again, err := r.mutate(increment, nil)
	require.NoError(t, err)
	require.Equal(t, first, again)

	// Under a condition, only the first entry has a Result, and only if a counter was written.
	for row, written := range map[string]bool{"a": true, "b": false} {
		var response pb.MultiResponse
		cells, err := r.try("Multi", &pb.MultiRequest{RegionAction: []*pb.RegionAction{{
			Region: r.name, Atomic: new(true), Condition: ifPresent(row), Action: []*pb.Action{
				{Mutation: oneCellMutation(pb.MutationProto_PUT, row, "g", 1)},
				{Mutation: oneCellMutation(pb.MutationProto_INCREMENT, row, "f", math.MaxInt64)},
			},
		}}}, &response)
		require.NoError(t, err)
		entries := response.RegionActionResult[0].ResultOrException
		require.Equal(t, written, entries[0].Result != nil)
		require.Nil(t, entries[1].Result)
		require.False(t, written && cell.At(cells).HasTags())
	}
}

func TestRowsScannedLeavesOutOnlyFamiliesOnDemand(t *testing.T) {
	r := openFirstRegion(t)
	r.put("a", "g", 1)
	r.put("b", "f", 1)
	const test = "SingleColumnValueFilter('f', 'q', !=, 'binary:', true, true)"
	for text, want := range map[string]int64{test: 1, test + " AND KeyOnlyFilter()": 2} {
		filter, err := filterlang.ParseEscaped(text)
		require.NoError(t, err)
		response, err := r.scan(&pb.Scan{Filter: filter})
		require.NoError(t, err)
		require.Equal(t, "ROWS_SCANNED", response.ScanMetrics.Metrics[0].GetName())
		require.Equal(t, want, response.ScanMetrics.Metrics[0].GetValue(), text)
	}
}

func TestAFilterThatIsDoneCountsNoFurtherRow(t *testing.T) {
	r := openFirstRegion(t)
	_, err := r.mutate(oneCellMutation(pb.MutationProto_DELETE, "b", "f", 1), nil)
	require.NoError(t, err)
	r.put("c", "f", 1)
	filter, err := filterlang.ParseEscaped("ColumnPrefixFilter('q') AND InclusiveStopFilter('a')")
	require.NoError(t, err)
	response, err := r.scan(&pb.Scan{Filter: filter})
	require.NoError(t, err)
	require.Equal(t, "ROWS_FILTERED", response.ScanMetrics.Metrics[1].GetName())
	require.EqualValues(t, 1, response.ScanMetrics.Metrics[1].GetValue())
}

func TestLastWantedVersionEndsTheRowUnderNewVersionBehavior(t *testing.T) {
	r := openFirstRegion(t)
	r.put("a", "n", 1)
	r.put("a", "n", 2)
	response, err := r.scan(&pb.Scan{BatchSize: new(uint32(1)), Filter: filtertest.Filter(&pb.KeyOnlyFilter{LenAsVal: new(false)})})
	require.NoError(t, err)
	require.Equal(t, []bool{false}, response.PartialFlagPerResult)
	r.put("b", "n", 1)
	response, err = r.scan(&pb.Scan{BatchSize: new(uint32(1))})
	require.NoError(t, err)
	require.Equal(t, []bool{false, false}, response.PartialFlagPerResult)
}

func TestReversedTimestampsFilterPassesNoMarker(t *testing.T) {
	r := openFirstRegion(t)
	r.put("a", "f", 1)
	r.put("a", "f", 5)
	marker := oneCellMutation(pb.MutationProto_DELETE, "a", "f", 3)
	marker.ColumnValue[0].QualifierValue[0].DeleteType = pb.MutationProto_DELETE_MULTIPLE_VERSIONS.Enum()
	_, err := r.mutate(marker, nil)
	require.NoError(t, err)
	response, err := r.scan(&pb.Scan{Reversed: new(true), Filter: filtertest.Filter(&pb.TimestampsFilter{Timestamps: []int64{1}, CanHint: new(true)})})
	require.NoError(t, err)
	require.Empty(t, response.CellsPerResult)
}
