package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// ledger is a fleet's receiver. It checks each request as it comes, and keeps
// a few words about each event and delivery for the audit.
type ledger struct {
	w      *workload
	behave behaviour

	mu     sync.Mutex
	counts tally
	// eventIDs holds the digest of each event's id, as first acknowledged or sent.
	eventIDs []digest
	// next is each lane's first event that is not acknowledged.
	next []int
	// slots has one entry for each event and endpoint.
	slots []slot
	// live is the requests being handled, by tenant and endpoint.
	live map[[2]int][]*visit
	// latest is the highest event that each key has sent under a live lease.
	latest map[orderedBy]int
	// paced is when requests reached each endpoint that has a rate limit.
	paced map[int][]time.Time
	// pulled has an entry for each event, and pulledLast is the highest of each key.
	pulled     []bool
	pulledLast map[string]int
	// spare counts the times that an attempt got no answer, less those that it was sent again.
	spare map[claim]int
}

// tally is what a ledger has counted.
type tally struct {
	acknowledged int
	// arrived counts deliveries that were sent at least once.
	arrived, requests int
	// repeats came after the delivery had been accepted, and atCap ones took an
	// endpoint's last place.
	repeats, atCap int
	// late ones were handled after their timeout or their lease. Those are counted
	// again if it was after their lease, and again if they even began after it.
	late, afterLease, begunAfterLease int
	// pulledAgain counts messages that a consumer had been given before.
	pulledAgain int
	notes       map[note]int
	broken      []string
	// stalled is the node that stalled last.
	stalled int
}

type slot struct {
	// content is the digest of the delivery's id and body.
	content  digest
	attempts uint32 // a bit for each attempt seen
	accepted bool
}

type orderedBy struct {
	endpoint int
	key      string
}

// visit is a request that is being handled.
type visit struct {
	n, endpoint, attempt int
	key                  string
	// Until liveUntil it holds its lease, and has a sender waiting for it.
	began, liveUntil, leaseEnd time.Time
}

// A behaviour says how long to work on a request, and then how to answer.
type behaviour func(w *workload, v *visit) (time.Duration, answer)

// answer is a status. Those that no server sends stand for misbehaviour.
type answer int

const (
	hangUp answer = -iota - 1
	garbage
	// truncated is a 200 whose body breaks off.
	truncated
)

func (a answer) accepts() bool { return a == http.StatusNoContent || a == truncated }

// digest is never zero.
type digest uint64

var digestSeed = maphash.MakeSeed()

func digestOf(text string) digest { return digest(maphash.String(digestSeed, text) | 1) }

// matches reports whether d holds value, which it takes if it was empty.
func (d *digest) matches(value digest) bool {
	if *d == 0 {
		*d = value
	}
	return *d == value
}

func newLedger(w *workload, behave behaviour) *ledger {
	l := &ledger{
		w: w, behave: behave, counts: tally{notes: map[note]int{}},
		eventIDs: make([]digest, w.Events), slots: make([]slot, w.Events*w.FanOut),
		live: map[[2]int][]*visit{}, latest: map[orderedBy]int{}, paced: map[int][]time.Time{},
		pulled: make([]bool, w.Events), pulledLast: map[string]int{}, spare: map[claim]int{},
	}
	for lane := range w.Lanes {
		l.next = append(l.next, lane)
	}
	return l
}

func (l *ledger) tally() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.counts
	c.notes = maps.Clone(c.notes)
	return c
}

func (l *ledger) nextOf(lane int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next[lane]
}

// check notes the first few promises that are broken. The caller holds l.mu.
func (l *ledger) check(kept bool, n int, promise string) {
	if !kept && len(l.counts.broken) < 10 {
		l.counts.broken = append(l.counts.broken, fmt.Sprintf("event %d: %s", n, promise))
	}
}

func (l *ledger) record(r report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.notes[r.Note]++
	switch r.Note {
	case "":
		l.check(l.eventIDs[r.N].matches(digestOf(r.EventID)), r.N, "it was acknowledged with another id than was sent")
		l.next[r.N%l.w.Lanes] = r.N + l.w.Lanes
		l.counts.acknowledged++
	case noteStalled:
		l.counts.stalled = r.N
	case noteUnanswered:
		l.spare[r.Claim]++
	case notePulled:
		l.pull(r.N, r.EventID)
	default:
	}
}

