package javaregex

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

const (
	maxDepth = 200
	maxLen   = 256 << 10

	startOfInput = `\A`
	never        = `(?!)`
)

// A term is one piece of a pattern, in the engine's syntax.
type term struct {
	text     string
	single   bool // it matches one character, and takes a quantifier as it is
	optional bool // it is a single that may be matched no times
	plain    bool // it matches just the character ascii
	ascii    byte
}

func join(branches [][]term) string {
	var text strings.Builder
	for i, branch := range branches {
		if i > 0 {
			text.WriteByte('|')
		}
		for _, t := range branch {
			text.WriteString(t.text)
		}
	}
	return text.String()
}

type parser struct {
	reader
	depth      int
	budget     int // of spans: a short property name stands for hundreds
	groups     int // opened so far
	names      map[string]int
	refersBack bool
	captures   int // the number of groups in all, or 0 to capture nothing
}

// parse returns the pattern's alternatives.
func parse(pattern string, flags Flags) ([][]term, error) {
	switch {
	case len(pattern) > maxLen:
		return nil, fmt.Errorf("it is longer than %d bytes", maxLen)
	case flags&^allFlags != 0:
		return nil, fmt.Errorf("unknown flags %#x", uint32(flags&^allFlags))
	case flags&CanonEq != 0:
		return nil, errors.New("the flag CANON_EQ is not supported")
	case flags&UnicodeClasses != 0:
		flags |= UnicodeCase
	}
	start := parser{reader: newReader(pattern, flags), budget: 50_000 + 4*len(pattern)}
	p := start
	branches := p.whole()
	// Capturing is slow, so it waits until a back-reference is known to need it.
	if p.err == nil && p.refersBack {
		start.captures = p.groups
		p = start
		branches = p.whole()
	}
	return branches, p.err
}

func (p *parser) whole() [][]term {
	p.names = map[string]int{}
	branches := p.alternatives()
	if p.next() != end {
		p.fail("unmatched closing ')'")
	}
	return branches
}

