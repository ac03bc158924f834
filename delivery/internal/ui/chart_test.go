package ui

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

func TestTheChartCountsEachAttemptInItsColumn(t *testing.T) {
	now := time.Now()
	c := ChartOf(locale.English(), []delivery.Attempt{
		{StartedAt: now.Add(time.Minute), Duration: 40 * time.Millisecond}, // from a clock that is ahead
		{StartedAt: now.Add(-time.Hour), Duration: 10 * time.Millisecond},
		{StartedAt: now.Add(-time.Hour), Duration: 20 * time.Millisecond, Error: "no"},
		{StartedAt: now.Add(-time.Hour), Duration: 90 * time.Millisecond},
	}, now)
	assert.Equal(t, 75, c.SuccessRate())
	assert.Equal(t, []time.Duration{20 * time.Millisecond, 90 * time.Millisecond}, []time.Duration{c.Median, c.P95})
	require.Len(t, c.Bars.Columns, 2)
	first, last := c.Bars.Columns[0], c.Bars.Columns[1]
	assert.InDeltaSlice(t, []float64{0, 66.67, 33.33}, []float64{first.SucceededTop, first.FailedTop, first.FailedHeight}, 0.01)
	assert.InDeltaSlice(t, []float64{66.67, 0}, []float64{last.SucceededTop, last.FailedHeight}, 0.01)
	require.Len(t, c.Latency.Points, 2)
	end := c.Latency.Points[1]
	assert.InDeltaSlice(t, []float64{1.25, 50, 98.75, 0}, []float64{end.FromX, end.FromY, end.X, end.Y}, 0.01)
	assert.Equal(t, "40 ms", c.Latency.Top)
}
