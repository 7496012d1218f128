package javaregex

import (
	"strings"
	"unicode"
)

// property returns the set that \p{name} stands for, or nil. So do the functions below.
func (p *parser) property(name string) set {
	anyCase := p.has(CaseInsensitive)
	if key, value, ok := strings.Cut(name, "="); ok {
		switch strings.ToLower(key) {
		case "sc", "script":
			return script(value)
		case "blk", "block":
			return block(value)
		case "gc", "general_category":
			return plainProperty(value, anyCase)
		}
		return nil
	}
	if rest, ok := strings.CutPrefix(name, "In"); ok {
		return block(rest)
	}
	if rest, ok := strings.CutPrefix(name, "Is"); ok {
		if s := unicodeProperty(strings.ToUpper(rest), anyCase); s != nil {
			return s
		}
		if s := plainProperty(rest, anyCase); s != nil {
			return s
		}
		return script(rest)
	}
	if p.has(UnicodeClasses) {
		if s := unicodePOSIX(strings.ToUpper(name), anyCase); s != nil {
			return s
		}
	}
	return plainProperty(name, anyCase)
}

func script(name string) set {
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return tables(table)
		}
	}
	return nil
}

// plainProperty knows the general categories and the POSIX classes of ASCII.
func plainProperty(name string, anyCase bool) set {
	if anyCase {
		switch name {
		case "Lu", "Ll", "Lt":
			name = "LC"
		case "Lower", "Upper":
			name = "Alpha"
		}
	}
	if bounds := asciiBounds(name); bounds != "" {
		return spans(bounds)
	}
	if table := unicode.Categories[name]; table != nil {
		return tables(table)
	}
	if method, ok := strings.CutPrefix(name, "java"); ok {
		return characterMethod(method, anyCase)
	}
	switch name {
	case "LD":
		return tables(unicode.L, unicode.Nd)
	case "all":
		return set{}.complement()
	}
	return nil
}

func asciiBounds(name string) string {
	return map[string]string{
		"ASCII": "\x00\x7F", "Alnum": "09AZaz", "Alpha": "AZaz", "Blank": "\t\t  ", "Cntrl": "\x00\x1F\x7F\x7F",
		"Digit": "09", "Graph": "!~", "Lower": "az", "Print": " ~", "Punct": "!/:@[`{~", "Space": "\t\r  ",
		"Upper": "AZ", "XDigit": "09AFaf", "L1": "\x00\u00FF",
	}[name]
}

// characterMethod knows the tests of java.lang.Character, named without their "is".
func characterMethod(name string, anyCase bool) set {
	switch name {
	case "LowerCase", "UpperCase", "TitleCase", "Alphabetic", "Ideographic", "Digit", "Letter":
		return unicodeProperty(strings.ToUpper(name), anyCase)
	case "Defined":
		return unicodeProperty("ASSIGNED", false)
	case "LetterOrDigit":
		return tables(unicode.L, unicode.Nd)
	case "SpaceChar":
		return tables(unicode.Z)
	case "Whitespace":
		return union(tables(unicode.Z), spans("\t\r\x1C\x1F")).without(spans("\u00A0\u00A0\u2007\u2007\u202F\u202F"))
	case "ISOControl":
		return tables(unicode.Cc)
	case "IdentifierIgnorable":
		return union(tables(unicode.Cf), spans("\x00\x08\x0E\x1B\x7F\u009F"))
	case "JavaIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Sc, unicode.Pc)
	case "UnicodeIdentifierStart":
		return tables(unicode.L, unicode.Nl, unicode.Other_ID_Start)
	case "JavaIdentifierPart":
		return union(characterMethod("JavaIdentifierStart", false), characterMethod("IdentifierIgnorable", false),
			tables(unicode.Nd, unicode.Mc, unicode.Mn))
	case "UnicodeIdentifierPart":
		return union(characterMethod("UnicodeIdentifierStart", false), characterMethod("IdentifierIgnorable", false),
			tables(unicode.Nd, unicode.Mc, unicode.Mn, unicode.Pc, unicode.Other_ID_Continue))
	}
	return nil
}

// unicodeProperty knows the binary properties, by their names in upper case.
func unicodeProperty(name string, anyCase bool) set {
	switch name {
	case "LOWERCASE", "UPPERCASE", "TITLECASE":
		switch {
		case anyCase:
			return tables(unicode.Ll, unicode.Other_Lowercase, unicode.Lu, unicode.Other_Uppercase, unicode.Lt)
		case name == "LOWERCASE":
			return tables(unicode.Ll, unicode.Other_Lowercase)
		case name == "UPPERCASE":
			return tables(unicode.Lu, unicode.Other_Uppercase)
		}
		return tables(unicode.Lt)
	case "ALPHABETIC":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "ASSIGNED":
		return tables(unicode.Cn).complement()
	case "CONTROL":
		return tables(unicode.Cc)
	case "HEXDIGIT", "HEX_DIGIT":
		return tables(unicode.Nd, unicode.Hex_Digit)
	case "IDEOGRAPHIC":
		return tables(unicode.Ideographic)
	case "JOINCONTROL", "JOIN_CONTROL":
		return tables(unicode.Join_Control)
	case "LETTER":
		return tables(unicode.L)
	case "NONCHARACTERCODEPOINT", "NONCHARACTER_CODE_POINT":
		return tables(unicode.Noncharacter_Code_Point)
	case "PUNCTUATION":
		return tables(unicode.P)
	case "WHITESPACE", "WHITE_SPACE":
		return tables(unicode.White_Space)
	case "WORD":
		return union(unicodeProperty("ALPHABETIC", false), tables(unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control))
	}
	return unicodePOSIX(name, anyCase)
}

// unicodePOSIX knows the POSIX classes as widened to Unicode, by their names in upper case.
func unicodePOSIX(name string, anyCase bool) set {
	switch name {
	case "ALPHA":
		return unicodeProperty("ALPHABETIC", false)
	case "LOWER", "UPPER":
		return unicodeProperty(name+"CASE", anyCase)
	case "SPACE":
		return tables(unicode.White_Space)
	case "PUNCT":
		return tables(unicode.P)
	case "XDIGIT":
		return unicodeProperty("HEXDIGIT", false)
	case "ALNUM":
		return union(unicodeProperty("ALPHABETIC", false), tables(unicode.Nd))
	case "CNTRL":
		return tables(unicode.Cc)
	case "DIGIT":
		return tables(unicode.Nd)
	case "BLANK":
		return union(tables(unicode.Zs), spans("\t\t"))
	case "GRAPH":
		return tables(unicode.Z, unicode.Cc, unicode.Cs, unicode.Cn).complement()
	case "PRINT":
		return union(unicodePOSIX("GRAPH", false), tables(unicode.Zs))
	}
	return nil
}
