package sqlstore

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestElectMovesOnlyTheRowsThatAreInTheWrongLane(t *testing.T) {
	row := func(eventSeq int64, lane Lane) Contender {
		return Contender{Seq: 10 * eventSeq, EventSeq: eventSeq, Lane: lane}
	}
	for name, c := range map[string]struct{ firstTwo, moved []Contender }{
		"an empty key":             {},
		"a head that stays":        {[]Contender{row(1, Eligible), row(2, Behind)}, nil},
		"a key without a head":     {[]Contender{row(1, Behind), row(2, Behind)}, []Contender{row(1, Eligible)}},
		"a replay before the head": {[]Contender{row(2, Eligible), row(1, Behind)}, []Contender{row(1, Eligible), row(2, Behind)}},
		"a replay behind a claim":  {[]Contender{row(2, InFlight), row(1, Behind)}, nil},
		"a claim beside the head":  {[]Contender{row(2, InFlight), row(1, Eligible)}, []Contender{row(1, Behind)}},
	} {
		assert.Equal(t, c.moved, Elect(c.firstTwo), name)
	}
}

func TestABudgetTakesTheFirstEventWhateverItsSizeAndThenKeepsToItsBounds(t *testing.T) {
	for _, c := range []struct{ rows, bytes, want int64 }{
		{1, 0, MaxRemovedRows}, {MaxRemovedRows / 2, 0, 2}, {1, MaxRemovedBytes / 4, 4}, {9 * MaxRemovedRows, 9 * MaxRemovedBytes, 1},
	} {
		var b Budget
		var taken int64
		for b.Take(c.rows, c.bytes) {
			taken++
		}
		assert.Equal(t, c.want, taken, "%+v", c)
	}
}
