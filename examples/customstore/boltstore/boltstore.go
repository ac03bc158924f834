// Package boltstore is a store in a bbolt file. It gives package kv its transactions,
// and kv does the rest.
package boltstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/outhook/outhook/store/kv"
)

// bucket holds all of the store's keys, so the file can have other data too.
var bucket = []byte("outhook")

// Store is a store for one process.
type Store struct {
	*kv.Store
	db *bolt.DB
}

// Open opens the file at path, and creates it if need be.
func Open(path string) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("boltstore: open %s, which only one process can have open: %w", path, err)
	}
	s := &Store{Store: kv.New(database{db}), db: db}
	err = db.Update(func(tx *bolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists(bucket)
		return err
	})
	if err == nil {
		err = s.upgrade()
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Close waits for calls under way and closes the file.
func (s *Store) Close() error { return s.db.Close() }

// database is a [kv.DB].
type database struct{ db *bolt.DB }

func (d database) View(_ context.Context, f func(kv.Tx) error) error {
	return d.db.View(func(tx *bolt.Tx) error { return f(transaction{tx.Bucket(bucket)}) })
}

func (d database) Update(_ context.Context, f func(kv.Tx) error) error {
	return d.db.Update(func(tx *bolt.Tx) error { return f(transaction{tx.Bucket(bucket)}) })
}

// transaction is a [kv.Tx]. The bucket's own Put and Delete fit as they are.
type transaction struct{ *bolt.Bucket }

func (t transaction) Get(key []byte) ([]byte, error) { return t.Bucket.Get(key), nil }

func (t transaction) Scan(from, to []byte, reverse bool, yield func(key, value []byte) bool) error {
	c := t.Cursor()
	inRange := func(key []byte) bool { return key != nil && bytes.Compare(key, to) < 0 }
	key, value := c.Seek(from)
	if !reverse {
		for inRange(key) && yield(key, value) {
			key, value = c.Next()
		}
		return nil
	}

	lowest := key
	if !inRange(lowest) {
		return nil
	}
	key, value = c.Seek(to)
	if key == nil {
		key, value = c.Last()
	}
	// Prev also returns nil on a page that this transaction has emptied, so the scan
	// ends at the lowest key and not at nil.
	for {
		if inRange(key) && (!yield(key, value) || bytes.Equal(key, lowest)) {
			return nil
		}
		key, value = c.Prev()
	}
}
