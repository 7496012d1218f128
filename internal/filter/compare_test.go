package filter

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/minkedb/minke/internal/exception"
)

func TestOpHolds(t *testing.T) {
	for op, want := range map[Op][3]bool{
		Less: {true, false, false}, LessOrEqual: {true, true, false}, Equal: {false, true, false},
		NotEqual: {true, false, true}, GreaterOrEqual: {false, true, true}, Greater: {false, false, true}, NoOp: {},
	} {
		require.Equal(t, want, [3]bool{op.Holds(-7), op.Holds(0), op.Holds(7)}, "operator %d", op)
	}
}

func decimalBytes(unscaled int64, scale int32) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(scale)), uint64(unscaled))
}

func TestComparators(t *testing.T) {
	const fails = 9
	must := func(c Comparator, err error) Comparator {
		require.NoError(t, err)
		return c
	}
	long := func(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }
	for i, c := range []struct {
		given  Comparator
		stored string
		want   int
	}{
		{Binary([]byte("b")), "a", 1},
		{Binary([]byte("b")), "\xFF", -1},
		{Binary(nil), "", 0},
		{BinaryPrefix([]byte("ab")), "abz", 0},
		{BinaryPrefix([]byte("ab")), "a", 1},
		{BinaryPrefix([]byte("ab")), "b", -1},
		{BinaryComponent([]byte("cd"), 2), "abcde", 0},
		{BinaryComponent([]byte("cd"), 1), "abc", 1},
		{BinaryComponent([]byte("cd"), 2), "abc", fails},
		{BinaryComponent([]byte("cd"), math.MaxUint32), "abc", fails},
		{must(Long(long(-1))), string(long(1)), -1},
		{must(Long(long(5))), string(long(5)), 0},
		{must(Long(long(5))), "5", fails},
		{must(Long(long(5))), string(long(5)) + "x", fails},
		{must(Bit([]byte{0, 6}, BitAnd)), "\xFF\x02", 0},
		{must(Bit([]byte{0, 6}, BitAnd)), "\xFF\x01", 1},
		{must(Bit([]byte{0, 6}, BitAnd)), "\x06", 1},
		{must(Bit([]byte{0}, BitOr)), "\x00", 1},
		{must(Bit([]byte{0}, BitOr)), "\x01", 0},
		{must(Bit([]byte{3}, BitXor)), "\x03", 1},
		{must(Bit([]byte{3}, BitXor)), "\x01", 0},
		{Null(), "", 1},
		{must(BigDecimal(decimalBytes(150, 2))), "\x00\x00\x00\x01\x0F", 0},
		{must(BigDecimal(decimalBytes(1, math.MinInt32))), string(decimalBytes(9, math.MaxInt32)), 1},
		{must(BigDecimal(decimalBytes(1, 0))), "1234", fails},
		{Substring("Lo W"), "HELLO world", 0},
		{Substring("low"), "hello world", 1},
		{Substring("É"), "\xFFcafÉ", 0},
		{Substring("ς"), "ΟΔΟΣ", 0},
		{Substring(""), "", 0},
		{must(Regex(`b\d`, 0, "UTF-8")), "ab1", 0},
		{must(Regex(`^b\d`, 0, "UTF-8")), "ab1", 1},
	} {
		got := c.given.Compare([]byte(c.stored))
		if c.want == fails {
			require.ErrorIs(t, c.given.Err(), exception.DoNotRetry, "case %d", i)
			continue
		}
		require.NoError(t, c.given.Err(), "case %d", i)
		require.Equal(t, c.want, got, "case %d", i)
	}
}

func TestBigDecimalAgreesWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	pick := func() ([]byte, *big.Rat) {
		unscaled, scale := (r.Int64N(41)-20)*int64(math.Pow10(r.IntN(6))), r.IntN(7)-3
		return decimalBytes(unscaled, int32(scale)), big.NewRat(unscaled*int64(math.Pow10(3-scale)), 1000)
	}
	for range 200 {
		given, a := pick()
		c, err := BigDecimal(given)
		require.NoError(t, err)
		for range 50 {
			stored, b := pick()
			require.Equal(t, a.Cmp(b), c.Compare(stored), "%v against %v", a, b)
		}
	}
}
