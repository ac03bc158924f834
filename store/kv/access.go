package kv

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"slices"
)

// The functions in this file read and write whole records, by their forms.

// encode returns bytes that last only until the next encode.
func encode[T any](t *txn, record *T, f form[T]) []byte {
	t.writer.data = t.writer.data[:0]
	f(&t.writer, record)
	return t.writer.data
}

func decode[T any](t *txn, k key, value []byte, record *T, f form[T]) {
	t.reader = codec{data: value, reading: true}
	f(&t.reader, record)
	if t.reader.damaged || len(t.reader.data) > 0 {
		t.damaged(k)
	}
}

func save[T any](t *txn, k key, record *T, f form[T]) { t.put(k, bytes.Clone(encode(t, record, f))) }

// load returns a record, or the zero value if there is none.
func load[T any](t *txn, k key, f form[T]) (T, bool) {
	value := t.get(k)
	if value == nil {
		var none T
		return none, false
	}
	var record T
	decode(t, k, value, &record, f)
	return record, t.err == nil
}

// need returns a record that another one refers to.
func need[T any](t *txn, k key, f form[T]) T {
	record, found := load(t, k, f)
	if !found {
		t.damaged(k)
	}
	return record
}

// scan shows yield the keys of a span. It must not use the database.
func (t *txn) scan(s span, yield func(k, value []byte) bool) {
	if t.err != nil || bytes.Compare(s.from, s.to) >= 0 {
		return
	}
	t.work++
	if err := t.tx.Scan(s.from, s.to, s.reverse, yield); err != nil {
		t.check(fmt.Errorf("kv: scan: %w", err))
	}
}

// all is the limit that takes every record.
const all = math.MaxInt

// collect returns the first records of a span.
func collect[T any](t *txn, s span, limit int, f form[T]) []T {
	found, _ := split(t, s, limit, f)
	return found
}

// split returns the first records of a span, and if they reach the limit, the last key.
func split[T any](t *txn, s span, limit int, f form[T]) (found []T, last key) {
	if limit <= 0 {
		return nil, nil
	}
	t.scan(s, func(k, value []byte) bool {
		var record T
		found = append(found, record)
		decode(t, k, value, &found[len(found)-1], f)
		if len(found) == limit {
			last = slices.Clone(k)
		}
		return last == nil
	})
	if t.err != nil {
		return nil, nil
	}
	t.work += len(found)
	return found, last
}

// first returns the first record of a span, or the zero value if there is none.
func first[T any](t *txn, s span, f form[T]) (record T) {
	t.scan(s, func(k, value []byte) bool {
		decode(t, k, value, &record, f)
		return false
	})
	return record
}

func (t *txn) isEmpty(s span) bool {
	empty := true
	t.scan(s, func(_, _ []byte) bool {
		empty = false
		return false
	})
	return empty
}

// each yields the records of a span. It reads a few ahead and ends its scan before it
// yields them, so the loop may use the database, and may delete what it is given.
func each[T any](t *txn, s span, f form[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for ahead := 4; ; ahead = min(2*ahead, 64) {
			found, last := split(t, s, ahead, f)
			for _, record := range found {
				if !yield(record) || t.err != nil {
					return
				}
			}
			switch {
			case last == nil:
				return
			case s.reverse:
				s.to = last
			default:
				s.from = slices.Concat(last, key{0})
			}
		}
	}
}

// seqs returns the first Seqs of an index.
func (t *txn) seqs(s span, limit int) []int64 { return collect[int64](t, s, limit, number) }

// page sorts Seqs and returns the first of those that follow a listing's cursor.
func page(seqs []int64, after int64, descending bool, limit int) []int64 {
	slices.Sort(seqs)
	if descending {
		slices.Reverse(seqs)
	}
	seqs = slices.DeleteFunc(seqs, func(seq int64) bool {
		if descending {
			return after != 0 && seq >= after
		}
		return seq <= after
	})
	return seqs[:max(0, min(limit, len(seqs)))]
}
