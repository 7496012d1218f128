package region

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/cluster"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/scan"
)

var programs = flag.Uint64("programs", 64, "how many random programs TestAgainstModel runs")

// Random writes, flushes, compactions and reads give what the model gives. A scanner
// that stays open meanwhile gives what the model gave when it was opened.
func TestAgainstModel(t *testing.T) {
	count := *programs
	if testing.Short() {
		count /= 8
	}
	for seed := range count {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			p := newProgram(t, seed)
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(p.steps, "\n"))
				}
			}()
			for range 150 {
				p.step()
			}
			for len(p.scans) > 0 {
				p.advance(0)
			}
		})
	}
}

type program struct {
	*rig
	*rand.Rand
	model model
	// plain programs write only puts, mostly to new columns, which the shortcuts take.
	plain bool
	// prefix starts every row.
	prefix string
	values int
	scans  []*openScan
	steps  []string
}

type openScan struct {
	*Scanner
	query *scan.Query
	// write is the last that it sees, and entries what it saw before its filter and paging.
	write   int
	entries []*entry
	want    []cell.Cell
	rows    int
	got     []result
}

func pick[T any](p *program, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *program) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *program) note(format string, args ...any) {
	p.steps = append(p.steps, fmt.Sprintf(format, args...))
}

func newProgram(t *testing.T, seed uint64) *program {
	p := &program{Rand: rand.New(rand.NewPCG(seed, 0))}
	p.plain, p.prefix = p.oneIn(3), pick(p, "", "", "", "a long prefix that all rows share/")
	var families []string
	for _, name := range pick(p, []string{"f"}, []string{"f", "g"}, []string{"f", "g", "gg"}) {
		versions := pick(p, 1, 1, 2, 3, 100)
		line := fmt.Sprintf("%s VERSIONS=%d BLOCKSIZE=%d BLOOMFILTER=%s BLOCKCACHE=%t TTL=%d",
			name, versions, pick(p, 1, 100, 400, 65536), pick(p, "ROW", "NONE"), p.oneIn(2), pick(p, 1, math.MaxInt32, math.MaxInt32))
		if p.oneIn(4) {
			line += " NEW_VERSION_BEHAVIOR=true"
		} else {
			line += fmt.Sprintf(" MIN_VERSIONS=%d KEEP_DELETED_CELLS=%s", min(versions, pick(p, 0, 0, 1, 2)), pick(p, "FALSE", "FALSE", "TRUE", "TTL"))
		}
		families = append(families, line)
	}
	p.note("%q", families)
	p.rig = newRig(t, newTable(t, families...), "", "")
	p.model = model{table: p.assignment.Table, now: p.now.Load()}
	return p
}

func (p *program) word(least, most int) string {
	word := make([]byte, least+p.IntN(most-least+1))
	for i := range word {
		word[i] = "abc"[p.IntN(3)]
	}
	return string(word)
}

func (p *program) row() string {
	if p.plain {
		return p.prefix + p.word(2, 4)
	}
	return p.prefix + p.word(2, 2) + pick(p, "", "", "", "", "", "\x00", "\xff")
}

func (p *program) family() string { return string(pick(p, p.model.table.Families...).Name) }

// timestamp is one of so few that they often meet, about the edge of a TTL of one second.
func (p *program) timestamp() int64 { return p.model.now - 1000 + p.Int64N(8) }

func (p *program) step() {
	switch roll := p.IntN(100); {
	case roll < 42:
		p.write()
	case roll < 48:
		p.rewrite("flush", false, p.flush)
	case roll < 51:
		p.rewrite("minor compaction", false, func() { p.compactMinor(2 + p.IntN(2)) })
	case roll < 53:
		p.rewrite("major compaction", true, p.compactMajor)
	case roll < 54 && len(p.scans) == 0:
		p.rewrite("reopen", false, p.reopen)
	case roll < 56:
		p.rewrite("a millisecond passes", false, func() { p.model.setClock(p.now.Add(1)) })
	case roll < 68:
		p.checkGet()
	case roll < 80:
		for p.openScan(); len(p.scans) > 2 || p.oneIn(2) && len(p.scans) > 0; {
			p.advance(len(p.scans) - 1)
		}
	case len(p.scans) > 0:
		p.advance(p.IntN(len(p.scans)))
	}
}

