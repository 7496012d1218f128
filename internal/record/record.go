// Package record lays out Minke's own records, in the catalog and between its processes.
//
// Invariants:
//   - A field keeps its number and meaning for ever.
//   - What a reader does not know is refused, never skipped.
package record

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	// ErrNewer refuses a record that this binary would misread.
	ErrNewer = errors.New("it was written by a newer version of Minke")
	// ErrDamaged refuses a record that cannot be read in full.
	ErrDamaged = errors.New("it is damaged")
)

// A Codec writes or reads a record in protobuf's wire format. One function lists a
// record's fields, in rising order of number, and serves both directions.
//
// Zero values are left out, so a record that does not use a new field stays
// readable to older binaries. They refuse one that does, where protobuf would skip
// the field: to overlook a slice's row bounds is to bring dropped rows back.
type Codec struct {
	reading bool
	data    []byte // written so far, or left to read
	err     error
	// skimming reads without allocating, for a Skimmer.
	skimming bool
	// shared has the strings that DecodeSharing has read.
	shared map[string]string
}

// Encode appends a record to dst.
func Encode[T any](dst []byte, v *T, fields func(*T, *Codec)) []byte {
	c := Codec{data: dst}
	fields(v, &c)
	return c.data
}

// Decode fills v from the whole of data.
func Decode[T any](data []byte, v *T, fields func(*T, *Codec)) error {
	return read(new(Codec), data, v, fields)
}

func read[T any](c *Codec, data []byte, v *T, fields func(*T, *Codec)) error {
	c.reading, c.data, c.err = true, data, nil
	fields(v, c)
	c.finish()
	return c.err
}

func (c *Codec) finish() {
	if c.err == nil && len(c.data) > 0 {
		field, _, n := protowire.ConsumeTag(c.data)
		if c.advance(n) {
			c.err = fmt.Errorf("%w: a record has the unknown field %d", ErrNewer, field)
		}
	}
}

// Require refuses a record that has just been read, unless its values are known.
func (c *Codec) Require(known bool) {
	if c.reading && c.err == nil && !known {
		c.err = fmt.Errorf("%w: a record has an unknown value", ErrNewer)
	}
}

func (c *Codec) advance(n int) bool {
	if n < 0 {
		c.err = fmt.Errorf("%w: %w", ErrDamaged, protowire.ParseError(n))
		return false
	}
	c.data = c.data[n:]
	return true
}

// at consumes the next tag if it is the given one.
func (c *Codec) at(field protowire.Number, kind protowire.Type) bool {
	if c.err != nil || len(c.data) == 0 {
		return false
	}
	tag, n := uint64(c.data[0]), 1
	if tag >= 0x80 {
		tag, n = protowire.ConsumeVarint(c.data)
	}
	return tag == protowire.EncodeTag(field, kind) && c.advance(n)
}

// Number is a field that holds an integer.
func Number[T ~uint8 | ~uint32 | ~int | ~int64 | ~uint64](c *Codec, field protowire.Number, v *T) {
	if !c.reading && *v != 0 {
		c.data = protowire.AppendVarint(protowire.AppendTag(c.data, field, protowire.VarintType), uint64(*v))
	} else if c.reading && c.at(field, protowire.VarintType) {
		if value, n := protowire.ConsumeVarint(c.data); c.advance(n) {
			*v = T(value)
		}
	} else if c.skimming {
		*v = 0
	}
}

// Flag is a field that holds a truth value.
func Flag(c *Codec, field protowire.Number, v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	if Number(c, field, &n); c.reading {
		*v = n != 0
	}
}

// Text is a field that holds bytes.
func Text[T string | []byte](c *Codec, field protowire.Number, v *T) {
	if !c.reading && len(*v) > 0 {
		c.data = protowire.AppendVarint(protowire.AppendTag(c.data, field, protowire.BytesType), uint64(len(*v)))
		c.data = append(c.data, *v...)
	} else if c.reading && c.at(field, protowire.BytesType) {
		if value, n := protowire.ConsumeBytes(c.data); c.advance(n) {
			setText(c, v, value)
		}
	} else if c.skimming {
		*v = (*v)[:0]
	}
}

// Message is a field that holds a record. It reports whether the field is present.
func Message[T any](c *Codec, field protowire.Number, v *T, fields func(*T, *Codec)) bool {
	if !c.reading {
		c.data = append(protowire.AppendTag(c.data, field, protowire.BytesType), 0) // most sizes take one byte
		start := len(c.data)
		fields(v, c)
		size := uint64(len(c.data) - start)
		if more := protowire.SizeVarint(size) - 1; more > 0 {
			var room [10]byte
			c.data = slices.Insert(c.data, start, room[:more]...)
		}
		protowire.AppendVarint(c.data[:start-1], size)
		return true
	}
	return c.at(field, protowire.BytesType) && readBody(c, v, fields)
}

// readBody reads a Message whose tag has been consumed.
func readBody[T any](c *Codec, v *T, fields func(*T, *Codec)) bool {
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

// Optional is a Message that may be nil.
func Optional[T any](c *Codec, field protowire.Number, v **T, fields func(*T, *Codec)) {
	switch {
	case !c.reading && *v != nil:
		Message(c, field, *v, fields)
	case c.reading && c.at(field, protowire.BytesType):
		*v = new(T)
		readBody(c, *v, fields)
	case c.skimming:
		*v = nil
	}
}

// List is a Message that may repeat.
func List[T any](c *Codec, field protowire.Number, v *[]T, fields func(*T, *Codec)) {
	if !c.reading {
		for i := range *v {
			Message(c, field, &(*v)[i], fields)
		}
		return
	}
	if c.skimming {
		*v = (*v)[:0]
	}
	for c.at(field, protowire.BytesType) {
		n := len(*v)
		if *v = slices.Grow(*v, 1)[:n+1]; !c.skimming {
			clear((*v)[n:])
		}
		readBody(c, &(*v)[n], fields)
	}
}

// Dictionary stores a message for each entry, with the key as field 1 and the value's fields after it.
func Dictionary[T any](c *Codec, field protowire.Number, v *map[string]T, fields func(*T, *Codec)) {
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
	List(c, field, &entries, func(e *entry, c *Codec) {
		Text(c, 1, &e.key)
		fields(&e.value, c)
	})
	if c.reading && len(entries) > 0 {
		*v = make(map[string]T, len(entries))
		for _, e := range entries {
			(*v)[e.key] = e.value
		}
	}
}

// Derive replaces a value that was just read by one built from it.
func Derive[T any](c *Codec, v *T, build func() (*T, error)) {
	if !c.reading || c.err != nil {
		return
	}
	var built *T
	if built, c.err = build(); c.err == nil {
		*v = *built
	}
}
