package httpsend

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// idleTimeout is below the minute after which many load balancers hang up.
	idleTimeout = 50 * time.Second

	// maxConnAge makes a name be looked up again, however busy its connections are.
	maxConnAge = 4 * time.Minute

	// patience is how long a silent connection has to answer a ping, and the
	// longest that a request waits for a connection that it might share.
	patience = 500 * time.Millisecond

	// maxDials is how many connections one route usually opens at a time. A handshake takes
	// several times the memory of a request, and a burst would start thousands.
	maxDials = 64

	sweepInterval = 5 * time.Second
)

// A pool keeps connections for later requests. The pool of net/http is not
// used, because it cannot drop one HTTP/2 connection, limit a connection's age,
// or keep client certificates apart under one limit on idle connections.
//
// When a peer vanishes without a reset, its connections look healthy and each
// would cost an attempt. But a request that gets no answer usually means only
// that one endpoint is slow, and others on its origin must not pay for that. So
// that endpoint alone avoids the connections that have not proved alive since.
// An HTTP/2 connection is dropped only if it also fails to answer a ping.
type pool struct {
	open    func(ctx context.Context, to route, http1Only bool) (*conn, error)
	maxIdle int

	mu       sync.Mutex
	groups   map[route]*group
	idle     list.List // of *conn, the longest idle first
	sweeping bool
	closing  []*conn // closed by unlock, since closing can block
}

// A group is the connections of one route.
type group struct {
	route route
	// usable holds idle HTTP/1 connections and all HTTP/2 ones, the latest last.
	usable   []*conn
	requests int // those that have a connection, and those that want one
	lastUsed time.Time
	// failedAt is when each endpoint's latest request went unanswered.
	failedAt map[Endpoint]time.Time

	// speaksHTTP1 is true while new connections are not expected to be shared.
	speaksHTTP1 bool
	// http1Until ends the period in which HTTP/2 is not offered.
	http1Until time.Time
	// expected counts the dials and trials that may soon give a connection to
	// share. Changed is closed and replaced when one of them ends.
	expected int
	changed  chan struct{}
	// dials has an entry for each dial that has its turn.
	dials chan struct{}
}

func newPool(open func(context.Context, route, bool) (*conn, error), maxIdle int) *pool {
	return &pool{open: open, maxIdle: maxIdle, groups: map[route]*group{}}
}

func (p *pool) unlock() {
	closing := p.closing
	p.closing = nil
	p.mu.Unlock()
	for _, c := range closing {
		_ = c.Close()
	}
}

// acquire returns a connection for one request, which must then release it.
// The context has a deadline.
func (p *pool) acquire(ctx context.Context, to route, endpoint Endpoint) (lease, error) {
	for {
		if err := ctx.Err(); err != nil {
			return lease{}, err
		}
		l, err := p.lend(ctx, to, endpoint)
		if err != nil || !l.reused || !l.conn.stale() {
			return l, err
		}
		p.release(l, turnedAway)
	}
}

func (p *pool) lend(ctx context.Context, to route, endpoint Endpoint) (lease, error) {
	p.mu.Lock()
	defer p.unlock()
	g := p.groupFor(to)
	g.requests++
	var c *conn
	defer func() {
		if c == nil {
			g.requests--
		}
	}()

	c = p.awaitUsable(ctx, g, endpoint)
	reused := c != nil
	if !reused {
		var err error
		if c, err = p.dial(ctx, g); err != nil {
			return lease{}, err
		}
	}
	c.requests++
	return lease{conn: c, endpoint: endpoint, reused: reused, read: c.socket.read.Load(), written: c.socket.written.Load()}, nil
}

func (p *pool) groupFor(to route) *group {
	g, ok := p.groups[to]
	if !ok {
		g = &group{route: to, speaksHTTP1: to.origin.Scheme == "http", changed: make(chan struct{}), dials: make(chan struct{}, maxDials)}
		p.groups[to] = g
		p.scheduleSweep()
	}
	g.lastUsed = time.Now()
	return g
}

