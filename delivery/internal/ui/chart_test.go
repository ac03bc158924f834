package ui

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestTheChartCountsEachAttemptInItsColumn(t *testing.T) {
	now := time.Now()
	c := ChartOf([]delivery.Attempt{
		{StartedAt: now.Add(time.Minute), Duration: 40 * time.Millisecond}, // from a clock that is ahead
		{StartedAt: now.Add(-time.Hour), Duration: 10 * time.Millisecond},
		{StartedAt: now.Add(-time.Hour), Duration: 20 * time.Millisecond, Error: "no"},
		{StartedAt: now.Add(-time.Hour), Duration: 90 * time.Millisecond},
	}, now)
	assert.Equal(t, 75, c.SuccessRate())
	assert.Equal(t, []time.Duration{20 * time.Millisecond, 90 * time.Millisecond}, []time.Duration{c.Median, c.P95})
	require.Len(t, c.Columns, 2)
	first, last := c.Columns[0], c.Columns[1]
	assert.InDeltaSlice(t, []float64{1.25, 0, 66.67, 33.33, 50}, []float64{first.Middle, first.SucceededTop, first.FailedTop, first.FailedHeight, first.MedianTop}, 0.01)
	assert.InDeltaSlice(t, []float64{98.75, 66.67, 0, 0}, []float64{last.Middle, last.SucceededTop, last.FailedHeight, last.MedianTop}, 0.01)
}
