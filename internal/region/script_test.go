package region

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/filter/filtertest"
	"github.com/minkedb/minke/internal/filterlang"
	"github.com/minkedb/minke/internal/filterpb"
	"github.com/minkedb/minke/internal/pb"
	"github.com/minkedb/minke/internal/scan"
)

// TestScripts runs testdata/scan. The commands are:
//
//	table [start=ROW end=ROW]  a new region at time 1000; each line is "FAMILY KEY=VALUE..."
//	apply                      each line is a write or a step
//	batch [atomic]             the lines are one write; it may have conditions
//	scan, get ROW              the input, if any, is a filter in the filter language, or "fuzzy a?c"
//
// The steps are "flush", "compact minor" (the two smallest adjacent files), "compact
// major", "reopen" and "clock MS". The writes and conditions are:
//
//	put ROW F:Q [ts= ttl=] VALUE
//	increment, append ROW F:Q [ttl= from= to= nonce=] VALUE
//	delete-row ROW [ts=]
//	delete-family, delete-family-version ROW F [ts=]
//	delete-column, delete-version ROW F:Q [ts=]
//	if ROW F:Q OP VALUE
//	if-filter ROW FILTER
//
// Bytes are spelled as \xNN, a long as #N and no bytes as "-". A read takes start,
// stop, exclude-start, include-stop, reversed, columns=(F,F:Q), versions=N|all, from,
// to, times=(F,FROM,TO), raw, batch, store-offset, store-limit, limit and on-demand.
// Each scan is run with pages of several sizes, which must agree. With "always" it
// must also give the same after a flush, a major compaction and a reopening.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scan", func(t *testing.T, file string) {
		s := script{t: t}
		datadriven.RunTest(t, file, func(_ *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.run(d)
			return s.out.String()
		})
	})
}

type script struct {
	t *testing.T
	*rig
	out strings.Builder
}

// A line is a command's plain words, and its settings.
type line struct {
	words    []string
	settings map[string]string
}

func parseLine(text string) line {
	l := line{settings: map[string]string{}}
	for _, word := range strings.Fields(text) {
		if key, value, ok := strings.Cut(word, "="); ok {
			l.settings[key] = value
		} else {
			l.words = append(l.words, word)
		}
	}
	return l
}

func (s *script) number(text string, fallback int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(text, fmt.Sprint(fallback)), 10, 64)
	require.NoError(s.t, err)
	return n
}

func (s *script) bytes(text string) []byte {
	if digits, ok := strings.CutPrefix(text, "#"); ok {
		return be.AppendUint64(nil, uint64(s.number(digits, 0)))
	} else if text == "-" {
		return nil
	}
	return cell.Unescape(text)
}

func (s *script) times(from, to string) scan.TimeRange {
	return scan.TimeRange{From: s.number(from, 0), To: s.number(to, math.MaxInt64)}
}

func (s *script) filter(text string, reversed bool) filter.Filter {
	if text == "" {
		return nil
	}
	var message *pb.Filter
	var err error
	if pattern, ok := strings.CutPrefix(text, "fuzzy "); ok { // the language has no word for it
		message = fuzzyFilter(pattern)
	} else {
		message, err = filterlang.ParseEscaped(text)
	}
	require.NoError(s.t, err)
	f, err := filterpb.Decode(message, reversed)
	require.NoError(s.t, err)
	return f
}

func (s *script) run(d *datadriven.TestData) {
	args, lines := map[string]string{}, strings.Split(d.Input, "\n")
	for _, arg := range d.CmdArgs {
		args[arg.Key] = cmp.Or(strings.Join(arg.Vals, ","), arg.Key)
	}
	switch d.Cmd {
	case "table":
		s.rig = newRig(s.t, newTable(s.t, lines...), args["start"], args["end"])
	case "apply":
		for _, text := range lines {
			if !s.step(parseLine(text).words) {
				s.write(true, text)
			}
		}
	case "batch":
		s.write(args["atomic"] != "", lines...)
	case "get":
		args["start"] = d.CmdArgs[0].Key
		fallthrough
	case "scan":
		first := s.read(d, args)
		if args["always"] != "" {
			for _, step := range []string{"flush", "compact major", "reopen"} {
				s.step(strings.Fields(step))
				require.Equal(s.t, first, s.read(d, args), "%s: after %s", d.Pos, step)
			}
		}
		s.out.WriteString(first)
	default:
		d.Fatalf(s.t, "unknown command %s", d.Cmd)
	}
}

func (s *script) step(words []string) bool {
	switch strings.Join(words, " ") {
	case "flush":
		s.flush()
	case "compact minor":
		s.compactMinor(2)
	case "compact major":
		s.compactMajor()
	case "reopen":
		s.reopen()
	case "clock " + words[len(words)-1]:
		s.now.Store(s.number(words[1], 0))
	default:
		return false
	}
	return true
}

var (
	scriptKinds = map[string]Kind{"put": Put, "increment": Increment, "append": Append}
	scriptTypes = map[string]cell.Type{
		"delete-version": cell.Delete, "delete-column": cell.DeleteColumn,
		"delete-family": cell.DeleteFamily, "delete-family-version": cell.DeleteFamilyVersion,
	}
	scriptOps = []string{"LESS", "LESS_OR_EQUAL", "EQUAL", "NOT_EQUAL", "GREATER_OR_EQUAL", "GREATER"}
)

