package queue

import (
	"maps"
	"net/netip"
	"time"
)

const (
	// witnesses is how many hosts must fall silent for a node to doubt itself.
	witnesses = 3
	// silenceMemory is how long a host's silence counts if it is not tried again.
	silenceMemory = time.Hour
	// lastChance is how long a host's silence may keep a delivery from its last attempt,
	// while no other host shows whose fault it is.
	lastChance = 5 * time.Minute
	// unseenOutage is how long an outage may have lasted when a node begins, as each RunOnce
	// does. Until a host answers, those that fell silent within it count as witnesses.
	unseenOutage = 6 * time.Hour
)

// Reach is what one node knows about its own way out. A failure without an answer may
// be the receiver's, or may mean that the node's network or resolver is down. The node
// takes it for its own once several hosts that were well have fallen silent, and none
// has answered since. Make one with [NewReach].
type Reach struct {
	// answeredAt is when a receiver last answered, or unseenOutage before the node began.
	answeredAt time.Time
	// answered holds the last two hosts that did.
	answered [2]string
	// unproven holds the hosts that have fallen silent since, and proven those that were
	// silent before and have not answered themselves.
	unproven, proven map[string]silence
	forgotAt         time.Time
	// doubtedUntil is when the node last stopped doubting itself.
	doubtedUntil time.Time
}

type silence struct {
	since, last time.Time
	// lookup reports that the host's name could not be resolved.
	lookup bool
}

// NewReach returns the reach of a node that begins now.
func NewReach(now time.Time) *Reach {
	return &Reach{answeredAt: now.Add(-unseenOutage), forgotAt: now, unproven: map[string]silence{}, proven: map[string]silence{}}
}

// Answered notes that a host has answered a request, which took so long. One that needs no
// name says nothing about the resolver. Nor does a slow request say anything about a
// silence that began after it, since it was already on its way.
func (r *Reach) Answered(now time.Time, host string, took time.Duration) {
	if host != r.answered[0] {
		r.answered = [2]string{host, r.answered[0]}
	}
	doubted, reachedAt := r.Doubts(), now
	if took >= SlowAfter {
		reachedAt = now.Add(-took)
	}
	for silent, s := range r.unproven {
		if !reachedAt.Before(s.since) && (!s.lookup || !isAddress(host)) {
			r.proven[silent] = s
			delete(r.unproven, silent)
		}
	}
	delete(r.proven, host)
	if len(r.unproven) == 0 {
		r.answeredAt = Later(r.answeredAt, reachedAt)
	}
	if doubted && !r.Doubts() {
		r.doubtedUntil = now
	}
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// Silent notes a failure without an answer, of an endpoint that has given none since
// the given time. One that was silent while others answered shows nothing new.
func (r *Reach) Silent(now time.Time, host string, since time.Time, lookup bool) {
	r.forget(now)
	hosts := r.unproven
	if _, proven := r.proven[host]; proven {
		hosts = r.proven
	}
	s, known := hosts[host]
	switch {
	case known:
		hosts[host] = silence{since: s.since, last: now, lookup: lookup}
	case !since.Before(r.answeredAt):
		hosts[host] = silence{since: now, last: now, lookup: lookup}
	}
}

func (r *Reach) forget(now time.Time) {
	if now.Sub(r.forgotAt) < time.Minute {
		return
	}
	r.forgotAt = now
	old := func(_ string, s silence) bool { return now.Sub(s.last) >= silenceMemory }
	maps.DeleteFunc(r.unproven, old)
	maps.DeleteFunc(r.proven, old)
}

// Doubts reports whether the node takes failures without an answer for its own.
func (r *Reach) Doubts() bool { return len(r.unproven) >= witnesses }

// Excuses reports whether it takes the silence of a request for its own. One that began
// during an outage may time out after the end of that.
func (r *Reach) Excuses(began time.Time) bool { return r.Doubts() || began.Before(r.doubtedUntil) }

// Unproven reports that a host has fallen silent, and that none has answered since.
func (r *Reach) Unproven(host string) bool {
	_, silent := r.unproven[host]
	return silent
}

// DeservesAnotherTry reports that a host's silence is too new and too unproven to end a
// delivery by: other hosts used to answer, and may yet show whose fault it is.
func (r *Reach) DeservesAnotherTry(now time.Time, host string) bool {
	s, silent := r.unproven[host]
	knowsOthers := r.answered[1] != "" || r.answered[0] != "" && r.answered[0] != host
	return silent && knowsOthers && now.Sub(s.since) < lastChance
}
