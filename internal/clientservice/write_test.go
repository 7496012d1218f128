package clientservice_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/pb"
)

func deletionOf(row, column string, kind pb.MutationProto_DeleteType) *pb.MutationProto {
	m := mutationOf(pb.MutationProto_DELETE, row, column)
	m.ColumnValue[0].QualifierValue[0].DeleteType = &kind
	return m
}

func incrementOf(row string, nonce uint64) *pb.MutationProto {
	m := mutationOf(pb.MutationProto_INCREMENT, row, "g:n="+eightBytes(1))
	m.Nonce = &nonce
	return m
}

// blockPut is a put whose one cell is in the cell block.
func blockPut(row, family, value string) (*pb.MutationProto, cell.Cell) {
	m := putOf(row)
	m.AssociatedCellCount = new(int32(1))
	return m, cell.Append(nil, []byte(row), []byte(family), []byte("q"), cell.Latest, cell.Put, []byte(value))
}

func conditionOf(row string, op pb.CompareType, value string) *pb.Condition {
	return &pb.Condition{
		Row: []byte(row), Family: []byte("f"), Qualifier: []byte("q"), CompareType: &op,
		Comparator: filtertest.Comparator(&pb.BinaryComparator{Comparable: &pb.ByteArrayComparable{Value: []byte(value)}}),
	}
}

func (c caller) tryIf(condition *pb.Condition, m *pb.MutationProto) (*bool, error) {
	var response pb.MutateResponse
	_, err := c.call("Mutate", &pb.MutateRequest{Region: c.region, Mutation: m, Condition: condition}, &response)
	return response.Processed, err
}

func TestWriteAndReadInEveryCodec(t *testing.T) {
	server := startTable(t)
	for codec := cellblock.None; codec <= cellblock.CellWithTags; codec++ {
		c, row := server.withCodec(codec), fmt.Sprint("r", codec)
		if codec == cellblock.None {
			c.mutate(putOf(row, "f:q=v"))
		} else {
			c.mutate(blockPut(row, "f", "v"))
		}
		mortal := mutationOf(pb.MutationProto_APPEND, row, "g:=w")
		mortal.Attribute = []*pb.NameBytesPair{{Name: new("_ttl"), Value: []byte{3: 1, 7: 0}}, {Name: new("the application's own")}}
		require.Equal(t, "g:=w", c.mutate(mortal))
		cells, err := c.tryGet(&pb.Get{Row: []byte(row)})
		require.NoError(t, err)
		require.Equal(t, "f:q=v g:=w", spell(cells))
		require.Equal(t, codec.Tags(), cells[1].HasTags())

		for row, want := range map[string]bool{row: true, "absent": false} {
			var response pb.GetResponse
			block, err := c.call("Get", &pb.GetRequest{Region: c.region, Get: &pb.Get{Row: []byte(row), ExistenceOnly: new(true)}}, &response)
			require.NoError(t, err)
			require.Empty(t, block)
			require.True(t, proto.Equal(&pb.Result{Exists: &want}, response.Result), "%v", response.Result)
		}
	}
}

func TestWritePutBehindADelete(t *testing.T) {
	c := startTable(t)
	c.mutate(stamped(10, mutationOf(pb.MutationProto_DELETE, "r")))
	c.mutate(stamped(10, putOf("r", "f:q=masked")))
	require.Empty(t, c.get("r"))
	c.mutate(stamped(11, putOf("r", "f:q=shown")))
	require.Equal(t, "f:q=shown", c.get("r"))

	// Where the server picks the times, no put is lost to the delete before it.
	for range 20 {
		c.mutate(mutationOf(pb.MutationProto_DELETE, "r"))
		c.mutate(putOf("r", "f:q=again"))
		require.Equal(t, "f:q=again", c.get("r"))
	}
}

func TestWriteDeletingTheNewestVersion(t *testing.T) {
	c := startTable(t)
	for row, want := range map[string]string{"unflushed": "f:q=old g:q=old", "flushed": "f:q=old"} {
		c.mutate(stamped(1, putOf(row, "f:q=old", "g:q=old")))
		if c.mutate(stamped(2, putOf(row, "f:q=new", "g:q=new"))); row == "flushed" {
			c.flush()
		}
		c.mutate(deletionOf(row, "f:q", pb.MutationProto_DELETE_ONE_VERSION))
		c.mutate(deletionOf(row, "g:q", pb.MutationProto_DELETE_ONE_VERSION))
		require.Equal(t, want, c.get(row))
		c.mutate(deletionOf(row, "f:q", pb.MutationProto_DELETE_MULTIPLE_VERSIONS))
		c.mutate(deletionOf(row, "g:", pb.MutationProto_DELETE_FAMILY))
		require.Empty(t, c.get(row))
	}
	raw := c.scan(&pb.ScanRequest{Scan: &pb.Scan{Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{0xFF}}}}})
	require.Equal(t, cell.DeleteColumn, raw.cells[0].Type())
}