// descend counts a level of nesting until the function that it returns is called.
func (p *parser) descend() func() {
	if p.depth++; p.depth > maxDepth {
		p.fail("nested more than %d deep", maxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) spend(s set) set {
	p.charge(len(s))
	return s
}

func (p *parser) charge(spans int) {
	if p.budget -= spans; p.budget < 0 {
		p.fail("too many large character classes")
	}
}

func (p *parser) alternatives() [][]term {
	branches := [][]term{nil}
	for c := p.peek(); c != end && c != ')'; c = p.peek() {
		if p.accept('|') {
			branches = append(branches, nil)
		} else if t, ok := p.atom(); ok {
			branches[len(branches)-1] = append(branches[len(branches)-1], p.repeated(t))
		}
	}
	return branches
}

// atom reports false if it read only flags.
func (p *parser) atom() (term, bool) {
	if p.peek() == '{' { // Java lets a count follow nothing
		return term{}, true
	}
	switch c := p.next(); c {
	case '(':
		return p.group()
	case '[':
		return p.class().term(), true
	case '\\':
		return p.escape(), true
	case '.':
		return p.dot().term(), true
	case '^':
		return term{text: p.lineStart()}, true
	case '$':
		return term{text: p.lineEnd(p.has(Multiline))}, true
	case '*', '+', '?':
		p.fail("dangling '%c'", c)
		return term{}, false
	default:
		return p.cased(c&^quoted, c&^quoted).term(), true
	}
}

// cased returns a span of characters in the cases that the flags ask for.
func (p *parser) cased(low, high rune) set {
	if !p.has(CaseInsensitive) {
		return set{{low, high}}
	}
	return union(p.spend(span{low, high}.withCases(p.has(UnicodeCase))))
}

func (p *parser) repeated(t term) term {
	least, count := int64(0), ""
	switch {
	case p.accept('?'):
		count = "?"
	case p.accept('*'):
		count = "*"
	case p.accept('+'):
		least, count = 1, "+"
	case p.accept('{'):
		least, count = p.count()
	default:
		return t
	}
	if !t.single {
		t.text = "(?:" + t.text + ")"
	}
	if p.accept('+') {
		return term{text: "(?>" + t.text + count + ")"}
	}
	if p.accept('?') {
		count += "?"
	}
	return term{text: t.text + count, optional: t.single && least == 0}
}

// count reads what follows a '{'.
func (p *parser) count() (least int64, text string) {
	if !isDigit(p.raw(0)) {
		p.fail("illegal repetition")
	}
	least, _ = p.digits(10, math.MaxInt)
	most, bounded := least, 1
	if p.accept(',') {
		most, bounded = p.digits(10, math.MaxInt)
	}
	switch {
	case !p.accept('}'):
		p.fail("unclosed repetition count")
	case max(least, most) > math.MaxInt32 || bounded > 0 && most < least:
		p.fail("illegal repetition range")
	case bounded > 0:
		return least, fmt.Sprintf("{%d,%d}", least, most)
	}
	return least, fmt.Sprintf("{%d,}", least)
}

// group reads what follows a '('. Flags last until the end of the enclosing group.
func (p *parser) group() (term, bool) {
	defer p.descend()()
	outer, open := p.flags, "(?:"
	switch {
	case !p.accept('?'):
		open = p.capture()
	case strings.ContainsRune(":=!>", p.raw(0)):
		open = "(?" + string(p.next())
	case p.accept('<'):
		if c := p.peek(); c == '=' || c == '!' {
			open = "(?<" + string(p.next())
			break
		}
		name := p.groupName()
		if p.names[name] != 0 {
			p.fail("the group <%s> is already defined", name)
		}
		open = p.capture()
		p.names[name] = p.groups
	default:
		if p.inlineFlags(); p.accept(')') {
			return term{}, false
		}
		if p.next() != ':' {
			p.fail("unknown inline modifier")
		}
	}
	body := join(p.alternatives())
	if !p.accept(')') {
		p.fail("unclosed group")
	}
	p.flags = outer
	return term{text: open + body + ")"}, true
}

func (p *parser) capture() string {
	if p.groups++; p.captures > 0 {
		return "("
	}
	return "(?:"
}

// groupName reads what follows a '<'.
func (p *parser) groupName() string {
	var name []rune
	for c := p.peek(); isLetter(c) || name != nil && isDigit(c); c = p.peek() {
		name = append(name, p.next())
	}
	if p.next() != '>' || name == nil {
		p.fail("a group's name must be a Latin letter, then letters and digits, then '>'")
	}
	return string(name)
}

func (p *parser) inlineFlags() {
	const letters = "dixmsuU"
	meanings := [len(letters)]Flags{UnixLines, CaseInsensitive, Comments, Multiline, DotAll, UnicodeCase, UnicodeClasses | UnicodeCase}
	for on := true; ; p.nextRaw() {
		c := p.peek()
		switch i := strings.IndexRune(letters, c); {
		case c == '-' && on:
			on = false
		case c == 'c':
			p.fail("the flag CANON_EQ is not supported")
		case i < 0:
			return
		case on:
			p.flags |= meanings[i]
		default:
			p.flags &^= meanings[i]
		}
	}
}

func (p *parser) dot() set {
	switch {
	case p.has(DotAll):
		return set{}.complement()
	case p.has(UnixLines):
		return spans("\n\n").complement()
	}
	return spans("\n\n\r\r\u0085\u0085\u2028\u2029").complement()
}

// lineStart never matches at the end of the input or within \r\n, if there are lines.
func (p *parser) lineStart() string {
	switch {
	case !p.has(Multiline):
		return startOfInput
	case p.has(UnixLines):
		return `(?<![^\n])(?!\z)`
	}
	return `(?:(?<![^\n\x85\u2028\u2029])|(?<=\r)(?!\n))(?!\z)`
}

func (p *parser) lineEnd(anyLine bool) string {
	terminator := `(?:\r\n|[\r\x85\u2028\u2029]|(?<!\r)\n)`
	if p.has(UnixLines) {
		terminator = `\n`
	}
	if anyLine {
		return `(?=\z|` + terminator + `)`
	}
	return `(?=` + terminator + `?\z)`
}
