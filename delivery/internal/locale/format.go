package locale

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// Number groups digits, and never uses an exponent.
func (l Locale) Number(n float64) string {
	return message.NewPrinter(l.tag).Sprint(number.Decimal(n, number.MaxFractionDigits(8)))
}

// Time gives the date and the time of day, in the reader's zone.
func (l Locale) Time(t time.Time) string {
	t = t.In(l.zone)
	return l.Text(Say("time.exact",
		"day", strconv.Itoa(t.Day()), "month", l.Text(Say("month."+strconv.Itoa(int(t.Month())))), "year", strconv.Itoa(t.Year()),
		"clock", t.Format(time.TimeOnly), "zone", t.Format("MST")))
}

// Relative says how far t is from now, as in "5 min ago".
func (l Locale) Relative(t time.Time) string {
	switch d := time.Since(t); {
	case d.Abs() < time.Second:
		return l.Text(Say("time.now"))
	case d < 0:
		return l.Text(Say("time.future", "span", l.Span(d.Abs())))
	default:
		return l.Text(Say("time.past", "span", l.Span(d)))
	}
}

// Span gives a length of time roughly, in one unit.
func (l Locale) Span(d time.Duration) string {
	const day = 24 * time.Hour
	key, unit := "span.days", day
	switch {
	case d < 90*time.Second:
		key, unit = "span.seconds", time.Second
	case d < 90*time.Minute:
		key, unit = "span.minutes", time.Minute
	case d < 2*day:
		key, unit = "span.hours", time.Hour
	}
	return l.Text(SayCount(key, int(d.Round(unit)/unit)))
}

// Latency gives a short length of time.
func (l Locale) Latency(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<" + l.Text(SayCount("span.milliseconds", 1))
	case d < time.Second:
		return l.Text(SayCount("span.milliseconds", int(d.Milliseconds())))
	}
	return l.Text(Say("span.seconds").WithNumber("n", math.Round(d.Seconds()*10)/10))
}

// Sentence gives a phrase its capital and its full stop.
func Sentence(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return ""
	}
	if last, _ := utf8.DecodeLastRuneInString(s); !strings.ContainsRune(".!?。", last) {
		s += "."
	}
	return string(unicode.ToUpper(first)) + s[size:]
}
