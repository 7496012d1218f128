package clientservice_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

var regionID = regexp.MustCompile(`\d+\.[0-9a-f]{32}\.$`)

func withoutIDs(rows []string) []string {
	for i := range rows {
		rows[i] = regionID.ReplaceAllString(rows[i], "ID")
	}
	return rows
}

var infoFamily = []*pb.Column{{Family: []byte("info")}}

func TestMetaStartRows(t *testing.T) {
	meta := startServer(t)
	meta.create("test", nil, "m")
	regions := []string{"test,,ID", "test,m,ID"}
	for start, want := range map[string][]string{"test": append([]string{"test"}, regions...), "test,,": regions, "test,": regions} {
		require.Equal(t, want, withoutIDs(meta.rows(&pb.Scan{StartRow: []byte(start)})), "from %s", start)
	}
	require.Equal(t, regions, withoutIDs(meta.rows(&pb.Scan{Filter: meta.filter("PrefixFilter('test,')")})))

	// A table's state lies between its regions and those of the table before.
	meta.create("test2", nil)
	require.Equal(t, "table:state=\x08\x00", meta.get("test2"))
	before := &pb.Scan{StartRow: []byte("test2,,0"), Reversed: new(true)}
	require.Equal(t, "test2", meta.rows(before)[0])
	before.Column = infoFamily
	require.Equal(t, "test,m,ID", withoutIDs(meta.rows(before))[0])
}

func TestTableStateShowsToAClientWhoseClockIsBehind(t *testing.T) {
	meta := startServer(t)
	past := &pb.TimeRange{To: new(uint64(time.Now().Add(-time.Hour).UnixMilli()))}
	meta.create("test", nil)
	require.Equal(t, []string{"test"}, meta.rows(&pb.Scan{StartRow: []byte("test"), TimeRange: past}))
}

func TestMetaNamespacesInRegionNames(t *testing.T) {
	meta := startServer(t)
	master, err := rpcclient.Dial(t.Context(), meta.address, rpcclient.Options{Service: rpcclient.MasterService})
	require.NoError(t, err)
	defer master.Close()
	_, err = master.Call(t.Context(), "CreateNamespace",
		&pb.CreateNamespaceRequest{NamespaceDescriptor: &pb.NamespaceDescriptor{Name: []byte("example")}}, new(pb.CreateNamespaceResponse), nil)
	require.NoError(t, err)
	meta.create("default:t", nil)
	meta.create("example:t", nil)
	lookup := func(name string) page {
		return meta.scan(&pb.ScanRequest{Scan: &pb.Scan{Column: infoFamily, StartRow: []byte(name + ",r,:"), StopRow: []byte(name), Reversed: new(true)}})
	}
	require.Empty(t, lookup("default:t").cells)
	for name, namespace := range map[string]string{"t": "default", "example:t": "example"} {
		found := lookup(name)
		require.Equal(t, []string{name + ",,ID"}, withoutIDs(found.rows()))
		var info pb.RegionInfo
		require.NoError(t, pb.ParseMagic(found.cells[0].Value(), &info))
		require.Equal(t, namespace+":t", string(info.TableName.Namespace)+":"+string(info.TableName.Qualifier))
	}
}

func TestNamespaceTable(t *testing.T) {
	meta := startServer(t)
	regions := meta.rows(&pb.Scan{Column: infoFamily})
	require.Equal(t, "info:d=\x0A\x07default", meta.in(regions[0]).get("default"))
	require.Equal(t, []string{"hbase:namespace,,ID"}, withoutIDs(regions))
}

func TestMetaRefusals(t *testing.T) {
	meta := startServer(t)
	meta.requireRefusal(exception.UnknownProtocol, "closest_row_before")(meta.tryGet(&pb.Get{Row: []byte("t,,:"), ClosestRowBefore: new(true)}))
	meta.requireRefusal(exception.DoNotRetry, "read only")(meta.tryMutate(putOf("t,,1", "info:server=elsewhere")))
}
