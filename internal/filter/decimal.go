package filter

import (
	"encoding/binary"
	"math/big"
)

// A decimal is unscaled × 10^-scale. Its bytes are a four-byte scale and then the
// unscaled number in two's complement.
type decimal struct {
	unscaled big.Int
	scale    int64
}

const minDecimalLen = 5

// set reads at least minDecimalLen bytes, with the help of a spare number.
func (d *decimal) set(data []byte, spare *big.Int) {
	d.scale = int64(int32(binary.BigEndian.Uint32(data)))
	digits := data[4:]
	if d.unscaled.SetBytes(digits); digits[0] >= 0x80 {
		d.unscaled.Sub(&d.unscaled, spare.Lsh(spare.SetInt64(1), 8*uint(len(digits))))
	}
}

// ParseDecimal reads a BigDecimal as HBase stores it. The number is unscaled × 10^-scale.
func ParseDecimal(value []byte) (unscaled *big.Int, scale int64, err error) {
	if len(value) < minDecimalLen {
		return nil, 0, invalid("a BigDecimal has at least %d bytes, not %d", minDecimalLen, len(value))
	}
	var d decimal
	d.set(value, new(big.Int))
	return &d.unscaled, d.scale, nil
}

// BigDecimal is BigDecimalComparator: it compares numbers whatever their scales, and
// fails on fewer than five bytes.
func BigDecimal(value []byte) (Comparator, error) {
	unscaled, scale, err := ParseDecimal(value)
	if err != nil {
		return nil, err
	}
	c := &decimalComparator{fallible: fallible{value: value}, given: decimal{scale: scale}}
	c.given.unscaled.Set(unscaled)
	return c, nil
}

type decimalComparator struct {
	fallible
	given, stored decimal
	spare         big.Int
	power         big.Int // 10^exponent, unless that is 0
	exponent      int64
}

func (c *decimalComparator) Compare(stored []byte) int {
	if len(stored) < minDecimalLen {
		return c.fail("BigDecimalComparator needs at least %d bytes, but met %d", minDecimalLen, len(stored))
	}
	c.stored.set(stored, &c.spare)
	a, b := &c.given, &c.stored
	sign := a.unscaled.Sign()
	switch {
	case a.scale == b.scale || sign == 0 || sign != b.unscaled.Sign():
		return a.unscaled.Cmp(&b.unscaled)
	case a.scale < b.scale:
		return sign * c.compareSizes(a, b)
	}
	return -sign * c.compareSizes(b, a)
}

// compareSizes compares the absolute values of two numbers that are not zero, of
// which coarse has the lower scale.
func (c *decimalComparator) compareSizes(coarse, fine *decimal) int {
	exponent := fine.scale - coarse.scale
	// Ten exceeds three bits. This keeps a scale from deciding how much is allocated.
	if 3*exponent >= int64(fine.unscaled.BitLen()) {
		return 1
	}
	if exponent != c.exponent {
		c.exponent = exponent
		c.power.Exp(big.NewInt(10), big.NewInt(exponent), nil)
	}
	return c.spare.Mul(&coarse.unscaled, &c.power).CmpAbs(&fine.unscaled)
}
