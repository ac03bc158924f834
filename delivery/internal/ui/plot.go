package ui

import "time"

// The lengths of a plot are percentages of its size, measured from its top left.

// A Slot counts the attempts of a stretch of time.
type Slot struct {
	From              time.Time
	Succeeded, Failed int
}

// Bars is for the part "bars": attempts over time, with failures at the bottom.
type Bars struct {
	// Succeeded and Failed are totals, and Tallest is the top of the scale.
	Succeeded, Failed, Tallest int
	Columns                    []bar
}

type bar struct {
	Slot
	X, Width                      float64
	SucceededTop, SucceededHeight float64
	FailedTop, FailedHeight       float64
}

// BarsOf spreads slots evenly over the plot's width.
func BarsOf(slots []Slot) Bars {
	b := Bars{Tallest: 1}
	for _, s := range slots {
		b.Succeeded, b.Failed, b.Tallest = b.Succeeded+s.Succeeded, b.Failed+s.Failed, max(b.Tallest, s.Succeeded+s.Failed)
	}
	pitch, unit := 100/float64(len(slots)), 100/float64(b.Tallest)
	for i, s := range slots {
		if s.Succeeded+s.Failed == 0 {
			continue
		}
		succeeded, failed := unit*float64(s.Succeeded), unit*float64(s.Failed)
		b.Columns = append(b.Columns, bar{
			Slot: s, X: (float64(i) + 0.125) * pitch, Width: 0.75 * pitch,
			SucceededTop: 100 - failed - succeeded, SucceededHeight: succeeded, FailedTop: 100 - failed, FailedHeight: failed,
		})
	}
	return b
}

// A Sample is what was measured in a stretch of time, or nil.
type Sample[T int | time.Duration] struct {
	From  time.Time
	Value *T
}

// Line is for the part "line": one measure over time.
type Line struct {
	// Top is the top of the scale.
	Label, Top string
	Points     []point
}

type point struct {
	From time.Time
	Text string
	// A line leads to X and Y from the point before.
	X, Y, FromX, FromY float64
}

// LineOf spreads samples evenly over the plot's width. Its scale reaches leastTop
// or more, so that a small value looks small.
func LineOf[T int | time.Duration](label string, samples []Sample[T], leastTop T, format func(T) string) Line {
	top := leastTop
	for _, s := range samples {
		if s.Value != nil {
			top = max(top, *s.Value)
		}
	}
	l := Line{Label: label, Top: format(top)}
	for i, s := range samples {
		if s.Value == nil {
			continue
		}
		p := point{From: s.From, Text: format(*s.Value), X: 100 * (float64(i) + 0.5) / float64(len(samples)), Y: 100 - 100*float64(*s.Value)/float64(top)}
		p.FromX, p.FromY = p.X, p.Y
		if n := len(l.Points); n > 0 {
			p.FromX, p.FromY = l.Points[n-1].X, l.Points[n-1].Y
		}
		l.Points = append(l.Points, p)
	}
	return l
}
