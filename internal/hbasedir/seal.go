package hbasedir

import (
	"bytes"
	"errors"
	"hash/crc32"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// sealField ends the manifests that Minke writes, with the checksum of all before it. Without
// one, a wrong bit in a family's name restores a table that lacks the family's rows. HBase
// passes over a field that it does not know.
const sealField protowire.Number = 80_000_000

func sealTag() []byte { return protowire.AppendTag(nil, sealField, protowire.Fixed32Type) }

func sealOf(data []byte) []byte { return protowire.AppendFixed32(sealTag(), crc32.ChecksumIEEE(data)) }

// parseSealed also takes a manifest without a seal, as HBase's are.
func parseSealed(data []byte, m proto.Message) error {
	if end := len(data) - len(sealOf(nil)); end >= 0 && bytes.HasPrefix(data[end:], sealTag()) {
		if !bytes.Equal(data[end:], sealOf(data[:end])) {
			return errors.New("its checksum is wrong")
		}
		data = data[:end]
	}
	return proto.Unmarshal(data, m)
}
