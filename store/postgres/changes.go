package postgres

import (
	"bytes"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// writeChanges returns the statements that store changes, one for each held
// endpoint, and the events of the deliveries that they put in flight.
func writeChanges(now time.Time, held []*locked, changes []store.Change) (statements []statement, claimed []int64) {
	var reopened []int64
	var queued, finished []*store.Delivery
	var attempts []*store.Attempt
	var rewritten, rescheduled []endpointRow
	for i, l := range held {
		c := &changes[i]
		switch row := (endpointRow{&c.Endpoint, &l.floors}); {
		case !bytes.Equal(l.view.Endpoint.Extra, c.Endpoint.Extra):
			rewritten = append(rewritten, row)
		case !l.keepsItsRow(c, now):
			rescheduled = append(rescheduled, row)
		}
		wasFinished := finishedAmong(l.view.Named)
		for j := range c.Deliveries {
			d := &c.Deliveries[j]
			l.note(d)
			if wasFinished[d.Seq] {
				reopened = append(reopened, d.Seq)
			}
			if d.Status.Finished() {
				finished = append(finished, d)
			} else {
				queued = append(queued, d)
			}
			if d.Status == store.StatusInFlight {
				claimed = append(claimed, d.EventSeq)
			}
		}
		for j := range c.Attempts {
			attempts = append(attempts, &c.Attempts[j])
		}
	}

	add := func(rows int, build func() statement) {
		if rows > 0 {
			statements = append(statements, build())
		}
	}
	add(len(reopened), func() statement { return reopen(reopened) })
	add(len(queued), func() statement { return requeue(queued) })
	add(len(finished), func() statement { return finish(finished) })
	add(len(attempts), func() statement { return logAttempts(attempts) })
	statements = append(statements, elect(held)...)
	add(len(rewritten), func() statement { return saveEndpoints(rewritten) })
	add(len(rescheduled), func() statement { return saveTurns(rescheduled) })
	return statements, claimed
}

// keepsItsRow reports a change that leaves the endpoint and its turn as they
// are: it only ends live leases, behind a delivery that is already due.
func (l *locked) keepsItsRow(c *store.Change, now time.Time) bool {
	was := &l.view.Endpoint
	return l.settled && l.target.Due == 0 && len(l.view.Named) == 0 &&
		sqlstore.SameButNotBefore(was, &c.Endpoint) && was.NotBefore.Equal(c.Endpoint.NotBefore) &&
		!slices.ContainsFunc(l.view.InFlight, func(d store.Delivery) bool { return !d.DueAt.After(now) }) &&
		!slices.ContainsFunc(c.Deliveries, func(d store.Delivery) bool { return !d.Status.Finished() || d.OrderingKey != "" })
}

func finishedAmong(ds []store.Delivery) map[int64]bool {
	if len(ds) == 0 {
		return nil
	}
	finished := make(map[int64]bool, len(ds))
	for i := range ds {
		finished[ds[i].Seq] = ds[i].Status.Finished()
	}
	return finished
}

// note keeps the floors and the keys true for a delivery about to be written.
func (l *locked) note(d *store.Delivery) {
	if d.OrderingKey != "" {
		l.keys = append(l.keys, d.OrderingKey)
	}
	if d.Status == store.StatusPending && d.DueAt.Before(l.floors.due) {
		l.floors.due = d.DueAt
	}
	if d.Status == store.StatusInFlight && d.DueAt.Before(l.floors.expiry) {
		l.floors.expiry = d.DueAt
	}
}

// reopen moves finished deliveries back to the queue, to be written there.
func reopen(seqs []int64) statement {
	return stmt(`WITH gone AS (DELETE FROM {schema}outhook_outcomes WHERE seq = ANY ($1::bigint[]))
		INSERT INTO {schema}outhook_queue (lane, `+deliveryColumns+`)
		SELECT 2, `+deliveryColumns+` FROM {schema}outhook_delivery_log WHERE seq = ANY ($1::bigint[])`, seqs)
}

// requeue writes unfinished deliveries. Each row finds its values by position:
// a join could be planned as a pass over the whole queue.
func requeue(ds []*store.Delivery) statement {
	return stmt(`UPDATE {schema}outhook_queue q SET (lane, `+stateColumns+`) = (
			SELECT ($1::smallint[])[i], ($2::text[])[i], ($3::timestamptz[])[i], ($4::bigint[])[i], ($5::bigint[])[i], ($6::bigint[])[i],
				($7::text[])[i], ($8::timestamptz[])[i], ($9::bytea[])[i]
			FROM (SELECT array_position($10::bigint[], q.seq) AS i OFFSET 0) place
		) WHERE seq = ANY ($10::bigint[])`, stateArgs(ds, seqsOf(ds))...)
}

func finish(ds []*store.Delivery) statement {
	return stmt(`WITH gone AS (DELETE FROM {schema}outhook_queue WHERE seq = ANY ($10::bigint[]))
		INSERT INTO {schema}outhook_outcomes (`+stateColumns+`, seq, tenant, endpoint_id)
		SELECT `+stateColumns+`, seq, tenant, endpoint_id
		FROM unnest(`+stateArrays+`, $10::bigint[], $11::text[], $12::text[]) u (lane, `+stateColumns+`, seq, tenant, endpoint_id)`,
		stateArgs(ds, seqsOf(ds),
			column(ds, func(d *store.Delivery) string { return d.Tenant }),
			column(ds, func(d *store.Delivery) string { return d.EndpointID }),
		)...)
}

func logAttempts(as []*store.Attempt) statement {
	return stmt(`INSERT INTO {schema}outhook_attempts (delivery_seq, delivery_id, tenant, endpoint_id, number, started_at, duration, status, error, extra, response)
		SELECT * FROM unnest($1::bigint[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::timestamptz[], $7::bigint[], $8::bigint[], $9::text[], $10::bytea[], $11::bytea[])`,
		column(as, func(a *store.Attempt) int64 { return a.DeliverySeq }),
		column(as, func(a *store.Attempt) string { return a.DeliveryID }),
		column(as, func(a *store.Attempt) string { return a.Tenant }),
		column(as, func(a *store.Attempt) string { return a.EndpointID }),
		column(as, func(a *store.Attempt) int64 { return int64(a.Number) }),
		column(as, func(a *store.Attempt) time.Time { return a.StartedAt }),
		column(as, func(a *store.Attempt) int64 { return a.Duration.Microseconds() }),
		column(as, func(a *store.Attempt) int64 { return int64(a.Status) }),
		column(as, func(a *store.Attempt) string { return a.Error }),
		column(as, func(a *store.Attempt) []byte { return a.Extra }),
		column(as, func(a *store.Attempt) []byte { return a.Response }),
	)
}

func loadEvents(seqs []int64, into map[int64]store.Event) statement {
	slices.Sort(seqs)
	var e store.Event
	fields := eventFields(&e)
	return stmt(`SELECT `+eventColumns+` FROM {schema}outhook_events e WHERE seq = ANY ($1::bigint[])`, slices.Compact(seqs)).each(func(row scanner) error {
		e = store.Event{}
		err := row.Scan(fields...)
		into[e.Seq] = e
		return err
	})
}
