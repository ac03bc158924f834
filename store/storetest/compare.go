package storetest

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// same fails unless got equals want in the sense of rule 4: times are the same
// instant, and nil is the same as empty.
func same[T any](s *session, rule int, what string, got, want T) {
	if d := difference(got, want); d != "" {
		s.failf(rule, "%s%s", what, d)
	}
}

// difference describes the first place where got and want differ, starting
// with its path. It is empty if there is none.
func difference[T any](got, want T) string {
	return differ(reflect.ValueOf(got), reflect.ValueOf(want))
}

func differ(got, want reflect.Value) string {
	switch g := got.Interface().(type) {
	case time.Time:
		if w, _ := reflect.TypeAssert[time.Time](want); !g.Equal(w) {
			return fmt.Sprintf(": got %v, want %v", g.UTC(), w.UTC())
		}
		return ""
	case []byte:
		return differBytes(g, want.Bytes())
	case []string, []store.Key:
		// Short lists of names read best whole.
		if n := got.Len() + want.Len(); n > 0 && n <= 60 && !reflect.DeepEqual(g, want.Interface()) {
			return fmt.Sprintf(": got %.80q, want %.80q", g, want.Interface())
		}
	}

	switch got.Kind() {
	case reflect.Struct:
		for i := range got.NumField() {
			if d := differ(got.Field(i), want.Field(i)); d != "" {
				return "." + got.Type().Field(i).Name + d
			}
		}
	case reflect.Slice:
		if got.Len() != want.Len() {
			return fmt.Sprintf(": got %d items, want %d", got.Len(), want.Len())
		}
		for i := range got.Len() {
			if d := differ(got.Index(i), want.Index(i)); d != "" {
				return fmt.Sprintf("[%d]%s", i, d)
			}
		}
	case reflect.String:
		return differBytes([]byte(got.String()), []byte(want.String()))
	default:
		if !got.Equal(want) {
			return fmt.Sprintf(": got %v, want %v", got, want)
		}
	}
	return ""
}

func differBytes(got, want []byte) string {
	const shown = 60
	if bytes.Equal(got, want) {
		return ""
	}
	if max(len(got), len(want)) <= shown {
		return fmt.Sprintf(": got %q, want %q", got, want)
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Sprintf(": got %d bytes, want %d; from byte %d, got %.*q, want %.*q",
		len(got), len(want), at, shown, got[at:], shown, want[at:])
}

// pluck returns one value for each item.
func pluck[T, V any](items []T, value func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

// filter returns the items that match, in a new slice.
func filter[T any](items []T, match func(T) bool) []T {
	var matches []T
	for _, item := range items {
		if match(item) {
			matches = append(matches, item)
		}
	}
	return matches
}

func reversed[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}
