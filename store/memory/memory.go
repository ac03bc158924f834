// Package memory is a [store.Store] that keeps everything in the process. It
// suits tests, and it is the reference to read beside the store's rules.
//
// It starts no goroutines and takes its time from [time.Now], so it works in
// a testing/synctest bubble. Nothing in it outlives the process.
package memory

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/outhook/outhook/store"
)

// Store is a [store.Store] in memory. Use [New] to make one.
type Store struct {
	// mu is held for the whole of each call. A write runs its callbacks and
	// checks their results before it changes anything, so it needs no undo.
	mu sync.Mutex
	// seq is the last Seq given to a record of any kind.
	seq        int64
	settings   store.Settings
	tenants    map[string]*tenant
	endpoints  index[*endpoint, byKey]
	turns      index[*endpoint, byTurn]
	events     index[*event, bySeq[*event]]
	labelled   map[store.Label]index[*event, bySeq[*event]]
	names      map[name]*event
	deliveries index[*delivery, bySeq[*delivery]]
}

var _ interface {
	store.Store
	store.Pinger
	store.Finder
	store.Remover
} = (*Store)(nil)

// New returns an empty store.
func New() *Store {
	return &Store{tenants: map[string]*tenant{}, names: map[name]*event{}, labelled: map[store.Label]index[*event, bySeq[*event]]{}}
}

// Ping implements [store.Pinger]. Memory can always be written.
func (s *Store) Ping(ctx context.Context) error { return ctx.Err() }

type tenant struct {
	settings       store.Settings
	removed        store.Removed
	events         index[*event, bySeq[*event]]
	deliveries     index[*delivery, bySeq[*delivery]]
	deliveriesByID map[string][]*delivery
}

type endpoint struct {
	store.Endpoint
	queue      queue
	deliveries index[*delivery, bySeq[*delivery]]
	attempts   index[*attempt, bySeq[*attempt]]
	// turn is what the endpoint is filed under in Store.turns, if it is there.
	turn time.Time
}

type event struct {
	store.Event
	labels     []store.Label
	deliveries []*delivery
}

type delivery struct {
	store.Delivery
	event    *event
	endpoint *endpoint
	attempts []*attempt
}

type attempt struct {
	store.Attempt
}

// lock takes the store's lock, unless ctx has ended.
func (s *Store) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	return nil
}

func clock() time.Time { return time.Now().Truncate(time.Microsecond) }

func (s *Store) nextSeq() int64 {
	s.seq++
	return s.seq
}

// tenant returns a tenant to read. An unknown one is empty, and is not kept.
func (s *Store) tenant(id string) *tenant {
	if t := s.tenants[id]; t != nil {
		return t
	}
	return &tenant{}
}

// ensureTenant returns a tenant to write to.
func (s *Store) ensureTenant(id string) *tenant {
	if s.tenants[id] == nil {
		s.tenants[id] = &tenant{deliveriesByID: map[string][]*delivery{}}
	}
	return s.tenants[id]
}

// Records are copied on the way in and on the way out, so that no caller
// shares bytes with the store.

func copySettings(s store.Settings) store.Settings {
	s.Extra = bytes.Clone(s.Extra)
	return s
}

func copyEndpoint(e store.Endpoint) store.Endpoint {
	e.Extra = bytes.Clone(e.Extra)
	return e
}

func copyEvent(e store.Event) store.Event {
	e.Payload, e.Extra = bytes.Clone(e.Payload), bytes.Clone(e.Extra)
	return e
}

func copyDelivery(d store.Delivery) store.Delivery {
	d.Extra = bytes.Clone(d.Extra)
	return d
}

func copyAttempt(a store.Attempt) store.Attempt {
	a.Response, a.Extra = bytes.Clone(a.Response), bytes.Clone(a.Extra)
	return a
}
