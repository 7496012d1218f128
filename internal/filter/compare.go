package filter

import (
	"bytes"
	"cmp"

	"github.com/minkedb/minke/internal/exception"
)

// An Op is a comparison operator, numbered as on the wire.
type Op uint8

// The operators. NoOp never holds.
const (
	Less Op = iota
	LessOrEqual
	Equal
	NotEqual
	GreaterOrEqual
	Greater
	NoOp
)

// Holds reports whether "sign OP 0" is true.
func (op Op) Holds(sign int) bool {
	switch op {
	case Less:
		return sign < 0
	case LessOrEqual:
		return sign <= 0
	case Equal:
		return sign == 0
	case NotEqual:
		return sign != 0
	case GreaterOrEqual:
		return sign >= 0
	case Greater:
		return sign > 0
	}
	return false
}

// A Comparator compares a given value with stored ones, on one goroutine at a time.
type Comparator interface {
	// Compare returns the sign of the given value against the stored one. Those that
	// only match return 0 for a match and 1 otherwise.
	Compare(stored []byte) int
	// Value returns the given value, as bytes.
	Value() []byte
	// Err returns why some Compare could not answer, as exception.DoNotRetry. Once it
	// is not nil, results mean nothing.
	Err() error
}

// A Test is what filters apply to stored bytes: "stored OP given". That is the other
// way round from the condition of a checkAndMutate.
type Test struct {
	comparator Comparator
	plain      *binaryComparator // the comparator, if it can be run without a dynamic call
	accepted   uint8             // a bit for each result of Compare, from -1 up
}

// NewTest returns the test "stored op given". With NoOp, given may be nil.
func NewTest(op Op, given Comparator) Test {
	if op == NoOp {
		given = Binary(nil)
	}
	t := Test{comparator: given}
	t.plain, _ = given.(*binaryComparator)
	for sign := -1; sign <= 1; sign++ {
		if op.Holds(-sign) {
			t.accepted |= 1 << (sign + 1)
		}
	}
	return t
}

func (t *Test) passes(stored []byte) bool {
	var sign int
	if t.plain != nil {
		sign = bytes.Compare(t.plain.value, stored)
	} else {
		sign = cmp.Compare(t.comparator.Compare(stored), 0)
	}
	return t.accepted>>uint(sign+1)&1 != 0
}

func (t *Test) nature() nature {
	if _, ok := t.comparator.(interface{ neverFails() }); ok {
		return 0
	}
	return canFail
}

func (t *Test) err() error {
	if t.plain != nil {
		return nil
	}
	return t.comparator.Err()
}

// invalid returns the error for an argument or a value that no retry can mend.
func invalid(format string, args ...any) error { return exception.DoNotRetry.New(format, args...) }
