// Package record is the dispatcher's side of what a store keeps for it: the forms of
// the opaque fields and of the named records, their encryption, and a cache of
// decoded endpoints.
//
// Each form is a JSON object, or nothing when all is default. This is stored data.
// Members may be added, with omitzero; none may be renamed or change its meaning.
package record

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
)

// Form is any of the stored forms.
type Form interface {
	Setup | Credentials | Pace | Notices | Delivery | Event | Tenant | Change |
		Creations | Blocks | Erasure | KeysInUse | Policy | Node | Pruning
}

// Decode reads a form.
func Decode[T Form](data []byte) (T, error) {
	if len(data) == 0 {
		return *new(T), nil
	}
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

// DecodeOrZero reads a form that starts afresh if it is damaged.
func DecodeOrZero[T Form](data []byte) T {
	v, err := Decode[T](data)
	if err != nil {
		return *new(T)
	}
	return v
}

// Encode writes a form. It cannot fail: numbers and times are checked on their way in.
func Encode[T Form](v T) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("outhook: encoding a record: " + err.Error())
	}
	if string(data) == "{}" {
		return nil
	}
	return data
}

// Digest stands for a text that is too long, or too secret, to be stored.
func Digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// Now reads the store's clock.
func Now(ctx context.Context, s store.Store) (time.Time, error) {
	ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 1})
	return ready.Now, err
}

// Named is the name of a store's record that has the form T.
type Named[T Form] string

// Read returns the record.
func (n Named[T]) Read(ctx context.Context, s store.Store) (T, error) {
	stored, err := s.Record(ctx, store.RecordRequest{Name: string(n)})
	if err != nil {
		return *new(T), err
	}
	return n.decode(stored)
}

// Edit changes the record under its lock, and returns it. It may call edit more than once.
func (n Named[T]) Edit(ctx context.Context, s store.Store, edit func(now time.Time, v *T) error) (v T, err error) {
	_, err = s.Record(ctx, store.RecordRequest{Name: string(n), Apply: func(now time.Time, stored store.Record) (_ store.Record, err error) {
		if v, err = n.decode(stored); err != nil {
			return stored, err
		}
		err = edit(now, &v)
		stored.Value = Encode(v)
		return stored, err
	}})
	return v, err
}

// Keep replaces the record with one that the store forgets after a time.
func (n Named[T]) Keep(ctx context.Context, s store.Store, v T, lifetime time.Duration) error {
	_, err := s.Record(ctx, store.RecordRequest{Name: string(n), Apply: func(now time.Time, _ store.Record) (store.Record, error) {
		return store.Record{Name: string(n), Value: Encode(v), ExpiresAt: now.Add(lifetime)}, nil
	}})
	return err
}

// Delete removes the record.
func (n Named[T]) Delete(ctx context.Context, s store.Store) error {
	_, err := s.Record(ctx, store.RecordRequest{Name: string(n), Apply: func(time.Time, store.Record) (store.Record, error) {
		return store.Record{Name: string(n)}, nil
	}})
	return err
}

func (n Named[T]) decode(stored store.Record) (T, error) {
	v, err := Decode[T](stored.Value)
	if err != nil {
		return v, fmt.Errorf("the store's record %q cannot be read", string(n))
	}
	return v, nil
}
