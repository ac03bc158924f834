package queue_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

const lease = 20 * time.Second

// newVisit has three deliveries due, numbered from 1, and a cap of 4.
func newVisit() *queue.Visit {
	v := &queue.Visit{Now: now, View: &store.View{}, Record: &record.Endpoint{}, RecordsNotices: true, Expiry: 30 * 24 * time.Hour, Rules: &queue.Rules{
		Retry: retrypolicy.Policy{MaxAttempts: 3, BaseWait: time.Minute}, Lease: lease, MaxInFlight: 4,
		ProbeFailures: 10, MinPause: time.Second, MaxPause: time.Minute, DisableFailures: 100, DisableAfter: time.Hour,
	}}
	for seq := range int64(3) {
		v.View.Due = append(v.View.Due, store.Delivery{Seq: seq + 1, Status: store.StatusPending, DueAt: now.Add(-time.Second)})
	}
	return v
}

// inFlight adds a live lease, numbered from 101.
func inFlight(v *queue.Visit, key string) {
	v.View.Leases = append(v.View.Leases, store.Lease{Seq: int64(101 + len(v.View.Leases)), OrderingKey: key, Token: 7, Until: now.Add(5 * time.Second)})
}

func withPace(v *queue.Visit, pace record.Pace) { v.View.Endpoint.Pace = record.Encode(pace) }

func withNotices(v *queue.Visit, n record.Notices) { n.SaveIn(&v.View.Endpoint) }

func resultOf(class retrypolicy.Class) queue.Result {
	return queue.Result{
		Claim: &queue.Claim{Delivery: store.Delivery{Seq: 101, OrderingKey: "k", Lease: 7, Attempts: 1}}, Class: class, Started: now, Error: "why",
	}
}

