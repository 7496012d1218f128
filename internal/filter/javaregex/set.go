package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
)

// A set of characters is a list of spans. Unless a function says otherwise they are
// sorted and apart, and it returns a new list.
type set []span

type span struct{ low, high rune }

// spans makes a set from the first and last character of each span.
func spans(bounds string) set {
	var s set
	for pair := range slices.Chunk([]rune(bounds), 2) {
		s = append(s, span{pair[0], pair[1]})
	}
	return union(s)
}

func tables(list ...*unicode.RangeTable) set {
	var s set
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for r := low; r <= high; r += stride {
			s = append(s, span{r, r})
		}
	}
	for _, table := range list {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// union takes spans in any order.
func union(sets ...set) set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	joined := all[:0]
	for _, s := range all {
		if n := len(joined); n > 0 && s.low <= joined[n-1].high+1 {
			joined[n-1].high = max(joined[n-1].high, s.high)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (s set) complement() set {
	var gaps set
	var next rune
	for _, r := range s {
		if r.low > next {
			gaps = append(gaps, span{next, r.low - 1})
		}
		next = r.high + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, span{next, unicode.MaxRune})
	}
	return gaps
}

func (s set) without(other set) set { return union(s.complement(), other).complement() }

// withCases returns, in no order, the span and the other cases of its letters.
func (s span) withCases(beyondASCII bool) set {
	all := set{s}
	if !beyondASCII {
		for r := max(s.low, 'A'); r <= min(s.high, 'z'); r++ {
			if isLetter(r) {
				all = append(all, span{r ^ ' ', r ^ ' '})
			}
		}
		return all
	}
	for _, cased := range unicode.CaseRanges {
		for r := max(s.low, rune(cased.Lo)); r <= min(s.high, rune(cased.Hi)); r++ {
			// Java also counts the Turkish dotted and dotless letters as cases of i.
			if unicode.ToLower(unicode.ToUpper(r)) == 'i' {
				all = append(all, spans("IIiiİı")...)
			}
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				all = append(all, span{other, other})
			}
		}
	}
	return all
}

// term returns what matches one character of the set.
func (s set) term() term {
	if len(s) == 0 {
		return term{text: never}
	}
	if r := s[0].low; len(s) == 1 && r == s[0].high {
		return term{text: string(appendChar(nil, r)), single: true, plain: r <= unicode.MaxASCII, ascii: byte(r)}
	}
	text := []byte{'['}
	for _, r := range s {
		if text = appendChar(text, r.low); r.high > r.low {
			text = appendChar(append(text, '-'), r.high)
		}
	}
	return term{text: string(append(text, ']')), single: true}
}

func appendChar(text []byte, r rune) []byte {
	if isLetter(r) || isDigit(r) {
		return append(text, byte(r))
	}
	return fmt.Appendf(text, `\x{%X}`, r)
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
