package sqlstore

import (
	"cmp"
	"slices"

	"github.com/outhook/outhook/store"
)

// place is where a row stands in its lane.
type place struct{ due, seq int64 }

// nowhere is the front of an empty lane.
var nowhere = place{due: Never}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.due, other.due), cmp.Compare(p.seq, other.seq))
}

// turn is an endpoint's row of turns. Its parts come from the seldom changed to the often
// changed, so that a write can leave the indexes alone.
type turn struct {
	ref      Ref
	id       string
	standing status
	// at is the endpoint's turn, or any past time while that has come.
	at int64
	progress
	leases []lease
}

// status is the part of a turn that listings filter on.
type status struct {
	// version is that of the endpoint's definition.
	version          int64
	active, disabled bool
	troubledUntil    int64
	// day is that of the usage, or 0 if there is none.
	day int64
}

// progress is the part of a turn that any visit may change.
type progress struct {
	failures, notBefore int64
	// front is the place of the first eligible delivery that has no lease. Reading starts
	// there, past the rows in flight and the index entries that await a vacuum.
	front      place
	attemptSeq int64
	usage      counts
	pace       string
}

const (
	progressColumns = "failures, not_before, first_due, first_seq, attempt_seq, " + countColumns + ", pace, leases"
	changingColumns = "version, active, disabled, troubled_until, day, turn, " + progressColumns
	turnColumns     = "tenant, endpoint, endpoint_id, " + changingColumns
)

func readTurn(r Row) *turn {
	return &turn{
		ref: readRef(r), id: r.Text(),
		standing: status{version: r.Int(), active: r.Int() != 0, disabled: r.Int() != 0, troubledUntil: r.Int(), day: r.Int()},
		at:       r.Int(),
		progress: progress{
			failures: r.Int(), notBefore: r.Int(), front: place{r.Int(), r.Int()}, attemptSeq: r.Int(), usage: readCounts(r), pace: string(r.Bytes()),
		},
		leases: readLeases(r),
	}
}

// values returns those of changingColumns and in_flight.
func (t *turn) values() []any {
	var inFlight int64
	for i := range t.leases {
		inFlight += flag(!t.leases[i].erased)
	}
	return []any{
		t.standing.version, flag(t.standing.active), flag(t.standing.disabled), t.standing.troubledUntil, t.standing.day, t.at,
		t.failures, t.notBefore, t.front.due, t.front.seq, t.attemptSeq,
		t.usage.events, t.usage.succeeded, t.usage.dead, t.usage.attempts, []byte(t.pace), packLeases(t.leases), inFlight,
	}
}

// describe takes what the row holds of an endpoint.
func (t *turn) describe(e *store.Endpoint) {
	t.standing.active = !e.Paused && e.DeletedAt.IsZero()
	t.standing.disabled = e.DisabledReason != ""
	t.standing.troubledUntil = e.TroubledUntil.UnixMicro()
	t.failures = int64(e.Failures)
	t.notBefore = e.NotBefore.UnixMicro()
	t.pace = string(e.Pace)
}

// reschedule works out the turn. One that has come stays as it is, which spares a busy
// endpoint the writing of an index.
func (t *turn) reschedule(now int64) {
	at := t.front.due
	for i := range t.leases {
		at = min(at, t.leases[i].until)
	}
	if at = max(at, t.notBefore); at > now || t.at > now {
		t.at = at
	}
}

// leaseIndex returns the index of each lease, by its delivery's Seq.
func (t *turn) leaseIndex() map[int64]int {
	if len(t.leases) == 0 {
		return nil
	}
	index := make(map[int64]int, len(t.leases))
	for i := range t.leases {
		index[t.leases[i].seq] = i
	}
	return index
}

// leasedKeys counts the leases of each ordering key.
func (t *turn) leasedKeys() map[string]int {
	var keys map[string]int
	for i := range t.leases {
		if key := t.leases[i].key; key != "" {
			if keys == nil {
				keys = map[string]int{}
			}
			keys[key]++
		}
	}
	return keys
}

// leasesInTheWay counts the leases whose rows may lie beyond the front.
func (t *turn) leasesInTheWay() (n int) {
	for i := range t.leases {
		n += int(flag(t.leases[i].compare(t.front) >= 0))
	}
	return n
}

func (t *turn) dropLeases(drop func(lease) bool) { t.leases = slices.DeleteFunc(t.leases, drop) }

// over returns a delivery as its lease has it.
func (l *lease) over(d store.Delivery) store.Delivery {
	d.Status = store.StatusInFlight
	d.DueAt = timeOf(l.until)
	d.Lease = l.token
	d.Attempts = int(l.attempts)
	d.UpdatedAt = timeOf(l.updatedAt)
	return d
}

// leaseOf returns the lease of a delivery in flight, whose row has a place and a key.
func leaseOf(d *store.Delivery, at place, key string) lease {
	return lease{place: at, key: key, token: d.Lease, until: d.DueAt.UnixMicro(), attempts: int64(d.Attempts), updatedAt: d.UpdatedAt.UnixMicro()}
}
