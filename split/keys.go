package split

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/minkedb/minke/internal/cell"
)

// ReadKeys reads split keys, one a line, with \xNN for any byte, and returns them sorted.
// The text is UTF-8, or UTF-16 with a byte order mark. Blank lines and the space around
// a key are skipped, so a key that starts or ends with a space spells it \x20.
func ReadKeys(r io.Reader) ([][]byte, error) {
	data, err := io.ReadAll(transform.NewReader(r, encoding.BOMOverride(encoding.UTF8.NewDecoder())))
	if err != nil {
		return nil, err
	}
	var keys [][]byte
	lineOf := map[string]int{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		key, err := parseKey(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		if earlier, ok := lineOf[string(key)]; ok {
			return nil, fmt.Errorf("line %d: key '%s' is already on line %d", i+1, cell.Escape(key), earlier)
		}
		lineOf[string(key)] = i + 1
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("no keys; want one a line")
	}
	slices.SortFunc(keys, bytes.Compare)
	return keys, checkCount(len(keys) + 1)
}

func parseKey(line string) ([]byte, error) {
	for _, r := range line {
		if r == utf8.RuneError || r == 0 {
			return nil, errors.New(`not UTF-8 text; save the file as UTF-8, and spell other bytes \xNN`)
		}
		if !unicode.IsPrint(r) {
			return nil, fmt.Errorf(`invisible character %U; remove it, or spell its bytes \xNN`, r)
		}
	}
	key := cell.Unescape(line)
	// Each escape is three bytes shorter than its spelling. Any other backslash is likely a typing mistake.
	if len(line)-len(key) != 3*strings.Count(line, `\`) {
		return nil, fmt.Errorf(`'%s' has a backslash that does not start \xNN; a backslash itself is \x5C`, line)
	}
	if len(key) > math.MaxInt16 {
		return nil, fmt.Errorf("key of %d bytes; a row has at most %d", len(key), math.MaxInt16)
	}
	return key, nil
}
