package hdfs

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is an encoded protobuf message. The with methods append a field to it. The
// others read one, and take a field that is missing or malformed for its zero value.
// HDFS's messages are each used in one place, so their field numbers are given there.
type message []byte

func (m message) withUint(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), value)
}

func (m message) withInt(field protowire.Number, value int64) message {
	return m.withUint(field, uint64(value))
}

func (m message) withSigned(field protowire.Number, value int64) message {
	return m.withUint(field, protowire.EncodeZigZag(value))
}

func (m message) withBool(field protowire.Number, value bool) message {
	return m.withUint(field, protowire.EncodeBool(value))
}

func (m message) with(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withText(field protowire.Number, value string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// about starts a message whose first field is a text, which mostly is a path.
func about(text string) message { return message{}.withText(1, text) }

// next finds a field's next value, which is a number or bytes, and returns what follows it.
func (m message) next(field protowire.Number) (number uint64, data, rest message, found bool) {
	for len(m) > 0 {
		at, kind, n := protowire.ConsumeTag(m)
		if n < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(at, kind, m[n:])
		if size < 0 {
			break
		}
		value := m[n : n+size]
		if m = m[n+size:]; at != field {
			continue
		}
		switch kind {
		case protowire.VarintType:
			number, _ = protowire.ConsumeVarint(value)
		case protowire.Fixed32Type:
			number = uint64(binary.LittleEndian.Uint32(value))
		case protowire.Fixed64Type:
			number = binary.LittleEndian.Uint64(value)
		case protowire.BytesType:
			data, _ = protowire.ConsumeBytes(value)
		}
		return number, data, m, true
	}
	return 0, nil, nil, false
}

func (m message) has(field protowire.Number) bool {
	_, _, _, found := m.next(field)
	return found
}

func (m message) int(field protowire.Number) int64 {
	number, _, _, _ := m.next(field)
	return int64(number)
}

func (m message) bool(field protowire.Number) bool { return m.int(field) != 0 }

func (m message) part(field protowire.Number) message {
	_, data, _, _ := m.next(field)
	return data
}

func (m message) text(field protowire.Number) string { return string(m.part(field)) }

// all yields the values of a repeated field.
func (m message) all(field protowire.Number) iter.Seq2[int64, message] {
	return func(yield func(int64, message) bool) {
		for rest := m; ; {
			number, data, after, found := rest.next(field)
			if rest = after; !found || !yield(int64(number), data) {
				return
			}
		}
	}
}

// readDelimited takes a message that follows its length and fits in the reader's buffer.
// It lasts until the next read. After a timeout nothing has been consumed.
func readDelimited(in *bufio.Reader) (message, error) {
	for n := 1; n <= binary.MaxVarintLen32; n++ {
		head, err := in.Peek(n)
		if err != nil {
			return nil, err
		}
		if size, used := binary.Uvarint(head); used > 0 {
			whole, err := in.Peek(n + int(min(size, uint64(in.Size()))))
			if err != nil {
				return nil, fmt.Errorf("a reply of %d bytes: %w", size, err)
			}
			_, _ = in.Discard(len(whole)) // they are in the buffer
			return whole[n:], nil
		}
	}
	return nil, io.ErrUnexpectedEOF
}
