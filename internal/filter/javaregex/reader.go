package javaregex

import (
	"fmt"
	"strings"
	"unicode"
)

const (
	// quoted marks a character between \Q and \E, so that it equals no metacharacter.
	quoted rune = 1 << 30
	// end is read after the last character, and after an error.
	end rune = -1
)

// A reader yields a pattern's characters. It keeps the first error and is then at its
// end, so that callers need no checks of their own to stop.
type reader struct {
	chars   []rune
	indexes []int // of each character in the pattern
	at      int
	flags   Flags
	err     error
}

func newReader(pattern string, flags Flags) reader {
	r := reader{flags: flags}
	source, quoting := []rune(pattern), flags&Literal != 0
	add := func(i int, mark rune) { r.chars, r.indexes = append(r.chars, source[i]|mark), append(r.indexes, i) }
	for i := 0; i < len(source); i++ {
		escape := flags&Literal == 0 && source[i] == '\\' && i+1 < len(source)
		switch {
		case escape && (quoting && source[i+1] == 'E' || !quoting && source[i+1] == 'Q'):
			quoting, i = !quoting, i+1
		case quoting:
			add(i, quoted)
		case escape:
			add(i, 0)
			i++
			add(i, 0)
		default:
			add(i, 0)
		}
	}
	return r
}

func (r *reader) has(flag Flags) bool { return r.flags&flag != 0 }

// fail records an error at the character read last.
func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s near index %d", fmt.Sprintf(format, args...), r.indexes[max(r.at, 1)-1])
	}
}

// raw returns the character so far ahead, white space included.
func (r *reader) raw(ahead int) rune {
	if r.err != nil || r.at+ahead >= len(r.chars) {
		return end
	}
	return r.chars[r.at+ahead]
}

// peek moves to the next character that counts and returns it.
func (r *reader) peek() rune {
	for inComment := false; r.has(Comments) && r.raw(0) != end; r.at++ {
		c := r.raw(0)
		if c == '\n' || !r.has(UnixLines) && strings.ContainsRune("\r\u0085\u2028\u2029", c) {
			inComment = false
		}
		if inComment = inComment || c == '#'; !inComment && (c > unicode.MaxASCII || !unicode.IsSpace(c)) {
			break
		}
	}
	return r.raw(0)
}

func (r *reader) nextRaw() rune {
	c := r.raw(0)
	if c != end {
		r.at++
	}
	return c
}

func (r *reader) next() rune {
	r.peek()
	return r.nextRaw()
}

func (r *reader) accept(c rune) bool {
	return r.peek() == c && r.nextRaw() == c
}

// digits reads up to limit digits, and returns their value and their count. The value
// stops growing once it is too large for any use.
func (r *reader) digits(base, limit int) (value int64, count int) {
	for ; count < limit && r.peek() <= unicode.MaxASCII; count++ {
		digit := strings.IndexRune("0123456789abcdef"[:base], unicode.ToLower(r.peek()))
		if digit < 0 {
			break
		}
		r.next()
		value = min(value*int64(base)+int64(digit), 1<<32)
	}
	return value, count
}
