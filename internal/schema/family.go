package schema

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/minkedb/minke/internal/cell"
)

// KeepDeleted says whether deleted cells stay readable in the past.
type KeepDeleted uint8

// The values of KEEP_DELETED_CELLS.
const (
	KeepDeletedNever KeepDeleted = iota
	KeepDeletedAlways
	KeepDeletedUntilTTL
)

// Forever is the TTL of a family whose cells do not expire.
const Forever int64 = math.MaxInt64

// A Family is a column family's name and settings.
type Family struct {
	Name []byte
	Descriptor

	MaxVersions, MinVersions int
	// TTL is in milliseconds.
	TTL                int64
	KeepDeleted        KeepDeleted
	NewVersionBehavior bool
	BlockSize          int
	BlockCache         bool
	InMemory           bool
	// Bloom says that files get a bloom filter of their rows.
	Bloom bool
}

// NewFamily derives a family's typed settings. An error names the value that it could not read.
func NewFamily(name []byte, d Descriptor) (*Family, error) {
	p := parser{values: d.Attributes}
	f := &Family{
		Name: name, Descriptor: d,
		MaxVersions:        int(p.integer("VERSIONS", 1, 32)),
		MinVersions:        int(p.integer("MIN_VERSIONS", 0, 32)),
		TTL:                Forever,
		KeepDeleted:        KeepDeleted(p.choice("KEEP_DELETED_CELLS", "FALSE", "TRUE", "TTL")),
		NewVersionBehavior: p.flag("NEW_VERSION_BEHAVIOR", false),
		BlockSize:          int(p.integer("BLOCKSIZE", 64<<10, 32)),
		BlockCache:         p.flag("BLOCKCACHE", true),
		InMemory:           p.flag("IN_MEMORY", false),
		Bloom:              p.choice("BLOOMFILTER", "ROW", "NONE", "ROWCOL", "ROWPREFIX_FIXED_LENGTH") != 1,
	}
	if seconds := p.integer("TTL", math.MaxInt32, 32); seconds != math.MaxInt32 && seconds != -1 {
		f.TTL = seconds * 1000
	}
	if p.err != nil {
		return nil, fmt.Errorf("family %s: %w", cell.Escape(name), p.err)
	}
	return f, nil
}

// A parser reads typed values from a descriptor and remembers a failure.
type parser struct {
	values map[string]string
	err    error
}

func (p *parser) integer(key string, fallback int64, bits int) int64 {
	text, ok := p.values[key]
	if !ok {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, bits)
	if err != nil {
		p.err = fmt.Errorf("%s is %q, not a whole number of %d bits", key, text, bits)
	}
	return n
}

// flag reads as Java does: anything but "true" is false.
func (p *parser) flag(key string, fallback bool) bool {
	if text, ok := p.values[key]; ok {
		return strings.EqualFold(text, "true")
	}
	return fallback
}

// choice returns the value's place among names. The first is the default.
func (p *parser) choice(key string, names ...string) int {
	text, ok := p.values[key]
	if !ok {
		return 0
	}
	i := slices.Index(names, strings.ToUpper(text))
	if i < 0 {
		p.err = fmt.Errorf("%s is %q, not one of %s", key, text, strings.Join(names, ", "))
	}
	return max(i, 0)
}
