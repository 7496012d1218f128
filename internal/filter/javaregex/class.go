package javaregex

import (
	"strings"
	"unicode"
)

// class reads what follows a '['. Union binds tighter than &&, and that tighter than ^.
func (p *parser) class() set {
	defer p.descend()()
	negated := p.raw(0) == '^'
	if negated {
		p.nextRaw()
	}
	var excluded, operand set
	var inOperand, anyOperand bool
	endOperand := func() {
		if inOperand {
			excluded = append(excluded, union(operand).complement()...)
		}
		operand, inOperand = nil, false
	}
	// A ']' that comes first stands for itself.
	for !anyOperand || !p.accept(']') {
		switch c := p.peek(); {
		case c == end:
			p.fail("unclosed character class")
			return nil
		case c == '&' && p.raw(1) == '&':
			p.at += 2
			if endOperand(); !anyOperand && (p.peek() == ']' || p.peek() == '&') {
				p.fail("&& has no operands")
			}
		default:
			operand, inOperand, anyOperand = append(operand, p.spend(p.classItem())...), true, true
		}
	}
	if endOperand(); negated {
		return union(excluded)
	}
	return union(excluded).complement()
}

func (p *parser) classItem() set {
	low := p.next()
	switch {
	case low == '[':
		return p.class()
	case low == '\\' && (p.raw(0) != 'v' || p.raw(1) != '-'):
		if s, ok := p.namedClass(); ok {
			return s
		}
	}
	low = p.classChar(low)
	high := low
	if p.peek() == '-' && p.raw(1) != ']' && p.raw(1) != '[' {
		p.next()
		if high = p.classChar(p.next()); high < low {
			p.fail("illegal character range")
			return nil
		}
	}
	return p.cased(low, high)
}

// classChar finishes reading a character that starts with c.
func (p *parser) classChar(c rune) rune {
	switch {
	case c != '\\':
		return c &^ quoted
	case p.raw(0) == 'v': // as the bound of a range, it is no class
		p.nextRaw()
		return '\v'
	}
	return p.escapedChar()
}

// namedClass reads what follows a backslash if it is the likes of \d or \p{Alpha}.
func (p *parser) namedClass() (set, bool) {
	if !strings.ContainsRune("dDsSwWhHvVpP", p.raw(0)) {
		return nil, false
	}
	var s set
	letter := p.nextRaw()
	switch unicode.ToLower(letter) {
	case 'd':
		s = p.property("Digit")
	case 's':
		s = p.property("Space")
	case 'w':
		if s = spans("09AZ__az"); p.has(UnicodeClasses) {
			s = unicodeProperty("WORD", false)
		}
	case 'h':
		s = spans("\t\t  \u00A0\u00A0\u1680\u1680\u180E\u180E\u2000\u200A\u202F\u202F\u205F\u205F\u3000\u3000")
	case 'v':
		s = spans("\n\r\u0085\u0085\u2028\u2029")
	case 'p':
		name := p.propertyName()
		if s = p.property(name); s == nil {
			p.fail("unknown or unsupported character property {%.100s}", name)
		}
	}
	if unicode.IsUpper(letter) {
		s = s.complement()
	}
	return p.spend(s), true
}

func (p *parser) propertyName() string {
	if !p.accept('{') {
		return string(p.next())
	}
	var name []rune
	for !p.accept('}') {
		if p.peek() == end {
			p.fail("unclosed character property")
			break
		}
		name = append(name, p.nextRaw())
	}
	return string(name)
}
