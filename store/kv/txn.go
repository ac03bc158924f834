package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// txn is one run of a transaction. It keeps its first error, after which it reads
// nothing and writes nothing, so err is checked before a callback is shown what was read.
type txn struct {
	tx     Tx
	now    time.Time
	header header
	// stored is the header as the database has it.
	stored header
	err    error
	wrote  bool
	// work counts the keys that were read or written.
	work int
	// reader and writer are reused, to spare allocations.
	reader, writer codec
	// queues are those opened so far. They are saved in the order of opened.
	queues map[store.Key]*queue
	opened []*queue
}

// read returns what body finds in a transaction that does not write.
func read[R any](ctx context.Context, s *Store, body func(*txn) R) (R, error) {
	var res R
	err := transact(ctx, s.db.View, func(t *txn) error {
		t.check(t.header.imported.usable())
		res = body(t)
		return t.err
	})
	return unlessFailed(res, err)
}

// write is [Store.update] for a body that has a result.
func write[R any](ctx context.Context, s *Store, body func(*txn) (R, error)) (R, error) {
	var res R
	err := s.update(ctx, func(t *txn) (err error) {
		res, err = body(t)
		return err
	})
	return unlessFailed(res, err)
}

func unlessFailed[R any](res R, err error) (R, error) {
	if err != nil {
		var none R
		return none, err
	}
	return res, nil
}

// update commits what body writes, unless an import is under way.
func (s *Store) update(ctx context.Context, body func(*txn) error) error {
	return s.commit(ctx, func(t *txn) error {
		t.check(t.header.imported.usable())
		return body(t)
	})
}

// errUnchanged ends a transaction that wrote nothing, since many a database would sync
// its file to commit it.
var errUnchanged = errors.New("kv: nothing to commit")

func (s *Store) commit(ctx context.Context, body func(*txn) error) error {
	err := transact(ctx, s.db.Update, func(t *txn) error {
		if err := body(t); err != nil {
			return cmp.Or(t.err, err)
		}
		for _, q := range t.opened {
			q.save()
		}
		if t.header != t.stored && (t.wrote || t.stored.format != 0) {
			t.saveHeader()
		}
		if t.err == nil && !t.wrote {
			return errUnchanged
		}
		return t.err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// transact runs body in a transaction that begin, a View or an Update, provides.
func transact(ctx context.Context, begin func(context.Context, func(Tx) error) error, body func(*txn) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return begin(ctx, func(tx Tx) error {
		t := &txn{tx: tx, now: time.Now().Truncate(time.Microsecond)}
		stored, found := load(t, headers.key(), headerForm)
		if t.err != nil {
			return t.err
		}
		if found && stored.format != format {
			return fmt.Errorf("kv: the data has format %d, and this release of Outhook knows only format %d", stored.format, format)
		}
		t.stored, t.header = stored, stored
		t.header.format = format
		return body(t)
	})
}

func (t *txn) saveHeader() {
	save(t, headers.key(), &t.header, headerForm)
	t.stored = t.header
}

// nextSeq numbers a record. Every kind keeps up with the clock as events must, which
// lets a listing skip to a time. See [txn.lowestSeq].
func (t *txn) nextSeq() int64 {
	t.header.seq++
	if t.header.seq < store.SeqFloor(t.now) {
		t.header.seq = t.now.UnixMicro()
	}
	return t.header.seq
}

// lowestSeq returns a bound for the Seq and the position of all that was created at or
// after a time. Imported records were numbered without a clock.
func (t *txn) lowestSeq(since time.Time) int64 {
	if !since.After(t.header.importedUntil) {
		return 0
	}
	return store.SeqFloor(since)
}

// maxWork is about how many keys a call touches before it stops short, where it may.
const maxWork = 50_000

func (t *txn) spent() bool { return t.work >= maxWork }

func (t *txn) check(err error) {
	if t.err == nil {
		t.err = err
	}
}

// damaged names only the table, since the rest of a key is the user's data.
func (t *txn) damaged(k key) {
	t.check(fmt.Errorf("kv: a record of table %#02x is damaged or missing", k[0]))
}

// get returns bytes that last only until t is used again.
func (t *txn) get(k key) []byte {
	if t.err != nil {
		return nil
	}
	t.work++
	value, err := t.tx.Get(k)
	if err != nil {
		t.err = fmt.Errorf("kv: get: %w", err)
		return nil
	}
	return value
}

func (t *txn) put(k key, value []byte) {
	if t.err != nil {
		return
	}
	t.work++
	t.wrote = true
	if err := t.tx.Put(k, value); err != nil {
		t.err = fmt.Errorf("kv: put: %w", err)
	}
}

func (t *txn) delete(keys ...key) {
	for _, k := range keys {
		if t.err != nil {
			return
		}
		t.work++
		t.wrote = true
		if err := t.tx.Delete(k); err != nil {
			t.err = fmt.Errorf("kv: delete: %w", err)
		}
	}
}

// bytes returns a copy of what a key holds.
func (t *txn) bytes(k key) []byte { return bytes.Clone(t.get(k)) }

// set makes a key hold a copy of value, or not exist if that is empty. It reports
// whether that was a change.
func (t *txn) set(k key, value []byte) bool {
	switch {
	case bytes.Equal(t.get(k), value):
		return false
	case len(value) == 0:
		t.delete(k)
	default:
		t.put(k, bytes.Clone(value))
	}
	return true
}

// index makes keys lead to a Seq.
func (t *txn) index(seq int64, keys ...key) {
	value := bytes.Clone(encode(t, &seq, number))
	for _, k := range keys {
		t.put(k, value)
	}
}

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
				s.from = append(last, 0)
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
