package javaregex

import (
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/stretchr/testify/require"
)

var searches = []struct {
	pattern     string
	flags       Flags
	hit, missed string
}{
	{`.*bc.*`, DotAll, "\xFFabcd", "acb"},
	{`^ab`, 0, "abc", "cab"},
	{`.*^ab`, DotAll, "abc", "cab"},
	{`.*+b|c`, 0, "c", "ab"},
	{`a.c`, 0, "a😀c", "a\u2028c"},
	{`a.c`, UnixLines, "a\rc", "a\nc"},
	{`^a.c`, DotAll, "a\xE2\x82c", "a\xFF\xFFc"},
	{`a$`, 0, "a\r\n", "a\n\n"},
	{`a\z`, 0, "a", "a\n"},
	{`^b$`, Multiline, "a\rb\r\nc", "ab"},
	{`^$`, Multiline, "a\n\n", "a\r\n"},
	{`a.*`, Literal, "a.*", "ab"},
	{`\Qa.\E+$`, 0, "a..", "ab"},
	{`[\Q^]\E]`, 0, "]", "a"},
	{"a b # c\n [ d]", Comments, "abd", "ab "},
	{`(?<=a)b(?!c)`, 0, "abd", "abc"},
	{`(?<!a{1,2})b(?=c)`, 0, "bc", "abc"},
	{`(?<x>a|b)(c)\k<x>\2`, 0, "bcbc", "bcac"},
	{`(a)\11|\2`, 0, "aa1", "aa"},
	{`(a)\1`, CaseInsensitive, "aA", "ab"},
	{`a++b|c*+c`, 0, "aab", "cc"},
	{`(?>a|ab)c`, 0, "ac", "abc"},
	{`^a{2,3}?$`, 0, "aaa", "aaaa"},
	{`é|K`, CaseInsensitive, "k", "É\u212A"},
	{`é`, CaseInsensitive | UnicodeCase, "É", "e"},
	{`(a(?i)b)c`, 0, "aBc", "aBC"},
	{`(?i)[^a-c]`, 0, "d", "B"},
	{`\w|\d|\s`, 0, "_", "é٣\u00A0"},
	{`(?U)^\w\d\s$`, 0, "é٣\u00A0", "-1 "},
	{`\bb`, 0, "a b", "éb"},
	{`a\h\R\v`, 0, "a\u00A0\r\n\f", "a\n\n\n"},
	{`^\X$`, 0, "e\u0301", "ee"},
	{`[a-z&&[^aeiou]]`, 0, "b", "aB"},
	{`[^a[b]]`, 0, "c", "ab"},
	{`[]a-]`, 0, "]", "b"},
	{`\p{Alpha}\p{Punct}\P{Digit}`, 0, "a$b", "é$b"},
	{`\p{Lower}`, CaseInsensitive, "A", "é"},
	{`\p{Lu}\pL\p{IsGreek}\p{InCyrillic}`, 0, "ÉaβЖ", "éaβЖ"},
	{`\p{javaLowerCase}\p{javaWhitespace}`, 0, "é\x1C", "é\u00A0"},
	{`\x41\x{1F600}\uD83D\uDE00\0101\cJ\e`, 0, "A😀😀A\n\x1B", "A"},
}

func TestFind(t *testing.T) {
	for _, c := range searches {
		p, err := Compile(c.pattern, c.flags, "UTF-8", time.Minute)
		require.NoError(t, err)
		for text, want := range map[string]bool{c.hit: true, c.missed: false} {
			found, err := p.Find([]byte(text))
			require.NoError(t, err)
			require.Equal(t, want, found, "%s in %q", c.pattern, text)
		}
	}
}

func TestCharsets(t *testing.T) {
	for charset, text := range map[string]string{"UTF-8": "é", "ISO-8859-1": "\xE9", "windows-1252": "\xE9", "UTF-16BE": "\x00\xE9", "UTF-16": "\xFF\xFE\xE9\x00", "GBK": "\xA8\xA6"} {
		p, err := Compile(`^é$`, 0, charset, time.Minute)
		require.NoError(t, err)
		for range 2 {
			found, err := p.Find([]byte(text))
			require.NoError(t, err)
			require.True(t, found, charset)
		}
	}
	_, err := Compile(`a`, 0, "klingon", time.Minute)
	require.ErrorContains(t, err, `"klingon" is not supported`)
}

func TestBadPatterns(t *testing.T) {
	for pattern, cause := range map[string]string{
		`ab)`: "unmatched closing ')' near index 2", `(a`: "unclosed group", `[a`: "unclosed character class",
		`a**`: "dangling '*'", `a{`: "illegal repetition", `a{2,1}`: "repetition range", `a{99999999999}`: "repetition range",
		`[b-a]`: "character range", `\y`: `illegal escape \y`, `\`: "ends in a backslash", `\x{110000}`: "character code",
		`\p{Nope}`: "{Nope}", `\k<x>`: "does not exist", `(?<x>)(?<x>)`: "already defined", `(?P<x>a)`: "inline modifier",
		`(?c)a`: "CANON_EQ is not supported", `\N{DIGIT ONE}`: "not supported", `\b{g}`: "not supported",
		strings.Repeat("(", 10_000): "nested more than", strings.Repeat("[", 10_000): "nested more than",
		strings.Repeat(`\pL`, 10_000): "too many large",
		strings.Repeat("a", maxLen+1): "longer than",
	} {
		_, err := Compile(pattern, 0, "UTF-8", time.Minute)
		require.ErrorContains(t, err, cause, "%.20s", pattern)
	}
	_, err := Compile("a", 512, "UTF-8", time.Minute)
	require.ErrorContains(t, err, "unknown flags")
}

func TestSearchesAreBounded(t *testing.T) {
	p, err := Compile(`^(a|aa)+\1$`, 0, "UTF-8", time.Millisecond)
	require.NoError(t, err)
	_, err = p.Find([]byte(strings.Repeat("a", 200) + "b"))
	require.ErrorIs(t, err, regexp2.ErrMatchTimeout)

	p, err = Compile(`^(ab|a)*$`, 0, "UTF-8", time.Minute)
	require.NoError(t, err)
	_, err = p.Find([]byte(strings.Repeat("ab", maxBacktracking/2)))
	require.ErrorIs(t, err, regexp2.ErrBacktrackingStackLimit)
}

func FuzzCompile(f *testing.F) {
	for _, c := range searches {
		f.Add(c.pattern, int32(c.flags), []byte(c.hit))
	}
	f.Fuzz(func(t *testing.T, pattern string, flags int32, data []byte) {
		p, err := Compile(pattern, Flags(flags)&allFlags, "UTF-8", time.Millisecond)
		if err != nil {
			require.NotContains(t, err.Error(), "beyond the engine")
			return
		}
		_, _ = p.Find(data) // giving up is an answer too
	})
}
