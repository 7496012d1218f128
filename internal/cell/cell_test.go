package cell

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func build(row, family, qualifier string, timestamp int64, t Type, value string) Cell {
	return Append(nil, []byte(row), []byte(family), []byte(qualifier), timestamp, t, []byte(value))
}

func ttlTag(milliseconds uint64) []byte {
	return AppendTag(nil, TagTTL, be.AppendUint64(nil, milliseconds))
}

// word is made of the bytes that padding and signs could confuse.
func word(random *rand.Rand, most int) string {
	text := make([]byte, random.IntN(most+1))
	for i := range text {
		text[i] = "\x00a\xff"[random.IntN(3)]
	}
	return string(text)
}

func randomCell(random *rand.Rand, prefix string) Cell {
	return build(prefix+word(random, 2)+[]string{"", "", "same" + word(random, 2)}[random.IntN(3)], "f"+word(random, 1), prefix+word(random, 2),
		[]int64{0, 1, 256, Latest}[random.IntN(4)], []Type{Put, Put, Delete, DeleteColumn}[random.IntN(4)], word(random, 3))
}

func TestLayoutIsKeyValues(t *testing.T) {
	c := build("row", "f", "qu", 0x0102, Put, "v")
	require.Equal(t, "\x00\x00\x00\x1b\x00\x00\x00\x12\x00\x00\x00\x01\x00\x03row\x01fqu\x00\x00\x00\x00\x00\x00\x01\x02\x04v", string(c))
	require.False(t, c.HasTags())
	require.Nil(t, c.Tags())

	tagged := Cell(AppendParts([]byte("before"), c.Key(), c.Value(), ttlTag(5))[len("before"):])
	require.Equal(t, "\x00\x00\x00\x28"+string(c[4:])+"\x00\x0b\x00\x09\x08\x00\x00\x00\x00\x00\x00\x00\x05", string(tagged))
	require.True(t, tagged.HasTags())
	require.Equal(t, ttlTag(5), tagged.Tags())
	tagged.SetTimestamp(7)
	require.Equal(t, "row/f:qu/7/Put v", tagged.String())
	require.False(t, tagged.ExpiredAt(12))
	require.True(t, tagged.ExpiredAt(13))
	require.False(t, Cell(AppendParts(nil, c.Key(), nil, ttlTag(uint64(Latest)))).ExpiredAt(Latest))
}

func TestParse(t *testing.T) {
	good := build("row", "f", "q", 1, Put, "value")
	c, rest, err := Parse(slices.Concat(good, []byte("rest")))
	require.NoError(t, err)
	require.Equal(t, good, c)
	require.Equal(t, "rest", string(rest))
	require.Len(t, c, cap(c), "appending to a cell must not write over the next")
	_, _, err = Parse(build(strings.Repeat("r", MaxRowLen), strings.Repeat("f", MaxFamilyLen), "", 0, Put, ""))
	require.NoError(t, err)

	with := func(at int, b ...byte) []byte { return slices.Concat(good[:at], b, good[at+len(b):]) }
	bad := map[string][]byte{
		"size beyond the data":  with(0, 0xFF, 0xFF, 0xFF, 0xFF),
		"size too small":        with(0, 0, 0, 0, 0),
		"key beyond the cell":   with(4, 0xFF, 0xFF, 0xFF, 0xFF),
		"key too small":         with(4, 0, 0, 0, 3),
		"value beyond the cell": with(8, 0x80, 0, 0, 0),
		"value too small":       with(8, 0, 0, 0, 4),
		"row beyond the key":    with(12, 0, 6),
		"family beyond the key": with(17, 3),
		"row too long":          build(strings.Repeat("r", MaxRowLen+1), "f", "", 0, Put, ""),
		"family too long":       build("r", strings.Repeat("f", MaxFamilyLen+1), "", 0, Put, ""),
		"tag beyond the tags":   AppendParts(nil, good.Key(), nil, []byte{0, 9, 1}),
		"tag without a type":    AppendParts(nil, good.Key(), nil, []byte{0, 0, 1}),
		"short TTL":             AppendParts(nil, good.Key(), nil, AppendTag(nil, TagTTL, []byte{1})),
	}
	for size := range len(good) {
		bad["cut to "+Escape(good[:size])] = good[:size]
	}
	for name, data := range bad {
		_, _, err := Parse(data)
		require.ErrorIs(t, err, ErrMalformed, name)
	}
}

