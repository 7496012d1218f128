package compaction

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // A static binary must know the zones on a host that has no zone files.
	"unicode"
)

// windowSyntax captures the days, the two times as hour and minute, and the zone.
var windowSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\D*)(\d{1,2}):(\d\d) ?- ?(\d{1,2}):(\d\d)(?: (\S+))?$`)
})

// ParseWindow reads "[DAYS] HH:MM-HH:MM [ZONE]", such as "Sat,Sun 01:00-05:00 Europe/Berlin"
// or "Mon-Fri 22:00-02:00". The days are those on which the window opens, and all if
// there are none. The zone is an IANA name, and UTC if there is none.
func ParseWindow(text string) (Window, error) {
	w, err := parseWindow(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "–", "-"))
	if err != nil {
		return Window{}, fmt.Errorf("window %q: %w", text, err)
	}
	return w, nil
}

// ParseSchedule reads one window from each text.
func ParseSchedule(texts []string) (Schedule, error) {
	var s Schedule
	for _, text := range texts {
		w, err := ParseWindow(text)
		if err != nil {
			return nil, err
		}
		s = append(s, w)
	}
	return s, nil
}

func parseWindow(text string) (w Window, err error) {
	parts := windowSyntax().FindStringSubmatch(text)
	if parts == nil {
		return w, errors.New(`want [DAYS] HH:MM-HH:MM [ZONE], such as "Sat,Sun 01:00-05:00 Europe/Berlin"`)
	}
	if w.days, err = parseDays(parts[1]); err != nil {
		return w, err
	}
	if w.opens, err = parseClock(parts[2], parts[3]); err != nil {
		return w, err
	}
	if w.closes, err = parseClock(parts[4], parts[5]); err != nil {
		return w, err
	}
	switch {
	case w.opens == minutesPerDay:
		return w, errors.New("cannot open at 24:00; write 00:00 of the next day")
	case w.opens == w.closes:
		return w, errors.New("opens and closes at the same time; a whole day is 00:00-24:00")
	case w.closes < w.opens:
		w.closes += minutesPerDay
	}
	w.zone, err = parseZone(parts[6])
	return w, err
}

// parseClock takes digits, as windowSyntax has checked.
func parseClock(hour, minute string) (int, error) {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	if m > 59 || h*60+m > minutesPerDay {
		return 0, fmt.Errorf("%s:%s is no time of day; want 00:00 to 24:00", hour, minute)
	}
	return h*60 + m, nil
}

func parseDays(text string) (weekdays, error) {
	text = strings.NewReplacer(" - ", "-", " -", "-", "- ", "-", ",", " ").Replace(text)
	var days weekdays
	for item := range strings.FieldsSeq(text) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := parseDay(from)
		if err != nil {
			return 0, err
		}
		last, err := parseDay(to)
		if err != nil {
			return 0, err
		}
		for days |= 1 << last; first != last; first = (first + 1) % 7 {
			days |= 1 << first
		}
	}
	if days == 0 {
		return everyDay, nil
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(text) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(text)) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%q is no day; want Mon, Tue, Wed, Thu, Fri, Sat or Sun", text)
}

func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "Local") || strings.EqualFold(name, "localtime") {
		return nil, errors.New("the local zone may differ from server to server; name one, such as Europe/Berlin")
	}
	// Zone names are case-sensitive, and nearly all are capitalised words or abbreviations.
	for _, spelling := range []string{capitalise(name), strings.ToUpper(name), name} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %q; want an IANA name, such as Europe/Berlin or UTC", name)
}

func capitalise(name string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		mapped := unicode.ToUpper(r)
		if inWord {
			mapped = unicode.ToLower(r)
		}
		inWord = unicode.IsLetter(r)
		return mapped
	}, name)
}
