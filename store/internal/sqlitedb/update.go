package sqlitedb

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Update implements [store.Store]. SQLite's write lock covers every endpoint.
// The claimed events are read after the commit and on another connection, so
// that large payloads hold up no other write.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	claimed, err := write(ctx, s, func(w *session, now time.Time) ([]int64, error) { return w.update(req, now) })
	if err != nil || len(claimed) == 0 {
		return store.UpdateResult{}, err
	}
	events := make(map[int64]store.Event, len(claimed))
	var e store.Event
	fields := eventFields(&e)
	err = whileBusy(ctx, func() error {
		return eachRow(ctx, s.claimedEvents, []any{list(claimed)}, func(row scanner) error {
			err := row.Scan(fields...)
			events[e.Seq] = e
			return err
		})
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	return store.UpdateResult{Events: events}, nil
}

const claimedEventsSQL = `SELECT ` + eventColumns + ` FROM json_each(?) k CROSS JOIN outhook_events e ON e.seq = k.value`

// update returns the seqs of the events whose deliveries it put in flight.
func (s *session) update(req store.UpdateRequest, now time.Time) (claimed []int64, err error) {
	views, visits := make([]store.View, 0, len(req.Targets)), make([]visit, 0, len(req.Targets))
	for i := range req.Targets {
		row, err := s.endpoint(req.Targets[i].Key)
		if err != nil {
			return nil, err
		}
		if row == nil {
			continue
		}
		v := visit{row: row}
		view, err := s.view(&v, &req.Targets[i], now)
		if err != nil {
			return nil, err
		}
		views, visits = append(views, view), append(visits, v)
	}
	changes, err := sqlstore.Apply(req, now, views)
	if err != nil {
		return nil, err
	}
	for i := range changes {
		if err := s.change(&visits[i], &changes[i], now); err != nil {
			return nil, err
		}
	}
	return sqlstore.Claimed(changes), nil
}

func (s *session) change(v *visit, c *store.Change, now time.Time) error {
	row := v.row
	for i := range c.Deliveries {
		d := &c.Deliveries[i]
		err := s.exec(`UPDATE outhook_deliveries
			SET status = ?, lane = ?, due_at = ?, lease = ?, attempts = ?, last_status = ?, last_error = ?, updated_at = ?, extra = ?
			WHERE seq = ?`,
			string(d.Status), laneOrNull(sqlstore.LaneOf(d.Status, d.OrderingKey)), d.DueAt.UnixMicro(), d.Lease,
			int64(d.Attempts), int64(d.LastStatus), d.LastError, d.UpdatedAt.UnixMicro(), d.Extra, d.Seq)
		if err != nil {
			return err
		}
	}
	keys := v.keysToElect(c.Deliveries)
	for _, key := range keys {
		if err := s.elect(row.ref, key); err != nil {
			return err
		}
	}
	for i := range c.Attempts {
		if err := s.logAttempt(row, &c.Attempts[i]); err != nil {
			return err
		}
	}
	v.advanceHead(c.Deliveries, len(keys) > 0)
	return s.saveEndpoint(row, &c.Endpoint, now)
}

// keysToElect returns the ordering keys that may have lost their head. One that
// was just claimed has it, unless the claim could pass over the old head.
func (v *visit) keysToElect(written []store.Delivery) []string {
	keys := sqlstore.OrderingKeys(written)
	if len(keys) == 0 || v.named {
		return keys
	}
	claimed := map[string]bool{}
	for i := range written {
		if written[i].Status == store.StatusInFlight {
			claimed[written[i].OrderingKey] = true
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return claimed[key] })
}

// elect makes the head of an ordering key eligible, and no other row of it.
func (s *session) elect(endpoint int64, key string) error {
	var firstTwo []sqlstore.Contender
	err := s.each(`SELECT seq, lane, event_seq FROM outhook_deliveries
		WHERE endpoint = ? AND ordering_key = ? AND ordering_key <> '' AND lane IS NOT NULL ORDER BY lane, event_seq LIMIT 2`,
		[]any{endpoint, key}, func(row scanner) error {
			var seq, lane, eventSeq int64
			err := row.Scan(&seq, &lane, &eventSeq)
			firstTwo = append(firstTwo, sqlstore.Contender{Seq: seq, EventSeq: eventSeq, Lane: sqlstore.Lane(lane)})
			return err
		})
	if err != nil {
		return err
	}
	for _, c := range sqlstore.Elect(firstTwo) {
		if err := s.exec(`UPDATE outhook_deliveries SET lane = ? WHERE seq = ?`, int64(c.Lane), c.Seq); err != nil {
			return err
		}
	}
	return nil
}

// logAttempt chooses the seq itself. SQLite would use that of a removed row
// again, and a reader with a cursor would miss the attempt.
func (s *session) logAttempt(to *endpointRow, a *store.Attempt) error {
	last := &s.cache.lastAttempt
	if *last == 0 {
		if err := s.one(`SELECT max(last_attempt, coalesce((SELECT max(seq) FROM outhook_attempts), 0)) FROM outhook_store`, nil, last); err != nil {
			return err
		}
	}
	*last++
	return s.exec(`INSERT INTO outhook_attempts (seq, delivery, endpoint, number, started_at, duration, status, error, extra, response)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		*last, a.DeliverySeq, to.ref, int64(a.Number), a.StartedAt.UnixMicro(), a.Duration.Microseconds(), int64(a.Status), a.Error, a.Extra, a.Response)
}

// saveEndpoint writes e over row, and works out its turn afresh.
func (s *session) saveEndpoint(row *endpointRow, e *store.Endpoint, now time.Time) error {
	if err := s.readHead(row); err != nil {
		return err
	}
	turn := max(e.NotBefore.UnixMicro(), row.head.earliest())
	if turn != row.turn || !e.NotBefore.Equal(row.NotBefore) {
		row.NotBefore, row.turn, row.writtenAt, row.tenant.routing = e.NotBefore, turn, now.UnixMicro(), nil
		err := s.exec(`UPDATE outhook_turns SET not_before = ?, turn = ?, written_at = ? WHERE endpoint = ?`,
			e.NotBefore.UnixMicro(), nullable(turn, noTurn), row.writtenAt, row.ref)
		if err != nil {
			return err
		}
	}
	if sqlstore.SameButNotBefore(&row.Endpoint, e) {
		return nil
	}
	s.cache.charge(row.tenant, len(e.Extra)-len(row.Extra))
	row.Endpoint = *e
	row.Extra = bytes.Clone(e.Extra)
	row.tenant.changed(row)
	return s.exec(`UPDATE outhook_endpoints SET disabled_reason = ?, paused = ?, failures = ?, created_at = ?, deleted_at = ?, extra = ? WHERE ref = ?`,
		e.DisabledReason, e.Paused, e.Failures, e.CreatedAt.UnixMicro(), timeOrNull(e.DeletedAt), e.Extra, row.ref)
}
