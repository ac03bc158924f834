package memory

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/outhook/outhook/store"
)

// index is a slice kept in the order O. An item must be removed before a
// field that O reads is changed.
type index[T any, O order[T]] []T

// order is a total order: no two items of an index compare as equal.
type order[T any] interface {
	compare(a, b T) int
}

func (x index[T, O]) find(item T) (int, bool) {
	var o O
	return slices.BinarySearchFunc(x, item, o.compare)
}

func (x *index[T, O]) add(item T) {
	i, _ := x.find(item)
	*x = slices.Insert(*x, i, item)
}

// remove takes item out if it is there. It closes the gap from the nearer
// end, so that draining a long queue from the front moves nothing.
func (x *index[T, O]) remove(item T) {
	items := *x
	i, found := items.find(item)
	switch {
	case !found:
	case i < len(items)/2:
		copy(items[1:], items[:i])
		clear(items[:1])
		*x = items[1:]
	default:
		*x = slices.Delete(items, i, i+1)
	}
}

type sequenced interface {
	seq() int64
}

func (e *event) seq() int64    { return e.Seq }
func (d *delivery) seq() int64 { return d.Seq }
func (a *attempt) seq() int64  { return a.Seq }

type bySeq[T sequenced] struct{}

func (bySeq[T]) compare(a, b T) int { return cmp.Compare(a.seq(), b.seq()) }

type byDue struct{}

func (byDue) compare(a, b *delivery) int {
	return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq))
}

type byKey struct{}

func (byKey) compare(a, b *endpoint) int { return compareKeys(a.Key(), b.Key()) }

type byTurn struct{}

func (byTurn) compare(a, b *endpoint) int {
	return cmp.Or(a.turn.Compare(b.turn), compareKeys(a.Key(), b.Key()))
}

func compareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID))
}

// beyond walks items, which are in order of Seq, from just past a cursor. The
// cursor 0 is the start in either direction.
func beyond[T sequenced](items []T, cursor int64, descending bool) iter.Seq2[int, T] {
	if !descending {
		return slices.All(items[sort.Search(len(items), func(i int) bool { return items[i].seq() > cursor }):])
	}
	if cursor != 0 {
		items = items[:sort.Search(len(items), func(i int) bool { return items[i].seq() >= cursor })]
	}
	return slices.Backward(items)
}
