package kv_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/outhook/outhook/store/kv"
)

// longestKey is what the README promises for ids of up to 256 bytes.
const longestKey = 515

var errDisk = errors.New("the disk failed")

// strictDB is as awkward as the comments on kv.DB and kv.Tx allow, and panics if the store
// does what they rule out.
type strictDB struct {
	mu sync.Mutex
	// tables has the pairs in order, apart by first byte so that inserting stays quick.
	tables [256][]pair
	// rerun makes each transaction run once in vain.
	rerun bool
	// calls counts the calls of a Tx and the keys that they scan. The one numbered failAt fails.
	calls, failAt int
	commits       int
}

type pair struct{ key, value []byte }

func (db *strictDB) View(_ context.Context, f func(kv.Tx) error) error   { return db.run(f, false) }
func (db *strictDB) Update(_ context.Context, f func(kv.Tx) error) error { return db.run(f, true) }

func (db *strictDB) run(f func(kv.Tx) error, writable bool) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.rerun {
		_ = db.try(f, writable, false) // as after a conflict
	}
	if err := db.try(f, writable, writable); err != nil {
		return fmt.Errorf("transaction: %w", err)
	}
	return nil
}

func (db *strictDB) try(f func(kv.Tx) error, writable, commit bool) error {
	tx := &strictTx{db: db, writable: writable}
	defer func() {
		tx.spoil()
		for _, p := range slices.Backward(tx.undo) {
			db.set(p.key, p.value)
		}
	}()
	err := f(tx)
	if err == nil && commit {
		tx.undo = nil
		db.commits++
	}
	return err
}

func find(pairs []pair, key []byte) (int, bool) {
	return slices.BinarySearchFunc(pairs, key, func(p pair, key []byte) int { return bytes.Compare(p.key, key) })
}

func (db *strictDB) between(from, to []byte) (found []pair) {
	for _, pairs := range db.tables[from[0] : int(to[0])+1] {
		start, _ := find(pairs, from)
		end, _ := find(pairs, to)
		if len(found) == 0 {
			found = pairs[start:end:end]
		} else {
			found = append(found, pairs[start:end]...)
		}
	}
	return found
}

// set deletes for a nil value, and returns the old one.
func (db *strictDB) set(key, value []byte) (old []byte) {
	pairs := db.tables[key[0]]
	i, found := find(pairs, key)
	if found {
		old = pairs[i].value
	}
	switch {
	case found && value == nil:
		pairs = slices.Delete(pairs, i, i+1)
	case found:
		pairs[i].value = value
	case value != nil:
		pairs = slices.Insert(pairs, i, pair{key, value})
	}
	db.tables[key[0]] = pairs
	return old
}

type strictTx struct {
	db                 *strictDB
	writable, scanning bool
	undo               []pair
	lent               [][]byte
}

func (tx *strictTx) lend(b []byte) []byte {
	tx.lent = append(tx.lent, bytes.Clone(b))
	return tx.lent[len(tx.lent)-1]
}

func (tx *strictTx) spoil() {
	for _, b := range tx.lent {
		clear(b)
	}
	tx.lent = tx.lent[:0]
}

func (tx *strictTx) call(key []byte) error {
	if tx.scanning || len(key) == 0 {
		panic("a call during a scan, or with an empty key")
	}
	tx.spoil()
	tx.db.calls++
	if tx.db.calls == tx.db.failAt {
		return errDisk
	}
	return nil
}

func (tx *strictTx) Get(key []byte) ([]byte, error) {
	if err := tx.call(key); err != nil {
		return nil, err
	}
	pairs := tx.db.tables[key[0]]
	if i, found := find(pairs, key); found {
		return tx.lend(pairs[i].value), nil
	}
	return nil, nil
}

func (tx *strictTx) Put(key, value []byte) error {
	if len(value) == 0 || len(key) > longestKey {
		panic(fmt.Sprintf("a value of %d bytes under a key of %d", len(value), len(key)))
	}
	return tx.write(key, value)
}

func (tx *strictTx) Delete(key []byte) error { return tx.write(key, nil) }

func (tx *strictTx) write(key, value []byte) error {
	if !tx.writable {
		panic("a write in a View")
	}
	if err := tx.call(key); err != nil {
		return err
	}
	tx.undo = append(tx.undo, pair{key, tx.db.set(key, value)})
	return nil
}

func (tx *strictTx) Scan(from, to []byte, reverse bool, yield func(key, value []byte) bool) error {
	if err := tx.call(from); err != nil {
		return err
	}
	pairs := tx.db.between(from, to)
	order := slices.All[[]pair]
	if reverse {
		order = slices.Backward[[]pair]
	}
	tx.scanning = true
	for _, p := range order(pairs) {
		tx.db.calls++
		more := yield(tx.lend(p.key), tx.lend(p.value))
		tx.spoil()
		if tx.db.calls == tx.db.failAt {
			return errDisk
		}
		if !more {
			break
		}
	}
	tx.scanning = false
	return nil
}

func (db *strictDB) dump() (lines []string) {
	for _, p := range slices.Concat(db.tables[:]...) {
		lines = append(lines, fmt.Sprintf("%x %x", p.key, p.value))
	}
	return lines
}
