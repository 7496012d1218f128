package compaction

import (
	"fmt"
	"strings"
	"time"
)

const minutesPerDay = 24 * 60

// A Window is a stretch of wall-clock time, on some days of each week, in which
// large compactions may run. Get one from ParseWindow.
type Window struct {
	days weekdays
	// opens and closes count minutes from midnight of the day of opening, so
	// closes is above opens also where the window crosses midnight.
	opens, closes int
	zone          *time.Location
}

// weekdays has bit d set for time.Weekday d.
type weekdays uint8

const everyDay weekdays = 1<<7 - 1

func (w weekdays) has(day time.Weekday) bool { return w&(1<<(day%7)) != 0 }

// String starts the week on Monday and spells three days in a row or more as a range.
func (w weekdays) String() string {
	name := func(day time.Weekday) string { return (day % 7).String()[:3] }
	var parts []string
	for first := time.Monday; first <= 7; first++ {
		if !w.has(first) {
			continue
		}
		last := first
		for last < 7 && w.has(last+1) {
			last++
		}
		if last-first < 2 {
			parts = append(parts, name(first))
			continue
		}
		parts = append(parts, name(first)+"-"+name(last))
		first = last
	}
	return strings.Join(parts, ",")
}

// String returns the canonical spelling, which ParseWindow reads back.
func (w Window) String() string {
	closes := w.closes
	if closes > minutesPerDay {
		closes -= minutesPerDay
	}
	text := fmt.Sprintf("%02d:%02d-%02d:%02d %s", w.opens/60, w.opens%60, closes/60, closes%60, w.zone)
	if w.days == everyDay {
		return text
	}
	return w.days.String() + " " + text
}

// Next returns the opening that holds t, or else the first after t, in the window's zone.
//
// A window opens and closes when the clock first reaches its times. One that lies
// wholly in an hour that daylight saving skips opens at the jump, for its usual length.
func (w Window) Next(t time.Time) (opens, closes time.Time) {
	if w.days == 0 {
		return time.Time{}, time.Time{}
	}
	year, month, day := t.In(w.zone).Date()
	// Yesterday's opening may reach into today.
	for day--; ; day++ {
		midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		if !w.days.has(midnight.Weekday()) {
			continue
		}
		opens = firstReaches(midnight.Add(time.Duration(w.opens)*time.Minute), w.zone)
		closes = firstReaches(midnight.Add(time.Duration(w.closes)*time.Minute), w.zone)
		if !closes.After(opens) {
			closes = opens.Add(time.Duration(w.closes-w.opens) * time.Minute)
		}
		if closes.After(t) {
			return opens, closes
		}
	}
}

// firstReaches returns the first moment at which the zone's clocks show wall, which is
// given as if in UTC, or a later time. time.Date leaves open which moment it picks near a change.
func firstReaches(wall time.Time, zone *time.Location) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.Add(-24*time.Hour)), offset(wall.Add(24*time.Hour))
	for _, o := range []time.Duration{before, after} {
		if t := wall.Add(-o); offset(t) == o {
			return t.In(zone)
		}
	}
	jump, _ := wall.Add(-before).In(zone).ZoneBounds()
	return jump
}

// A Schedule is open whenever one of its windows is.
type Schedule []Window

// An Opening is a stretch of time that includes Opens and excludes Closes.
type Opening struct{ Opens, Closes time.Time }

// joinHorizon ends the joining of windows in a schedule that never closes.
const joinHorizon = 14 * 24 * time.Hour

// Open reports whether the schedule is open at t, and until when that stays so. Windows
// that touch or overlap count as one. For a schedule that never closes, until is about
// two weeks ahead. An empty schedule is not open, and its until is zero.
func (s Schedule) Open(t time.Time) (open bool, until time.Time) {
	next := s.next(t)
	if len(s) == 0 || next.Opens.After(t) {
		return false, next.Opens
	}
	return true, next.Closes
}

// Openings returns the next n openings, starting with the one that holds t if there is one.
func (s Schedule) Openings(t time.Time, n int) []Opening {
	var openings []Opening
	for len(s) > 0 && len(openings) < n {
		next := s.next(t)
		openings = append(openings, next)
		t = next.Closes
	}
	return openings
}

// next returns the earliest opening that closes after t, joined with those that follow on.
func (s Schedule) next(t time.Time) Opening {
	var first Opening
	for i, w := range s {
		if opens, closes := w.Next(t); i == 0 || opens.Before(first.Opens) {
			first = Opening{opens, closes}
		}
	}
	for grown := true; grown && first.Closes.Sub(t) < joinHorizon; {
		grown = false
		for _, w := range s {
			if opens, closes := w.Next(first.Closes); !opens.After(first.Closes) && closes.After(first.Closes) {
				first.Closes, grown = closes, true
			}
		}
	}
	return first
}
