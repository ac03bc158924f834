// Package kv is a whole [store.Store] on any ordered, transactional key-value
// database. To use one, implement [DB] and [Tx] for it.
package kv

import (
	"context"

	"github.com/outhook/outhook/store"
)

// DB is a database whose keys all belong to one [Store]. Either method may run f
// again after a conflict. It returns f's error, wrapped or not.
type DB interface {
	// View runs f, which does not write, on one state of the database that has
	// every Update that had returned before View began.
	View(ctx context.Context, f func(Tx) error) error
	// Update runs f as if no other Update ran at the same time. What f writes is
	// atomic, and durable once Update returns nil. An error from f undoes it.
	Update(ctx context.Context, f func(Tx) error) error
}

// Tx is a transaction, which sees its own writes. Keys compare as bytes.
//
// The store never passes an empty key or value, and never changes one that it has
// passed, so a Tx may keep them. What a Tx gives to the store need only last until
// the next call of the Tx, or until yield returns.
type Tx interface {
	// Get returns nil if there is no such key.
	Get(key []byte) ([]byte, error)
	Put(key, value []byte) error
	// Delete does nothing if there is no such key.
	Delete(key []byte) error
	// Scan visits from <= key < to, from the highest if reverse is set, until yield
	// returns false. Neither bound is nil, and yield does not call the Tx.
	Scan(from, to []byte, reverse bool, yield func(key, value []byte) bool) error
}

// Store is a [store.Store] in a [DB]. Each call is one transaction, and takes its
// time from the clock of the process.
//
// It refuses a callback's result that breaks the contract, such as a delivery that
// was not in the view, and then stores nothing.
type Store struct {
	db     DB
	routes routeCache
}

var _ interface {
	store.Store
	store.Pinger
} = (*Store)(nil)

// New returns the store that db holds, which is empty if db is. It does no I/O.
func New(db DB) *Store { return &Store{db: db} }

// Ping implements [store.Pinger], by committing a write.
func (s *Store) Ping(ctx context.Context) error {
	return s.update(ctx, func(t *txn) error {
		t.saveHeader()
		return nil
	})
}
