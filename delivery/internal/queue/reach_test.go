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
		r.Silent(now, host, now, true)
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
		r.Silent(now, host, now, false)
	}
	r.Answered(now.Add(time.Minute), "a.example", time.Millisecond)
	assert.True(t, r.Excuses(now.Add(55*time.Second)))
	assert.False(t, r.Excuses(now.Add(time.Minute)))
}
