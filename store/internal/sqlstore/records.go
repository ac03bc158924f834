package sqlstore

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// recordKeys returns the keys of named records, which all have the empty tenant.
func recordKeys(names ...string) Rows {
	keys := NewRows("tenant, name")
	for _, name := range names {
		keys.Add("", name)
	}
	return keys
}

const recordColumns = "name, expires_at, content"

func readRecord(r Row) store.Record {
	record := store.Record{Name: r.Text()}
	if expiry := r.Int(); expiry != Never {
		record.ExpiresAt = timeOf(expiry)
	}
	record.Value = r.Bytes()
	return record
}

// asRead returns a record as it reads at a time.
func asRead(r store.Record, now time.Time) store.Record {
	if len(r.Value) == 0 || !r.ExpiresAt.IsZero() && !r.ExpiresAt.After(now) {
		return store.Record{Name: r.Name}
	}
	return r
}

func loadRecord(c Session, name string) (record store.Record, now time.Time, err error) {
	record.Name = name
	c.Select(Query{Index: Records, Columns: recordColumns, Keys: recordKeys(name), Row: func(r Row) { record = readRecord(r) }})
	c.ReadClock("", &now)
	err = c.Flush()
	return asRead(record, now), now, err
}

func saveRecord(tx Tx, r store.Record) {
	if len(r.Value) == 0 {
		tx.Delete(Records, recordKeys(r.Name))
		return
	}
	expiry := Never
	if !r.ExpiresAt.IsZero() {
		expiry = r.ExpiresAt.UnixMicro()
	}
	tx.Upsert(Records, recordKeys(r.Name), OneRow("expires_at, content", expiry, r.Value))
}

// Record implements [store.Store].
func (s *Store) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	if req.Apply == nil {
		return read(ctx, s, func(c Session) (store.Record, error) {
			record, _, err := loadRecord(c, req.Name)
			return record, err
		})
	}
	return write(ctx, s, func(tx Tx) (store.Record, error) {
		tx.Lock(Records, recordKeys(req.Name))
		record, now, err := loadRecord(tx, req.Name)
		if err != nil {
			return record, err
		}
		if record, err = req.Apply(now, record); err != nil {
			return record, err
		}
		record.Name = req.Name
		record = asRead(record, now)
		saveRecord(tx, record)
		return record, nil
	})
}

// Records implements [store.Store].
func (s *Store) Records(ctx context.Context, q store.RecordQuery) ([]store.Record, error) {
	return read(ctx, s, func(c Session) ([]store.Record, error) {
		now, err := readClock(c, "")
		if err != nil {
			return nil, err
		}
		return fetch(c, readRecord, Query{
			Index: Records, Columns: recordColumns, Keys: tenantKeys(""),
			Where: SQL("name < ? AND expires_at > ?", q.Prefix+"\x7f", now.UnixMicro()),
			Order: "name", Starts: OneRow("name", max(q.Prefix, next(q.After))), Limit: q.Limit,
		})
	})
}
