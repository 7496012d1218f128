package hfile

import (
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/internal/pb"
)

const (
	trailerMagic  = `TRABLK"$`
	trailerSize   = 4096
	trailerSizeV2 = 212
	versionSize   = 4

	// version is the minor version in one byte, then the major in three.
	version = 3<<24 | 3
	// Version 2 has had checksums and a protobuf trailer since this minor version.
	oldestMinor = 2
)

// cellComparators are HBase's names for the order of cell.Compare. Every release knows the first.
var cellComparators = []string{
	"org.apache.hadoop.hbase.KeyValue$KVComparator",
	"org.apache.hadoop.hbase.KeyValue$KeyComparator",
	"org.apache.hadoop.hbase.CellComparator",
	"org.apache.hadoop.hbase.CellComparatorImpl",
	"org.apache.hadoop.hbase.InnerStoreCellComparator",
}

// A trailer ends a file and says where the rest is.
type trailer struct {
	root        int64
	rootEntries int64
	levels      int
	cells       int64
	compression Compression
	indexBytes  int64

	// Only reading sets these.
	offset       int64
	major, minor uint32
	metaEntries  int64

	// Only HBase reads these.
	fileInfo, firstData, lastData, plainBytes int64
}

func (t trailer) encode() ([]byte, error) {
	encoded, err := appendDelimited([]byte(trailerMagic), &pb.FileTrailerProto{
		FileInfoOffset:            new(uint64(t.fileInfo)),
		LoadOnOpenDataOffset:      new(uint64(t.root)),
		UncompressedDataIndexSize: new(uint64(t.indexBytes)),
		TotalUncompressedBytes:    new(uint64(t.plainBytes)),
		DataIndexCount:            new(uint32(t.rootEntries)),
		MetaIndexCount:            new(uint32(0)),
		EntryCount:                new(uint64(t.cells)),
		NumDataIndexLevels:        new(uint32(t.levels)),
		FirstDataBlockOffset:      new(uint64(t.firstData)),
		LastDataBlockOffset:       new(uint64(t.lastData)),
		ComparatorClassName:       new(cellComparators[0]),
		CompressionCodec:          new(t.compression.number()),
	})
	padding := make([]byte, trailerSize-versionSize-len(encoded))
	return be.AppendUint32(append(encoded, padding...), version), err
}

// parseTrailer takes the last bytes, up to trailerSize, of a file of the given size.
func parseTrailer(tail []byte, fileSize int64) (trailer, error) {
	if len(tail) < trailerSizeV2 {
		return trailer{}, corrupt("%d bytes are too few for an HFile", fileSize)
	}
	stored := be.Uint32(tail[len(tail)-versionSize:])
	major, minor, size := stored&(1<<24-1), stored>>24, trailerSize
	if major == 2 {
		size = trailerSizeV2
	}
	if len(tail) < size || string(tail[len(tail)-size:][:magicSize]) != trailerMagic {
		return trailer{}, corrupt("there is no trailer; the file is cut short, or is not an HFile of version 2 or 3")
	}
	if major != 3 && (major != 2 || minor < oldestMinor) {
		return trailer{}, fmt.Errorf("HFile version %d.%d is %w", major, minor, ErrUnsupported)
	}
	var m pb.FileTrailerProto
	if err := parseDelimited(tail[len(tail)-size+magicSize:], &m); err != nil {
		return trailer{}, err
	}
	if m.EncryptionKey != nil {
		return trailer{}, fmt.Errorf("encryption is %w", ErrUnsupported)
	}
	if m.ComparatorClassName != nil && !slices.Contains(cellComparators, m.GetComparatorClassName()) {
		return trailer{}, fmt.Errorf("comparator %q is %w", m.GetComparatorClassName(), ErrUnsupported)
	}
	t := trailer{
		root: int64(m.GetLoadOnOpenDataOffset()), rootEntries: int64(m.GetDataIndexCount()),
		levels: int(m.GetNumDataIndexLevels()), cells: int64(m.GetEntryCount()), indexBytes: int64(m.GetUncompressedDataIndexSize()),
		offset: fileSize - int64(size), major: major, minor: minor, metaEntries: int64(m.GetMetaIndexCount()),
	}
	if m.CompressionCodec != nil {
		var err error
		if t.compression, err = compressionFor(m.GetCompressionCodec()); err != nil {
			return trailer{}, err
		}
	}
	if t.root < 0 || t.root >= t.offset || t.offset-t.root > math.MaxInt32 || t.levels < 1 || t.levels > maxLevels || t.cells < 0 {
		return trailer{}, corrupt("it describes %d cells under an index of %d levels at offset %d", t.cells, t.levels, t.root)
	}
	return t, nil
}

func appendDelimited(dst []byte, m proto.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(protowire.AppendVarint(dst, uint64(proto.Size(m))), m)
}

func parseDelimited(data []byte, m proto.Message) error {
	message, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return corrupt("%v", protowire.ParseError(n))
	}
	if err := proto.Unmarshal(message, m); err != nil {
		return corrupt("%v", err)
	}
	return nil
}
