package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/minkedb/minke/client"
	"github.com/minkedb/minke/internal/cell"
	"github.com/minkedb/minke/internal/filterlang"
)

// Text is cut at its separators before it is unescaped, so \x3A and \x3D can stand for
// a colon and an equals sign that separate nothing.

// parseColumn reads FAMILY, FAMILY:QUALIFIER, or FAMILY: for the empty qualifier.
func parseColumn(text string) (client.Column, error) {
	family, qualifier, qualified := strings.Cut(text, ":")
	if family == "" {
		return client.Column{}, exitErrorf(exitUsage, "%q names no family: want FAMILY or FAMILY:QUALIFIER", text)
	}
	column := client.Column{Family: cell.Unescape(family)}
	if qualified {
		column.Qualifier = cell.Unescape(qualifier)
	}
	return column, nil
}

// parseEach applies parse to each of the texts.
func parseEach[T any](texts []string, parse func(string) (T, error)) ([]T, error) {
	all := make([]T, len(texts))
	for i, text := range texts {
		var err error
		if all[i], err = parse(text); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// parseValue reads FAMILY:QUALIFIER=VALUE.
func parseValue(text string) (client.Value, error) {
	name, value, ok := strings.Cut(text, "=")
	column, err := parseColumn(name)
	if !ok || err != nil || column.Qualifier == nil {
		return client.Value{}, exitErrorf(exitUsage, "%q is not FAMILY:QUALIFIER=VALUE", text)
	}
	return client.Value{Family: column.Family, Qualifier: column.Qualifier, Value: cell.Unescape(value)}, nil
}

func parseTimestamp(text string) (int64, error) {
	// The highest number would ask for the server's time.
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n == math.MaxInt64 {
		return 0, errors.New("want a timestamp in milliseconds since 1970")
	}
	return n, nil
}

// parseTimeRange reads FROM..TO, of which either may be left out.
func parseTimeRange(text string) (r client.TimeRange, err error) {
	from, to, ok := strings.Cut(text, "..")
	if !ok {
		return r, errors.New("want FROM..TO, FROM.. or ..TO")
	}
	if from != "" {
		if r.From, err = parseTimestamp(from); err != nil {
			return r, err
		}
	}
	if to != "" {
		if r.To, err = parseTimestamp(to); err == nil && r.To <= r.From {
			err = errors.New("the range is empty: it holds FROM and ends before TO")
		}
	}
	return r, err
}

// parseCount reads a number from 1.
func parseCount(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number from 1 to 2147483647")
	}
	return int(n), nil
}

// comparisons are spelled with the stored value on the left, and HBase's operators
// have it on the right. Longer signs come first.
var comparisons = []struct {
	sign     string
	operator client.Operator
}{
	{"==", client.Equal}, {"!=", client.NotEqual}, {"<=", client.GreaterOrEqual}, {">=", client.LessOrEqual},
	{"=", client.Equal}, {"<", client.Greater}, {">", client.Less},
}

// parseCondition reads such as FAMILY:QUALIFIER>=VALUE.
func parseCondition(text string) (client.Condition, error) {
	if at := strings.IndexAny(text, "=!<>"); at >= 0 {
		column, err := parseColumn(text[:at])
		for _, c := range comparisons {
			if value, ok := strings.CutPrefix(text[at:], c.sign); ok && err == nil && column.Qualifier != nil {
				return client.Condition{
					Family: column.Family, Qualifier: column.Qualifier, Operator: c.operator, Value: cell.Unescape(value),
				}, nil
			}
		}
	}
	return client.Condition{}, errors.New("want FAMILY:QUALIFIER, one of = != < <= > >=, and a value")
}

var durabilities = map[string]client.Durability{
	"USE_DEFAULT": client.UseDefault, "SKIP_WAL": client.SkipWAL, "ASYNC_WAL": client.AsyncWAL,
	"SYNC_WAL": client.SyncWAL, "FSYNC_WAL": client.FsyncWAL,
}

func parseDurability(text string) (client.Durability, error) {
	if durability, ok := durabilities[strings.ToUpper(text)]; ok {
		return durability, nil
	}
	return 0, errors.New("want USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL")
}

func parseKey(text string) ([]byte, error) { return cell.Unescape(text), nil }

// parseText refuses what an unset shell variable leaves, which would pass for a flag left out.
func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("it is empty")
	}
	return text, nil
}

// parseName is parseText for bytes.
func parseName(text string) (string, error) { return parseText(string(cell.Unescape(text))) }

// parseFilter refuses what an unset shell variable leaves, which would match everything.
// The client reports any other fault.
func parseFilter(text string) (string, error) {
	if text == "" {
		return "", errors.New("the filter is empty")
	}
	return filterlang.Unescape(text), nil
}

// once returns a flag's function that stores what parse makes of its value. The flag
// cannot be repeated, as a second filter or condition would silently replace the first.
// The same value may come again, since cobra parses a line twice to complete it.
func once[T any](target *T, parse func(string) (T, error)) func(string) error {
	var given *string
	return func(text string) (err error) {
		if given != nil && *given != text {
			return errors.New("the flag can be given only once")
		}
		given = &text
		*target, err = parse(text)
		return err
	}
}
