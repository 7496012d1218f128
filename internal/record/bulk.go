package record

import (
	"bytes"
	"sync"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file has what makes a million records cheap to read and to keep.

// DecodeSharing is Decode for a large record, whose equal strings then share memory.
func DecodeSharing[T any](data []byte, v *T, fields func(*T, *Codec)) error {
	return read(&Codec{shared: map[string]string{}}, data, v, fields)
}

func (c *Codec) share(text []byte) string {
	s, known := c.shared[string(text)]
	if !known {
		s = string(text)
		c.shared[s] = s
	}
	return s
}

func setText[T string | []byte](c *Codec, v *T, text []byte) {
	s, isString := any(v).(*string)
	switch {
	case !isString && c.skimming:
		*v = T(text)
	case !isString:
		*v = T(bytes.Clone(text))
	case c.skimming:
		*s = unsafe.String(unsafe.SliceData(text), len(text))
	case c.shared != nil:
		*s = c.share(text)
	default:
		*s = string(text)
	}
}

// Packed is a List or Dictionary that stays encoded, tags and all. What is read must pass check.
func Packed(c *Codec, field protowire.Number, v *string, check func(string) error) {
	if !c.reading {
		c.data = append(c.data, *v...)
		return
	}
	start := c.data
	for c.at(field, protowire.BytesType) {
		_, n := protowire.ConsumeBytes(c.data)
		c.advance(n)
	}
	if *v = string(start[:len(start)-len(c.data)]); c.err == nil {
		c.err = check(*v)
	}
}

// A Skimmer reads what is Packed without allocating, into values that it uses again.
// It suits fields that are a Number, Flag, Text, Optional or List, and is safe for concurrent use.
type Skimmer[T any] struct {
	Fields func(*T, *Codec)
	spare  sync.Pool
}

type skim[T any] struct {
	codec Codec
	value T
}

// Skim calls visit with the record, which lasts for that call and may not be changed.
// Its strings are parts of packed.
func (s *Skimmer[T]) Skim(packed string, visit func(*T)) error {
	k, ok := s.spare.Get().(*skim[T])
	if !ok {
		k = &skim[T]{codec: Codec{skimming: true}}
	}
	defer s.spare.Put(k)
	err := read(&k.codec, unsafe.Slice(unsafe.StringData(packed), len(packed)), &k.value, s.Fields)
	if err == nil {
		visit(&k.value)
	}
	return err
}
