package queue

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Blame says whose fault a failure was.
type Blame int

const (
	// Receiver failures count against the endpoint.
	Receiver Blame = iota
	// Sender failures, such as a signer's, are retried on the usual schedule
	// but do not count against the endpoint.
	Sender
	// Interrupted attempts, by a crash or a shutdown, are also due at once.
	Interrupted
)

// Result is what became of a claim.
type Result struct {
	Seq, Lease int64
	// Unsent gives the claim back unspent, due at DueAt as before.
	Unsent bool
	DueAt  time.Time

	// URL is the endpoint's, as it was at the claim.
	URL        string
	Class      retrypolicy.Class
	Blame      Blame
	Status     int
	RetryAfter string
	Error      string
	Response   []byte
	// Started is on the worker's clock.
	Started  time.Time
	Duration time.Duration
	// Random is in [0, 1), for jitter.
	Random float64
}

// Decide applies the retry policy to a failed result.
func (r *Result) Decide(policy retrypolicy.Policy, attempt int, spent extra.Delivery) retrypolicy.Decision {
	return policy.Decide(retrypolicy.Failure{
		Class: r.Class, Status: r.Status, RetryAfter: r.RetryAfter,
		Attempt: attempt, Permanent: spent.Permanent, First: spent.FirstAttempt,
	}, r.Started.Add(r.Duration), r.Random)
}

// Settle applies results in order. A result whose lease was taken over changes
// nothing. The worker's clock read local at about v.Now; results' times are moved
// onto the store's by that.
//
// If writeOff is set, it then counts each lease that has expired as an attempt. A
// node that lacks the endpoint's rules leaves that to another.
func (v *Visit) Settle(results []Result, local time.Time, writeOff bool) {
	v.change = store.Change{Endpoint: v.View.Endpoint}
	v.fillBucket()

	v.change.Deliveries = make([]store.Delivery, 0, len(results)+len(v.View.Due))
	v.change.Attempts, v.Logged = make([]store.Attempt, 0, len(results)), make([]Logged, 0, len(results))
	held := make([]*store.Delivery, 0, 16)
	for i := range v.View.InFlight {
		held = append(held, &v.View.InFlight[i])
	}
	for _, r := range results {
		i := slices.IndexFunc(held, func(d *store.Delivery) bool { return d.Seq == r.Seq && d.Lease == r.Lease })
		if i < 0 {
			continue
		}
		d := *held[i]
		held = slices.Delete(held, i, i+1)
		if r.Unsent {
			d.Attempts--
			v.write(&d, store.StatusPending, r.DueAt)
			continue
		}
		v.record(d, r, v.Now.Add(min(0, r.Started.Add(r.Duration).Sub(local))))
	}
	for _, d := range held {
		if d.DueAt.After(v.Now) || !writeOff {
			v.addLease(d.DueAt)
			continue
		}
		v.record(*d, Result{
			Class: retrypolicy.Transient, Blame: Interrupted,
			Error:   "the lease ran out before a result was saved",
			Started: d.UpdatedAt, Duration: d.DueAt.Sub(d.UpdatedAt),
		}, d.DueAt)
	}
}

// record logs an attempt that ended at end, on the store's clock.
func (v *Visit) record(d store.Delivery, r Result, end time.Time) {
	attempt := store.Attempt{
		DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID,
		Number:    d.Attempts,
		StartedAt: Ceil(end.Add(-r.Duration)), Duration: r.Duration.Truncate(time.Microsecond),
		Status: r.Status, Error: r.Error, Response: r.Response,
	}
	d.LastStatus, d.LastError = r.Status, r.Error
	if r.Class == retrypolicy.Success {
		v.change.Endpoint.Failures = 0
		v.State.FailingSince, v.State.Probes, v.State.ProbeAt = time.Time{}, 0, time.Time{}
		v.write(&d, store.StatusSucceeded, v.Now)
		v.noticeSuccess()
	} else {
		v.fail(&d, r, end)
	}
	v.change.Attempts = append(v.change.Attempts, attempt)
	v.Logged = append(v.Logged, Logged{&v.change.Attempts[len(v.change.Attempts)-1], &v.change.Deliveries[len(v.change.Deliveries)-1]})
}

func (v *Visit) fail(d *store.Delivery, r Result, end time.Time) {
	spent, _ := extra.Decode[extra.Delivery](d.Extra) // it was readable when claimed
	if r.Class == retrypolicy.Permanent {
		spent.Permanent++
	}
	if spent.FirstAttempt.IsZero() {
		spent.FirstAttempt = end.Add(-r.Duration).UTC()
	}
	d.Extra = extra.Encode(d.Extra, spent)

	// A Retry-After date is read on the worker's clock, so the window's
	// start is moved there too.
	spent.FirstAttempt = r.Started.Add(r.Duration - end.Sub(spent.FirstAttempt))
	decision := r.Decide(v.Rules.Retry, d.Attempts, spent)
	switch {
	case !decision.Retry:
		if decision.Reason != "" {
			d.LastError = decision.Reason + ": " + r.Error
		}
		v.write(d, store.StatusDead, v.Now)
	case r.Blame == Interrupted || spent.Generation != v.State.Generation:
		// The next visit ends one for a deleted endpoint, whose key it would hold up.
		v.write(d, store.StatusPending, end)
	default:
		v.write(d, store.StatusPending, end.Add(decision.Wait))
	}

	// An endpoint does not answer for a URL that it has left, nor for a deleted
	// one that had its id.
	if r.Blame == Receiver && r.URL == v.URL && spent.Generation == v.State.Generation {
		if decision.Hold > 0 {
			v.State.HoldUntil = Later(v.State.HoldUntil, Ceil(end.Add(decision.Hold)))
		}
		v.countFailure(&r, end)
	}
	if decision.Reason != "" && spent.Generation == v.State.Generation {
		v.noticeDead(d)
	}
}

func (v *Visit) countFailure(r *Result, end time.Time) {
	e, rules := &v.change.Endpoint, v.Rules
	e.Failures++
	if v.State.FailingSince.IsZero() {
		v.State.FailingSince = Ceil(end)
	}
	if v.probing() {
		pause := rules.MaxPause
		if rules.MinPause <= pause>>v.State.Probes {
			pause = rules.MinPause << v.State.Probes
		}
		v.State.ProbeAt = Ceil(end.Add(pause))
	}

	if e.DisabledReason != "" || !e.DeletedAt.IsZero() {
		return
	}
	failingFor := Ceil(end).Sub(v.State.FailingSince)
	v.noticeFailing(r.Error, failingFor)
	switch {
	case slices.Contains(rules.DisableStatuses, r.Status):
		e.DisabledReason = fmt.Sprintf("the receiver answered %d", r.Status)
	case rules.DisableFailures > 0 && e.Failures >= rules.DisableFailures && max(0, failingFor) >= rules.DisableAfter:
		e.DisabledReason = fmt.Sprintf("%d consecutive failures over %v", e.Failures, failingFor.Round(time.Second))
	}
	if v.Disabled = e.DisabledReason != ""; v.Disabled {
		v.noticeDisabled()
	}
}
