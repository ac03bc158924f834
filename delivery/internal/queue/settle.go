package queue

import (
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Outcome says what became of a claim, and so who answers for a failure.
type Outcome int

const (
	// Attempted spends an attempt, and a failure counts against the endpoint.
	Attempted Outcome = iota
	// Excused spends an attempt, but a failure says nothing about the endpoint.
	Excused
	// Interrupted was cut short by a crash or a shutdown. It is excused, and due again at once.
	Interrupted
	// Deferred met a fault of the sender's. It spends nothing, and is due again soon.
	Deferred
	// Undecided is a last attempt that may have met one. It is tried again like a deferred one.
	Undecided
	// Unsent gives the claim back as it was.
	Unsent
	// Declined ends the delivery as cancelled, at its envelope's wish.
	Declined
)

// A deferred delivery waits for a tenth of its age, within these bounds.
const (
	shortestDeferral = time.Second
	longestDeferral  = time.Minute
)

// Result is what became of a claim.
type Result struct {
	Claim   *Claim
	Outcome Outcome
	// URL is the endpoint's, as it was at the claim.
	URL        string
	Class      retrypolicy.Class
	Status     int
	RetryAfter string
	Error      string
	Cause      store.Cause
	// Silent reports a failure with no sign that the receiver's side was reached.
	Silent   bool
	Response []byte
	// BodySum is zero if no body was made.
	BodySum uint32
	// Started is on the worker's clock.
	Started  time.Time
	Duration time.Duration
	// Random is in [0, 1), for jitter.
	Random float64
}

// Decide applies the retry policy to a failed result, at now on the store's clock.
func (r *Result) Decide(policy retrypolicy.Policy, now time.Time) retrypolicy.Decision {
	return r.decide(policy, r.spend(now), now)
}

// spend returns the delivery's state after this failure, which ended at end.
func (r *Result) spend(end time.Time) record.Delivery {
	spent := r.Claim.State
	if r.Class == retrypolicy.Permanent {
		spent.Permanent++
	}
	if spent.FirstAttempt.IsZero() {
		spent.FirstAttempt = end.Add(-r.Duration).UTC()
	}
	return spent
}

func (r *Result) decide(policy retrypolicy.Policy, spent record.Delivery, end time.Time) retrypolicy.Decision {
	// A Retry-After date is read on the worker's clock, so the window's start is moved there too.
	localEnd := r.Started.Add(r.Duration)
	return policy.Decide(retrypolicy.Failure{
		Class: r.Class, Status: r.Status, RetryAfter: r.RetryAfter,
		Attempt: r.Claim.Attempts, Permanent: spent.Permanent, First: localEnd.Add(spent.FirstAttempt.Sub(end)),
	}, localEnd, r.Random)
}

// Settle applies results in order. A result whose lease was taken over changes
// nothing. The worker's clock read local at about v.Now; results' times are moved
// onto the store's by that.
//
// If writeOff is set, it then counts each lease that has expired as an attempt. A
// node that lacks the endpoint's rules leaves that to another.
func (v *Visit) Settle(results []Result, local time.Time, writeOff bool) {
	v.begin()
	v.fillBucket()
	// Logged points into these, so they must not move.
	ending := len(results) + len(v.View.Expired)
	v.change.Deliveries = make([]store.Delivery, 0, ending+len(v.View.Due))
	v.change.Attempts, v.Logged = make([]store.Attempt, 0, ending), make([]Logged, 0, ending)

	held := append(make([]store.Lease, 0, 16), v.View.Leases...)
	release := func(d *store.Delivery) bool {
		i := slices.IndexFunc(held, func(l store.Lease) bool { return l.Seq == d.Seq && l.Token == d.Lease })
		if i >= 0 {
			held = slices.Delete(held, i, i+1)
		}
		return i >= 0
	}
	for i := range results {
		if r := &results[i]; release(&r.Claim.Delivery) {
			v.apply(r, v.Now.Add(min(0, r.Started.Add(r.Duration).Sub(local))))
		}
	}
	for i := range v.View.Expired {
		if d := &v.View.Expired[i]; writeOff && release(d) {
			v.apply(lostResult(d), d.DueAt)
		}
	}
	for _, l := range held {
		v.addLease(l.Until)
	}
}

// lostResult stands in for the result of a delivery whose lease has run out.
func lostResult(d *store.Delivery) *Result {
	return &Result{
		Claim: &Claim{Delivery: *d, State: record.DeliveryOf(d)}, Outcome: Interrupted, Class: retrypolicy.Transient,
		Error: "the lease ran out before a result was saved", Cause: store.CauseInterrupted,
		Started: d.UpdatedAt, Duration: d.DueAt.Sub(d.UpdatedAt),
	}
}

// apply writes a result whose request ended at end, on the store's clock.
func (v *Visit) apply(r *Result, end time.Time) {
	d := r.Claim.Delivery
	switch r.Outcome {
	case Unsent:
		d.Attempts--
		v.write(&d, store.StatusPending, r.Claim.WasDue)
	case Deferred, Undecided:
		d.Attempts--
		d.LastStatus, d.LastError, d.LastCause = 0, r.Error, r.Cause
		v.putOff(&d, &r.Claim.State, end)
	case Declined:
		d.Attempts--
		v.end(&d, store.StatusCancelled, Ending{store.CauseSkipped, r.Error})
	default:
		v.log(&d, r, end)
	}
}

// putOff makes a deferred delivery due again soon, unless it has waited too long.
func (v *Visit) putOff(d *store.Delivery, state *record.Delivery, end time.Time) {
	age := end.Sub(Later(d.CreatedAt, Later(state.SendAt, state.ReplayedAt)))
	if age >= v.Expiry && !d.CreatedAt.IsZero() {
		v.end(d, store.StatusDead, Ending{store.CauseExpired, "expired: " + d.LastError})
		v.noticeDead(d)
		return
	}
	v.write(d, store.StatusPending, end.Add(min(max(age/10, shortestDeferral), longestDeferral)))
}

// log writes a result that spends an attempt.
func (v *Visit) log(d *store.Delivery, r *Result, end time.Time) {
	attempt := store.Attempt{
		DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID,
		Number:    d.Attempts,
		StartedAt: Ceil(end.Add(-r.Duration)), Duration: r.Duration.Truncate(time.Microsecond),
		Status: r.Status, Error: r.Error, Cause: r.Cause, Response: r.Response,
	}
	if r.BodySum != 0 {
		attempt.BodyChanged = d.BodySum != 0 && d.BodySum != r.BodySum
		d.BodySum = r.BodySum
	}
	d.LastStatus, d.LastError, d.LastCause = r.Status, r.Error, r.Cause
	if r.Class == retrypolicy.Success {
		v.write(d, store.StatusSucceeded, v.Now)
		v.countSuccess()
	} else {
		v.fail(d, r, end)
	}
	v.change.Attempts = append(v.change.Attempts, attempt)
	v.Logged = append(v.Logged, Logged{&v.change.Attempts[len(v.change.Attempts)-1], &v.change.Deliveries[len(v.change.Deliveries)-1]})
}

func (v *Visit) fail(d *store.Delivery, r *Result, end time.Time) {
	spent := r.spend(end)
	decision := r.decide(v.Rules.Retry, spent, end)
	ours := spent.Generation == v.Record.Setup.Generation
	d.Extra = record.Encode(spent)
	switch {
	case !decision.Retry:
		if decision.Reason != "" {
			d.LastError = decision.Reason + ": " + r.Error
		}
		v.write(d, store.StatusDead, v.Now)
	case r.Outcome == Interrupted || !ours:
		v.write(d, store.StatusPending, end) // the next visit ends one for a deleted endpoint
	default:
		v.write(d, store.StatusPending, end.Add(decision.Wait))
	}
	// An endpoint does not answer for a URL that it has left, nor for a deleted
	// one that had its id.
	if r.Outcome == Attempted && r.URL == v.Record.Credentials.URL && ours {
		if decision.Hold > 0 {
			v.pace.HoldUntil = Later(v.pace.HoldUntil, Ceil(end.Add(decision.Hold)))
		}
		v.countFailure(r, end)
	}
	if decision.Reason != "" && ours {
		v.noticeDead(d)
	}
}
