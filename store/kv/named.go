package kv

import (
	"context"
	"fmt"

	"github.com/outhook/outhook/store"
)

// Record implements [store.Store].
func (s *Store) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	if req.Apply == nil {
		return read(ctx, s, func(t *txn) store.Record { return t.record(req.Name) })
	}
	return write(ctx, s, func(t *txn) (store.Record, error) {
		current := t.record(req.Name)
		if t.err != nil {
			return current, t.err
		}
		next, err := req.Apply(t.now, current)
		if err != nil {
			return next, err
		}
		if next.Name != req.Name {
			return next, fmt.Errorf("kv: Apply changed the name of record %q", req.Name)
		}
		t.setRecord(next)
		return t.record(req.Name), nil
	})
}

func (t *txn) record(name string) store.Record {
	if r, _ := load(t, recordKey(name), recordForm); t.exists(r) {
		return r
	}
	return store.Record{Name: name}
}

func (t *txn) exists(r store.Record) bool {
	return len(r.Value) > 0 && (r.ExpiresAt.IsZero() || r.ExpiresAt.After(t.now))
}

func (t *txn) setRecord(r store.Record) {
	old, _ := load(t, recordKey(r.Name), recordForm)
	var value []byte
	if t.exists(r) {
		value = encode(t, &r, recordForm)
	}
	if !t.set(recordKey(r.Name), value) {
		return
	}
	if !old.ExpiresAt.IsZero() {
		t.delete(expiryKey(old))
	}
	if t.exists(r) && !r.ExpiresAt.IsZero() {
		save(t, expiryKey(r), &r.Name, text)
	}
}

// Records implements [store.Store].
func (s *Store) Records(ctx context.Context, q store.RecordQuery) ([]store.Record, error) {
	return read(ctx, s, func(t *txn) (found []store.Record) {
		for r := range each(t, under(recordKey(q.Prefix)).startingAt(recordKey(q.After+"\x00")), recordForm) {
			if len(found) >= q.Limit {
				break
			}
			if t.exists(r) {
				found = append(found, r)
			}
		}
		return found
	})
}
