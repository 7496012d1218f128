package cell

import "math"

// A cell's tags are laid end to end, each as: u16 length of what follows, u8 type, bytes.

// The tag types that have a meaning to HBase.
const (
	TagACL        = 1
	TagVisibility = 2
	TagTTL        = 8 // eight bytes: milliseconds from the cell's timestamp
)

// MaxTagsLen is the most bytes of tags that a cell holds.
const MaxTagsLen = math.MaxUint16

// ValidTags reports whether the lengths in tags add up.
func ValidTags(tags []byte) bool {
	for len(tags) > 0 {
		if len(tags) < 3 {
			return false
		}
		size := int(be.Uint16(tags))
		if size == 0 || 2+size > len(tags) || tags[2] == TagTTL && size != 9 {
			return false
		}
		tags = tags[2+size:]
	}
	return true
}

// EachTag yields the type and bytes of each of the cell's tags.
func (c Cell) EachTag(yield func(byte, []byte) bool) {
	for tags := c.Tags(); len(tags) > 0; {
		end := 2 + int(be.Uint16(tags))
		if !yield(tags[2], tags[3:end]) {
			return
		}
		tags = tags[end:]
	}
}

// AppendTag adds one tag to encoded tags.
func AppendTag(tags []byte, tagType byte, value []byte) []byte {
	return append(append(be.AppendUint16(tags, uint16(1+len(value))), tagType), value...)
}

// ExpiredAt reports whether the cell has a time to live of its own that ended before now.
func (c Cell) ExpiredAt(now int64) bool {
	for tagType, value := range c.EachTag {
		if tagType == TagTTL {
			return int64(be.Uint64(value)) < now-c.Timestamp()
		}
	}
	return false
}