func TestWhatAVisitClaims(t *testing.T) {
	errLacking := errors.New("lacking")
	large := func(v *queue.Visit, i, size int) {
		v.View.Due[i].Extra = record.Encode(record.Delivery{Bytes: size})
	}
	withSuccessor := func(v *queue.Visit) {
		inFlight(v, "k")
		v.View.Due, v.View.Successors = nil, []store.Delivery{{Seq: 9, OrderingKey: "k", DueAt: now}}
	}
	for name, c := range map[string]struct {
		arrange func(*queue.Visit)
		result  retrypolicy.Class
		budget  queue.Budget

		claimed   []int64
		dead      int
		want      queue.Want
		notBefore time.Time
	}{
		"all that is due": {claimed: []int64{1, 2, 3}, want: queue.Want{MaxInFlight: 4}},
		"up to the budget": {
			budget: queue.Budget{Workers: 2}, claimed: []int64{1, 2}, want: queue.Want{MaxInFlight: 4, Backlog: true},
		},
		"up to the cap, with other nodes' leases": {
			arrange: func(v *queue.Visit) { inFlight(v, ""); inFlight(v, "") },
			claimed: []int64{1, 2}, want: queue.Want{MaxInFlight: 4, Backlog: true}, notBefore: now.Add(5 * time.Second),
		},
		"up to the plan's cap": {
			arrange: func(v *queue.Visit) { v.Record.Setup.MaxInFlight, v.Rules.PlanMaxInFlight = 3, 1 },
			claimed: []int64{1}, want: queue.Want{MaxInFlight: 1, Backlog: true}, notBefore: now.Add(lease),
		},
		"past the plan's cap, to the application's": {
			arrange: func(v *queue.Visit) {
				v.Record.Setup.MaxInFlight, v.Record.Setup.AppMaxInFlight, v.Rules.PlanMaxInFlight = 5, 5, 1
			},
			claimed: []int64{1, 2, 3}, want: queue.Want{MaxInFlight: 5},
		},
		"one token of a rate": {
			arrange: func(v *queue.Visit) { v.Record.Setup.RateLimit = 2 },
			claimed: []int64{1}, want: queue.Want{MaxInFlight: 4, Backlog: true}, notBefore: now.Add(time.Second / 2),
		},
		"nothing for one interval after the clock stepped back": {
			arrange: func(v *queue.Visit) {
				v.Record.Setup.RateLimit = 2
				withPace(v, record.Pace{RateAt: now.Add(time.Hour)})
			},
			want: queue.Want{MaxInFlight: 4, Backlog: true}, notBefore: now.Add(time.Second / 2),
		},
		"nothing while held": {
			arrange: func(v *queue.Visit) { withPace(v, record.Pace{HoldUntil: now.Add(time.Hour)}) },
			want:    queue.Want{MaxInFlight: 4, Backlog: true}, notBefore: now.Add(time.Hour),
		},
		"nothing while unverified": {
			arrange: func(v *queue.Visit) { v.Record.Setup.Unverified = true },
			want:    queue.Want{MaxInFlight: 4}, notBefore: now.Add(record.Grace),
		},
		"one probe, and the newest next": {
			arrange: func(v *queue.Visit) { v.View.Endpoint.Failures = 10 },
			claimed: []int64{1}, want: queue.Want{MaxInFlight: 1, Backlog: true, Newest: true}, notBefore: now.Add(lease),
		},
		"none of a suspended tenant's, which die": {
			arrange: func(v *queue.Visit) { v.View.Settings.Suspended = true },
			dead:    3, want: queue.Want{MaxInFlight: 4, Due: 500},
		},
		"small payloads past a large one": {
			arrange: func(v *queue.Visit) { large(v, 0, 1<<20) },
			claimed: []int64{2, 3}, want: queue.Want{MaxInFlight: 4, Backlog: true, Bytes: 1 << 20, MinBytes: 1 << 20},
		},
		"large payloads up to the budget": {
			arrange: func(v *queue.Visit) { large(v, 0, 100_000); large(v, 1, 200_000) }, budget: queue.Budget{Workers: 8, Bytes: 250_000},
			claimed: []int64{1, 3}, want: queue.Want{MaxInFlight: 4, Backlog: true, Bytes: 300_000, MinBytes: 200_000},
		},
		"none that the node cannot send": {
			arrange: func(v *queue.Visit) { v.CanSend = func(string) error { return errLacking } },
			want:    queue.Want{MaxInFlight: 4, Due: 500, Unsendable: errLacking},
		},
		"the successor of one that succeeded": {
			arrange: withSuccessor, result: retrypolicy.Success, claimed: []int64{9}, want: queue.Want{MaxInFlight: 4},
		},
		"not the successor of one that will be retried": {arrange: withSuccessor, result: retrypolicy.Transient, want: queue.Want{MaxInFlight: 4}},
		"not the successor of one in flight":            {arrange: withSuccessor, want: queue.Want{MaxInFlight: 4}},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVisit()
			if c.arrange != nil {
				c.arrange(v)
			}
			if c.budget.Workers == 0 {
				c.budget.Workers = 8
			}
			var results []queue.Result
			if c.result != 0 {
				results = append(results, resultOf(c.result))
			}
			v.Settle(results, now, true)
			claims, want := v.Claim(store.Target{Due: 9}, c.budget, 1)

			var claimed []int64
			for _, claim := range claims {
				claimed = append(claimed, claim.Seq)
			}
			assert.Equal(t, c.claimed, claimed)
			assert.Len(t, v.Dead, c.dead)
			assert.Equal(t, c.want, want)
			assert.Equal(t, c.notBefore, v.Change().Endpoint.NotBefore)
		})
	}
}

