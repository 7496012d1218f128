package wire

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

func TestWritesAsProtobufDoes(t *testing.T) {
	for _, number := range []Tag{1, 15, 16, 5000} {
		tag := func(kind protowire.Type) []byte { return protowire.AppendTag(nil, protowire.Number(number), kind) }
		for _, n := range []uint64{0, 127, 128, math.MaxUint64} {
			require.Equal(t, protowire.AppendVarint(tag(protowire.VarintType), n), AppendUint(nil, number, n))
		}
		require.Equal(t, append(tag(protowire.VarintType), 1), AppendBool(nil, number, true))
		for _, size := range []int{0, 125, 127, 128, 16383, 16384, 1 << 21} {
			text := strings.Repeat("abc", size)[:size]
			inner := protowire.AppendString(tag(protowire.BytesType), text)
			require.Equal(t, inner, AppendBytes(nil, number, text))

			b, outer := BeginDelimited([]byte("before"))
			b, mark := Begin(b, number)
			require.Equal(t, protowire.AppendBytes([]byte("before"), inner), End(End(append(b, text...), mark), outer))
		}
	}
}

func TestCheckStopsTheReader(t *testing.T) {
	r := Read([]byte{8, 1, 8, 0, 8, 3})
	require.True(t, r.Next() && r.Bool())
	r.Check(nil)
	require.True(t, r.Next() && !r.Bool())
	r.Check(ErrMalformed)
	require.False(t, r.Next())
	require.Equal(t, ErrMalformed, r.Err)
}

// The Reader, with its short cut, sees the fields and the faults that protobuf's own does.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"\x08\x01\x12\x02hi\x12\x00", "\x80\x01\xff\x01", "\x0d1234\x0912345678", "\x0b\x08\x01\x0c",
		"\x12\x05hi", "\x08", "\x08\x80", "\x0c", "\x0f\x00", "\x00\x00", "\x02\x00", "\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		r := Read(message)
		for len(message) > 0 {
			number, kind, size := protowire.ConsumeField(message)
			require.Equal(t, size > 0, r.Next(), "at %q", message)
			if size < 0 {
				require.Equal(t, ErrMalformed, r.Err)
				return
			}
			require.EqualValues(t, protowire.EncodeTag(number, kind), r.Tag)
			_, _, tagSize := protowire.ConsumeTag(message)
			if n, _ := protowire.ConsumeVarint(message[tagSize:]); Tag(kind) == Varint {
				require.Equal(t, n, r.Uint)
			} else if value, _ := protowire.ConsumeBytes(message[tagSize:]); Tag(kind) == Bytes {
				require.Equal(t, value, r.Bytes)
			}
			message = message[size:]
		}
		require.False(t, r.Next())
		require.NoError(t, r.Err)
	})
}

func TestPair(t *testing.T) {
	message := AppendBytes(AppendUint(AppendBytes(AppendBytes(nil, 2, "second"), 3, "other"), 1, 7), 1, "first")
	first, second, err := Pair(message)
	require.NoError(t, err)
	require.Equal(t, "first second", string(first)+" "+string(second))
	_, _, err = Pair(message[:len(message)-1])
	require.ErrorIs(t, err, ErrMalformed)
}
