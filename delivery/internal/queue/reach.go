package queue

import (
	"maps"
	"strings"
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
	// pooledFor is how long after its look-up a connection may still carry requests, which
	// then say nothing about the resolver.
	pooledFor = 5 * time.Minute
)

// Reach is what one node knows about its own way out. A failure without an answer may
// be the receiver's, or may mean that the node's network or resolver is down. The node
// takes it for its own once several hosts that were well have fallen silent, and none
// has answered since. Make one with [NewReach].
type Reach struct {
	network, resolver proof
	// answered holds the last two hosts that answered.
	answered [2]string
	// silent holds the hosts whose latest request got no answer. Unproven holds those of
	// them that have failed since the latest answer, and may have failed only since an
	// outage began.
	silent, unproven map[string]*silence
	forgotAt         time.Time
	// doubtedUntil is when the node last stopped doubting itself.
	doubtedUntil time.Time
}

// proof says when a part of the way out last seemed to work, and when it surely did. An
// answer may have been on its way, or on an old connection, when an outage began.
type proof struct{ seemed, surely time.Time }

func (p *proof) note(seemed, surely time.Time) {
	p.seemed, p.surely = Later(p.seemed, seemed), Later(p.surely, surely)
}

type silence struct {
	// Since is when this node first found the host silent.
	since, last time.Time
	// lookup reports that the host's name could not be resolved.
	lookup bool
}

// NewReach returns the reach of a node that begins now.
func NewReach(now time.Time) *Reach {
	assumed := proof{surely: now.Add(-unseenOutage)}
	return &Reach{network: assumed, resolver: assumed, forgotAt: now, silent: map[string]*silence{}, unproven: map[string]*silence{}}
}

// Answered notes that a host has answered a request, which took so long. That settles the
// failures so far, except that a host which needs no name says nothing about the resolver,
// and a slow request nothing about a silence that began while it was on its way.
func (r *Reach) Answered(now time.Time, host string, took time.Duration) {
	if host != r.answered[0] {
		r.answered = [2]string{host, r.answered[0]}
	}
	doubted, began, named := r.Doubts(), now.Add(-took), !isAddress(host)
	seemed := now
	if took >= SlowAfter {
		seemed = began
	}
	r.network.note(seemed, began)
	if named {
		r.resolver.note(seemed, began.Add(-pooledFor))
	}
	delete(r.silent, host)
	maps.DeleteFunc(r.unproven, func(other string, s *silence) bool {
		return other == host || (named || !s.lookup) && !seemed.Before(s.since)
	})
	if doubted && !r.Doubts() {
		r.doubtedUntil = now
	}
}

// isAddress is quick for a name, which costs the parser an error.
func isAddress(host string) bool {
	return strings.Contains(host, ":") || strings.Trim(host, "0123456789.") == ""
}

// Silent notes that a request got no answer from an endpoint that has been failing since
// the given time. That shows nothing new if the way out seemed to work during the request,
// or has surely worked since the host fell silent.
func (r *Reach) Silent(now time.Time, host string, began, failingSince time.Time, lookup bool) {
	r.forget(now)
	s := r.silent[host]
	if s == nil {
		s = &silence{since: now}
		r.silent[host] = s
	}
	s.last, s.lookup = now, lookup
	worked := r.network
	if lookup {
		worked = r.resolver
	}
	if !began.Before(worked.seemed) && !Earlier(failingSince, s.since).Before(worked.surely) {
		r.unproven[host] = s
	}
}

func (r *Reach) forget(now time.Time) {
	if now.Sub(r.forgotAt) < time.Minute {
		return
	}
	r.forgotAt = now
	old := func(_ string, s *silence) bool { return now.Sub(s.last) >= silenceMemory }
	maps.DeleteFunc(r.unproven, old)
	maps.DeleteFunc(r.silent, old)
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
