package ui

import (
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
)

const (
	// ChartAttempts is how many of its latest attempts an endpoint's chart covers.
	ChartAttempts = 500
	chartColumns  = 40
)

// Chart sums up attempts, from the first of them until now, for the part
// "chart". Lengths are percentages of the plot, measured from its top left.
type Chart struct {
	Succeeded, Failed int
	Median, P95       time.Duration
	From              time.Time
	Columns           []column
	// Tallest and Slowest are the tops of the two scales.
	Tallest int
	Slowest time.Duration
}

type column struct {
	From              time.Time
	Succeeded, Failed int
	Median            time.Duration

	X, Width, Middle              float64
	SucceededTop, SucceededHeight float64
	FailedTop, FailedHeight       float64
	MedianTop                     float64
	// Previous is the nearest earlier column with attempts.
	Previous *column
}

// ChartOf returns nil for no attempts.
func ChartOf(attempts []delivery.Attempt, now time.Time) *Chart {
	if len(attempts) == 0 {
		return nil
	}
	first := slices.MinFunc(attempts, func(a, b delivery.Attempt) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt
	step := max(now.Sub(first)/chartColumns, 100*time.Millisecond) + 1
	c := &Chart{From: now.Add(-step * chartColumns), Slowest: time.Millisecond}
	var columns [chartColumns]column
	var durations [chartColumns][]time.Duration
	for _, a := range attempts {
		// Another node's clock may be ahead of ours.
		i := min(max(a.StartedAt.Sub(c.From)/step, 0), chartColumns-1)
		durations[i] = append(durations[i], a.Duration)
		if a.Error == "" {
			columns[i].Succeeded++
			c.Succeeded++
		} else {
			columns[i].Failed++
			c.Failed++
		}
	}
	all := slices.Concat(durations[:]...)
	c.Median, c.P95 = percentile(all, 50), percentile(all, 95)

	const pitch = 100.0 / chartColumns
	for i, col := range columns {
		if len(durations[i]) > 0 {
			col.From, col.Median = c.From.Add(step*time.Duration(i)), percentile(durations[i], 50)
			col.X, col.Width, col.Middle = (float64(i)+0.125)*pitch, 0.75*pitch, (float64(i)+0.5)*pitch
			c.Tallest, c.Slowest = max(c.Tallest, len(durations[i])), max(c.Slowest, col.Median)
			c.Columns = append(c.Columns, col)
		}
	}
	c.scale()
	return c
}

func (c *Chart) scale() {
	for i := range c.Columns {
		col := &c.Columns[i]
		col.SucceededHeight = 100 * float64(col.Succeeded) / float64(c.Tallest)
		col.FailedHeight = 100 * float64(col.Failed) / float64(c.Tallest)
		col.FailedTop = 100 - col.FailedHeight
		col.SucceededTop = col.FailedTop - col.SucceededHeight
		col.MedianTop = 100 - 100*float64(col.Median)/float64(c.Slowest)
		if i > 0 {
			col.Previous = &c.Columns[i-1]
		}
	}
}

// SuccessRate rounds down, so that 100 means no failure.
func (c *Chart) SuccessRate() int { return 100 * c.Succeeded / c.Total() }

// Total is how many attempts the chart covers.
func (c *Chart) Total() int { return c.Succeeded + c.Failed }

// percentile sorts durations, and returns the one of nearest rank.
func percentile(durations []time.Duration, p int) time.Duration {
	slices.Sort(durations)
	return durations[(len(durations)*p+99)/100-1]
}
