package standalone

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/config"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/region"
	"github.com/minkedb/minke/internal/rpcclient"
	"github.com/minkedb/minke/internal/schema"
	"github.com/minkedb/minke/internal/settings"
)

const (
	root = "/minke"
	// patience is how long a test waits for what must happen.
	patience = 20 * time.Second
)

var tableName = schema.ParseTableName("t")

// A journal keeps the errors that a server logs.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(line []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(line)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

// testOptions are for a server on free ports and on the folder root of fs.
func testOptions(t testing.TB, fs vfs.FS) Options {
	o, err := Configure(config.New(map[string]string{
		settings.KeyMasterPort: "0", settings.KeyZooKeeperPort: "0", settings.KeyMemory: "64m",
		"hbase.master.hostname": "127.0.0.1", "hbase.table.sanity.checks": "false",
	}), root)
	require.NoError(t, err)
	o.Server.FS, o.Server.Logger = fs, slog.New(slog.DiscardHandler)
	return o
}

// A node is a server with a client's connection to it.
type node struct {
	*Server
	conn   *rpcclient.Conn
	errors *journal
}

// startNode makes the table, with families f and g, if the folder does not have it.
func startNode(o Options) (n *node, err error) {
	n = &node{errors: new(journal)}
	o.Server.Logger = slog.New(slog.NewTextHandler(n.errors, &slog.HandlerOptions{Level: slog.LevelError}))
	if n.Server, err = Start(o); err != nil {
		return nil, err
	}
	n.conn, err = rpcclient.Dial(context.Background(), n.Address, rpcclient.Options{Service: rpcclient.ClientService, Codec: cellblock.KeyValue})
	if err == nil && len(n.regions()) == 0 {
		settings := schema.Descriptor{Attributes: map[string]string{"BLOCKSIZE": "1024"}}
		f, _ := schema.NewFamily([]byte("f"), settings)
		g, _ := schema.NewFamily([]byte("g"), settings)
		table, _ := schema.NewTable(tableName, schema.Descriptor{}, []*schema.Family{f, g})
		err = n.Master.CreateTable(table, [][]byte{[]byte("b2")})
	}
	if err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func mustStart(t *testing.T, o Options) *node {
	n, err := startNode(o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.stop() })
	return n
}

func (n *node) stop() error {
	n.conn.Close()
	return n.Stop()
}

func (n *node) regions() []schema.Region { return n.Master.Regions(tableName) }

func (n *node) regionOf(row string) schema.Region {
	regions := n.regions()
	return regions[slices.IndexFunc(regions, func(r schema.Region) bool { return r.Contains([]byte(row)) })]
}

func specifier(r schema.Region) *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: []byte(r.Name())}
}

// call sends a request to the row's region, and follows it through splits and merges.
func (n *node) call(method, row string, request func(*pb.RegionSpecifier) proto.Message, response proto.Message, cells []byte) (cell.List, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		out, err := n.conn.Call(ctx, method, request(specifier(n.regionOf(row))), response, cells)
		if !errors.Is(err, exception.NotServingRegion) || ctx.Err() != nil {
			return out, err
		}
		time.Sleep(200 * time.Microsecond)
	}
}

// mutate gives the same value to each of the columns, which are "family:qualifier".
func (n *node) mutate(kind pb.MutationProto_MutationType, row string, nonce uint64, value []byte, columns ...string) (cell.List, error) {
	var cells []byte
	for _, column := range columns {
		family, qualifier, _ := strings.Cut(column, ":")
		cells = cell.Append(cells, []byte(row), []byte(family), []byte(qualifier), cell.Latest, cell.Put, value)
	}
	return n.call("Mutate", row, func(region *pb.RegionSpecifier) proto.Message {
		return &pb.MutateRequest{Region: region, Mutation: &pb.MutationProto{
			Row: []byte(row), MutateType: &kind, Nonce: &nonce, AssociatedCellCount: new(int32(len(columns))),
		}}
	}, new(pb.MutateResponse), cells)
}

// A rowState is all that a row of the tests' table holds.
type rowState struct {
	// text is in f:a, f:b and g:a, and count in f:n and g:n.
	text  string
	count uint64
}

func (s rowState) String() string { return fmt.Sprintf("{%.12q %d}", s.text, s.count) }

func (n *node) put(row, text string) error {
	_, err := n.mutate(pb.MutationProto_PUT, row, 0, []byte(text), "f:a", "f:b", "g:a")
	return err
}

func (n *node) increment(row string, nonce uint64) (sum uint64, err error) {
	cells, err := n.mutate(pb.MutationProto_INCREMENT, row, nonce, binary.BigEndian.AppendUint64(nil, 1), "f:n", "g:n")
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(cell.At(cells).Value()), nil
}

func (n *node) get(row string) (rowState, error) {
	cells, err := n.call("Get", row, func(region *pb.RegionSpecifier) proto.Message {
		return &pb.GetRequest{Region: region, Get: &pb.Get{Row: []byte(row)}}
	}, new(pb.GetResponse), nil)
	if err != nil {
		return rowState{}, err
	}
	rows, err := statesOf(cells)
	return rows[row], err
}

// scan returns every row of the table.
func (n *node) scan() (map[string]rowState, error) {
	var all cell.List
	for _, r := range n.regions() {
		cells, err := n.call("Scan", string(r.Start), func(region *pb.RegionSpecifier) proto.Message {
			return &pb.ScanRequest{Region: region, Scan: &pb.Scan{}, NumberOfRows: new(uint32(math.MaxInt32))}
		}, new(pb.ScanResponse), nil)
		if err != nil {
			return nil, err
		}
		all = append(all, cells...)
	}
	return statesOf(all)
}

// statesOf fails for a row that has only a part of a write.
func statesOf(cells cell.List) (map[string]rowState, error) {
	values, states := map[string]map[string][]byte{}, map[string]rowState{}
	for c := range cells.All {
		if values[string(c.Row())] == nil {
			values[string(c.Row())] = map[string][]byte{}
		}
		values[string(c.Row())][fmt.Sprintf("%s:%s", c.Family(), c.Qualifier())] = c.Value()
	}
	for row, v := range values {
		if !bytes.Equal(v["f:a"], v["f:b"]) || !bytes.Equal(v["f:a"], v["g:a"]) || !bytes.Equal(v["f:n"], v["g:n"]) {
			return nil, fmt.Errorf("%w: row %s is torn: %.12q", errWrong, row, v)
		}
		state := rowState{text: string(v["f:a"])}
		if v["f:n"] != nil {
			state.count = binary.BigEndian.Uint64(v["f:n"])
		}
		states[row] = state
	}
	return states, nil
}

// compact runs a major compaction of the row's region, and waits for it.
func (n *node) compact(row string) error {
	r, err := n.Regions.Find([]byte(n.regionOf(row).Encoded()))
	if err != nil {
		return err
	}
	return errors.Join(r.Compact(region.Compaction{Family: 0}), r.Compact(region.Compaction{Family: 1}))
}
