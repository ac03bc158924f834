package queue_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery/internal/queue"
)

// holding is workers and bytes that each of some tenants holds.
type holding struct {
	tenant  string
	tenants int
	speed   queue.Speed
	each    queue.Budget
}

func workers(n int) queue.Budget { return queue.Budget{Workers: n} }

func TestWhatThePoolOffers(t *testing.T) {
	all := queue.Budget{Workers: 1000}
	bytes := func(n int) queue.Budget { return queue.Budget{Workers: 1, Bytes: n} }
	for name, c := range map[string]struct {
		held   []holding
		demand queue.Demand
		offer  queue.Budget
	}{
		"a quick endpoint alone gets half":      {nil, queue.Demand{Speed: queue.Quick, Want: all}, workers(64)},
		"an unproven one a quarter":             {nil, queue.Demand{Speed: queue.Unproven, Want: all}, workers(32)},
		"a slow one half of the slow half":      {nil, queue.Demand{Speed: queue.Slow, Want: all}, workers(32)},
		"no more than it wants":                 {nil, queue.Demand{Speed: queue.Quick, Want: workers(3)}, workers(3)},
		"half of what slow ones leave":          {[]holding{{"", 64, queue.Slow, workers(1)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(32)},
		"nothing beyond the slow half":          {[]holding{{"", 64, queue.Slow, workers(1)}}, queue.Demand{Speed: queue.Slow, Want: all}, workers(0)},
		"one to the unproven in a busy pool":    {[]holding{{"", 64, queue.Slow, workers(1)}}, queue.Demand{Speed: queue.Unproven, Want: all}, workers(1)},
		"the last eighth not to the unproven":   {[]holding{{"", 112, queue.Unproven, workers(1)}}, queue.Demand{Speed: queue.Unproven, Want: all}, workers(0)},
		"unless quick ones that hang are in it": {[]holding{{"", 126, queue.Slow, workers(1)}}, queue.Demand{Speed: queue.Unproven, Want: all}, workers(1)},
		"but then never the last worker":        {[]holding{{"", 127, queue.Slow, workers(1)}}, queue.Demand{Speed: queue.Unproven, Want: all}, workers(0)},
		"nor that eighth to the slow":           {[]holding{{"", 112, queue.Unproven, workers(1)}}, queue.Demand{Speed: queue.Slow, Want: all}, workers(0)},
		"but to the quick":                      {[]holding{{"", 112, queue.Unproven, workers(1)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(8)},
		"the last worker to anyone's first":     {[]holding{{"", 127, queue.Quick, workers(1)}}, queue.Demand{Speed: queue.Slow, Want: all}, workers(1)},
		"nothing from a full pool":              {[]holding{{"", 128, queue.Quick, workers(1)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(0)},
		"one to a large user's idle endpoint":   {[]holding{{"me", 1, queue.Quick, workers(95)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(1)},
		"none to its busy endpoint":             {[]holding{{"me", 1, queue.Quick, workers(64)}}, queue.Demand{Speed: queue.Quick, Running: 1, Want: all}, workers(0)},
		"not the last quarter to a large user":  {[]holding{{"me", 1, queue.Quick, workers(96)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(0)},
		"a sixteenth to a small user beside it": {[]holding{{"", 1, queue.Quick, workers(96)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(8)},
		"sixteen beside many first requests":    {[]holding{{"", 70, queue.Quick, workers(1)}}, queue.Demand{Speed: queue.Quick, Want: all}, workers(16)},
		"one beside as many further ones":       {[]holding{{"", 8, queue.Quick, workers(9)}}, queue.Demand{Speed: queue.Quick, Known: 48, Want: all}, workers(1)},
		"more if few others could come":         {[]holding{{"", 8, queue.Quick, workers(9)}}, queue.Demand{Speed: queue.Quick, Known: 40, Want: all}, workers(8)},
		"the bytes that it wants":               {nil, queue.Demand{Speed: queue.Quick, Want: bytes(300)}, bytes(300)},
		"the bytes that are free":               {[]holding{{"", 1, queue.Slow, bytes(700)}}, queue.Demand{Speed: queue.Quick, Want: bytes(300)}, bytes(100)},
		"one payload more than is free":         {[]holding{{"", 1, queue.Slow, bytes(700)}}, queue.Demand{Speed: queue.Quick, Want: bytes(300), MinBytes: 150}, bytes(150)},
		"no worker without its bytes":           {[]holding{{"", 1, queue.Slow, bytes(400)}}, queue.Demand{Speed: queue.Slow, Want: bytes(1), MinBytes: 1}, workers(0)},
		"not the last bytes to one who has any": {[]holding{{"me", 1, queue.Slow, bytes(600)}}, queue.Demand{Speed: queue.Quick, Want: bytes(1)}, workers(0)},
	} {
		pool := queue.NewPool(queue.Budget{Workers: 128, Bytes: 800})
		for _, h := range c.held {
			for i := range h.tenants {
				pool.Take(fmt.Sprint(h.tenant, i), h.speed, h.each)
			}
		}
		c.demand.Tenant = "me0"
		assert.Equal(t, c.offer, pool.Offer(c.demand), name)
	}
}

func TestAPoolOfOneServesEverySpeed(t *testing.T) {
	pool := queue.NewPool(workers(1))
	for _, speed := range []queue.Speed{queue.Quick, queue.Unproven, queue.Slow} {
		assert.Equal(t, workers(1), pool.Offer(queue.Demand{Speed: speed, Want: workers(16)}))
		pool.Take("", speed, workers(1))
		assert.False(t, pool.Open(queue.Quick))
		pool.Release("", speed, workers(1))
		assert.False(t, pool.Holds(""))
	}
}

func TestWhatAHistorySaysOfAnEndpoint(t *testing.T) {
	const quick, late, timeout, overdue = 999 * time.Millisecond, time.Second, 10 * time.Second, -1
	for name, c := range map[string]struct {
		attempts []time.Duration
		since    time.Duration
		speed    queue.Speed
		stale    bool
	}{
		"never tried":                {nil, 0, queue.Unproven, true},
		"a quick answer":             {[]time.Duration{quick}, 0, queue.Quick, false},
		"a quick answer long ago":    {[]time.Duration{quick}, time.Minute, queue.Unproven, true},
		"one late answer":            {[]time.Duration{quick, late}, 0, queue.Unproven, false},
		"two late answers":           {[]time.Duration{late, late}, time.Hour, queue.Slow, false},
		"a timeout":                  {[]time.Duration{timeout}, 0, queue.Slow, false},
		"a timeout long ago":         {[]time.Duration{timeout}, 2 * time.Hour, queue.Unproven, true},
		"a request that is overdue":  {[]time.Duration{quick, overdue}, 0, queue.Slow, false},
		"a quick answer beside that": {[]time.Duration{overdue, quick}, 0, queue.Quick, false},
		"recovering":                 {[]time.Duration{timeout, quick, quick}, 0, queue.Unproven, false},
		"recovered":                  {[]time.Duration{timeout, quick, quick, quick}, 0, queue.Quick, false},
	} {
		var h queue.History
		for _, took := range c.attempts {
			if took == overdue {
				h.Overdue(now)
			} else {
				h.Record(now, took)
			}
		}
		assert.Equal(t, c.speed, h.Speed(now.Add(c.since)), name)
		assert.Equal(t, c.stale, h.Stale(now.Add(c.since)), name)
	}
}

func TestTheWaitListServesTenantsInTurn(t *testing.T) {
	for name, c := range map[string]struct {
		slowIsFull bool
		verdicts   map[string]queue.Verdict
		tried      []string
		left       int
	}{
		"first come, first served":    {tried: []string{"a1", "b1", "c1", "a2", "c2", "a3"}},
		"past a full share":           {slowIsFull: true, tried: []string{"a1", "c1", "a2", "c2", "a3"}, left: 1},
		"past an endpoint":            {verdicts: map[string]queue.Verdict{"a1": queue.Skipped}, tried: []string{"a1", "a2", "b1", "c1", "a3", "c2"}, left: 1},
		"past a tenant":               {verdicts: map[string]queue.Verdict{"a1": queue.SkippedTenant}, tried: []string{"a1", "b1", "c1", "c2"}, left: 3},
		"until there is no more room": {verdicts: map[string]queue.Verdict{"c1": queue.Stop}, tried: []string{"a1", "b1", "c1"}, left: 4},
	} {
		var list queue.WaitList[string]
		speeds := map[string]queue.Speed{"a": queue.Quick, "b": queue.Slow, "c": queue.Quick}
		for _, id := range []string{"a1", "a2", "a3", "b1", "c1", "c2"} {
			list.Add(now, id[:1], speeds[id[:1]], id)
		}
		pool := queue.NewPool(workers(8))
		if c.slowIsFull {
			pool.Take("z", queue.Slow, workers(4))
		}
		var tried []string
		list.Serve(now, pool, func(id string) queue.Verdict {
			tried = append(tried, id)
			return c.verdicts[id]
		})
		assert.Equal(t, c.tried, tried, name)
		assert.Equal(t, c.left, list.Len(), name)
	}
}
