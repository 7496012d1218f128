package compress

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

var formats = []Format{Snappy, LZ4, Zstd, ZstdStream, Gzip, Zlib}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 1000, maxChunk, 2*maxChunk + 1} {
		for _, alphabet := range []int{1, 4, 256} {
			raw := make([]byte, size)
			for i := range raw {
				raw[i] = byte(random.IntN(alphabet))
			}
			for _, f := range formats {
				packed, ok := bytes.CutPrefix(f.Compress([]byte("in"), raw), []byte("in"))
				require.True(t, ok, f)
				got, err := f.Decompress([]byte("out"), packed, size)
				require.NoError(t, err, f)
				require.Equal(t, append([]byte("out"), raw...), got, f)
				if size == 0 {
					continue
				}
				exact := make([]byte, 0, size)
				got, err = f.Decompress(exact, packed, size)
				require.NoError(t, err, f)
				require.Same(t, &exact[:1][0], &got[0], f)

				_, err = f.Decompress(nil, packed, size-1)
				require.ErrorIs(t, err, ErrTooLarge, f)
				_, err = f.Decompress(nil, packed[:len(packed)-1], size)
				require.ErrorIs(t, err, ErrCorrupt, f)
			}
		}
	}
}

// Hadoop cuts one large write into several chunks of one block, and ends with an empty block.
func TestBlockOfSeveralChunks(t *testing.T) {
	for _, f := range []Format{Snappy, LZ4, Zstd} {
		packed := []byte{0, 0, 0, 6}
		packed = append(packed, f.Compress(nil, []byte("abcd"))[4:]...)
		packed = append(packed, f.Compress(nil, []byte("ef"))[4:]...)
		got, err := f.Decompress(nil, append(packed, 0, 0, 0, 0), 6)
		require.NoError(t, err, f)
		require.Equal(t, "abcdef", string(got), f)

		packed[3] = 5
		_, err = f.Decompress(nil, packed, 6)
		require.ErrorIs(t, err, ErrCorrupt, f)
	}
}

func TestZstdReadsBothLayouts(t *testing.T) {
	got, err := Zstd.Decompress(nil, ZstdStream.Compress(nil, []byte("bare")), 4)
	require.NoError(t, err)
	require.Equal(t, "bare", string(got))
}

func TestClaimedLengthsAllocateNothing(t *testing.T) {
	// A block of 256 MB whose chunk, to snappy, claims the same.
	claim := []byte("\x10\x00\x00\x00\x00\x00\x00\x05\x80\x80\x80\x80\x01")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, f := range formats {
		_, err := f.Decompress(nil, claim, 1<<30)
		require.ErrorIs(t, err, ErrCorrupt, f)
	}
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func FuzzDecompress(f *testing.F) {
	for _, format := range formats {
		f.Add(uint8(format), format.Compress(nil, bytes.Repeat([]byte("minke "), 20)))
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		const limit = 1 << 16
		format := formats[int(choice)%len(formats)]
		if got, err := format.Decompress(nil, data, limit); err == nil {
			require.LessOrEqual(t, len(got), limit)
		}
		got, err := format.Decompress(nil, format.Compress(nil, data), len(data))
		require.NoError(t, err)
		require.Equal(t, string(data), string(got))
	})
}
