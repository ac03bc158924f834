package engine

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

const (
	// minListing is the fewest endpoints that a poll asks for.
	minListing = 256
	// firstCommitWait is how soon a poll looks again for an event that is in a
	// transaction. The wait grows fourfold, up to the poll interval.
	firstCommitWait = 2 * time.Millisecond
	// afterVisits is the longest wait for a poll after a visit, which may have
	// uncovered a later turn that no poll has seen.
	afterVisits = 250 * time.Millisecond
	// longestPause is the longest that a busy node puts off a poll that is due.
	longestPause = 250 * time.Millisecond
)

// poll is one look at the store: for the endpoints that are ready and, now and
// then, for the keys in use.
//
// A poll asks for all that are ready, those in the wait list included, so that no
// number of waiting endpoints can hide a new one. A long list is asked for less
// often instead.
type poll struct {
	began time.Time
	limit int
	// keys is nil unless the keys are to be checked.
	keys  *keyCheck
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
	// listed is how many endpoints the last poll listed.
	listed int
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

func (s *scheduler) pollForCommit() {
	s.polls.commitWait = firstCommitWait
	s.pollSoon()
}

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
	ps.underWay, ps.visited, ps.next = true, false, queue.Never
	p := &poll{began: s.now, limit: max(minListing, 4*ps.listed), keys: s.keys.checkIfDue(s.now)}
	go func() {
		p.err = p.run(s.claiming, s.cfg)
		s.polled <- p
	}()
}

func (p *poll) run(ctx context.Context, cfg *Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	if p.keys != nil {
		if err := p.keys.run(ctx, cfg); err != nil {
			return err
		}
	}
	p.ready, err = cfg.Store.Ready(ctx, store.ReadyQuery{Limit: p.limit})
	return err
}

func (s *scheduler) finishPoll(p *poll) {
	ps := &s.polls
	if ps.underWay = false; s.claiming.Err() != nil {
		return
	}
	defer s.publishHealth()
	ps.ended = s.now
	if ps.err = p.err; p.err != nil {
		s.storeErr = p.err
		ps.next, ps.notBefore = s.now, s.now.Add(ps.backoff.NextBackOff())
		return
	}
	ps.backoff.Reset()
	ps.succeeded = s.now
	s.keys.learn(s.now, p.keys)

	ps.listed = len(p.ready.Endpoints)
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
		if t.listedBy = number; t.want.Unsendable == nil || t.want.Backlog {
			servable++
		}
		switch {
		case t.due:
		case t.inCall:
			t.listedInCall = true
		case t.visitedDuring == number:
			s.pollSoon() // the listing may be older than the visit
		default:
			t.due = true
			s.place(t)
		}
	}
	// A problem ends with the work that showed it, which another node may have done.
	for t := range s.endpoints.troubled {
		if complete && t.listedBy != number && len(t.results) == 0 {
			s.endpoints.setProblem(t, nil)
		}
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
		if ps.commitWait *= 4; ps.commitWait >= s.cfg.PollInterval {
			ps.commitWait = 0
		}
	}
	s.pollBy(s.now.Add(wait))

	// While there is other work to do, polls get about a tenth of the time. What even
	// the quickest took is the database's distance, and does not count as work.
	took := s.now.Sub(p.began)
	ps.quickest = min(ps.quickest, took)
	if ps.notBefore = s.now; complete && len(s.calls.open)+s.endpoints.waiting.Len()+s.endpoints.resting > 0 {
		ps.notBefore = s.now.Add(min(9*(took-ps.quickest), longestPause))
	}
}
