package kv

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// key is a key of the database, or the beginning of some. Keys sort as their parts do.
// Like append, the methods may reuse k's memory, so a key is extended only once.
type key []byte

// table is the first byte of a key.
type table byte

func (t table) key() key { return append(make(key, 0, 48), byte(t)) }

func (k key) num(n int64) key { return binary.BigEndian.AppendUint64(k, uint64(n)^1<<63) }

func (k key) time(t time.Time) key { return k.num(t.UnixMicro()) }

// text adds a string whose order matters, and ends it with NUL. A stored string has no
// NUL, and one in a query becomes a byte that UTF-8 never has, so it matches nothing.
func (k key) text(s string) key {
	return append(append(k, strings.ReplaceAll(s, "\x00", "\xfe")...), 0)
}

// longestName is the length beyond which a name is hashed. A UUID with a prefix fits.
const longestName = 48

// name adds a string that is only compared for equality, in a bounded length.
func (k key) name(s string) key {
	if len(s) <= longestName {
		return k.text(s)
	}
	sum := sha256.Sum256([]byte(s))
	return append(append(k, 0xff), sum[:]...)
}

func (k key) endpoint(e store.Key) key { return k.name(e.Tenant).name(e.ID) }

func (k key) label(l store.Label) key { return k.name(l.Name).name(l.Value) }

func (k key) status(s store.Status) key { return append(k, byte(placeOf(s))) }

// past returns the lowest key above all that begin with k.
func (k key) past() key {
	for k[len(k)-1] == 0xff {
		k = k[:len(k)-1]
	}
	next := slices.Clone(k)
	next[len(next)-1]++
	return next
}

// span is the keys to scan: from <= key < to, all of which begin with prefix.
type span struct {
	prefix, from, to key
	reverse          bool
}

func under(prefix key) span { return span{prefix: prefix, from: prefix, to: prefix.past()} }

func (s span) backwards() span {
	s.reverse = true
	return s
}

func (s span) startingAt(k key) span {
	if bytes.Compare(k, s.from) > 0 {
		s.from = k
	}
	return s
}

func (s span) endingBefore(k key) span {
	if bytes.Compare(k, s.to) < 0 {
		s.to = k
	}
	return s
}

// The methods below bound the number or the time that follows the prefix.

func (s span) at(n int64) key { return slices.Clip(s.prefix).num(n) }

func (s span) atLeast(n int64) span { return s.startingAt(s.at(n)) }
func (s span) above(n int64) span   { return s.startingAt(s.at(n).past()) }
func (s span) atMost(n int64) span  { return s.endingBefore(s.at(n).past()) }
func (s span) below(n int64) span   { return s.endingBefore(s.at(n)) }

func (s span) through(t time.Time) span { return s.atMost(t.UnixMicro()) }

// page is what follows a listing's cursor, of which zero is the start.
func (s span) page(after int64, descending bool) span {
	switch {
	case !descending:
		return s.above(after)
	case after == 0:
		return s.backwards()
	default:
		return s.below(after).backwards()
	}
}