func (l *ledger) pull(n int, eventID string) {
	l.check(l.eventIDs[n].matches(digestOf(eventID)), n, "it was pulled under another id")
	if l.pulled[n] {
		l.counts.pulledAgain++
		return
	}
	l.pulled[n] = true
	if key := l.w.key(n); key != "" {
		l.check(n >= l.pulledLast[key], n, "a later event of its key was pulled first")
		l.pulledLast[key] = n
	}
}

func (l *ledger) receive(w http.ResponseWriter, r *request) {
	v, err := l.parse(r)
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.check(false, -1, err.Error())
		return
	}
	l.arrive(v, r)
	work, a := l.behave(l.w, v)
	time.Sleep(work)
	l.leave(v, a) // first, since the answer frees the sender to go on

	w.Header().Set("Retry-After", "1")
	if a > 0 {
		w.WriteHeader(int(a))
	} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		raw := map[answer]string{garbage: "\x00\xff is not HTTP\r\n\r\n", truncated: "HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n\x00\xff"}
		_, _ = conn.Write([]byte(raw[a])) // the sender may be dead
		_ = conn.Close()
	}
}

func (l *ledger) parse(r *request) (*visit, error) {
	var body struct{ Data payload }
	errBody := json.Unmarshal(r.body, &body)
	endpoint, errEndpoint := strconv.Atoi(r.endpoint)
	var began, deadline, leaseEnd int64
	_, errTimes := fmt.Sscan(r.header.Get(timesHeader), &began, &deadline, &leaseEnd)
	n := body.Data.N
	if errBody != nil || errEndpoint != nil || errTimes != nil || n >= l.w.Events || !bytes.Contains(r.body, l.w.data(n)) {
		return nil, fmt.Errorf("a request is not what was enqueued: %s", r.body)
	}
	return &visit{
		n: n, endpoint: endpoint, attempt: r.attempt, key: l.w.key(n),
		began: time.UnixMicro(began), liveUntil: time.UnixMicro(min(deadline, leaseEnd)), leaseEnd: time.UnixMicro(leaseEnd),
	}, nil
}

func (l *ledger) slot(n, endpoint int) *slot { return &l.slots[n*l.w.FanOut+endpoint] }

func (l *ledger) arrive(v *visit, r *request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, tenant, now := l.slot(v.n, v.endpoint), l.w.tenant(v.n), time.Now()
	l.counts.requests++
	if s.attempts == 0 {
		l.counts.arrived++
	}
	if s.accepted {
		l.counts.repeats++
	}
	l.check(l.eventIDs[v.n].matches(digestOf(r.eventID)), v.n, "it was sent under two ids")
	l.check(s.content.matches(digestOf(r.deliveryID+string(r.body))), v.n, "a repeat has another delivery id or body")
	l.check(v.attempt >= 1 && v.attempt <= l.w.Attempts, v.n, "an attempt is beyond the budget")
	if s.attempts&(1<<v.attempt) != 0 {
		l.spare[claim{r.deliveryID, v.attempt}]--
	}
	s.attempts |= 1 << v.attempt
	if tenant == 0 && l.w.RateLimit > 0 {
		l.paced[v.endpoint] = append(l.paced[v.endpoint], now)
	}

	// Caps and order are promised among live leases only.
	if !now.Before(v.liveUntil) {
		l.counts.countLate(v, now)
		return
	}
	at := [2]int{tenant, v.endpoint}
	live := slices.DeleteFunc(l.live[at], func(other *visit) bool { return !now.Before(other.liveUntil) })
	for _, other := range live {
		l.check(other.n != v.n, v.n, "two live leases hold it")
		l.check(v.key == "" || other.key != v.key, v.n, "it is in flight beside another of its key")
	}
	l.live[at] = append(live, v)
	l.check(len(live) < l.w.limit(tenant), v.n, "it exceeds its endpoint's cap")
	if len(live)+1 == l.w.limit(tenant) {
		l.counts.atCap++
	}
	if by := (orderedBy{v.endpoint, v.key}); v.key != "" {
		l.check(v.n >= l.latest[by], v.n, "a later event of its key went first")
		l.latest[by] = v.n
	}
}

func (c *tally) countLate(v *visit, now time.Time) {
	c.late++
	if !now.Before(v.leaseEnd) {
		c.afterLease++
	}
	if !v.began.Before(v.leaseEnd) {
		c.begunAfterLease++
	}
}

func (l *ledger) leave(v *visit, a answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := [2]int{l.w.tenant(v.n), v.endpoint}
	l.live[at] = slices.DeleteFunc(l.live[at], func(other *visit) bool { return other == v })
	if a.accepts() {
		l.slot(v.n, v.endpoint).accepted = true
	}
}