func TestWriteDeleteThatNamesAFamilyButNoColumn(t *testing.T) {
	c := startTable(t)
	c.mutate(putOf("r", "f:q=v", "g:q=v"))
	m := mutationOf(pb.MutationProto_DELETE, "r")
	m.ColumnValue = []*pb.MutationProto_ColumnValue{{Family: []byte("f")}}
	c.mutate(m)
	require.Empty(t, c.get("r"))
}

func TestWriteConditionsCompareGivenWithStored(t *testing.T) {
	c := startTable(t)
	c.mutate(putOf("r", "f:q="+eightBytes(0)))
	for _, given := range []string{eightBytes(150), strings.Repeat("\xff", 8)} {
		for op := pb.CompareType_LESS; op <= pb.CompareType_GREATER; op++ {
			want := op == pb.CompareType_GREATER || op == pb.CompareType_GREATER_OR_EQUAL || op == pb.CompareType_NOT_EQUAL
			mark := fmt.Sprintf("g:%s%x=;", op, given)
			processed, err := c.tryIf(conditionOf("r", op, given), putOf("r", mark))
			require.NoError(t, err)
			require.Equal(t, &want, processed, "%s", op)
			require.Equal(t, want, strings.Contains(c.get("r"), mark))
		}
	}
	cells, err := c.tryGet(&pb.Get{
		Row: []byte("r"), Column: []*pb.Column{{Family: []byte("f")}}, Filter: c.filter("ValueFilter(>, 'binary:" + eightBytes(150) + "')"),
	})
	require.NoError(t, err)
	require.Empty(t, cells)
}

func TestWriteNonces(t *testing.T) {
	c := startTable(t)
	sum := func(n byte) string { return "g:n=" + eightBytes(n) }
	for i, nonce := range []uint64{7, 8, 7, 0, 0} {
		require.Equal(t, sum([]byte{1, 2, 1, 3, 4}[i]), c.mutate(incrementOf("r", nonce)))
	}
	require.NoError(t, c.admin.DisableTable(t.Context(), "t"))
	require.NoError(t, c.admin.EnableTable(t.Context(), "t"))
	request := requestOf(c.batchOf(incrementOf("r", 8), incrementOf("r", 9)))
	for range 2 {
		require.Equal(t, []string{"[1 " + sum(2) + "][2 " + sum(5) + "]"}, c.multi(request))
	}
	request.NonceGroup = new(uint64(2))
	require.Equal(t, []string{"[1 " + sum(6) + "][2 " + sum(7) + "]"}, c.multi(request))

	// A repeat succeeds although its own first attempt has made its condition false.
	guarded := c.batchOf(incrementOf("s", 10), putOf("s", "f:q=taken"))
	guarded.Atomic, guarded.Condition = new(true), conditionOf("s", pb.CompareType_EQUAL, "")
	for range 2 {
		require.Equal(t, []string{"processed=true[0 " + sum(1) + "][1 ]"}, c.multi(requestOf(guarded)))
	}

	// A failure is not remembered.
	c.mutate(putOf("text", "g:n=1"))
	c.requireRefusal(exception.DoNotRetry, "Field is not a long, it's 1 bytes wide")(c.tryMutate(incrementOf("text", 11)))
	require.Equal(t, "g:n=1", c.get("text"))
	c.mutate(putOf("text", sum(20)))
	quiet := incrementOf("text", 11)
	quiet.Attribute = []*pb.NameBytesPair{{Name: new("_rr_"), Value: []byte{0}}}
	require.Empty(t, c.mutate(quiet))
	require.Equal(t, sum(21), c.get("text"))
}