func (p *program) write() {
	var w Write
	for range pick(p, 1, 1, 2, 6) {
		row, kind := p.row(), Put
		if !p.plain && p.oneIn(4) {
			kind = Delete
		}
		m, wide, mortal := newMutation(kind, row), p.oneIn(30), kind == Put && !p.plain && p.oneIn(8)
		for range map[bool]int{false: 1 + p.IntN(3), true: 60}[wide] {
			family, qualifier, cellType := p.family(), p.word(0, 1), cell.Put
			if wide || p.plain {
				qualifier = p.word(1, 4)
			}
			if kind == Delete {
				cellType = pick(p, cell.Delete, cell.Delete, cell.DeleteColumn, cell.DeleteFamily, cell.DeleteFamilyVersion)
			}
			if cellType.MasksFamily() {
				qualifier = ""
			}
			// There a version that expires would let one back that it had pushed out.
			mortal = mortal && !p.model.table.Families[p.model.table.FamilyIndex([]byte(family))].NewVersionBehavior
			// Each value is unique, so a raw scan tells which of equal keys is left.
			p.values++
			c := newCell(row, family+":"+qualifier, p.timestamp(), cellType, fmt.Sprint(p.word(1, 1), p.values))
			m.Cells = append(m.Cells, c...)
		}
		if mortal {
			m.TTL = 994 + p.Int64N(8)
		}
		p.note("write %d, TTL %d: %v", p.model.writes+1, m.TTL, slices.Collect(m.Cells.All))
		w.Mutations = append(w.Mutations, m)
	}
	p.model.apply(&w)
	require.NoError(p.t, p.apply(&p.session, &w))
}

// rewrite runs a step that may drop cells, checks that all which went were free to go,
// and takes them out of the model.
func (p *program) rewrite(name string, major bool, run func()) {
	p.note("%s at %d", name, p.model.now)
	files := map[string]int{}
	for _, f := range p.model.table.Families {
		files[string(f.Name)] = p.files(string(f.Name))
	}
	run()
	results, err := p.scan(&p.session, &scan.Query{Raw: true, Times: scan.AllTime, MaxVersions: math.MaxInt32}, scan.Page{})
	require.NoError(p.t, err)
	newest := map[string]string{}
	for _, c := range cellsOf(results) {
		newest[string(c.Key())] = string(c.Value())
	}
	r := rewrite{model: &p.model, settled: p.model.writes}
	for _, s := range p.scans {
		r.settled = min(r.settled, s.write)
	}
	var left []*entry
	for _, r.before = range p.model.stores() {
		f, reached := p.model.family(r.before[0]), map[string]bool{}
		r.whole = major || files[string(f.Name)] > 1 && p.files(string(f.Name)) <= 1
		r.after = where(r.before, func(e *entry) bool {
			e.flushed = e.flushed || name == "flush" || name == "reopen"
			key := string(e.Key())
			reached[key] = reached[key] || newest[key] == string(e.Value())
			return reached[key] || f.NewVersionBehavior // where no rewrite may change a read
		})
		for _, e := range r.before {
			if !slices.Contains(r.after, e) {
				require.True(p.t, e.shadowed || r.mayDrop(e), "lost %v", e.Cell)
			}
		}
		left = append(left, r.after...)
		p.closeScansChangedBy(r)
	}
	p.model.entries = left
}

// closeScansChangedBy gives up the scanners that show, or hide, a cell only until it
// is rewritten: an excess or expired version, or a late put behind an old marker.
func (p *program) closeScansChangedBy(r rewrite) {
	r.after = r.before
	isNew := r.family(r.before[0]).NewVersionBehavior
	changed := func(s *openScan) bool {
		return s.query.Raw || slices.ContainsFunc(r.before, func(e *entry) bool {
			if isNew || !e.isPut() {
				return r.expired(e) && slices.Contains(s.entries, e)
			}
			return slices.Contains(s.entries, e) && r.mayDrop(e) ||
				r.whole && !e.flushed && e.write <= s.write && slices.ContainsFunc(r.before, func(m *entry) bool { return m.flushed && m.masks(e) })
		})
	}
	p.scans = slices.DeleteFunc(p.scans, func(s *openScan) bool {
		gone := changed(s) || slices.ContainsFunc(s.entries, func(e *entry) bool { return e.lastsTo < r.now })
		if gone {
			s.Close()
		}
		return gone
	})
}

func (p *program) times() scan.TimeRange {
	a, b := p.timestamp(), p.timestamp()
	return pick(p, scan.TimeRange{From: min(a, b), To: max(a, b) + 1}, scan.TimeRange{To: a}, scan.TimeRange{From: a, To: math.MaxInt64})
}

