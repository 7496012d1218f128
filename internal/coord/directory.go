// Package coord lets clients find a standalone Minke as they find HBase: it serves
// the few znodes that they read, over ZooKeeper's wire protocol.
//
// Invariants:
//   - The znodes do not change while an Endpoint lives, and every write is refused.
//   - So a session holds no state. Any session can be resumed, also one that an
//     earlier process opened, and a watch can fire only then.
//   - A connection holds one request at a time, of at most maxFrame bytes, and is
//     closed once it has been silent for its session's timeout.
package coord

import (
	"path"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
)

// A Directory is what clients look up.
type Directory struct {
	// Parent is zookeeper.znode.parent, usually /hbase.
	Parent    string
	ClusterID string
	// Master is the active master, and Meta the server of hbase:meta.
	Master, Meta cluster.ServerName
}

type znode struct {
	data     []byte
	children []string
}

// A tree is the znodes by path.
type tree struct {
	nodes map[string]*znode
	// zxid is the transaction that made them all. It is the start time in milliseconds,
	// so that it rises across restarts.
	zxid int64
}

func newTree(d Directory) *tree {
	t := &tree{nodes: map[string]*znode{"/": {}}, zxid: d.Master.StartCode}
	add := func(name string, m proto.Message) {
		// Clients insist on this prefix, which in HBase names the writing process.
		data := appendString([]byte{0xFF}, "minke")
		t.node(path.Join("/", d.Parent, name)).data = append(data, pb.Magic(m)...)
	}
	add("hbaseid", &pb.ClusterId{ClusterId: new(d.ClusterID)})
	add("master", &pb.Master{Master: pb.FromServerName(d.Master), RpcVersion: new(uint32(0))})
	add("meta-region-server", &pb.MetaRegionServer{
		Server: pb.FromServerName(d.Meta), RpcVersion: new(uint32(0)), State: pb.RegionState_OPEN.Enum(),
	})
	return t
}

// node returns the znode at a path, making it and its parents if need be.
func (t *tree) node(name string) *znode {
	if t.nodes[name] == nil {
		parent := t.node(path.Dir(name))
		parent.children = append(parent.children, path.Base(name))
		t.nodes[name] = &znode{}
	}
	return t.nodes[name]
}