func TestMultiAnswersEachAction(t *testing.T) {
	regions := startServer(t).create("t", nil, "m")
	low, high := regions[0], regions[1]
	require.Equal(t, []string{"[1 NoSuchColumnFamilyException][2 ][3 ]"},
		high.multi(requestOf(high.batchOf(putOf("y3", "missing:q=3"), putOf("y2", "f:q=2"), putOf("y1", "f:q=1")))))

	// The cells of regions and actions that fail are passed over in the block.
	lost, lostCell := blockPut("a", "f", "lost")
	bad, badCell := blockPut("a", "missing", "bad")
	good, goodCell := blockPut("a", "f", "good")
	getOf := func(row string) *pb.Get { return &pb.Get{Row: []byte(row)} }
	require.Equal(t, []string{
		"NotServingRegionException",
		"[1 NoSuchColumnFamilyException][2 ][3 FailedSanityCheckException][4 f:q=good!]",
		"[1 f:q=2][2 ][3 ][4 WrongRegionException][5 f:q=1]",
		"[1 f:q=good!]",
	}, low.multi(requestOf(
		low.in("gone,,1").batchOf(lost),
		low.batchOf(bad, good, putOf("z", "f:q=elsewhere"), mutationOf(pb.MutationProto_APPEND, "a", "f:q=!")),
		high.batchOf(getOf("y2"), putOf("y4", "f:q=4"), getOf("y3"), getOf("a"), getOf("y1")),
		low.batchOf(getOf("a")),
	), lostCell, badCell, goodCell))
}

func TestMultiAtomic(t *testing.T) {
	c := startTable(t)
	atomic := func(condition *pb.Condition, actions ...proto.Message) []string {
		batch := c.batchOf(actions...)
		batch.Atomic, batch.Condition = new(true), condition
		return c.multi(requestOf(batch))
	}
	require.Equal(t, []string{"NoSuchColumnFamilyException"}, atomic(nil, putOf("r", "f:q=v"), putOf("r", "missing:q=v")))
	require.Equal(t, []string{"DoNotRetryIOException"}, atomic(nil, putOf("r", "f:q=v"), &pb.Get{Row: []byte("r")}))
	require.Equal(t, []string{"processed=false[0 ]"}, atomic(conditionOf("r", pb.CompareType_EQUAL, "v"), putOf("r", "f:q=v")))
	require.Empty(t, c.get("r"))
	require.Equal(t, []string{"processed=true[0 f:a=x g:n=" + eightBytes(1) + "][1 ][2 ]"},
		atomic(nil, putOf("r", "f:q=v"), mutationOf(pb.MutationProto_APPEND, "r", "f:a=x"), incrementOf("r", 0)))

	// Clients before 2.4 have the condition and its outcome outside the batch.
	for value, want := range map[string]bool{"v": true, "other": false} {
		request, response := requestOf(c.batchOf(putOf("r", "g:old=style"))), new(pb.MultiResponse)
		request.Condition = conditionOf("r", pb.CompareType_EQUAL, value)
		_, err := c.call("Multi", request, response)
		require.NoError(t, err)
		require.Equal(t, &want, response.Processed)
	}
}

func TestMultiReplyIsBounded(t *testing.T) {
	c := startTable(t, "hbase.server.scanner.max.result.size=1000")
	value := "f:q=" + strings.Repeat("v", 600)
	c.mutate(putOf("r", value))
	get := &pb.Get{Row: []byte("r")}
	require.Equal(t, []string{"[1 " + value + "][2 " + value + "][3 MultiActionResultTooLarge][4 MultiActionResultTooLarge]"},
		c.multi(requestOf(c.batchOf(get, get, get, incrementOf("counter", 0)))))
	require.Empty(t, c.get("counter"), "the client sends it again")
}

