package queue

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASlowAnswerFromBeforeAnOutageDoesNotEndTheDoubt(t *testing.T) {
	now := time.Now()
	r := NewReach(now)
	for _, host := range []string{"a.example", "b.example", "c.example"} {
		r.Silent(now, host, now, now, true)
	}
	r.Answered(now.Add(2*time.Second), "slow.example", 5*time.Second)
	assert.True(t, r.Doubts())
	r.Answered(now.Add(6*time.Second), "slow.example", 5*time.Second)
	assert.False(t, r.Doubts())
}

func TestARequestFromAnOutageIsExcusedAfterItsEnd(t *testing.T) {
	now := time.Now()
	r := NewReach(now)
	for _, host := range []string{"a.example", "b.example", "c.example"} {
		r.Silent(now, host, now, now, false)
	}
	r.Answered(now.Add(time.Minute), "a.example", time.Millisecond)
	assert.True(t, r.Excuses(now.Add(55*time.Second)))
	assert.False(t, r.Excuses(now.Add(time.Minute)))
}

func TestAnAnswerThatMayPredateAnOutageDoesNotExplainItsLaterFailures(t *testing.T) {
	for name, c := range map[string]struct {
		lookup      bool
		after, took time.Duration
		doubts      bool
	}{
		"it was on its way":                 {after: 100 * time.Millisecond, took: 400 * time.Millisecond, doubts: true},
		"it began later":                    {after: time.Second, took: 400 * time.Millisecond},
		"its connection needed no look-up":  {lookup: true, after: 3 * time.Minute, doubts: true},
		"its name must have been looked up": {lookup: true, after: 6 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			began := time.Now()
			r := NewReach(began)
			failAll := func(now time.Time) {
				for _, host := range []string{"a.example", "b.example", "c.example"} {
					r.Silent(now, host, now, now, c.lookup)
				}
			}
			failAll(began)
			r.Answered(began.Add(c.after), "well.example", c.took)
			assert.False(t, r.Doubts())
			failAll(began.Add(c.after + 5*time.Second))
			assert.Equal(t, c.doubts, r.Doubts())
		})
	}
}
