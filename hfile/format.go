package hfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/internal/cell"
)

// A Format is how a file lays out its bytes. The zero value is HBase's default.
type Format struct {
	Compression Compression
	Encoding    Encoding
	// PlainTags turns off the dictionary by which PREFIX, DIFF and FAST_DIFF shorten tags.
	PlainTags bool
	// Bloom is the type of filter that WriterOptions.Bloom asks for.
	Bloom BloomType
	// BloomPrefix is how many bytes of each row a BloomRowPrefix filter takes.
	BloomPrefix int
	Checksum    Checksum
	// BytesPerChecksum is how many bytes each checksum covers. Zero means 16,384.
	BytesPerChecksum int
}

// A Compression applies to the body of every block.
type Compression uint8

// The compressions.
const (
	NoCompression Compression = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// An Encoding is a way to lay out the cells of a data block.
type Encoding uint8

// The encodings.
const (
	NoEncoding Encoding = iota
	Prefix
	Diff
	FastDiff
	RowIndex
)

// A BloomType says what the keys of a bloom filter are.
type BloomType uint8

// The types of bloom filter.
const (
	BloomRow BloomType = iota
	BloomRowCol
	BloomRowPrefix
	NoBloom
)

// A Checksum is an algorithm that guards blocks.
type Checksum uint8

// The checksums.
const (
	CRC32C Checksum = iota
	CRC32
	NoChecksum
)

// HBase's names, in the order of the constants.
var (
	compressionNames = []string{"NONE", "GZ", "SNAPPY", "LZ4", "ZSTD"}
	encodingNames    = []string{"NONE", "PREFIX", "DIFF", "FAST_DIFF", "ROW_INDEX_V1"}
	bloomNames       = []string{"ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH", "NONE"}
	checksumNames    = []string{"CRC32C", "CRC32", "NULL"}
)

func (c Compression) String() string { return compressionNames[c] }
func (e Encoding) String() string    { return encodingNames[e] }
func (b BloomType) String() string   { return bloomNames[b] }
func (c Checksum) String() string    { return checksumNames[c] }

// check refuses what ParseFormat would never return.
func (f Format) check() error {
	if f.Compression > Zstd || f.Encoding > RowIndex || f.Bloom > NoBloom || f.Checksum > NoChecksum ||
		f.Bloom == BloomRowPrefix && (f.BloomPrefix < 1 || f.BloomPrefix > cell.MaxRowLen) ||
		f.BytesPerChecksum != 0 && (f.BytesPerChecksum < minChecksumSpan || f.BytesPerChecksum > math.MaxInt32) {
		return fmt.Errorf("hfile: invalid format %#v", f)
	}
	return nil
}

// A Stage is the reason for writing a file. A family may name a compression for each.
type Stage uint8

// The stages.
const (
	Flush Stage = iota
	MinorCompaction
	MajorCompaction
)

// ParseFormat returns the format that a family's attributes and the configuration
// ask for at a stage. It checks the settings of the other stages too. What HBase
// has and this package lacks is ErrUnsupported.
func ParseFormat(setting func(key string) (string, bool), stage Stage) (Format, error) {
	p := formatParser{setting: setting}
	compression := func(key string, absent int) int { return p.choice(key, absent, compressionNames, codecNames...) }
	flush := compression("COMPRESSION", 0)
	compact := compression("COMPRESSION_COMPACT", flush)
	f := Format{
		Compression: Compression([...]int{
			Flush:           flush,
			MinorCompaction: compression("COMPRESSION_COMPACT_MINOR", compact),
			MajorCompaction: compression("COMPRESSION_COMPACT_MAJOR", compact),
		}[stage]),
		Encoding: Encoding(p.choice("DATA_BLOCK_ENCODING", 0, encodingNames, "PREFIX_TREE")),
		Bloom:    BloomType(p.choice("BLOOMFILTER", 0, bloomNames)),
		Checksum: Checksum(p.choice("hbase.hstore.checksum.algorithm", 0, checksumNames)),

		BytesPerChecksum: p.number("hbase.hstore.bytes.per.checksum", minChecksumSpan, math.MaxInt32),
	}
	p.choice("INDEX_BLOCK_ENCODING", 0, []string{"NONE"}, "PREFIX_TREE")
	if value, ok := setting("COMPRESS_TAGS"); ok {
		f.PlainTags = !strings.EqualFold(value, "true") // as in HBase, any other word is false
	}
	if f.Bloom == BloomRowPrefix {
		const key = "RowPrefixBloomFilter.prefix_length"
		if f.BloomPrefix = p.number(key, 1, cell.MaxRowLen); f.BloomPrefix == 0 {
			p.fail(fmt.Errorf("BLOOMFILTER %s needs %s", f.Bloom, key))
		}
	}
	if p.err != nil {
		return Format{}, p.err
	}
	return f, nil
}

// A formatParser remembers the first bad setting.
type formatParser struct {
	setting func(key string) (string, bool)
	err     error
}

func (p *formatParser) fail(err error) { p.err = cmp.Or(p.err, err) }

// choice returns the index of a setting among names. Known has the names that HBase takes.
func (p *formatParser) choice(key string, absent int, names []string, known ...string) int {
	value, ok := p.setting(key)
	if !ok {
		return absent
	}
	name := strings.ToUpper(value)
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	if slices.Contains(known, name) {
		p.fail(fmt.Errorf("%s %s is %w; use one of %s", key, name, ErrUnsupported, strings.Join(names, ", ")))
	}
	p.fail(fmt.Errorf("%s is %q; it must be one of %s", key, value, strings.Join(names, ", ")))
	return absent
}

// number returns zero for a setting that is absent.
func (p *formatParser) number(key string, least, most int) int {
	value, ok := p.setting(key)
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if ok && (err != nil || n < least || n > most) {
		p.fail(fmt.Errorf("%s is %q; it must be a number from %d to %d", key, value, least, most))
	}
	return n
}
