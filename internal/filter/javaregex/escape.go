package javaregex

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape reads what follows a backslash outside a class.
func (p *parser) escape() term {
	if s, ok := p.namedClass(); ok {
		return s.term()
	}
	if !strings.ContainsRune("AGzZRXbBk123456789", p.raw(0)) {
		c := p.escapedChar()
		return p.cased(c, c).term()
	}
	switch c := p.nextRaw(); c {
	case 'A', 'G': // there is never an earlier match
		return term{text: startOfInput}
	case 'z':
		return term{text: `\z`}
	case 'Z':
		return term{text: p.lineEnd(false)}
	case 'R':
		return term{text: `(?:\r\n|[\n-\r\x85\u2028\u2029])`}
	case 'X':
		return term{text: `\X`}
	case 'b', 'B':
		return p.boundary(c == 'b')
	case 'k':
		if !p.accept('<') {
			p.fail(`\k is not followed by '<'`)
		}
		name := p.groupName()
		if p.names[name] == 0 {
			p.fail("the group <%s> does not exist", name)
		}
		return p.reference(p.names[name])
	default:
		// Further digits count only while they name a group that has been opened.
		group := int(c - '0')
		for isDigit(p.peek()) && 10*group+int(p.peek()-'0') <= p.groups {
			group = 10*group + int(p.next()-'0')
		}
		return p.reference(group)
	}
}

func (p *parser) reference(group int) term {
	p.refersBack = true
	switch {
	case group > p.captures:
		return term{text: never}
	case p.has(CaseInsensitive):
		return term{text: fmt.Sprintf(`(?i:\%d)`, group)}
	}
	return term{text: fmt.Sprintf(`(?:\%d)`, group)}
}

// boundary is \b or \B. Unlike \w, it knows all letters and digits, and the accents on them.
func (p *parser) boundary(wanted bool) term {
	if p.raw(0) == '{' && p.raw(1) == 'g' {
		p.fail(`\b{g} is not supported`)
	}
	word := `[\p{L}\p{Nd}_]|\p{Mn}(?<=[\p{L}\p{Nd}]\p{Mn}+)`
	if p.has(UnicodeClasses) {
		word = p.spend(unicodeProperty("WORD", false)).term().text
	}
	p.charge(256) // about what its look-arounds cost the engine
	if wanted {
		return term{text: fmt.Sprintf(`(?:(?<=%[1]s)(?!%[1]s)|(?<!%[1]s)(?=%[1]s))`, word)}
	}
	return term{text: fmt.Sprintf(`(?:(?<=%[1]s)(?=%[1]s)|(?<!%[1]s)(?!%[1]s))`, word)}
}

// escapedChar reads what follows a backslash and stands for one character.
func (p *parser) escapedChar() rune {
	c := p.nextRaw()
	if i := strings.IndexRune("aefnrt", c); i >= 0 {
		return rune("\a\x1b\f\n\r\t"[i])
	}
	switch c {
	case end:
		p.fail("the pattern ends in a backslash")
		return 0
	case '0':
		limit := 3
		if p.peek() > '3' {
			limit = 2
		}
		return p.number(8, 1, limit)
	case 'c':
		if p.peek() == end {
			p.fail(`\c is not followed by a character`)
			return 0
		}
		return p.next()&^quoted ^ 64
	case 'x':
		if !p.accept('{') {
			return p.number(16, 2, 2)
		}
		if c = p.number(16, 1, math.MaxInt); !p.accept('}') {
			p.fail(`unclosed \x{`)
		}
		return c
	case 'u':
		return p.codeUnits()
	case 'N':
		p.fail(`\N{name} is not supported`)
	}
	if isLetter(c) || isDigit(c) {
		p.fail(`illegal escape \%c`, c)
	}
	return c &^ quoted
}

func (p *parser) number(base, least, most int) rune {
	value, count := p.digits(base, most)
	if count < least || value > unicode.MaxRune {
		p.fail("illegal character code in base %d", base)
		return 0
	}
	return rune(value)
}

// codeUnits reads what follows \u, and a second such escape if the two are a surrogate pair.
func (p *parser) codeUnits() rune {
	first := p.number(16, 4, 4)
	if at := p.at; utf16.IsSurrogate(first) {
		if p.accept('\\') && p.accept('u') {
			if c := utf16.DecodeRune(first, p.number(16, 4, 4)); c != unicode.ReplacementChar {
				return c
			}
		}
		p.at = at
	}
	return first
}
