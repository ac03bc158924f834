package delivery

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// round is one turn of the loop: it saves the results that have come in and
// claims what it can, in a single update of the store.
type round struct {
	targets []store.Target
	// listed counts the targets whose turn it is, and cut reports that others
	// may be waiting behind them.
	listed int
	cut    bool
	// shared is what the pool had for second requests when they were listed.
	shared int
	// progress reports that the update got something done.
	progress bool
	// next is when the store's next turn comes, on this node's clock.
	next time.Time
	// paced reports that this turn may be waiting only for a rate limit.
	paced bool

	// The last run of the store's callback leaves these.
	visits []queue.Visit
	jobs   []*job
}

// round claims only while claiming has not ended, but always saves.
func (l *loop) round(claiming context.Context) (*round, error) {
	l.collect()
	r := &round{}
	errPlan := l.plan(claiming, r)
	if len(r.targets) == 0 {
		return r, errPlan
	}

	ctx, cancel := context.WithTimeout(l.saving, storeTimeout)
	defer cancel()
	lease := rand.Int64() | 1
	result, err := l.d.store.Update(ctx, store.UpdateRequest{
		Targets: r.targets,
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			return l.apply(r, lease, now, views), nil
		},
	})
	if l.saveOnly = err != nil && len(l.unsaved)+len(r.jobs) > 0; err != nil {
		// The commit may have happened all the same. Giving the claims back
		// undoes them if it did, and matches no lease if it did not.
		for _, j := range r.jobs {
			l.finish(j, j.unsent())
		}
		return r, err
	}

	// Endpoints that another node has locked must not hold up those behind them.
	r.progress = len(l.unsaved) > 0 || len(r.jobs) > 0 || (r.listed > 0 && len(l.line.waiting) > 0)
	clear(l.unsaved)
	l.learn(r)
	l.breadth.adjust(r, l.pool)
	for _, j := range r.jobs {
		if event, ok := result.Events[j.EventSeq]; ok {
			j.event = &event
		}
	}
	l.launch(claiming, r.jobs)
	r.progress = r.progress || len(l.unsaved) > 0 // results that came in meanwhile
	l.reports.add(r.visits)
	return r, errPlan
}

// apply is the store's callback. Outside r it only takes workers, which it gives
// back if it runs again.
func (l *loop) apply(r *round, lease int64, now time.Time, views []store.View) []store.Change {
	local := time.Now()
	for _, j := range r.jobs {
		l.pool.Release(j.key())
	}
	l.visits = slices.Grow(l.visits[:0], len(views))[:len(views)]
	r.visits, r.jobs = l.visits, nil
	changes := make([]store.Change, len(views))
	targets := r.targets
	for i := range views {
		view := &views[i]
		for targets[0].Key != view.Endpoint.Key() {
			targets = targets[1:] // left out by the store
		}
		record := l.d.endpoints.Read(&view.Endpoint)
		c, _ := l.d.contractFor(record.State.Contract)
		v := &r.visits[i]
		*v = queue.Visit{Now: now, View: view, State: record.State, URL: record.Credentials.URL, Rules: &c.rules}
		v.Settle(l.unsaved[targets[0].Key], local)
		if l.keys.decided(record) {
			if record.Err != nil {
				v.Unreadable = endpoint.ErrUnreadable.Error()
			}
			for _, claim := range v.Claim(targets[0], l.pool, lease) {
				r.jobs = append(r.jobs, &job{Claim: claim, record: record, now: now, expires: local.Add(c.rules.Lease)})
			}
		}
		changes[i] = v.Change()
	}
	return changes
}

// learn takes in what a saved round found.
func (l *loop) learn(r *round) {
	for i := range r.visits {
		v := &r.visits[i]
		key := v.View.Endpoint.Key()
		if v.Want != (queue.Want{}) {
			l.wants[key] = v.Want
		} else {
			delete(l.wants, key)
		}
		if v.State.RateLimit >= slowestAwaitedRate {
			l.lastToken = queue.Later(l.lastToken, v.NextToken())
		}
		if v.State.KeyID != "" {
			l.keys.notice(l.d.endpoints.Read(&v.View.Endpoint))
		}
		steppedAside := r.cut && v.Endpoint().NotBefore.After(v.Now)
		r.progress = r.progress || len(v.Logged) > 0 || len(v.Dead) > 0 || v.Want.Newest || steppedAside

		l.done.Attempts += len(v.Logged)
		l.done.Dead += len(v.Dead)
		for j := range v.Logged {
			if v.Logged[j].Delivery.Status == StatusSucceeded {
				l.done.Succeeded++
			}
		}
	}
}
