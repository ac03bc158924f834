// Package endpoint keeps the dispatcher's part of a stored endpoint, which is
// its record: it decodes, decrypts, caches and edits it.
//
// A [Record] has a view for each of its three readers. Routing asks what the
// endpoint subscribes to (routing.go), scheduling reads its State and rewrites
// its pace, and sending uses its Credentials (sending.go and scrub.go).
package endpoint

import (
	"bytes"
	"errors"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/oauth"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/store"
)

// ErrUnreadable reports credentials that no node can read.
var ErrUnreadable = errors.New("secret unreadable: the endpoint's stored URL and secret are damaged, or their encryption key was lost")

// Record is the opaque field of a stored endpoint, decoded and decrypted.
type Record struct {
	State       extra.Endpoint
	Credentials extra.Credentials
	// SigningID is the id that v2a signs, which no other endpoint ever has.
	SigningID string
	// Err says why Credentials is empty. It is ErrUnreadable or ErrKeyMissing.
	Err error

	// plain is Credentials as encoded, with any members of a newer release.
	plain []byte
	// These are set only in a record that Read returned. Stored is what it was
	// decoded from, and head is the encoding of all but its pace.
	stored, head []byte
	subscription *subscription
}

// Records reads and edits the endpoints of one store, with one node's keys.
type Records struct {
	// Tokens holds the endpoints' OAuth tokens, which are never stored.
	Tokens oauth.Cache

	store store.Store
	keys  seal.Ring
	cache cache
	// edited is called after an edit, which may have made work ready.
	edited func()
}

// NewRecords returns the records of s. It calls edited after each edit.
func NewRecords(s store.Store, keys seal.Ring, edited func()) *Records {
	return &Records{store: s, keys: keys, edited: edited}
}

// Read returns an endpoint's record, which is shared and must not be changed.
// Every enqueue and claim needs it and it seldom changes, so it is cached. The
// cache compares the stored bytes, and so is never stale.
func (rs *Records) Read(e *store.Endpoint) *Record {
	cached := rs.cache.get(e.Key())
	if cached != nil && bytes.Equal(cached.stored, e.Extra) {
		return cached
	}
	r := cached.withPaceOf(e.Extra)
	if r == nil {
		r = rs.Decode(e)
		r.subscription = newSubscription(&r.State)
		if !errors.Is(r.Err, ErrUnreadable) {
			r.head = extra.Head(e.Extra, r.State)
		}
	}
	r.stored = bytes.Clone(e.Extra)
	if r.head != nil && bytes.HasPrefix(r.stored, r.head) {
		r.head = r.stored[:len(r.head)] // to keep one copy, and not the store's
	}
	rs.cache.put(e.Key(), r)
	return r
}

// withPaceOf returns a copy of r with the pace in data, or nil if r is nil or
// more than its pace has changed.
func (r *Record) withPaceOf(data []byte) *Record {
	if r == nil {
		return nil
	}
	pace, ok := extra.CutPace(data, r.head)
	if !ok {
		return nil
	}
	changed := *r
	changed.State.Pace = pace
	return &changed
}

// EncodeWithPace returns the opaque field of a record that Read returned, with
// another pace.
func (r *Record) EncodeWithPace(pace extra.Pace) []byte {
	if r.head != nil {
		return extra.JoinPace(r.head, pace)
	}
	state := r.State
	state.Pace = pace
	return extra.Encode(r.stored, state)
}

// Decode returns a record that the caller may change.
func (rs *Records) Decode(e *store.Endpoint) *Record {
	state, err := extra.Decode[extra.Endpoint](e.Extra)
	if err != nil {
		return &Record{Err: ErrUnreadable}
	}
	r := &Record{State: state, SigningID: signingID(e, state), plain: state.Plain}
	if state.KeyID != "" {
		key, ok := rs.keys.Find(state.KeyID)
		if !ok {
			r.Err = keyMissing(state.KeyID)
			return r
		}
		r.plain, err = key.Open(state.Sealed, owner(e))
	}
	if err == nil {
		r.Credentials, err = extra.Decode[extra.Credentials](r.plain)
	}
	if err != nil || r.Credentials.URL == "" {
		return &Record{State: state, SigningID: r.SigningID, Err: ErrUnreadable}
	}
	return r
}

// Seal puts an edit's credentials into its state, encrypted if the node has
// keys. Call [Records.PrepareToSeal] before the edit.
func (rs *Records) Seal(e *Edit) {
	r := &e.Record
	r.plain, r.Err = extra.Encode(r.plain, r.Credentials), nil
	if !rs.Encrypts() {
		r.State.Plain, r.State.KeyID, r.State.Sealed = r.plain, "", nil
		return
	}
	r.State.Plain, r.State.KeyID, r.State.Sealed = nil, rs.keys[0].ID, rs.keys[0].Seal(r.plain, owner(&e.Endpoint))
}

// owner ties a sealed value to its endpoint, so that it opens nowhere else.
func owner(e *store.Endpoint) string { return e.Tenant + "\x00" + e.ID }

// Blocked reports whether the application has blocked e, whose record r is.
func (r *Record) Blocked(e *store.Endpoint) bool {
	return e.DisabledReason != "" && e.DisabledReason == r.State.BlockedFor
}
