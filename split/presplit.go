// Package split decides when and where to cut a table's rows into regions.
//
// Invariants:
//   - Everything here is a pure function; the caller holds the clock and does the split.
//   - A list of split keys is sorted and holds no empty or repeated key.
//   - Pre-split algorithms give the keys that HBase's RegionSplitter gives.
package split

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/minkedb/minke/internal/cell"
)

// MaxRegions bounds the regions that a table is created with.
const MaxRegions = 100_000

// An Algorithm returns the keys that cut the rows from first to last, both included,
// into so many regions of equal width. An empty first or last is the algorithm's own.
type Algorithm func(regions int, first, last []byte) ([][]byte, error)

// HexString is the Algorithm for rows that start with lower-case hexadecimal digits,
// by default from 00000000 to ffffffff. Keys are as long as last.
func HexString(regions int, first, last []byte) ([][]byte, error) {
	return numberKeys(regions, first, orDefault(last, "ffffffff"), 16)
}

// DecimalString is the Algorithm for rows that start with decimal digits, by default
// from 00000000 to 99999999. Keys are as long as last.
func DecimalString(regions int, first, last []byte) ([][]byte, error) {
	return numberKeys(regions, first, orDefault(last, "99999999"), 10)
}

// Uniform is the Algorithm for rows of random bytes, by default up to eight of \xFF.
func Uniform(regions int, first, last []byte) ([][]byte, error) {
	if err := checkCount(regions); err != nil {
		return nil, err
	}
	last = orDefault(last, strings.Repeat("\xff", 8))
	// A range with fewer keys than regions gets longer keys.
	for width := max(len(first), len(last)); ; width++ {
		low, high := leftAligned(first, width), leftAligned(last, width)
		if low.Cmp(high) >= 0 {
			return nil, errBackwards(first, last)
		}
		spell := func(n *big.Int) []byte { return n.FillBytes(make([]byte, width)) }
		if keys, ok := divide(regions, low, high, spell); ok {
			return keys, nil
		}
	}
}

func numberKeys(regions int, first, last []byte, base int) ([][]byte, error) {
	if err := checkCount(regions); err != nil {
		return nil, err
	}
	var bounds [2]big.Int
	for i, row := range [][]byte{orDefault(first, "0"), last} {
		if _, ok := bounds[i].SetString(string(row), base); !ok || bounds[i].Sign() < 0 {
			return nil, fmt.Errorf("row '%s' is no number in base %d", cell.Escape(row), base)
		}
	}
	if bounds[0].Cmp(&bounds[1]) >= 0 {
		return nil, errBackwards(first, last)
	}
	keys, ok := divide(regions, &bounds[0], &bounds[1], func(n *big.Int) []byte {
		return fmt.Appendf(nil, "%0*s", len(last), n.Text(base))
	})
	if !ok {
		return nil, fmt.Errorf("there are fewer than %d keys from '%s' to '%s'; ask for fewer regions or give a longer last row", regions, first, last)
	}
	return keys, nil
}

// divide spells the cuts of [low, high], unless that holds fewer numbers than regions.
// The last region takes the remainder.
func divide(regions int, low, high *big.Int, spell func(*big.Int) []byte) (keys [][]byte, ok bool) {
	step := new(big.Int).Sub(high, low)
	step.Add(step, big.NewInt(1)).Div(step, big.NewInt(int64(regions)))
	if step.Sign() == 0 {
		return nil, false
	}
	at := new(big.Int).Set(low)
	for range regions - 1 {
		keys = append(keys, spell(at.Add(at, step)))
	}
	return keys, true
}

func leftAligned(row []byte, width int) *big.Int {
	n := new(big.Int).SetBytes(row)
	return n.Lsh(n, uint(8*(width-len(row))))
}

func orDefault(row []byte, fallback string) []byte {
	if len(row) == 0 {
		return []byte(fallback)
	}
	return row
}

func checkCount(regions int) error {
	if regions < 1 || regions > MaxRegions {
		return fmt.Errorf("cannot pre-split into %d regions; want 1 to %d", regions, MaxRegions)
	}
	return nil
}

func errBackwards(first, last []byte) error {
	return fmt.Errorf("the last row '%s' is not above the first row '%s'", cell.Escape(last), cell.Escape(first))
}
