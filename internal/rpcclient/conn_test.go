package rpcclient_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/minketest"
)

func dial(t *testing.T, address string, o rpcclient.Options) *rpcclient.Conn {
	conn, err := rpcclient.Dial(t.Context(), address, o)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestCodecsAndCompressors(t *testing.T) {
	c, err := client.Connect(t.Context(), client.Config{Registry: []string{minketest.Start(t).Address}})
	require.NoError(t, err)
	defer c.Close()
	require.NoError(t, c.CreateTable(t.Context(), client.Table{Name: t.Name(), Families: []client.Family{{Name: "f"}}}))
	regions, err := c.Regions(t.Context(), t.Name())
	require.NoError(t, err)
	region := pb.FromRegionName(string(regions[0].Name))

	const hadoop, hbase = "org.apache.hadoop.io.compress.", "org.apache.hadoop.hbase.io.compress."
	for _, compressor := range []string{
		"", hadoop + "SnappyCodec", hadoop + "Lz4Codec", hadoop + "GzipCodec", hadoop + "DefaultCodec", hadoop + "DeflateCodec",
		hbase + "xerial.SnappyCodec", hbase + "lz4.Lz4Codec", hbase + "zstd.ZstdCodec", hbase + "ReusableStreamGzipCodec",
	} {
		for codec := cellblock.KeyValue; codec <= cellblock.CellWithTags; codec++ {
			row := []byte(codec.Class() + compressor)
			conn := dial(t, regions[0].Server, rpcclient.Options{Service: rpcclient.ClientService, Codec: codec, Compressor: compressor})
			// The value takes several chunks.
			cells := cell.List(cell.Append(nil, row, []byte("f"), nil, 1, cell.Put, bytes.Repeat(row, 500_000/len(row))))
			put := &pb.MutationProto{Row: row, MutateType: pb.MutationProto_PUT.Enum(), AssociatedCellCount: new(int32(1))}
			_, err := conn.Call(t.Context(), "Mutate", &pb.MutateRequest{Region: region, Mutation: put}, &pb.MutateResponse{}, cells)
			require.NoError(t, err, "%s", row)
			scan := &pb.ScanRequest{Region: region, Scan: &pb.Scan{StartRow: row}, NumberOfRows: new(uint32(1)), CloseScanner: new(true)}
			got, err := conn.Call(t.Context(), "Scan", scan, &pb.ScanResponse{}, nil)
			require.NoError(t, err, "%s", row)
			require.True(t, bytes.Equal(cells, got), "%s", row)
		}
	}
}

func TestRefusals(t *testing.T) {
	address := minketest.Start(t).Address
	call := func(conn *rpcclient.Conn, method string) error {
		_, err := conn.Call(t.Context(), method, &pb.IsMasterRunningRequest{}, &pb.IsMasterRunningResponse{}, nil)
		return err
	}
	conn := dial(t, address, rpcclient.Options{Service: rpcclient.MasterService})
	require.ErrorIs(t, call(conn, "NoSuchMethod"), exception.DoNotRetry)
	require.NoError(t, call(conn, "IsMasterRunning"))
	conn.Close()
	require.ErrorIs(t, call(conn, "IsMasterRunning"), exception.IO)

	conn = dial(t, address, rpcclient.Options{Service: "NoSuchService"})
	err := call(conn, "IsMasterRunning")
	require.Error(t, err)
	require.Equal(t, conn.Err(), err)
}
