package record

import (
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Sparse is a Message that is left out if it is zero.
func Sparse[T any](c *Codec, field protowire.Number, v *T, fields func(*T, *Codec)) {
	if c.reading || !reflect.ValueOf(v).Elem().IsZero() {
		Message(c, field, v, fields)
	}
}
