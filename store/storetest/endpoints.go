package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var endpointChecks = []check{
	{15, "concurrent PutEndpoints count exactly", concurrentPuts},
	{15, "concurrent Settings and Record calls lose nothing", concurrentSettings},
	{15, "a record exists while it has a value and has not expired", recordLife},
}

// existing returns what is stored under a key, deleted or not: one endpoint or
// none.
func (s *session) existing(key store.Key) []store.Endpoint {
	if e := s.slot(key).Existing; e != nil {
		return []store.Endpoint{*e}
	}
	return nil
}

// countInSlot returns a Build that raises Failures, from 0 in an empty slot.
func countInSlot(key store.Key) func(store.Slot) (store.Endpoint, []store.TrailEntry, error) {
	return func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		dawdle()
		e := endpointAt(key)
		if slot.Existing != nil {
			e = *slot.Existing
		}
		e.Failures++
		return e, nil, nil
	}
}

func concurrentPuts(s *session) {
	const callers, tenants, allowed = 8, 3, 5
	for n := range tenants {
		tenant := fmt.Sprint("capped", n)
		s.each(callers, func(i int) {
			key := store.Key{Tenant: tenant, ID: fmt.Sprint("ep", i)}
			err := s.store.PutEndpoint(s.ctx, store.PutEndpointRequest{Key: key, Count: true, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
				dawdle()
				if slot.Count >= allowed {
					return store.Endpoint{}, nil, errRefused
				}
				return store.Endpoint{Tenant: key.Tenant, ID: key.ID, Extra: fmt.Append(nil, slot.Count)}, nil, nil
			}})
			if !errors.Is(err, errRefused) {
				s.must("PutEndpoint", err)
			}
		})
		seen := pluck(s.endpoints(store.EndpointQuery{Tenant: tenant}), func(e store.Endpoint) string { return string(e.Extra) })
		slices.Sort(seen)
		same(s, 15, "the Slot.Count that each endpoint saw, with room for 5", seen, []string{"0", "1", "2", "3", "4"})

		// At first there is no row to lock.
		key := store.Key{Tenant: fmt.Sprint("fresh", n), ID: "a"}
		s.each(callers, func(int) {
			s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, store.PutEndpointRequest{Key: key, Build: countInSlot(key)}))
		})
		same(s, 15, "Failures, which each PutEndpoint raised by one", s.view(store.Target{Key: key}).Endpoint.Failures, callers)
	}
}

func concurrentSettings(s *session) {
	const callers, rounds = 5, 3
	grown := func(b []byte) []byte {
		dawdle()
		return slices.Concat(b, []byte("+"))
	}
	// At first there is no row to lock, or one that has expired.
	s.record(recordRequest(store.Record{Name: "expired", Value: []byte("old"), ExpiresAt: past(0)}))
	for _, name := range []string{acme, "expired"} {
		s.each(callers, func(int) {
			for range rounds {
				s.settings(store.SettingsRequest{Tenant: name, Apply: func(_ time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
					return store.Settings{Extra: grown(old.Extra)}, nil, nil
				}})
			}
		})
		s.each(callers, func(int) {
			for range rounds {
				s.record(store.RecordRequest{Name: name, Apply: func(_ time.Time, old store.Record) (store.Record, error) {
					return store.Record{Name: name, Value: grown(old.Value)}, nil
				}})
			}
		})
		same(s, 15, "the length of Extra, which each call raised by one", len(s.settings(store.SettingsRequest{Tenant: name}).Extra), callers*rounds)
		same(s, 15, "the length of Value, which each call raised by one", len(s.record(store.RecordRequest{Name: name}).Value), callers*rounds)
	}
}

func recordLife(s *session) {
	const name = "policy"
	absent := store.Record{Name: name}
	stands := func(when string, want store.Record) {
		same(s, 15, when+", the record", s.record(store.RecordRequest{Name: name}), want)
		same(s, 16, when+", Records", s.records(store.RecordQuery{}), filter([]store.Record{want}, func(r store.Record) bool { return len(r.Value) > 0 }))
	}
	stands("at first", absent)

	want := absent
	for _, c := range []struct {
		value   string
		expires time.Time
		exists  bool
	}{
		{"first", future(0), true}, {"for ever", time.Time{}, true}, {"", future(0), false},
		{"back", future(1), true}, {"expired", past(0), false}, {"again", time.Time{}, true},
	} {
		next, seen := store.Record{Name: name, Value: []byte(c.value), ExpiresAt: c.expires}, store.Record{}
		got := s.record(store.RecordRequest{Name: name, Apply: func(_ time.Time, old store.Record) (store.Record, error) {
			seen = old
			return next, nil
		}})
		same(s, 15, "what Record's Apply is given", seen, want)
		want = absent
		if c.exists {
			want = next
		}
		when := fmt.Sprintf("with Value %q and ExpiresAt %v", c.value, c.expires)
		same(s, 15, when+", what Record returns", got, want)
		stands(when, want)
	}

	soon := s.now().Add(20 * time.Millisecond)
	s.record(recordRequest(store.Record{Name: name, Value: []byte("brief"), ExpiresAt: soon}))
	if s.await(soon) {
		stands("once ExpiresAt has come", absent)
	}
}