// query returns a random read, with the entries that it meets and the cells that it must give.
func (p *program) query(oneRow bool) (q *scan.Query, entries []*entry, want []cell.Cell) {
	q = &scan.Query{
		OneRow: oneRow, Reversed: !oneRow && p.oneIn(3), Times: scan.AllTime,
		MaxVersions: pick(p, 1, 2, math.MaxInt32), CacheBlocks: p.oneIn(2), OnDemand: p.oneIn(2),
	}
	if oneRow || p.oneIn(2) {
		q.Start, q.ExcludeStart = []byte(p.row()), !oneRow && p.oneIn(2)
	}
	if !oneRow && p.oneIn(3) {
		q.Stop, q.IncludeStop = []byte(p.row()), p.oneIn(2)
	}
	if p.oneIn(4) {
		q.Times = p.times()
	}
	if p.oneIn(8) {
		q.FamilyTimes = []scan.FamilyTimeRange{{Family: []byte(p.family()), TimeRange: p.times()}}
	}
	for _, f := range p.model.table.Families {
		selection := scan.Selection{Family: f.Name}
		for range pick(p, 0, 0, 1, 4) {
			selection.Columns = append(selection.Columns, []byte(p.word(0, 2)))
		}
		if p.oneIn(3) {
			q.Families = append(q.Families, selection)
			q.Raw = len(q.Families) == 1 && len(selection.Columns) == 0 && !f.NewVersionBehavior && p.oneIn(3)
		}
	}
	filtered := !q.Raw && p.oneIn(3)
	if filtered {
		q.MaxVersions = math.MaxInt32
	} else if p.oneIn(3) {
		q.StoreOffset, q.StoreLimit, q.Batch = p.IntN(2), p.IntN(4), map[bool]int{false: p.IntN(4)}[oneRow]
	}
	p.note("read %+v", *q)
	for _, e := range p.model.read(q) {
		want = append(want, e.Cell)
	}
	unpaged := *q
	unpaged.StoreOffset, unpaged.StoreLimit = 0, 0
	entries = p.model.read(&unpaged)
	message := filtertest.Random{Rand: p.Rand, Letters: "abc", Forgetful: true}.Filter(p.IntN(3))
	// Versions that a TimestampsFilter seeks past go uncounted, so excess ones can show.
	if filtered && !strings.Contains(message.String(), "TimestampsFilter") {
		p.note("with %v", message)
		reference, err := filterpb.Decode(message, q.Reversed)
		require.NoError(p.t, err)
		want = filtertest.Scan{Reversed: q.Reversed}.Run(reference, want).Cells
		q.Filter, _ = filterpb.Decode(message, q.Reversed)
	}
	return q, entries, want
}

func (p *program) requireCells(want, got []cell.Cell) {
	if !slices.EqualFunc(want, got, func(a, b cell.Cell) bool { return bytes.Equal(a, b) }) {
		lines := func(cells []cell.Cell) (text string) {
			for _, c := range cells {
				text += c.String() + "\n"
			}
			return text
		}
		require.Equal(p.t, lines(want), lines(got))
		require.Equal(p.t, want, got)
	}
}

func (p *program) checkGet() {
	q, _, want := p.query(true)
	results, err := p.get(&p.session, q)
	require.NoError(p.t, err)
	p.requireCells(want, cellsOf(results))
}

func sameRow(a, b cell.Cell) bool { return bytes.Equal(a.Row(), b.Row()) }

func (p *program) openScan() {
	s := &openScan{write: p.model.writes, rows: pick(p, 0, 0, 0, 1, 3)}
	s.query, s.entries, s.want = p.query(false)
	if rows := groups(s.want, sameRow); s.rows > 0 {
		s.want = slices.Concat(rows[:min(s.rows, len(rows))]...)
	}
	var err error
	s.Scanner, err = p.region.OpenScanner(s.query, cluster.RowRange{})
	require.NoError(p.t, err)
	p.note("opens scanner %p for %d rows", s, s.rows)
	p.scans = append(p.scans, s)
}

// advance reads one page of an open scanner, and checks all of them after the last.
func (p *program) advance(i int) {
	s := p.scans[i]
	limits := scan.Page{MaxResults: pick(p, 0, 1, 2, 7), MaxSize: pick[int64](p, 0, 1, 300, 3000), Partials: p.oneIn(2), Counting: p.oneIn(2)}
	if s.rows > 0 {
		limits.MaxRows = s.rows - wholeRows(s.got)
	}
	results, more, err := p.next(&p.session, s.Scanner, limits)
	p.note("scanner %p: %d results for %d, %d rows, %d bytes, partials %t", s, len(results), limits.MaxResults, limits.MaxRows, limits.MaxSize, limits.Partials)
	require.NoError(p.t, err)
	require.True(p.t, len(results) > 0 || !more, "a client takes an empty page for the region's end")
	require.True(p.t, limits.MaxResults == 0 || len(results) <= limits.MaxResults)
	for _, r := range results {
		require.True(p.t, !r.partial || limits.Partials || s.query.Batch > 0, "a row was cut")
		require.True(p.t, s.query.Batch == 0 || len(r.cells) <= s.query.Batch)
		require.Len(p.t, groups(r.cells, sameRow), 1)
		if n := len(s.got); n > 0 && !s.got[n-1].partial {
			require.False(p.t, sameRow(s.got[n-1].cells[0], r.cells[0]), "a row went on after its last part")
		}
		s.got = append(s.got, r)
	}
	if !more {
		p.note("scanner %p ends", s)
		p.requireCells(s.want, cellsOf(s.got))
		s.Close()
		p.scans = slices.Delete(p.scans, i, i+1)
	}
}
