package javaregex

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"
)

// A decoder appends the characters of data to dst.
type decoder func(dst []rune, data []byte) ([]rune, error)

// newDecoder also reports whether the bytes below 0x80, and only they, stand for ASCII.
func newDecoder(charset string) (_ decoder, keepsASCII bool, _ error) {
	switch strings.ToUpper(charset) {
	case "UTF-8", "UTF8":
		return func(dst []rune, data []byte) ([]rune, error) { return AppendUTF8(dst, data), nil }, true, nil
	case "ISO-8859-1", "ISO8859_1", "ISO8859-1", "ISO_8859_1", "LATIN1":
		return singleBytes(0xFF), true, nil
	case "US-ASCII", "ASCII":
		return singleBytes(0x7F), true, nil
	}
	encoding, err := ianaindex.IANA.Encoding(charset)
	if err != nil || encoding == nil {
		return nil, false, fmt.Errorf("the charset %.100q is not supported", charset)
	}
	var text []byte
	toUTF8 := encoding.NewDecoder()
	return func(dst []rune, data []byte) (_ []rune, err error) {
		if text, _, err = transform.Append(toUTF8, text[:0], data); err != nil {
			return dst, fmt.Errorf("decoding %s: %w", charset, err)
		}
		return AppendUTF8(dst, text), nil
	}, false, nil
}

// singleBytes decodes a charset in which the bytes up to highest are their own code points.
func singleBytes(highest byte) decoder {
	return func(dst []rune, data []byte) ([]rune, error) {
		for _, b := range data {
			if b <= highest {
				dst = append(dst, rune(b))
			} else {
				dst = append(dst, utf8.RuneError)
			}
		}
		return dst, nil
	}
}

// AppendUTF8 decodes data as Java does. Unlike in Go, a sequence that starts well and
// breaks off becomes one U+FFFD, not one for each byte.
func AppendUTF8(dst []rune, data []byte) []rune {
	for i := 0; i < len(data); {
		r, size := rune(data[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = utf8.DecodeRune(data[i:]); size == 1 {
				size = malformedLen(data[i:])
			}
		}
		dst, i = append(dst, r), i+size
	}
	return dst
}

func malformedLen(data []byte) int {
	lead := data[0]
	if len(data) < 2 || lead < 0xE0 || lead > 0xF4 {
		return 1
	}
	if next := data[1]; next&0xC0 != 0x80 || lead == 0xE0 && next < 0xA0 || lead == 0xF0 && next < 0x90 || lead == 0xF4 && next > 0x8F {
		return 1
	}
	if len(data) > 2 && data[2]&0xC0 == 0x80 {
		return 3
	}
	return 2
}