func TestTableSettingsAreHonoured(t *testing.T) {
	server := startServer(t, "hbase.server.keyvalue.maxsize=200")
	frozen := server.create("frozen", map[string]string{"READONLY": "true"})[0]
	for _, m := range []*pb.MutationProto{putOf("r", "f:q=v"), mutationOf(pb.MutationProto_DELETE, "r"), incrementOf("r", 0)} {
		frozen.requireRefusal(exception.DoNotRetry, "read only")(frozen.tryMutate(m))
	}
	require.Empty(t, frozen.get("r"))

	c, half := server.create("t", nil)[0], "g:q="+strings.Repeat("v", 100)
	tooLarge := c.requireRefusal(exception.DoNotRetry, "exceeds limit of 200 bytes")
	tooLarge(c.tryMutate(putOf("r", "f:small=v", half+half)))
	c.mutate(putOf("r", half))
	tooLarge(c.tryMutate(mutationOf(pb.MutationProto_APPEND, "r", half)))
	require.Equal(t, half, c.get("r"))

	own := server.create("own", map[string]string{"hbase.server.keyvalue.maxsize": "0", "hbase.hregion.keyvalue.timestamp.slop.millisecs": "1000"})[0]
	own.mutate(putOf("r", half+half))
	own.requireRefusal(exception.FailedSanityCheck, "ahead")(own.tryMutate(stamped(math.MaxInt64-1, putOf("r", "f:q=v"))))
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	c := startTable(t)
	final := func(text string) func(any, error) { return c.requireRefusal(exception.DoNotRetry, text) }
	attribute := func(name, value string) *pb.MutationProto {
		m := putOf("r", "f:q=v")
		m.Attribute = []*pb.NameBytesPair{{Name: &name, Value: []byte(value)}}
		return m
	}
	final("0 bytes")(c.tryMutate(putOf("", "f:q=v")))
	final("32768 bytes")(c.tryMutate(putOf(strings.Repeat("r", 32768), "f:q=v")))
	final("128 bytes")(c.tryMutate(putOf("r", strings.Repeat("f", 128)+":q=v")))
	final("negative")(c.tryMutate(stamped(1<<63, putOf("r", "f:q=v"))))
	final("unknown mutation type")(c.tryMutate(mutationOf(9, "r", "f:q=v")))
	final("unknown delete type")(c.tryMutate(deletionOf("r", "f:q", 9)))
	final("2 bytes wide")(c.tryMutate(mutationOf(pb.MutationProto_INCREMENT, "r", "f:q=10")))
	final("_ttl")(c.tryMutate(attribute("_ttl", "short")))
	final("VISIBILITY")(c.tryMutate(attribute("VISIBILITY", "secret")))
	final("acl")(c.tryMutate(attribute("acl", "x")))
	final("condition is on row")(c.tryIf(conditionOf("other", pb.CompareType_EQUAL, ""), putOf("r", "f:q=v")))
	final("needs a filter or a comparator")(c.tryIf(&pb.Condition{Row: []byte("r")}, putOf("r", "f:q=v")))

	m, own := blockPut("r", "f", "v")
	_, foreign := blockPut("other", "f", "v")
	final("cell block has only 0")(c.tryMutate(m))
	final("a cell of row other")(c.tryMutate(m, foreign))
	final("cannot read the cell block")(c.tryMutate(m, own[:len(own)-1]))
	final("type Maximum")(c.tryMutate(m, cell.FirstOnColumn(nil, []byte("r"), []byte("f"), nil)))
	// The whole request is read before any of it is done.
	final("cell block has only 0")(c.call("Multi", requestOf(c.batchOf(putOf("r", "f:q=v")), c.batchOf(m)), new(pb.MultiResponse)))

	final("0 bytes")(c.tryGet(&pb.Get{Row: []byte{}}))
	final("time range")(c.tryGet(&pb.Get{Row: []byte("r"), TimeRange: &pb.TimeRange{From: new(uint64(2)), To: new(uint64(1))}}))
	final("com.example.Mine")(c.tryGet(&pb.Get{Row: []byte("r"), Filter: &pb.Filter{Name: new("com.example.Mine")}}))
	final("scannerId or scan")(c.tryScan(&pb.ScanRequest{}))
	final("at most 32767")(c.tryScan(&pb.ScanRequest{Scan: &pb.Scan{StartRow: slices.Repeat([]byte("r"), 1<<16)}}))
	final("names no region")(c.call("Get", &pb.GetRequest{}, new(pb.GetResponse)))
	c.requireRefusal(exception.NotServingRegion, "gone")(c.in("gone,,1").tryGet(&pb.Get{Row: []byte("r")}))
	missing := []*pb.Column{{Family: []byte("missing")}}
	c.requireRefusal(exception.NoSuchColumnFamily, "missing")(c.tryGet(&pb.Get{Row: []byte("r"), Column: missing}))
	c.requireRefusal(exception.NoSuchColumnFamily, "missing")(c.tryScan(&pb.ScanRequest{Scan: &pb.Scan{Column: missing}}))
	c.requireRefusal(exception.UnknownProtocol, "Mine.Run")(c.call("ExecService", &pb.CoprocessorServiceRequest{
		Region: c.region, Call: &pb.CoprocessorServiceCall{Row: []byte("r"), ServiceName: new("Mine"), MethodName: new("Run"), Request: []byte{}},
	}, new(pb.CoprocessorServiceResponse)))

	require.Empty(t, c.rows(&pb.Scan{Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{1}}}}))
	longest := strings.Repeat("r", 32767)
	c.mutate(stamped(0, putOf(longest, "f:=")))
	c.flush()
	require.Equal(t, "f:=", c.get(longest))
}
