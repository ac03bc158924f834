package sqlstore

import "github.com/outhook/outhook/store"

// entry is a delivery as its row of the queue or of the outcomes has it. It lacks the
// endpoint's id, what the event has, and any lease.
type entry struct {
	store.Delivery
	endpoint int64
	// lane is 0 for an outcome, which may instead hold an attempt.
	lane       int64
	attemptSeq int64
	attempt    []byte
}

const (
	// deliveryColumns never change, and stateColumns do.
	deliveryColumns = "seq, tenant, endpoint, event_seq, id, ordering_key"
	stateColumns    = "due_at, updated_at, attempts, last_status, body_sum, last_cause, last_error, extra"

	queueColumns   = deliveryColumns + ", lane, " + stateColumns
	outcomeColumns = "seq, tenant, endpoint, status, " + stateColumns + ", attempt_seq, attempt"
	unsentColumns  = "seq, tenant, endpoint, status"
	attemptColumns = "seq, attempt_seq, tenant, endpoint, attempt"
)

func (e *entry) ref() Ref         { return Ref{e.Tenant, e.Seq} }
func (e *entry) endpointRef() Ref { return Ref{e.Tenant, e.endpoint} }
func (e *entry) eventRef() Ref    { return Ref{e.Tenant, e.EventSeq} }
func (e *entry) place() place     { return place{e.DueAt.UnixMicro(), e.Seq} }

func (e *entry) readNumbers(r Row) {
	e.Seq = r.Int()
	e.Tenant = r.Text()
	e.endpoint = r.Int()
}

func (e *entry) readState(r Row) {
	e.DueAt = timeOf(r.Int())
	e.UpdatedAt = timeOf(r.Int())
	e.Attempts = int(r.Int())
	e.LastStatus = int(r.Int())
	e.BodySum = uint32(r.Int())
	e.LastCause = store.Cause(r.Text())
	e.LastError = r.Text()
	e.Extra = r.Bytes()
}

// readFixed reads deliveryColumns.
func readFixed(r Row) *entry {
	e := &entry{}
	e.readNumbers(r)
	e.EventSeq = r.Int()
	e.ID = unpackID(r.Bytes())
	e.OrderingKey = r.Text()
	return e
}

func readQueued(r Row) *entry {
	e := readFixed(r)
	e.Status = store.StatusPending
	e.lane = r.Int()
	e.readState(r)
	return e
}

func readOutcome(r Row) *entry {
	e := &entry{}
	e.readNumbers(r)
	e.Status = statusOf(r.Int())
	e.readState(r)
	e.attemptSeq = r.Int()
	e.attempt = r.Bytes()
	return e
}

// complete gives an outcome what only its row of deliveries has.
func (e *entry) complete(fixed *entry) {
	e.EventSeq = fixed.EventSeq
	e.ID = fixed.ID
	e.OrderingKey = fixed.OrderingKey
}

func addFixed(rows *Rows, d *store.Delivery, endpoint int64) {
	rows.Add(d.Seq, d.Tenant, endpoint, d.EventSeq, PackID(d.ID), d.OrderingKey)
}

func addState(rows *Rows, d *store.Delivery) {
	rows.Add(d.DueAt.UnixMicro(), d.UpdatedAt.UnixMicro(), int64(d.Attempts), int64(d.LastStatus), int64(d.BodySum),
		string(d.LastCause), d.LastError, d.Extra)
}

// newStates gathers new rows of the queue, the outcomes and the attempts.
type newStates struct{ queue, outcomes, unsent, attempts Rows }

var noStates = newStates{NewRows(queueColumns), NewRows(outcomeColumns), NewRows(unsentColumns), NewRows(attemptColumns)}

func (n *newStates) enqueue(d *store.Delivery, endpoint int64) {
	addFixed(&n.queue, d, endpoint)
	n.queue.Add(laneOf(d.OrderingKey))
	addState(&n.queue, d)
}

// finish takes the packed attempt that finished the delivery, if there is one.
func (n *newStates) finish(d *store.Delivery, endpoint, attemptSeq int64, attempt []byte) {
	n.outcomes.Add(d.Seq, d.Tenant, endpoint, statusCode(d.Status))
	addState(&n.outcomes, d)
	n.outcomes.Add(attemptSeq, attempt)
	if d.Status != store.StatusSucceeded {
		n.unsent.Add(d.Seq, d.Tenant, endpoint, statusCode(d.Status))
	}
}

func (n *newStates) log(endpoint Ref, seq, attemptSeq int64, attempt []byte) {
	n.attempts.Add(seq, attemptSeq, endpoint.Tenant, endpoint.N, attempt)
}

func (n *newStates) insert(tx Tx) {
	tx.Insert(Queue, n.queue)
	tx.Insert(Outcomes, n.outcomes)
	tx.Insert(Unsent, n.unsent)
	tx.Insert(Attempts, n.attempts)
}
