package rowtext

import (
	"bytes"
	"errors"
	"fmt"
)

// A splitter cuts lines into fields, as RFC 4180 has it. Unlike encoding/csv it allocates
// nothing, and a quote inside a field that did not start with one is just a quote.
type splitter struct {
	lines     *lines
	separator byte
	quotes    bool
	// padded says that a space after a separator belongs to it.
	padded bool

	fields [][]byte
	// A row with quotes is copied to unquoted, where its fields have these ends.
	unquoted []byte
	ends     []int
}

// split returns the fields of the row that starts on the present line. They last until the next call.
func (s *splitter) split() ([][]byte, error) {
	text := s.lines.text
	if s.fields = s.fields[:0]; s.padded || s.quotes && bytes.IndexByte(text, '"') >= 0 {
		return s.splitQuoted(text)
	}
	for {
		at := bytes.IndexByte(text, s.separator)
		if at < 0 {
			s.fields = append(s.fields, text)
			return s.fields, nil
		}
		s.fields, text = append(s.fields, text[:at]), text[at+1:]
	}
}

func (s *splitter) splitQuoted(text []byte) (_ [][]byte, err error) {
	s.unquoted, s.ends = s.unquoted[:0], s.ends[:0]
	for more := true; more; {
		if s.padded && len(s.ends) > 0 {
			text = bytes.TrimPrefix(text, []byte(" "))
		}
		quoted := s.quotes && len(text) > 0 && text[0] == '"'
		if quoted {
			if text, err = s.unquote(text[1:]); err != nil {
				return nil, err
			}
		}
		var field []byte
		if field, text, more = bytes.Cut(text, []byte{s.separator}); !quoted {
			s.unquoted = append(s.unquoted, field...)
		} else if len(bytes.Trim(field, " ")) > 0 {
			return nil, fmt.Errorf("field %d goes on with %.20q after its closing quote; if quotes mean nothing in this file, give --no-quotes",
				len(s.ends)+1, field)
		}
		s.ends = append(s.ends, len(s.unquoted))
	}
	from := 0
	for _, end := range s.ends {
		s.fields, from = append(s.fields, s.unquoted[from:end]), end
	}
	return s.fields, nil
}

// unquote takes in a field from just after its opening quote, and returns what follows the closing one.
func (s *splitter) unquote(text []byte) ([]byte, error) {
	for {
		part, rest, found := bytes.Cut(text, []byte{'"'})
		switch s.unquoted = append(s.unquoted, part...); {
		case found && len(rest) > 0 && rest[0] == '"':
			s.unquoted, text = append(s.unquoted, '"'), rest[1:]
		case found:
			return rest, nil
		case len(s.unquoted) < maxLine && s.lines.next():
			s.unquoted, text = append(s.unquoted, '\n'), s.lines.text
		default:
			return nil, errors.New("a quote is never closed; if quotes mean nothing in this file, give --no-quotes")
		}
	}
}

// findSeparator returns the separator that cuts a line into so many fields, or else into the most.
func findSeparator(line []byte, fields int) (byte, error) {
	var counts [256]int
	quoted := false
	for _, b := range line {
		if b == '"' {
			quoted = !quoted
		} else if !quoted {
			counts[b]++
		}
	}
	best := separators[0]
	for i, b := range []byte(separators) {
		if counts[b] == fields-1 {
			// Text often has the others, but seldom a tab. In cat;1,50 either may be meant.
			for _, other := range []byte(separators[i+1:]) {
				if b != '\t' && counts[other] == counts[b] {
					return 0, fmt.Errorf("both %q and %q cut the line into %d fields; give --separator", b, other, fields)
				}
			}
			return b, nil
		} else if counts[b] > counts[best] && counts['\t'] == 0 {
			best = b
		}
	}
	return best, nil
}
