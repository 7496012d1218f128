package clientservice

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/wire"
)

// A number is what one of HBase's column interpreters makes of a value, with Java's
// arithmetic. Its zero value is 0, and no method changes it.
type number[N any] interface {
	// parse ignores its receiver. Without ok, the value is passed over.
	parse(value []byte) (n N, ok bool, err error)
	plus(N) N
	squared() N
	compare(N) int
	// message returns the number as the client's interpreter reads it.
	message() []byte
}

// A long wraps around, as Java's does.
type long int64

func (long) parse(value []byte) (long, bool, error) {
	if len(value) != 8 {
		return 0, false, nil
	}
	return long(binary.BigEndian.Uint64(value)), true, nil
}

func (a long) plus(b long) long   { return a + b }
func (a long) squared() long      { return a * a }
func (a long) compare(b long) int { return cmp.Compare(a, b) }
func (a long) message() []byte    { return wire.AppendUint(nil, 1, uint64(a)) }

type double float64

func (double) parse(value []byte) (double, bool, error) {
	bits, ok, err := long(0).parse(value)
	return double(math.Float64frombits(uint64(bits))), ok, err
}

func (a double) plus(b double) double { return a + b }

// The conversion keeps the product from being fused with a sum, which would round otherwise than Java.
func (a double) squared() double { return double(float64(a * a)) }

// compare puts -0 below 0, and NaN above everything.
func (a double) compare(b double) int {
	rank := func(d double) int64 {
		if math.IsNaN(float64(d)) {
			return math.MaxInt64
		}
		bits := int64(math.Float64bits(float64(d)))
		return bits ^ bits>>63&math.MaxInt64
	}
	return cmp.Compare(rank(a), rank(b))
}

func (a double) message() []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(float64(a)))
}

// hundredths is a BigDecimal, which the interpreter rounds to two places.
type hundredths struct{ n big.Int }

const (
	decimalPlaces = 2
	// maxZeros keeps a stored exponent from deciding how much is allocated.
	maxZeros = 10_000
)

func (hundredths) parse(value []byte) (h hundredths, ok bool, err error) {
	unscaled, scale, err := filter.ParseDecimal(value)
	switch {
	case err != nil:
		return h, false, err
	case -scale > maxZeros:
		return h, false, fmt.Errorf("a BigDecimal with an exponent of %d is beyond the limit of %d", -scale, maxZeros)
	}
	return rounded(unscaled, scale), true, nil
}

// rounded returns unscaled × 10^-scale. A half goes to the even neighbour.
func rounded(unscaled *big.Int, scale int64) (h hundredths) {
	power := func(exponent int64) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(exponent), nil) }
	excess := scale - decimalPlaces
	if excess <= 0 {
		h.n.Mul(unscaled, power(-excess))
		return h
	}
	if 3*excess > int64(unscaled.BitLen()) { // Ten exceeds three bits, so this is less than a half.
		return h
	}
	divisor := power(excess)
	_, rest := h.n.QuoRem(unscaled, divisor, new(big.Int))
	if order := rest.Lsh(rest, 1).CmpAbs(divisor); order > 0 || order == 0 && h.n.Bit(0) == 1 {
		h.n.Add(&h.n, big.NewInt(int64(unscaled.Sign())))
	}
	return h
}

func (a hundredths) plus(b hundredths) (sum hundredths) {
	sum.n.Add(&a.n, &b.n)
	return sum
}

func (a hundredths) squared() hundredths {
	return rounded(new(big.Int).Mul(&a.n, &a.n), 2*decimalPlaces)
}

func (a hundredths) compare(b hundredths) int { return a.n.Cmp(&b.n) }

func (a hundredths) message() []byte {
	// Two's complement, with room for the sign.
	digits := make([]byte, a.n.BitLen()/8+1)
	new(big.Int).Mod(&a.n, new(big.Int).Lsh(big.NewInt(1), 8*uint(len(digits)))).FillBytes(digits)
	return wire.AppendBytes(nil, 1, append(binary.BigEndian.AppendUint32(nil, decimalPlaces), digits...))
}
