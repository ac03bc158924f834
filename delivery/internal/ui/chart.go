package ui

import (
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

const (
	// chartAttempts is how many of its latest attempts an endpoint's chart covers.
	chartAttempts = 500
	chartColumns  = 40
)

// Chart sums up attempts, from the first of them until now, for the part "chart".
type Chart struct {
	Bars        Bars
	Latency     Line
	Median, P95 time.Duration
	From        time.Time
}

// ChartOf returns nil for no attempts.
func ChartOf(l locale.Locale, attempts []delivery.Attempt, now time.Time) *Chart {
	if len(attempts) == 0 {
		return nil
	}
	first := slices.MinFunc(attempts, func(a, b delivery.Attempt) int { return a.StartedAt.Compare(b.StartedAt) }).StartedAt
	step := max(now.Sub(first)/chartColumns, 100*time.Millisecond) + 1
	from := now.Add(-step * chartColumns)
	var slots [chartColumns]Slot
	var durations [chartColumns][]time.Duration
	for _, a := range attempts {
		// Another node's clock may be ahead of ours.
		i := min(max(a.StartedAt.Sub(from)/step, 0), chartColumns-1)
		durations[i] = append(durations[i], a.Duration)
		if a.Error == "" {
			slots[i].Succeeded++
		} else {
			slots[i].Failed++
		}
	}
	var medians [chartColumns]Sample[time.Duration]
	for i := range slots {
		slots[i].From = from.Add(step * time.Duration(i))
		if len(durations[i]) > 0 {
			medians[i] = Sample[time.Duration]{From: slots[i].From, Value: new(percentile(durations[i], 50))}
		}
	}
	all := slices.Concat(durations[:]...)
	return &Chart{
		Bars: BarsOf(slots[:]), Latency: LineOf(l.Text(locale.Say("chart.median")), medians[:], time.Millisecond, l.Latency),
		Median: percentile(all, 50), P95: percentile(all, 95), From: from,
	}
}

// SuccessRate rounds down, so that 100 means no failure.
func (c *Chart) SuccessRate() int { return 100 * c.Bars.Succeeded / c.Total() }

// Total is how many attempts the chart covers.
func (c *Chart) Total() int { return c.Bars.Succeeded + c.Bars.Failed }

// percentile sorts durations, and returns the one of nearest rank.
func percentile(durations []time.Duration, p int) time.Duration {
	slices.Sort(durations)
	return durations[(len(durations)*p+99)/100-1]
}