func TestWhatAResultDoes(t *testing.T) {
	failing := func(count int, since time.Duration) func(*queue.Visit, *queue.Result) {
		return func(v *queue.Visit, _ *queue.Result) {
			v.View.Endpoint.Failures = count
			withPace(v, record.Pace{FailingSince: now.Add(-since)})
		}
	}
	for name, c := range map[string]struct {
		class   retrypolicy.Class
		arrange func(*queue.Visit, *queue.Result)

		status   store.Status
		failures int
		notices  []string
	}{
		"success":           {class: retrypolicy.Success, arrange: failing(5, time.Minute), status: store.StatusSucceeded},
		"a failure":         {class: retrypolicy.Transient, status: store.StatusPending, failures: 1},
		"a fatal failure":   {class: retrypolicy.Fatal, status: store.StatusDead, failures: 1},
		"too few to notice": {class: retrypolicy.Transient, arrange: failing(1, time.Hour), status: store.StatusPending, failures: 2},
		"too new to notice": {class: retrypolicy.Transient, arrange: failing(8, 299*time.Second), status: store.StatusPending, failures: 9},
		"the third in five minutes": {
			class: retrypolicy.Transient, arrange: failing(2, 5*time.Minute), status: store.StatusPending, failures: 3, notices: []string{queue.NoticeFailing},
		},
		"the hundredth in an hour": {
			class: retrypolicy.Transient, arrange: failing(99, time.Hour), status: store.StatusPending, failures: 100,
			notices: []string{queue.NoticeFailing, queue.NoticeDisabled},
		},
		"success after a notice": {
			class: retrypolicy.Success, arrange: func(v *queue.Visit, _ *queue.Result) { withNotices(v, record.Notices{Unwell: true}) },
			status: store.StatusSucceeded, notices: []string{queue.NoticeRecovered},
		},
		"the last attempt": {
			class: retrypolicy.Transient, arrange: func(_ *queue.Visit, r *queue.Result) { r.Claim.Attempts = 3 },
			status: store.StatusDead, failures: 1, notices: []string{queue.NoticeDead},
		},
		"the last attempt, within an hour of another": {
			class: retrypolicy.Transient, status: store.StatusDead, failures: 1,
			arrange: func(v *queue.Visit, r *queue.Result) {
				r.Claim.Attempts = 3
				withNotices(v, record.Notices{DeadAt: now.Add(-59 * time.Minute)})
			},
		},
		"the sender's fault": {
			class: retrypolicy.Transient, arrange: func(_ *queue.Visit, r *queue.Result) { r.Outcome = queue.Excused }, status: store.StatusPending,
		},
		"a failure at the previous URL": {
			class: retrypolicy.Transient, arrange: func(_ *queue.Visit, r *queue.Result) { r.URL = "https://old.example" }, status: store.StatusPending,
		},
	} {
		t.Run(name, func(t *testing.T) {
			v, r := newVisit(), resultOf(c.class)
			if inFlight(v, ""); c.arrange != nil {
				c.arrange(v, &r)
			}
			v.Settle([]queue.Result{r}, now, true)
			change := v.Change()

			assert.Equal(t, c.status, change.Deliveries[0].Status)
			assert.Equal(t, c.failures, change.Endpoint.Failures)
			var notices []string
			for _, n := range record.NoticesOf(&change.Endpoint).Waiting {
				notices = append(notices, n.Kind)
			}
			assert.Equal(t, c.notices, notices)
		})
	}
}

func TestAFailureForADeletedEndpointDoesNotWaitForItsRetry(t *testing.T) {
	v := newVisit()
	inFlight(v, "k")
	v.Record.Setup.Generation = 2
	v.Settle([]queue.Result{resultOf(retrypolicy.Transient)}, now, true)
	assert.Equal(t, now, v.Change().Deliveries[0].DueAt)
	assert.Zero(t, v.Endpoint().Failures)
}

func TestHowLongAPolicyRetries(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for want, policy := range map[time.Duration]retrypolicy.Policy{
		0:                               {MaxAttempts: 1},
		63*time.Minute + 30*time.Second: retrypolicy.Default(),
		75*time.Hour + 2105*time.Second: retrypolicy.StandardWebhooks(),
		3 * time.Hour:                   {Window: 3*time.Hour + time.Minute, BaseWait: time.Hour},
		72 * time.Hour:                  {Window: 72 * time.Hour, BaseWait: time.Second},
		(1_000_000 - 1) * time.Second:   {MaxAttempts: 1_000_000, BaseWait: time.Second},
		100 * year:                      {MaxAttempts: 1 << 30, BaseWait: time.Hour, Factor: 2},
	} {
		assert.Equal(t, want, queue.RetryLength(policy))
	}
}
