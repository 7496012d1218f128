//go:build outside

package differential

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cellblock"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/rpcclient"
)

// A program draws operations and has both servers carry them out.
type program struct {
	filtertest.Random
	t       *testing.T
	cleanup context.Context

	families []family
	splits   [][]byte
	codec    cellblock.Codec
	// emptyQualifiers says that some rows get one.
	emptyQualifiers bool
	// spansTime says that every file has a cell later than any time range's start.
	spansTime bool
	// columnsWritten are those of the write being drawn.
	columnsWritten map[string]bool
	hbase, minke   *side
	clock          clock

	nonceGroup, nonce uint64
	agreed            int
	lastError         error
}

type family struct {
	name                  string
	versions, minVersions int
	expires, newVersions  bool
	keepDeleted           string
}

const (
	familyTTL   = 24 * time.Hour
	maxCellSize = 600
)

func newProgram(t *testing.T, seed uint64, hbase, minke *client.Client) *program {
	p := &program{t: t, cleanup: context.WithoutCancel(t.Context()), nonceGroup: rand.Uint64() | 1}
	p.Rand = rand.New(rand.NewPCG(seed, 0))
	p.Letters, p.codec = oneOf(p, "abc", "abc", "\x00\x01\xFF", "\x00\x7F\x80"), cellblock.Codec(p.IntN(int(cellblock.CellWithTags)+1))
	p.emptyQualifiers, p.spansTime = p.oneIn(2), p.oneIn(2)
	p.clock.recent = time.Now().Add(-time.Hour).UnixMilli() / 100 * 100
	for range p.IntN(3) {
		p.splits = append(p.splits, p.text(1+p.IntN(2)))
	}
	slices.SortFunc(p.splits, slices.Compare)
	p.splits = slices.CompactFunc(p.splits, slices.Equal)

	table := client.Table{Name: fmt.Sprintf("differential_%d_%x", seed, p.nonceGroup), Configuration: map[string]string{
		"hbase.hstore.compaction.min": "1000", "hbase.hstore.compaction.max": "1000", "hbase.hstore.blockingStoreFiles": "1000",
		"hbase.server.keyvalue.maxsize": fmt.Sprint(maxCellSize),
		// After a few blocks HBase would end a reply early, to open its files another way.
		"hbase.storescanner.pread.max.bytes": fmt.Sprint(math.MaxInt32),
	}}
	for _, name := range []string{"f", "g", "h"}[:1+p.IntN(3)] {
		table.Families = append(table.Families, p.addFamily(name))
	}
	options := rpcclient.Options{Service: rpcclient.ClientService, Codec: p.codec}
	p.hbase, p.minke = p.open(hbase, table, options), p.open(minke, table, options)
	for region := range p.hbase.regions {
		p.anchorTimeRange(region)
	}
	return p
}

func (p *program) addFamily(name string) client.Family {
	f := family{name: name, versions: oneOf(p, 1, 1, 2, 3, 100), expires: p.oneIn(3), newVersions: p.oneIn(6), keepDeleted: oneOf(p, "FALSE", "FALSE", "FALSE", "TRUE", "TTL")}
	f.avoidDefects()
	attributes := map[string]string{
		"VERSIONS": fmt.Sprint(f.versions), "KEEP_DELETED_CELLS": f.keepDeleted, "NEW_VERSION_BEHAVIOR": fmt.Sprint(f.newVersions),
		"BLOCKSIZE": oneOf(p, "1024", "1024", "65536"), "BLOOMFILTER": oneOf(p, "NONE", "ROW", "ROW", "ROWCOL"),
	}
	if f.expires {
		f.minVersions = p.IntN(min(f.versions, 3))
		attributes["TTL"], attributes["MIN_VERSIONS"] = fmt.Sprint(int(familyTTL.Seconds())), fmt.Sprint(f.minVersions)
	}
	p.families = append(p.families, f)
	return client.Family{Name: name, Attributes: attributes}
}

func (p *program) step() {
	switch n := p.IntN(200); {
	case n < 3:
		p.rewrite(n == 0)
	case n < 70:
		p.write()
	case n < 110:
		row := p.row()
		get, region := p.newGet(row), p.regionOrWrongOne(row)
		p.compare(get, func(s *side) { s.get(region, get) })
	default:
		request := p.newScan()
		region := p.regionFor(request.Scan)
		p.compare(request, func(s *side) { s.scan(region, request) })
	}
}

