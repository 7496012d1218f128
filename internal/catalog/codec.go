package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	// ErrNewer refuses a catalog that this binary would misread.
	ErrNewer = errors.New("it was written by a newer version of Minke")
	// ErrDamaged refuses a catalog that cannot be read in full.
	ErrDamaged = errors.New("it is damaged")
)

// A codec writes or reads a record in protobuf's wire format. One function lists a
// record's fields, in rising order of number, and serves both directions.
//
// Zero values are left out, so a record that does not use a new field stays
// readable to older binaries. They refuse one that does, where protobuf would skip
// the field: to overlook a slice's row bounds is to bring dropped rows back.
type codec struct {
	reading bool
	data    []byte // written so far, or left to read
	err     error
}

func encode[T any](dst []byte, v *T, fields func(*T, *codec)) []byte {
	c := codec{data: dst}
	fields(v, &c)
	return c.data
}

func decode[T any](data []byte, v *T, fields func(*T, *codec)) error {
	c := codec{reading: true, data: data}
	fields(v, &c)
	c.finish()
	return c.err
}

func (c *codec) finish() {
	if c.err == nil && len(c.data) > 0 {
		field, _, n := protowire.ConsumeTag(c.data)
		if c.advance(n) {
			c.err = fmt.Errorf("%w: a record has the unknown field %d", ErrNewer, field)
		}
	}
}

func (c *codec) require(known bool) {
	if c.reading && c.err == nil && !known {
		c.err = fmt.Errorf("%w: a record has an unknown value", ErrNewer)
	}
}

func (c *codec) advance(n int) bool {
	if n < 0 {
		c.err = fmt.Errorf("%w: %w", ErrDamaged, protowire.ParseError(n))
		return false
	}
	c.data = c.data[n:]
	return true
}

// at consumes the next tag if it is the given one.
func (c *codec) at(field protowire.Number, kind protowire.Type) bool {
	if c.err != nil || len(c.data) == 0 {
		return false
	}
	tag, n := protowire.ConsumeVarint(c.data)
	return tag == protowire.EncodeTag(field, kind) && c.advance(n)
}

func number[T ~uint8 | ~int | ~int64 | ~uint64](c *codec, field protowire.Number, v *T) {
	if !c.reading && *v != 0 {
		c.data = protowire.AppendVarint(protowire.AppendTag(c.data, field, protowire.VarintType), uint64(*v))
	} else if c.reading && c.at(field, protowire.VarintType) {
		if value, n := protowire.ConsumeVarint(c.data); c.advance(n) {
			*v = T(value)
		}
	}
}

func flag(c *codec, field protowire.Number, v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	if number(c, field, &n); c.reading {
		*v = n != 0
	}
}

func text[T string | []byte](c *codec, field protowire.Number, v *T) {
	if !c.reading && len(*v) > 0 {
		c.data = protowire.AppendVarint(protowire.AppendTag(c.data, field, protowire.BytesType), uint64(len(*v)))
		c.data = append(c.data, *v...)
	} else if c.reading && c.at(field, protowire.BytesType) {
		if value, n := protowire.ConsumeString(c.data); c.advance(n) {
			*v = T(value)
		}
	}
}

// message reports whether the field is present.
func message[T any](c *codec, field protowire.Number, v *T, fields func(*T, *codec)) bool {
	if !c.reading {
		c.data = protowire.AppendTag(c.data, field, protowire.BytesType)
		start := len(c.data)
		fields(v, c)
		var size [10]byte
		c.data = slices.Insert(c.data, start, protowire.AppendVarint(size[:0], uint64(len(c.data)-start))...)
		return true
	}
	if !c.at(field, protowire.BytesType) {
		return false
	}
	body, n := protowire.ConsumeBytes(c.data)
	if !c.advance(n) {
		return false
	}
	rest := c.data
	c.data = body
	fields(v, c)
	c.finish()
	c.data = rest
	return c.err == nil
}

func optional[T any](c *codec, field protowire.Number, v **T, fields func(*T, *codec)) {
	if c.reading {
		if value := new(T); message(c, field, value, fields) {
			*v = value
		}
	} else if *v != nil {
		message(c, field, *v, fields)
	}
}

func list[T any](c *codec, field protowire.Number, v *[]T, fields func(*T, *codec)) {
	if !c.reading {
		for i := range *v {
			message(c, field, &(*v)[i], fields)
		}
		return
	}
	var item, zero T
	for ; message(c, field, &item, fields); item = zero {
		*v = append(*v, item)
	}
}

// dictionary stores a message for each entry, with the key as field 1 and the value's fields after it.
func dictionary[T any](c *codec, field protowire.Number, v *map[string]T, fields func(*T, *codec)) {
	type entry struct {
		key   string
		value T
	}
	var entries []entry
	if len(*v) > 0 {
		for _, key := range slices.Sorted(maps.Keys(*v)) {
			entries = append(entries, entry{key, (*v)[key]})
		}
	}
	list(c, field, &entries, func(e *entry, c *codec) {
		text(c, 1, &e.key)
		fields(&e.value, c)
	})
	if c.reading && len(entries) > 0 {
		*v = make(map[string]T, len(entries))
		for _, e := range entries {
			(*v)[e.key] = e.value
		}
	}
}

// derive replaces a value that was just read by one built from it.
func derive[T any](c *codec, v *T, build func() (*T, error)) {
	if !c.reading || c.err != nil {
		return
	}
	var built *T
	if built, c.err = build(); c.err == nil {
		*v = *built
	}
}
