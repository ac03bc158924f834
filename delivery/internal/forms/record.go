package forms

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

const (
	// keepTime is how long a record outlives its latest change. It is far longer than
	// a browser keeps a page for Back.
	keepTime = 24 * time.Hour

	maxEntries     = 64
	maxUsed        = 256
	maxRecordBytes = 512 << 10
)

// Store is the part of a store that keeps submissions.
type Store interface {
	Record(context.Context, store.RecordRequest) (store.Record, error)
}

// book is what a ledger's record holds.
type book struct {
	Entries []entry `json:"entries,omitempty"`
	// Used has a digest of each form that has acted.
	Used []string `json:"used,omitempty"`
}

type entry struct {
	ID      string    `json:"id"`
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
	// ActingUntil is set while a node runs the action.
	ActingUntil time.Time `json:"acting_until,omitzero"`
	// Outcome is sealed.
	Outcome []byte `json:"outcome,omitempty"`
	// Tickets has a nonce for each request whose page has not been shown yet.
	Tickets []string `json:"tickets,omitempty"`
	Shown   bool     `json:"shown,omitempty"`
}

// abandoned reports that there is no outcome, and no node is working on one.
func (e *entry) abandoned(now time.Time) bool { return e.Outcome == nil && !e.ActingUntil.After(now) }

func (b *book) find(id string) *entry {
	if i := slices.IndexFunc(b.Entries, func(e entry) bool { return e.ID == id }); i >= 0 {
		return &b.Entries[i]
	}
	return nil
}

func (b *book) expire(now time.Time) {
	b.Entries = slices.DeleteFunc(b.Entries, func(e entry) bool { return !e.Expires.After(now) })
}

// encode drops the oldest of what does not fit.
func (b *book) encode() ([]byte, error) {
	b.Entries, b.Used = latest(b.Entries, maxEntries), latest(b.Used, maxUsed)
	for {
		value, err := json.Marshal(b)
		if err != nil || len(value) <= maxRecordBytes {
			return value, err
		}
		b.Entries = b.Entries[1:]
	}
}

func decode(r store.Record) (b book) {
	_ = json.Unmarshal(r.Value, &b) // a damaged record starts afresh
	return b
}

// A shelf is the record in which a book is stored.
type shelf struct {
	store Store
	name  string
}

func (r shelf) read(ctx context.Context) (book, error) {
	stored, err := r.store.Record(ctx, store.RecordRequest{Name: r.name})
	return decode(stored), err
}

// change rewrites the record under its lock.
func (r shelf) change(ctx context.Context, apply func(now time.Time, b *book) error) error {
	_, err := r.store.Record(ctx, store.RecordRequest{Name: r.name, Apply: func(now time.Time, stored store.Record) (store.Record, error) {
		b := decode(stored)
		b.expire(now)
		if err := apply(now, &b); err != nil {
			return stored, err
		}
		b.expire(now)
		value, err := b.encode()
		return store.Record{Name: r.name, Value: value, ExpiresAt: now.Add(keepTime)}, err
	}})
	return err
}

// FingerprintKey returns a key that all nodes share and that no visitor knows. With it,
// a form can carry the fingerprint of a secret, against which nobody can test guesses.
func FingerprintKey(ctx context.Context, s Store) ([]byte, error) {
	req := store.RecordRequest{Name: "forms/key"}
	r, err := s.Record(ctx, req)
	if err != nil || len(r.Value) > 0 {
		return r.Value, err
	}
	req.Apply = func(_ time.Time, r store.Record) (store.Record, error) {
		if len(r.Value) == 0 {
			r.Value = []byte(rand.Text())
		}
		return r, nil
	}
	r, err = s.Record(ctx, req)
	return r.Value, err
}

func latest[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
