package cellblock

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/compress"
	"github.com/minkedb/minke/internal/exception"
)

var (
	codecs = []Codec{KeyValue, KeyValueWithTags, Cell, CellWithTags}
	plain  = cell.Cell(cell.Append(nil, []byte("r"), []byte("f"), []byte("q"), 7, cell.Put, []byte("v")))
	tagged = cell.Cell(cell.AppendParts(nil, plain.Key(), plain.Value(), cell.AppendTag(nil, 70, []byte("t"))))
)

func list(cells ...cell.Cell) cell.List { return cell.List(slices.Concat(cells...)) }

func sample(c Codec) cell.List {
	if c.Tags() {
		return list(plain, tagged)
	}
	return list(plain, plain)
}

func TestRoundTripAndTruncation(t *testing.T) {
	for _, c := range codecs {
		parsed, err := ParseCodec(c.Class())
		require.NoError(t, err)
		require.Equal(t, c, parsed)

		block := c.Append(nil, sample(c))
		got, err := c.Decode(nil, block)
		require.NoError(t, err)
		require.Equal(t, sample(c), got)
		for n := len(c.Append(nil, list(plain))) + 1; n < len(block); n++ {
			_, err := c.Decode(nil, block[:n])
			require.ErrorIs(t, err, cell.ErrMalformed)
			require.Equal(t, exception.DoNotRetry, exception.ClassOf(err))
		}
	}
}

func TestCellCodecLayout(t *testing.T) {
	const want = "\x00\x00\x00\x01r\x00\x00\x00\x01f\x00\x00\x00\x01q\x00\x00\x00\x00\x00\x00\x00\x07\x04\x00\x00\x00\x01v" +
		"\x00\x00\x00\x00\x00\x00\x00\x00"
	require.Equal(t, want, string(Cell.Append(nil, list(plain))))

	_, err := Cell.Decode(nil, append(appendField(nil, make([]byte, 1<<16)), want[5:]...))
	require.ErrorContains(t, err, "a row of 65536 bytes")
}

func TestNativeDecodeDoesNotCopy(t *testing.T) {
	for _, c := range []Codec{KeyValue, KeyValueWithTags} {
		block := sample(c)
		var got cell.List
		require.Zero(t, testing.AllocsPerRun(10, func() { got, _ = c.Decode(nil, block) }))
		require.Same(t, &block[0], &got[0])
	}
}

func TestTagsThatDoNotCountAreDropped(t *testing.T) {
	got, err := KeyValue.Decode(nil, list(tagged, plain))
	require.NoError(t, err)
	require.Equal(t, list(plain, plain), got)

	empty := append(slices.Clone(plain), 0, 0)
	empty[3] += 2
	got, err = KeyValueWithTags.Decode(nil, list(empty, tagged))
	require.NoError(t, err)
	require.Equal(t, list(plain, tagged), got)
}

func TestRefusals(t *testing.T) {
	_, err := ParseCodec("com.example.Codec")
	require.ErrorIs(t, err, exception.UnsupportedCellCodec)
	_, err = ParseCompressor("org.apache.hadoop.io.compress.BZip2Codec")
	require.ErrorIs(t, err, exception.UnsupportedCompressor)
	require.ErrorContains(t, err, "BZip2Codec")
	_, err = None.Decode(nil, plain)
	require.ErrorIs(t, err, exception.DoNotRetry)

	c, err := ParseCompressor("org.apache.hadoop.io.compress.SnappyCodec")
	require.NoError(t, err)
	_, err = c.Decompress(nil, c.Compress(nil, plain), len(plain)-1)
	require.ErrorIs(t, err, compress.ErrTooLarge)
	require.ErrorIs(t, err, exception.DoNotRetry)
}

func FuzzDecode(f *testing.F) {
	for i, c := range codecs {
		f.Add(uint8(i), c.Append(nil, sample(c)))
	}
	f.Fuzz(func(t *testing.T, choice uint8, block []byte) {
		c := codecs[int(choice)%len(codecs)]
		cells, err := c.Decode(nil, block)
		if err != nil {
			return
		}
		for one := range cells.All {
			require.True(t, c.Tags() || !one.HasTags())
		}
		again, err := c.Decode(nil, c.Append(nil, cells))
		require.NoError(t, err)
		require.Equal(t, cells, again)
	})
}
