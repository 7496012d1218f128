package coord

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/pb"
)

// The znodes that clients read, below the parent.
const (
	IDNode     = "hbaseid"
	MasterNode = "master"
	MetaNode   = "meta-region-server"
)

// signature is a prefix that clients insist on. In HBase it names the writing process.
const signature = "\xff\x00\x00\x00\x05minke"

// ErrForeign is for a znode that Minke has not written.
var ErrForeign = errors.New("it was not written by Minke")

func encode(m proto.Message) []byte { return append([]byte(signature), pb.Magic(m)...) }

func decode(data []byte, m proto.Message) error {
	body, ours := bytes.CutPrefix(data, []byte(signature))
	if !ours {
		return ErrForeign
	}
	return pb.ParseMagic(body, m)
}

// EncodeID returns the data of IDNode.
func EncodeID(id string) []byte { return encode(&pb.ClusterId{ClusterId: &id}) }

// DecodeID reads the data of IDNode.
func DecodeID(data []byte) (string, error) {
	var m pb.ClusterId
	err := decode(data, &m)
	return m.GetClusterId(), err
}

// EncodeMaster returns the data of MasterNode.
func EncodeMaster(name cluster.ServerName) []byte {
	return encode(&pb.Master{Master: pb.FromServerName(name), RpcVersion: new(uint32(0))})
}

// DecodeMaster reads the data of MasterNode.
func DecodeMaster(data []byte) (cluster.ServerName, error) {
	var m pb.Master
	err := decode(data, &m)
	return m.GetMaster().Schema(), err
}

// EncodeMeta returns the data of MetaNode.
func EncodeMeta(name cluster.ServerName) []byte {
	return encode(&pb.MetaRegionServer{Server: pb.FromServerName(name), RpcVersion: new(uint32(0)), State: pb.RegionState_OPEN.Enum()})
}

// DecodeMeta reads the data of MetaNode.
func DecodeMeta(data []byte) (cluster.ServerName, error) {
	var m pb.MetaRegionServer
	err := decode(data, &m)
	return m.GetServer().Schema(), err
}
