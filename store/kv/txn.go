package kv

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
)

// txn is one run of a transaction. It keeps its first error, after which it reads
// nothing and writes nothing, so err is checked before a callback is shown what was read.
type txn struct {
	tx     Tx
	now    time.Time
	header header
	// stored is the header before any change. A blank database has none yet.
	stored header
	blank  bool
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
		if err := t.header.imported.usable(); err != nil {
			return err
		}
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
		if t.header != t.stored || t.wrote && t.blank {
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
		stored.format = format
		t.stored, t.header, t.blank = stored, stored, !found
		return body(t)
	})
}

func (t *txn) saveHeader() {
	save(t, headers.key(), &t.header, headerForm)
	t.stored, t.blank = t.header, false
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
