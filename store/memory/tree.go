package memory

import (
	"bytes"
	"slices"
)

// fanout is how many entries make a node split.
const fanout = 32

// tree is a B+ tree, of which the zero value is empty. A node goes when it is empty, and
// is never merged: a queue empties its nodes from one end.
type tree struct {
	root node
}

type pair struct {
	key, value []byte
}

// node is a leaf if it has no children. Otherwise pairs has no values, and the key of
// pairs[i] is above all under children[i] and not above any under children[i+1].
type node struct {
	pairs    []pair
	children []*node
}

func (n *node) leaf() bool { return len(n.children) == 0 }

// search returns the place of the first pair whose key is not below key.
func (n *node) search(key []byte) (int, bool) {
	low, high := 0, len(n.pairs)
	for low < high {
		middle := (low + high) / 2
		switch order := bytes.Compare(n.pairs[middle].key, key); {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return low, false
}

// child returns the place of the child where key belongs.
func (n *node) child(key []byte) int {
	i, found := n.search(key)
	if found {
		return i + 1
	}
	return i
}

// get, put and delete return the value that key had, or nil.

func (t *tree) get(key []byte) []byte {
	n := &t.root
	for !n.leaf() {
		n = n.children[n.child(key)]
	}
	if i, found := n.search(key); found {
		return n.pairs[i].value
	}
	return nil
}

func (t *tree) put(key, value []byte) []byte {
	old := t.root.put(key, value)
	if len(t.root.pairs) == fanout {
		t.root = node{children: []*node{new(t.root)}}
		t.root.split(0)
	}
	return old
}

func (t *tree) delete(key []byte) []byte {
	old := t.root.delete(key)
	for len(t.root.children) == 1 {
		t.root = *t.root.children[0]
	}
	return old
}

func (n *node) put(key, value []byte) []byte {
	if !n.leaf() {
		i := n.child(key)
		old := n.children[i].put(key, value)
		if len(n.children[i].pairs) == fanout {
			n.split(i)
		}
		return old
	}
	i, found := n.search(key)
	if !found {
		n.pairs = slices.Insert(n.pairs, i, pair{key, value})
		return nil
	}
	old := n.pairs[i].value
	n.pairs[i].value = value
	return old
}

// split halves a child. The upper half keeps the spare room, since most keys rise.
func (n *node) split(i int) {
	const half = fanout / 2
	upper := n.children[i]
	lower := &node{pairs: slices.Clone(upper.pairs[:half])}
	divider := pair{key: upper.pairs[half].key}
	if upper.leaf() {
		upper.pairs = slices.Delete(upper.pairs, 0, half)
	} else {
		lower.children = slices.Clone(upper.children[:half+1])
		upper.children = slices.Delete(upper.children, 0, half+1)
		upper.pairs = slices.Delete(upper.pairs, 0, half+1)
	}
	n.pairs = slices.Insert(n.pairs, i, divider)
	n.children = slices.Insert(n.children, i, lower)
}

func (n *node) delete(key []byte) []byte {
	if n.leaf() {
		i, found := n.search(key)
		if !found {
			return nil
		}
		old := n.pairs[i].value
		n.pairs = slices.Delete(n.pairs, i, i+1)
		return old
	}
	i := n.child(key)
	child := n.children[i]
	old := child.delete(key)
	if child.leaf() && len(child.pairs) == 0 {
		n.children = slices.Delete(n.children, i, i+1)
		if len(n.pairs) > 0 {
			divider := max(i-1, 0)
			n.pairs = slices.Delete(n.pairs, divider, divider+1)
		}
	}
	return old
}

func (t *tree) scan(from, to []byte, reverse bool, yield func(key, value []byte) bool) {
	if reverse {
		t.root.descend(from, to, yield)
	} else {
		t.root.ascend(from, to, yield)
	}
}

// ascend and descend report whether the scan goes on.

func (n *node) ascend(from, to []byte, yield func(key, value []byte) bool) bool {
	if !n.leaf() {
		for _, child := range n.children[n.child(from):] {
			if !child.ascend(from, to, yield) {
				return false
			}
		}
		return true
	}
	start, _ := n.search(from)
	for _, p := range n.pairs[start:] {
		if bytes.Compare(p.key, to) >= 0 || !yield(p.key, p.value) {
			return false
		}
	}
	return true
}

func (n *node) descend(from, to []byte, yield func(key, value []byte) bool) bool {
	end, _ := n.search(to)
	if !n.leaf() {
		for _, child := range slices.Backward(n.children[:end+1]) {
			if !child.descend(from, to, yield) {
				return false
			}
		}
		return true
	}
	for _, p := range slices.Backward(n.pairs[:end]) {
		if bytes.Compare(p.key, from) < 0 || !yield(p.key, p.value) {
			return false
		}
	}
	return true
}
