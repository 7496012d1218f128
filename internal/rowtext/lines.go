package rowtext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine bounds the memory that a file without line ends, or a quote that is never closed, can take.
const maxLine = 256 << 20

// lines cuts a file into lines, without their ends.
type lines struct {
	scanner *bufio.Scanner
	binary  bool
	// end is CR in a file whose first line ends in that alone, and otherwise LF.
	end    byte
	text   []byte
	number int64
	err    error
}

func newLines(file io.Reader, binary bool) (*lines, error) {
	raw := bufio.NewReaderSize(file, 256<<10)
	in := io.Reader(raw)
	if magic, err := raw.Peek(2); string(magic) == "\x1f\x8b" {
		if in, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !binary {
		in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	}
	l := &lines{scanner: bufio.NewScanner(in), binary: binary}
	l.scanner.Buffer(make([]byte, 64<<10), maxLine)
	l.scanner.Split(l.splitter())
	return l, nil
}

func (l *lines) splitter() bufio.SplitFunc {
	searched := 0 // so that a long line, which arrives in pieces, is searched once
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if l.end == 0 {
			if at := bytes.IndexAny(data[searched:], "\r\n"); at >= 0 {
				searched += at
				rest := bytes.TrimLeft(data[searched:], "\r")
				if len(rest) == 0 && !atEOF {
					return 0, nil, nil
				}
				if l.end = '\r'; len(rest) > 0 && rest[0] == '\n' {
					l.end = '\n'
				}
			}
		}
		if at := bytes.IndexByte(data[searched:], l.end); at >= 0 && l.end != 0 {
			at, searched = searched+at, 0
			return at + 1, data[:at], nil
		}
		if searched = len(data); atEOF && len(data) > 0 {
			searched = 0
			return len(data), data, nil
		}
		return 0, nil, nil
	}
}

// next moves to the next line. After false, err tells a failure from the end.
func (l *lines) next() bool {
	more := l.scanner.Scan()
	// The scanner hands over what came before a failure as if it were a line.
	if l.err = l.scanner.Err(); l.err == nil && !more {
		return false
	}
	l.number++
	l.text = bytes.TrimPrefix(bytes.TrimRight(l.scanner.Bytes(), "\r"), []byte(byteOrderMark))
	switch {
	case errors.Is(l.err, bufio.ErrTooLong):
		l.err = fmt.Errorf("the line is longer than %d MiB", maxLine>>20)
	case errors.Is(l.err, io.ErrUnexpectedEOF):
		l.err = errors.New("the compressed file is cut short")
	case l.err != nil || l.binary:
	case bytes.IndexByte(l.text, 0) >= 0:
		l.err = errors.New("it has a NUL byte; if the file is UTF-16, convert it with iconv, or give --binary to load its bytes as they are")
	case !utf8.Valid(l.text):
		l.err = errors.New("it is not UTF-8 text; convert the file with iconv, or give --binary to load its bytes as they are")
	}
	return l.err == nil
}

// nextFilled is next that passes over blank lines, and the Ctrl-Z with which old programs end a file.
func (l *lines) nextFilled() bool {
	for l.next() {
		if text := l.text; len(text) > 0 && (text[0] > ' ' || len(bytes.Trim(text, " \t\x1a")) > 0) {
			return true
		}
	}
	return false
}
