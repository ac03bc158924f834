package queue

import "time"

// Never is the NotBefore of an endpoint that only an edit can wake.
var Never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Ceil rounds t up to the precision of a store, so that nothing starts early.
func Ceil(t time.Time) time.Time {
	return t.Add(time.Microsecond - 1).Truncate(time.Microsecond).UTC()
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earlier returns the earlier of two times.
func Earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