// Whatever Parse lets through is safe for every function that trusts a cell.
func FuzzParse(f *testing.F) {
	c := build("row", "f", "q", 1, Put, "value")
	f.Add(slices.Concat([]byte(c), AppendParts(nil, c.Key(), nil, AppendTag(ttlTag(1), 64, nil))))
	f.Add([]byte(build("", "", "", 0, DeleteFamily, "")))
	f.Fuzz(func(t *testing.T, data []byte) {
		for previous := c; ; {
			next, rest, err := Parse(data)
			if err != nil {
				require.ErrorIs(t, err, ErrMalformed)
				return
			}
			require.Equal(t, next, At(data))
			rebuilt := Cell(Append(nil, next.Row(), next.Family(), next.Qualifier(), next.Timestamp(), next.Type(), next.Value()))
			require.Equal(t, next.Key(), rebuilt.Key())
			var tags []byte
			for kind, value := range next.EachTag {
				tags = AppendTag(tags, kind, value)
			}
			require.Equal(t, next.Tags(), tags)
			next.ExpiredAt(0)
			requireOrdersAgree(t, previous, next)
			previous, data = next, rest
		}
	})
}

func requireOrdersAgree(t *testing.T, a, b Cell) {
	want := cmp.Or(bytes.Compare(a.Row(), b.Row()), bytes.Compare(a.Family(), b.Family()), bytes.Compare(a.Qualifier(), b.Qualifier()),
		cmp.Compare(b.Timestamp(), a.Timestamp()), cmp.Compare(b.Type(), a.Type()))
	order, sameRow := CompareNeighbours(a, b)
	if cmp.Compare(Compare(a, b), 0) != want || cmp.Compare(order, 0) != want || sameRow != bytes.Equal(a.Row(), b.Row()) {
		t.Fatalf("%v against %v: want %d; Compare gives %d, CompareNeighbours %d, %t", a, b, want, Compare(a, b), order, sameRow)
	}
}

func TestOrders(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		prefix := strings.Repeat("p", random.IntN(12))
		a := randomCell(random, prefix)
		b := randomCell(random, prefix)
		requireOrdersAgree(t, a, b)
		requireOrdersAgree(t, a, Append(nil, a.Row(), b.Family(), b.Qualifier(), b.Timestamp(), b.Type(), nil))
	}
}

func TestSearchKeysEncloseTheirCells(t *testing.T) {
	family := strings.Repeat("\xff", MaxFamilyLen)
	row, qualifier := []byte("r"), []byte("q")
	require.True(t, slices.IsSortedFunc([]Cell{
		build("q\xff", family, "\xff", 0, Put, ""),
		FirstOnRow(nil, row),
		build("r", "\x00", "", Latest, DeleteFamily, ""),
		FirstOnColumn(nil, row, []byte(family), qualifier),
		build("r", family, "q", Latest, DeleteColumn, ""),
		build("r", family, "q", 0, Put, ""),
		LastOnColumn(nil, row, []byte(family), qualifier),
		build("r", family, "q\x00", Latest, DeleteColumn, ""),
		LastOnRow(nil, row),
		FirstOnRow(nil, []byte("r\x00")),
	}, Compare))
}

func TestEscape(t *testing.T) {
	require.Equal(t, `a ~\x00\x7F\xFF\x5Cx41`, Escape([]byte("a ~\x00\x7f\xff\\x41")))
	for text, want := range map[string]string{`\x41\xfF`: "A\xff", `\x4`: `\x4`, `\x4G`: `\x4G`, `a\`: `a\`, `\\x41`: `\A`} {
		require.Equal(t, want, string(Unescape(text)))
	}
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	require.Equal(t, all, Unescape(Escape(all)))

	var members map[string]any
	require.NoError(t, json.Unmarshal(append(AppendMembers([]byte("{"), []byte(`"f"`), nil, 7, DeleteColumn, all), '}'), &members))
	require.Equal(t, map[string]any{"family": `"f"`, "qualifier": "", "timestamp": 7.0, "type": "DeleteColumn", "value": Escape(all)}, members)
}
