package retrypolicy

import (
	"math"
	"regexp"
	"strings"
	"time"
)

var secondsPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)

// zoneLayouts name GMT and UTC literally: a layout with MST would take any
// abbreviation, and read it by the local time zone.
var zoneLayouts = []string{" GMT", " UTC", " Z0700", " Z07:00", " GMT-0700"}

// dateLayouts are each followed by a zone. A day has one digit or two.
var dateLayouts = []string{
	"Mon, 2 Jan 2006 15:04:05",
	"Mon, 2-Jan-2006 15:04:05",
	"Monday, 2-Jan-06 15:04:05",
	"2 Jan 2006 15:04:05",
}

// ParseRetryAfter returns the wait that a Retry-After header asks for, and
// whether it could be read. It takes seconds, with or without a fraction, or a
// date: one of the three HTTP forms, or RFC 3339. The day may have one digit,
// and UTC or an offset such as +0000 may stand for GMT. Letter case and
// surrounding space do not matter.
//
// The wait is not clamped. A past date gives zero, and a value too large for a
// [time.Duration] gives the largest one.
func ParseRetryAfter(value string, now time.Time) (time.Duration, bool) {
	value = strings.ToUpper(strings.TrimSpace(value))
	if value == "" {
		return 0, false
	}
	if secondsPattern.MatchString(value) {
		if wait, err := time.ParseDuration(value + "s"); err == nil {
			return wait, true
		}
		return math.MaxInt64, true // the syntax is sound, so it overflowed
	}
	layouts := []string{time.ANSIC, time.RFC3339}
	for _, date := range dateLayouts {
		for _, zone := range zoneLayouts {
			layouts = append(layouts, date+zone)
		}
	}
	for _, layout := range layouts {
		if date, err := time.Parse(layout, value); err == nil {
			return max(date.Sub(now), 0), true
		}
	}
	return 0, false
}

// asked returns the clamped wait that the response asks for, if r honours it.
func (r RetryAfter) asked(f Failure, now time.Time) (time.Duration, bool) {
	if !covers(r.Statuses, f.Status) {
		return 0, false
	}
	wait, ok := ParseRetryAfter(f.RetryAfter, now)
	return min(max(wait, r.Min), r.Max, longestWait), ok
}