// rewrite flushes a region, perhaps compacts it, and compares all that it then holds.
func (p *program) rewrite(compact bool) {
	region := p.IntN(len(p.splits) + 1)
	everything := rawScan(nil)
	p.compare(everything, func(s *side) {
		if s.flush(region); compact {
			s.compact(region)
		}
		s.scan(region, everything)
	})
	p.anchorTimeRange(region)
}

// rawScan asks for all that is stored of a row, or of every row for nil.
func rawScan(row []byte) *pb.ScanRequest {
	return &pb.ScanRequest{NumberOfRows: new(uint32(math.MaxInt32)), Scan: &pb.Scan{
		StartRow: row, StopRow: row, MaxVersions: new(uint32(math.MaxInt32)), Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{0xFF}}},
	}}
}

// compare runs an operation on both servers, and ends the program if they disagree.
func (p *program) compare(request proto.Message, run func(*side)) {
	p.hbase.lines, p.minke.lines, p.lastError = nil, nil, nil
	run(p.hbase)
	run(p.minke)
	want, got := p.hbase.lines, p.minke.lines
	if slices.Equal(want, got) {
		p.agreed++
		return
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	report := fmt.Sprintf("after %d operations, with families %+v, splits %q and codec %d\n%s\nlast error: %.300v\n", p.agreed, p.families, p.splits, p.codec, describe(request), p.lastError)
	if same > 0 {
		report += fmt.Sprintf("%d lines agree, up to: %s\n", same, want[same-1])
	}
	want, got = want[same:min(same+2, len(want))], got[same:min(same+2, len(got))]
	report += fmt.Sprintf("HBase: %s\nMinke: %s\n", strings.Join(want, "\n       "), strings.Join(got, "\n       "))
	for _, line := range slices.Concat(want, got) {
		if fields := strings.Fields(line); fields[0] == "row" {
			row := cell.Unescape(fields[1])
			p.hbase.lines = nil
			p.hbase.scan(p.regionOf(row), rawScan(row))
			report += "stored: " + p.hbase.lines[0]
			break
		}
	}
	p.t.Fatal(report)
}

func (p *program) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(p.t.Context(), 10*time.Second)
}

func oneOf[T any](p *program, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *program) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *program) text(length int) []byte {
	text := make([]byte, length)
	for i := range text {
		text[i] = p.Letters[p.IntN(len(p.Letters))]
	}
	return text
}

func (p *program) row() []byte { return p.text(oneOf(p, 2, 2, 2, 2, 2, 2, 2, 2, 3)) }

func (p *program) qualifier() []byte { return p.text(oneOf(p, 1, 1, 1, 1, 1, 1, 2, 0)) }

func (p *program) regionOf(row []byte) int {
	return sort.Search(len(p.splits), func(i int) bool { return string(row) < string(p.splits[i]) })
}

func (p *program) regionOrWrongOne(row []byte) int {
	if p.oneIn(60) {
		return p.IntN(len(p.splits) + 1)
	}
	return p.regionOf(row)
}

// family returns one of the table's, or seldom one that it lacks.
func (p *program) family() family {
	if p.oneIn(150) {
		return family{name: "missing"}
	}
	return oneOf(p, p.families...)
}

// timestamp returns one that every TTL has passed, or one that only a short cell TTL has.
func (p *program) timestamp() int64 { return oneOf(p, 0, p.clock.recent) + p.Int64N(5) }

// A clock gives the two servers' timestamps common names.
type clock struct {
	recent int64
	// writes has the millisecond in which each write began. No two writes share one.
	writes []int64
}

// around runs a write in milliseconds of its own.
func (c *clock) around(write func()) {
	c.writes = append(c.writes, time.Now().UnixMilli())
	write()
	time.Sleep(time.Until(time.UnixMilli(time.Now().UnixMilli() + 1)))
}

func (c *clock) name(timestamp int64) string {
	switch begun, _ := slices.BinarySearch(c.writes, timestamp+1); {
	case timestamp < c.recent-1 || timestamp > time.Now().UnixMilli():
		return fmt.Sprint(timestamp)
	case begun == 0:
		return fmt.Sprintf("R%d", timestamp-c.recent)
	default:
		return fmt.Sprintf("W%d", begun)
	}
}
