package boltstore

// This file converts what the example wrote before it was built on package kv. A new
// store has no need of it.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/kv"
	"github.com/outhook/outhook/store/upgrade"
)

// The old layout had every record in one bucket, as JSON, and indexes that kv makes anew.
var (
	oldRecords = []byte("records")
	oldIndexes = []string{
		"endpoints", "turns", "events", "feeds", "events by id", "events by idempotency key", "deliveries",
		"deliveries by tenant", "deliveries by endpoint", "deliveries by event", "deliveries by id",
		"deliveries by status", "lanes", "eligible", "attempts by endpoint", "attempts by delivery",
	}
	// aside holds oldRecords during the import, where an old program cannot change them.
	aside = []byte("outhook upgrade")
)

// These bound a batch, and so the memory that an upgrade needs.
const (
	batchRecords = 1000
	batchBytes   = 8 << 20
)

// upgrade imports the old records, if there are any. It can be killed at any point.
func (s *Store) upgrade() error {
	var found bool
	err := s.db.Update(func(tx *bolt.Tx) error {
		err := setAside(tx)
		found = tx.Bucket(aside) != nil
		return err
	})
	if err != nil || !found {
		return err
	}
	if err := s.Import(context.Background(), s.readOld); err != nil {
		return fmt.Errorf("boltstore: upgrade: %w", err)
	}
	return s.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(aside) })
}

func setAside(tx *bolt.Tx) error {
	if isEmpty(tx.Bucket(oldRecords)) {
		return nil
	}
	if tx.Bucket(aside) != nil || !isEmpty(tx.Bucket(bucket)) {
		return fmt.Errorf("boltstore: an old program has written to this file since its upgrade; delete the bucket %q to discard what it wrote", oldRecords)
	}
	for _, name := range oldIndexes {
		if err := tx.DeleteBucket([]byte(name)); err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return err
		}
	}
	parent, err := tx.CreateBucket(aside)
	if err != nil {
		return err
	}
	return tx.MoveBucket(oldRecords, nil, parent)
}

func isEmpty(b *bolt.Bucket) bool {
	if b == nil {
		return true
	}
	key, _ := b.Cursor().First()
	return key == nil
}

// readOld reads a batch in the order of the old keys, which is the order that kv needs:
// endpoints come first, and events, deliveries and attempts last, by Seq.
func (s *Store) readOld(from string) (kv.Batch, error) {
	b := kv.Batch{Removed: map[string]store.Removed{}}
	err := s.db.View(func(tx *bolt.Tx) error {
		old := tx.Bucket(aside).Bucket(oldRecords)
		b.LastSeq = int64(old.Sequence())
		c := old.Cursor()
		key, value := c.Seek([]byte(from))
		for count, size := 0, 0; key != nil && count < batchRecords && size < batchBytes; count++ {
			if err := convert(&b, string(key), value); err != nil {
				return fmt.Errorf("the record %q: %w", key, err)
			}
			size += len(value)
			key, value = c.Next()
		}
		b.Next = string(key)
		return nil
	})
	return b, err
}

// convert adds an old record to a batch. Its key is a Seq, or else a kind and some names,
// each of which ends in NUL.
func convert(b *kv.Batch, key string, value []byte) error {
	kind, tenant, _ := strings.Cut(strings.TrimSuffix(key, "\x00"), "\x00")
	switch kind {
	case "endpoint":
		return decode(value, func(e store.Endpoint) { b.Endpoints = append(b.Endpoints, upgrade.Endpoint(e)) })
	case "removed":
		return decode(value, func(r store.Removed) { b.Removed[tenant] = r })
	case "store":
		return decode(value, func(s store.Settings) { b.Records = append(b.Records, upgrade.StoreWide(s)) })
	case "settings":
		return decode(value, func(s store.Settings) {
			if settings, record, ok := upgrade.Tenant(tenant, s); ok {
				b.Tenants = append(b.Tenants, store.Tenant{ID: tenant, Settings: settings})
			} else {
				b.Records = append(b.Records, record)
			}
		})
	}

	var parent struct{ EventSeq, DeliverySeq int64 }
	switch err := json.Unmarshal(value, &parent); {
	case err != nil:
		return err
	case parent.DeliverySeq != 0:
		return decode(value, func(a store.Attempt) { b.Attempts = append(b.Attempts, upgrade.Attempt(a)) })
	case parent.EventSeq != 0:
		return decode(value, func(d store.Delivery) { b.Deliveries = append(b.Deliveries, upgrade.Delivery(d)) })
	default:
		return decode(value, func(e store.Event) {
			b.Events = append(b.Events, store.FeedEvent{Event: upgrade.Event(e), Position: e.Seq})
		})
	}
}

func decode[T any](value []byte, use func(T)) error {
	var record T
	if err := json.Unmarshal(value, &record); err != nil {
		return err
	}
	use(record)
	return nil
}