// awaitUsable reserves a pooled connection, or returns nil. While one is
// expected it waits a little, without the lock, so that a burst of requests to
// an HTTP/2 origin does not open a connection for each.
func (p *pool) awaitUsable(ctx context.Context, g *group, endpoint Endpoint) *conn {
	var giveUp <-chan time.Time
	for waiting := true; ; {
		if c := p.reserve(g, endpoint); c != nil || g.expected == 0 || g.speaksHTTP1 || !waiting {
			return c
		}
		if giveUp == nil {
			deadline, _ := ctx.Deadline()
			giveUp = time.After(min(patience, time.Until(deadline)/4))
		}
		changed := g.changed
		p.unlock()
		select {
		case <-changed:
		case <-giveUp:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		p.mu.Lock()
	}
}

func (p *pool) reserve(g *group, endpoint Endpoint) *conn {
	now, failedAt := time.Now(), g.failedAt[endpoint]
	for i := len(g.usable) - 1; i >= 0; i-- {
		c := g.usable[i]
		switch {
		case c.expired(now) || c.Err() != nil || c.multiplexed && now.Before(g.http1Until):
			p.retire(c)
		case c.onTrial || c.lastAlive.Before(failedAt):
			continue
		case c.Reserve() == nil:
			p.leaveIdle(c)
			if !c.multiplexed {
				g.usable = slices.Delete(g.usable, i, i+1)
			}
			return c
		case !c.multiplexed:
			p.retire(c)
		}
	}
	return nil
}

// dial opens a connection for g, without the lock.
func (p *pool) dial(ctx context.Context, g *group) (*conn, error) {
	http1Only := time.Now().Before(g.http1Until)
	g.expected++
	defer g.endExpected()
	c, err := func() (*conn, error) {
		p.unlock()
		defer p.mu.Lock() // even if the application's resolver panics
		defer g.awaitTurn(ctx)()
		return p.open(ctx, g.route, http1Only)
	}()
	if err != nil {
		return nil, err
	}
	c.group, c.lastAlive = g, time.Now()
	g.speaksHTTP1 = !c.multiplexed
	// If it has closed already, the round trip will say why.
	if c.Reserve() == nil && c.multiplexed {
		g.usable = append(g.usable, c)
	}
	return c, nil
}

// awaitTurn holds a dial back while many are under way, for a quarter of its time at most.
func (g *group) awaitTurn(ctx context.Context) (end func()) {
	deadline, _ := ctx.Deadline()
	select {
	case g.dials <- struct{}{}:
		return func() { <-g.dials }
	case <-time.After(time.Until(deadline) / 4):
	case <-ctx.Done():
	}
	return func() {}
}

func (g *group) endExpected() {
	g.expected--
	close(g.changed)
	g.changed = make(chan struct{})
}

// release ends a lease, and acts on what it showed about the connection.
func (p *pool) release(l lease, result outcome) {
	p.mu.Lock()
	defer p.unlock()
	c, g, now := l.conn, l.conn.group, time.Now()
	switch result {
	case answered:
		c.lastAlive = now
	case unanswered:
		p.doubt(l, now)
	case needsHTTP1:
		g.http1Until, g.speaksHTTP1 = now.Add(maxConnAge), true
	}

	g.requests--
	c.requests--
	switch {
	case c.retired || c.Err() != nil || !c.multiplexed && result != answered:
		p.retire(c)
	case c.requests == 0:
		if !c.multiplexed {
			g.usable = append(g.usable, c)
		}
		c.idleSince, c.idleEntry = now, p.idle.PushBack(c)
		if p.idle.Len() > p.maxIdle {
			p.retire(p.idle.Front().Value.(*conn))
		}
	}
}

// doubt notes that a request went unanswered. An HTTP/2 connection that was
// silent meanwhile goes on trial: net/http has pinged it, with the request's reset.
func (p *pool) doubt(l lease, now time.Time) {
	c, g := l.conn, l.conn.group
	if g.failedAt == nil {
		g.failedAt = map[Endpoint]time.Time{}
	}
	g.failedAt[l.endpoint] = now
	if !c.multiplexed || c.onTrial || c.Err() != nil {
		return
	}
	if c.socket.read.Load() != l.read {
		c.lastAlive = now
		return
	}
	c.onTrial = true
	g.expected++
	go func() {
		alive := c.socket.awaitRead(l.read, patience)
		p.mu.Lock()
		defer p.unlock()
		c.onTrial, c.lastAlive = false, time.Now()
		if !alive {
			p.retire(c)
		}
		g.endExpected()
	}()
}

// retire takes c out of use, and closes it if no request is left on it.
func (p *pool) retire(c *conn) {
	c.retired = true
	p.leaveIdle(c)
	if i := slices.Index(c.group.usable, c); i >= 0 {
		c.group.usable = slices.Delete(c.group.usable, i, i+1)
	}
	if c.requests == 0 {
		p.closing = append(p.closing, c)
	}
}

func (p *pool) leaveIdle(c *conn) {
	if c.idleEntry != nil {
		p.idle.Remove(c.idleEntry)
		c.idleEntry = nil
	}
}

func (c *conn) expired(now time.Time) bool {
	return now.Sub(c.opened) >= maxConnAge || c.idleEntry != nil && now.Sub(c.idleSince) >= idleTimeout
}

func (p *pool) scheduleSweep() {
	if p.sweeping || len(p.groups) == 0 {
		return
	}
	p.sweeping = true
	time.AfterFunc(sweepInterval, func() {
		p.mu.Lock()
		defer p.unlock()
		p.dropUnusedSince(time.Now().Add(-idleTimeout))
		p.sweeping = false
		p.scheduleSweep()
	})
}

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.unlock()
	p.dropUnusedSince(time.Now())
}

func (p *pool) dropUnusedSince(cutoff time.Time) {
	for p.idle.Len() > 0 {
		c := p.idle.Front().Value.(*conn)
		if c.idleSince.After(cutoff) {
			break
		}
		p.retire(c)
	}
	maps.DeleteFunc(p.groups, func(_ route, g *group) bool {
		maps.DeleteFunc(g.failedAt, func(_ Endpoint, at time.Time) bool { return !at.After(cutoff) })
		return g.requests == 0 && len(g.usable) == 0 && !g.lastUsed.After(cutoff)
	})
}
