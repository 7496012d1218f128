package compaction

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04Z07", text)
	require.NoError(t, err)
	return at.UTC()
}

func scheduleOf(t *testing.T, texts ...string) Schedule {
	t.Helper()
	s, err := ParseSchedule(texts)
	require.NoError(t, err)
	return s
}

func TestWindowSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"Sat,Sun 01:00-05:00 Europe/Berlin":             "Sat,Sun 01:00-05:00 Europe/Berlin",
		" sunday , SAT\t1:00 – 5:00  america/new_york ": "Sat,Sun 01:00-05:00 America/New_York",
		"mon - fri 22:00-02:00 utc":                     "Mon-Fri 22:00-02:00 UTC",
		"01:00-05:00":                                   "01:00-05:00 UTC",
		"Fri-Mon 22:00-00:00":                           "Mon,Fri-Sun 22:00-24:00 UTC",
		"Mon-Sun 00:00-24:00 America/Port-au-Prince":    "00:00-24:00 America/Port-au-Prince",
		"tues thurs 03:00-04:00":                        "Tue,Thu 03:00-04:00 UTC",
	} {
		require.Equal(t, want, scheduleOf(t, text)[0].String())
		require.Equal(t, want, scheduleOf(t, want)[0].String())
	}
}

func TestWindowErrors(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "want [DAYS] HH:MM-HH:MM [ZONE]",
		"Sat 1-5":               "want [DAYS]",
		"01:00-05:00 Sat UTC":   "want [DAYS]",
		"Sam 01:00-05:00":       `"Sam" is no day`,
		"Mon- 01:00-05:00":      `"" is no day`,
		"01:00-24:01":           "24:01 is no time",
		"01:60-02:00":           "01:60 is no time",
		"24:00-02:00":           "cannot open at 24:00",
		"02:00-02:00":           "same time",
		"01:00-05:00 Mars/Gale": `unknown time zone "Mars/Gale"`,
		"01:00-05:00 local":     "may differ",
	} {
		_, err := ParseSchedule([]string{"01:00-02:00", text})
		require.ErrorContains(t, err, want, text)
	}
}

func TestWindowNext(t *testing.T) {
	// Berlin skips 02:00-03:00 on 2027-03-28 and repeats it on 2027-10-31.
	for _, c := range [][4]string{
		{"Fri 22:00-02:00", "2027-01-02 01:59Z", "2027-01-01 22:00Z", "2027-01-02 02:00Z"},
		{"Fri 22:00-02:00", "2027-01-02 02:00Z", "2027-01-08 22:00Z", "2027-01-09 02:00Z"},
		{"Sun 01:00-05:00 Europe/Berlin", "2027-03-27 12:00Z", "2027-03-28 01:00+01", "2027-03-28 05:00+02"},
		{"02:15-02:45 Europe/Berlin", "2027-03-27 12:00Z", "2027-03-28 03:00+02", "2027-03-28 03:30+02"},
		{"02:30-04:00 Europe/Berlin", "2027-03-27 12:00Z", "2027-03-28 03:00+02", "2027-03-28 04:00+02"},
		{"02:00-03:00 Europe/Berlin", "2027-10-30 12:00Z", "2027-10-31 02:00+02", "2027-10-31 03:00+01"},
		{"02:00-02:30 Europe/Berlin", "2027-10-31 02:10+01", "2027-11-01 02:00+01", "2027-11-01 02:30+01"},
		{"02:00-03:00 America/New_York", "2027-03-13 12:00Z", "2027-03-14 03:00-04", "2027-03-14 04:00-04"},
	} {
		opens, closes := scheduleOf(t, c[0])[0].Next(instant(t, c[1]))
		require.Equal(t, Opening{instant(t, c[2]), instant(t, c[3])}, Opening{opens.UTC(), closes.UTC()}, c)
	}
}

func TestWindowOpensOnceADay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, zone := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati"} {
		for range 20 {
			opens := random.IntN(8) * 30
			closes := (opens + 30 + random.IntN(46)*30) % minutesPerDay
			w := scheduleOf(t, fmt.Sprintf("%d:%02d-%d:%02d %s", opens/60, opens%60, closes/60, closes%60, zone))[0]
			_, at := w.Next(instant(t, "2028-01-01 00:00Z"))
			previous, _ := w.Next(at.Add(-time.Second))
			for range 370 {
				o, c := w.Next(at)
				require.True(t, c.After(o), "%s at %s", w, at)
				require.InDelta(t, 24, o.Sub(previous).Hours(), 1, "%s at %s", w, at)
				previous, at = o, c
			}
		}
	}
}

func TestScheduleJoinsWindows(t *testing.T) {
	s := scheduleOf(t, "Sun 02:00-06:00", "Sat 22:00-24:00", "Sun 00:00-03:00", "Wed 12:00-13:00")
	open, until := s.Open(instant(t, "2027-01-02 21:00Z"))
	require.False(t, open)
	require.Equal(t, instant(t, "2027-01-02 22:00Z"), until)
	open, until = s.Open(until)
	require.True(t, open)
	require.Equal(t, instant(t, "2027-01-03 06:00Z"), until)
	require.Equal(t, []Opening{
		{instant(t, "2027-01-06 12:00Z"), instant(t, "2027-01-06 13:00Z")},
		{instant(t, "2027-01-09 22:00Z"), instant(t, "2027-01-10 06:00Z")},
	}, s.Openings(until, 2))

	open, later := scheduleOf(t, "00:00-24:00").Open(until)
	require.True(t, open)
	require.GreaterOrEqual(t, later.Sub(until), joinHorizon)

	open, until = Schedule(nil).Open(until)
	require.False(t, open)
	require.Zero(t, until)
}