func (s *script) write(atomic bool, lines ...string) {
	w := Write{Atomic: atomic}
	for _, text := range lines {
		l := parseLine(text)
		row := s.bytes(l.words[1])
		switch l.words[0] {
		case "if":
			column := newCell("", l.words[2], 0, cell.Put, "")
			require.Contains(s.t, scriptOps, l.words[3])
			w.Conditions = append(w.Conditions, Condition{
				Row: row, Family: column.Family(), Qualifier: column.Qualifier(), Times: s.times(l.settings["from"], l.settings["to"]),
				Op: filter.Op(slices.Index(scriptOps, l.words[3])), Given: filter.Binary(s.bytes(l.words[4])),
			})
		case "if-filter":
			w.Conditions = append(w.Conditions, Condition{Row: row, Times: scan.AllTime, Filter: s.filter(strings.SplitN(text, " ", 3)[2], false)})
		default:
			w.Mutations, w.Nonce = append(w.Mutations, s.mutation(string(row), l)), uint64(s.number(l.settings["nonce"], 0))
		}
	}
	if err := s.apply(&s.session, &w); err != nil {
		s.out.WriteString(formatError(err))
		return
	}
	if len(w.Conditions) > 0 {
		fmt.Fprintln(&s.out, map[bool]string{true: "passed", false: "failed"}[w.Passed])
	}
	for _, m := range w.Mutations {
		s.out.WriteString(formatError(m.Err))
		for c := range m.Result.All {
			s.out.WriteString(formatCell(c))
		}
	}
}

func (s *script) mutation(row string, l line) Mutation {
	verb, timestamp := l.words[0], s.number(l.settings["ts"], cell.Latest)
	m := newMutation(Delete, row)
	if kind, ok := scriptKinds[verb]; ok {
		m = newMutation(kind, row, newCell(row, l.words[2], timestamp, cell.Put, string(s.bytes(l.words[3]))))
	} else if verb == "delete-row" {
		m.Timestamp = timestamp
	} else {
		require.Contains(s.t, scriptTypes, verb)
		for _, column := range l.words[2:] {
			m.Cells = append(m.Cells, newCell(row, column, timestamp, scriptTypes[verb], "")...)
		}
	}
	m.TTL, m.Times = s.number(l.settings["ttl"], NoTTL), s.times(l.settings["from"], l.settings["to"])
	return m
}

func (s *script) query(d *datadriven.TestData, args map[string]string) *scan.Query {
	count := func(key string) int { return int(s.number(args[key], 0)) }
	q := &scan.Query{
		Start: s.bytes(args["start"]), Stop: s.bytes(args["stop"]), Times: s.times(args["from"], args["to"]),
		ExcludeStart: args["exclude-start"] != "", IncludeStop: args["include-stop"] != "",
		Reversed: args["reversed"] != "", Raw: args["raw"] != "", OnDemand: args["on-demand"] != "",
		Batch: count("batch"), StoreOffset: count("store-offset"), StoreLimit: count("store-limit"),
		MaxVersions: math.MaxInt32, CacheBlocks: true,
	}
	if q.Filter = s.filter(d.Input, q.Reversed); args["versions"] != "all" {
		q.MaxVersions = int(s.number(args["versions"], 1))
	}
	if parts := strings.Split(args["times"], ","); len(parts) == 3 {
		q.FamilyTimes = []scan.FamilyTimeRange{{Family: []byte(parts[0]), TimeRange: s.times(parts[1], parts[2])}}
	}
	for column := range strings.FieldsFuncSeq(args["columns"], func(r rune) bool { return r == ',' }) {
		family, qualifier, named := strings.Cut(column, ":")
		if q.Families = append(q.Families, scan.Selection{Family: []byte(family)}); named {
			q.Families[len(q.Families)-1].Columns = [][]byte{[]byte(qualifier)}
		}
	}
	return q
}

func (s *script) read(d *datadriven.TestData, args map[string]string) string {
	// With a batch, a line of its own stands between results.
	format := func(results []result, err error) string {
		texts := make([]string, len(results))
		for i, r := range results {
			for _, c := range r.cells {
				texts[i] += formatCell(c)
			}
		}
		return strings.Join(texts, map[bool]string{true: "|\n"}[args["batch"] != ""]) + formatError(err)
	}
	if d.Cmd == "get" {
		return format(s.get(&s.session, s.query(d, args)))
	}
	rows := int(s.number(args["limit"], 0))
	whole := format(s.scan(&s.session, s.query(d, args), scan.Page{MaxRows: rows}))
	for _, limits := range []scan.Page{{MaxResults: 1}, {MaxResults: 2}, {MaxSize: 1}, {MaxSize: 1, Partials: args["batch"] == ""}} {
		limits.MaxRows = rows
		require.Equal(s.t, whole, format(s.scan(&s.session, s.query(d, args), limits)), "%s: in pages of %+v", d.Pos, limits)
	}
	return whole
}

func formatError(err error) string {
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%s: %v\n", path.Ext(string(exception.ClassOf(err)))[1:], err)
}

func formatCell(c cell.Cell) string {
	value := cmp.Or(cell.Escape(c.Value()), "-")
	if c.Type() != cell.Put {
		value = c.Type().String()
	} else if len(c.Value()) == 8 && strings.HasPrefix(value, `\x`) {
		value = fmt.Sprint("#", int64(be.Uint64(c.Value())))
	}
	return fmt.Sprintf("%s %s:%s ts=%d %s\n", cell.Escape(c.Row()), c.Family(), cell.Escape(c.Qualifier()), c.Timestamp(), value)
}

// fuzzyFilter returns a FuzzyRowFilter in which each "?" is a free position.
func fuzzyFilter(pattern string) *pb.Filter {
	mask := make([]byte, len(pattern))
	for i := range mask {
		if pattern[i] == '?' {
			mask[i] = 1
		}
	}
	return filtertest.Filter(&pb.FuzzyRowFilter{FuzzyKeysData: []*pb.BytesBytesPair{{First: []byte(pattern), Second: mask}}})
}
