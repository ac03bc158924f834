package kv

import (
	"bytes"
	"encoding/binary"
	"time"
)

// codec writes fields to data, or reads them from it. One function for each kind of
// record serves both ways, so the two cannot disagree.
type codec struct {
	data    []byte
	reading bool
	// damaged is set by a read that finds no such field.
	damaged bool
}

// form passes each field of a T to a codec.
type form[T any] func(*codec, *T)

func number[N ~int | ~int64 | ~uint32](c *codec, n *N) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.damaged = true
		return
	}
	*n = N(value)
	c.data = c.data[size:]
}

// length codes how many things follow, each of which takes a byte or more.
func length(c *codec, n int) int {
	number(c, &n)
	if c.reading && (c.damaged || n < 0 || n > len(c.data)) {
		c.damaged = true
		return 0
	}
	return n
}

func (c *codec) take(n int) []byte {
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func text[S ~string](c *codec, s *S) {
	n := length(c, len(*s))
	if c.reading {
		*s = S(c.take(n))
	} else {
		c.data = append(c.data, *s...)
	}
}

func blob(c *codec, b *[]byte) {
	n := length(c, len(*b))
	if !c.reading {
		c.data = append(c.data, *b...)
	} else if n > 0 {
		*b = bytes.Clone(c.take(n))
	}
}

func flag(c *codec, b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(c, &n)
	if c.reading {
		*b = n != 0
	}
}

// yearOne is the zero time. Counting from it makes that take one byte.
var yearOne = time.Time{}.UnixMicro()

func instant(c *codec, t *time.Time) {
	micros := t.UnixMicro() - yearOne
	number(c, &micros)
	if c.reading && micros != 0 {
		*t = time.UnixMicro(micros + yearOne)
	}
}

func list[T any](c *codec, items *[]T, f form[T]) {
	n := length(c, len(*items))
	if c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		f(c, &(*items)[i])
	}
}
