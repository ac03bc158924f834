// Package memory is a [store.Store] that keeps everything in the process. It suits
// tests, since nothing in it outlives the process.
//
// It starts no goroutines and takes its time from [time.Now], so it works in a
// testing/synctest bubble.
package memory

import (
	"context"
	"slices"
	"sync"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/kv"
)

// Store is a [store.Store] in memory. Use [New] to make one.
type Store struct {
	*kv.Store
}

var _ interface {
	store.Store
	store.Pinger
} = (*Store)(nil)

// New returns an empty store.
func New() *Store { return &Store{kv.New(&db{})} }

// db is a [kv.DB], and is its own [kv.Tx]. An Update changes the tree in place.
type db struct {
	mu   sync.RWMutex
	tree tree
	// undo is what the Update under way has overwritten: nil for a key that did not exist.
	undo []pair
}

func (d *db) View(_ context.Context, f func(kv.Tx) error) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return f(d)
}

func (d *db) Update(_ context.Context, f func(kv.Tx) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.rollBack() // Also if f panics.
	if err := f(d); err != nil {
		return err
	}
	d.forget()
	return nil
}

func (d *db) rollBack() {
	for _, p := range slices.Backward(d.undo) {
		if p.value == nil {
			d.tree.delete(p.key)
		} else {
			d.tree.put(p.key, p.value)
		}
	}
	d.forget()
}

func (d *db) forget() {
	clear(d.undo)
	d.undo = d.undo[:0]
}

func (d *db) Get(key []byte) ([]byte, error) { return d.tree.get(key), nil }

func (d *db) Put(key, value []byte) error {
	d.undo = append(d.undo, pair{key, d.tree.put(key, value)})
	return nil
}

func (d *db) Delete(key []byte) error {
	d.undo = append(d.undo, pair{key, d.tree.delete(key)})
	return nil
}

func (d *db) Scan(from, to []byte, reverse bool, yield func(key, value []byte) bool) error {
	d.tree.scan(from, to, reverse, yield)
	return nil
}
