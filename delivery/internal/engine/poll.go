package engine

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// takeNews acts on what Wake and WakeSoon have said. An endpoint that is named goes
// straight to the wait list, without a poll.
func (s *scheduler) takeNews() {
	n := s.inbox.take()
	for _, key := range n.endpoints {
		t := s.endpoints.track(key)
		if t.opensAt.After(s.now) {
			t.want.Backlog = true // a result, or a poll, gets to it
			s.pollBy(s.now.Add(afterVisits))
			continue
		}
		if t.phase == idle && t.work != due && !s.pool.Holds(key.Tenant) {
			s.endpoints.quiet = append(s.endpoints.quiet, t)
		}
		s.markDue(t)
	}
	if n.uncommitted {
		s.polls.commitWait = firstCommitWait
	}
	if n.unknown || n.uncommitted {
		s.pollSoon()
	}
}

// poll is one look at the store: for the endpoints that are ready and, now and
// then, for what belongs to the store as a whole.
//
// A poll asks for all that are ready, those in the wait list included, so that no
// number of waiting endpoints can hide a new one. A long list is asked for less
// often instead.
type poll struct {
	began time.Time
	limit int
	// check is nil unless one is due.
	check *check

	ready store.ReadyResult
	err   error
}

// poller decides when to poll.
type poller struct {
	// number counts the polls that have begun.
	number   int
	underWay bool
	// The next poll is due at next, but does not begin before notBefore.
	next, notBefore time.Time
	// commitWait is the next wait for a transaction, or zero if none is awaited.
	commitWait time.Duration
	// listed is how many endpoints the last poll listed, at storeNow on the store's clock.
	listed   int
	storeNow time.Time
	// quickest is the least time that a poll has taken.
	quickest time.Duration

	// lastToken is the latest time, on the store's clock, at which a rate limit
	// that RunOnce waits for lets a request start.
	lastToken time.Time
	// visited reports a visit since the latest poll began. FoundNothing reports
	// that there was none, and that the poll found nothing for this node to do.
	visited, foundNothing bool

	err     error
	backoff *backoff.ExponentialBackOff
	// The latest poll ended at ended, and the latest without an error at succeeded.
	ended, succeeded time.Time
}

func (s *scheduler) pollBy(at time.Time) { s.polls.next = queue.Earlier(s.polls.next, at) }

func (s *scheduler) pollSoon() { s.pollBy(s.now) }

func (s *scheduler) startPoll() {
	ps := &s.polls
	if ps.underWay || s.claiming.Err() != nil {
		return
	}
	if at := queue.Later(ps.next, ps.notBefore); at.After(s.now) {
		s.setAlarm(at)
		return
	}
	ps.number++
	ps.underWay, ps.visited, ps.next = true, false, record.Never
	p := &poll{began: s.now, limit: max(minListing, 4*ps.listed), check: s.shared.checkIfDue(s.now)}
	go func() {
		p.err = p.run(s.claiming, s.cfg)
		s.polled <- p
	}()
}

func (p *poll) run(ctx context.Context, cfg *Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	if p.check != nil {
		if err := p.check.run(ctx, cfg); err != nil {
			return err
		}
	}
	p.ready, err = cfg.Store.Ready(ctx, store.ReadyQuery{Limit: p.limit})
	return err
}

func (s *scheduler) finishPoll(p *poll) {
	ps := &s.polls
	ps.underWay = false
	if s.claiming.Err() != nil {
		return
	}
	defer s.publishHealth()
	ps.ended, ps.err = s.now, p.err
	if p.err != nil {
		s.storeErr = p.err
		ps.next, ps.notBefore = s.now, s.now.Add(ps.backoff.NextBackOff())
		return
	}
	ps.backoff.Reset()
	if ps.storeNow.Sub(p.ready.Now) > clockStep {
		s.cfg.Upkeep.ClockStepped()
	}
	ps.succeeded, ps.listed, ps.storeNow = s.now, len(p.ready.Endpoints), p.ready.Now
	if p.check != nil {
		s.shared.learn(s.now, p.ready.Now, p.check, s.cfg)
	}

	complete := ps.listed < p.limit
	servable := s.takeListing(p.ready.Endpoints, complete)
	paced := !p.ready.Next.IsZero() && !p.ready.Next.After(ps.lastToken)
	ps.foundNothing = complete && servable == 0 && !paced && !ps.visited
	s.planNextPoll(p, complete)
	s.endpoints.forgetIdle(s.now)
}

// takeListing puts the listed endpoints in the wait list. It returns how many of
// them this node can serve, as far as it knows.
func (s *scheduler) takeListing(keys []store.Key, complete bool) (servable int) {
	number := s.polls.number
	for _, key := range keys {
		t := s.endpoints.track(key)
		t.listedBy = number
		if t.servable(s.now) {
			servable++
		}
		switch {
		case t.work == due:
		case t.phase == inCall:
			t.work = unsure
		case t.visitedDuring == number:
			s.pollSoon() // the listing may be older than the visit
		default:
			s.markDue(t)
		}
	}
	if complete {
		s.endpoints.endProblems(s.now, number)
	}
	return servable
}

func (s *scheduler) planNextPoll(p *poll, complete bool) {
	ps := &s.polls
	wait := s.cfg.PollInterval
	switch {
	case !complete:
		wait = 0
	case !p.ready.Next.IsZero():
		wait = min(wait, p.ready.Next.Sub(p.ready.Now))
	}
	if ps.commitWait > 0 {
		wait = min(wait, ps.commitWait)
		ps.commitWait *= 4
	}
	if ps.commitWait >= s.cfg.PollInterval {
		ps.commitWait = 0
	}
	s.pollBy(s.now.Add(wait))

	// While there is other work to do, polls get about a tenth of the time. What even
	// the quickest took is the database's distance, and does not count as work.
	took := s.now.Sub(p.began)
	ps.quickest, ps.notBefore = min(ps.quickest, took), s.now
	if busy := len(s.calls.open)+s.endpoints.waiting.Len()+s.endpoints.resting > 0; busy && complete {
		ps.notBefore = s.now.Add(min(9*(took-ps.quickest), longestPause))
	}
}
