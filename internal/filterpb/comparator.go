package filterpb

import (
	"cmp"
	"fmt"

	"github.com/minkedb/minke/internal/exception"
	"github.com/minkedb/minke/internal/filter"
	"github.com/minkedb/minke/internal/filter/javaregex"
	"github.com/minkedb/minke/internal/pb"
)

// DecodeComparator returns the comparator that c describes.
func DecodeComparator(c *pb.Comparator) (filter.Comparator, error) {
	if c == nil {
		return nil, exception.DoNotRetry.New("there is no comparator")
	}
	decoded, err := comparator(shortName(c.GetName()), c.SerializedComparator)
	return decoded, blame("comparator", c.GetName(), err)
}

// DecodeOp returns the operator with that number.
func DecodeOp(op pb.CompareType) (filter.Op, error) {
	if op < pb.CompareType_LESS || op > pb.CompareType_NO_OP {
		return 0, exception.DoNotRetry.New("there is no comparison operator %d", op)
	}
	return filter.Op(op), nil
}

func decodeTest(number pb.CompareType, c *pb.Comparator) (filter.Test, error) {
	op, err := DecodeOp(number)
	if err != nil {
		return filter.Test{}, err
	}
	var given filter.Comparator
	if c != nil || op != filter.NoOp {
		if given, err = DecodeComparator(c); err != nil {
			return filter.Test{}, err
		}
	}
	return filter.NewTest(op, given), nil
}

func comparator(name string, data []byte) (filter.Comparator, error) {
	type result = filter.Comparator
	switch name {
	case "BinaryComparator":
		return from(data, func(m *pb.BinaryComparator) (result, error) { return filter.Binary(m.Comparable.Value), nil })
	case "BinaryPrefixComparator":
		return from(data, func(m *pb.BinaryPrefixComparator) (result, error) {
			return filter.BinaryPrefix(m.Comparable.Value), nil
		})
	case "BinaryComponentComparator":
		return from(data, func(m *pb.BinaryComponentComparator) (result, error) {
			return filter.BinaryComponent(m.Value, m.GetOffset()), nil
		})
	case "BitComparator":
		return from(data, func(m *pb.BitComparator) (result, error) {
			return filter.Bit(m.Comparable.Value, filter.BitOp(m.GetBitwiseOp()))
		})
	case "NullComparator":
		return from(data, func(*pb.NullComparator) (result, error) { return filter.Null(), nil })
	case "LongComparator":
		return from(data, func(m *pb.LongComparator) (result, error) { return filter.Long(m.Comparable.Value) })
	case "BigDecimalComparator":
		return from(data, func(m *pb.BigDecimalComparator) (result, error) { return filter.BigDecimal(m.Comparable.Value) })
	case "SubstringComparator":
		return from(data, func(m *pb.SubstringComparator) (result, error) { return filter.Substring(m.GetSubstr()), nil })
	case "RegexStringComparator":
		return from(data, regex)
	}
	return nil, errUnknownClass
}

func regex(m *pb.RegexStringComparator) (filter.Comparator, error) {
	flags := javaregex.Flags(m.GetPatternFlags())
	switch engine := m.GetEngine(); {
	case engine == "JONI": // takes Java's syntax too, but only three flags
		flags = flags&(javaregex.CaseInsensitive|javaregex.DotAll|javaregex.Multiline) | javaregex.UnicodeCase
	case engine != "JAVA" && m.Engine != nil:
		return nil, fmt.Errorf("the engine %.100q is neither JAVA nor JONI", engine)
	}
	return filter.Regex(m.GetPattern(), flags, cmp.Or(m.GetCharset(), "UTF-8"))
}
