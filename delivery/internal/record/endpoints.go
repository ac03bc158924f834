package record

import (
	"bytes"
	"net/url"

	"github.com/outhook/outhook/store"
)

// Endpoints reads and edits the endpoints of one store, with one node's keys.
type Endpoints struct {
	store store.Store
	keys  Ring
	cache cache
	// edited is called after an edit, which may have made work ready.
	edited func()
}

// NewEndpoints returns the endpoints of s. It calls edited after each edit.
func NewEndpoints(s store.Store, keys Ring, edited func()) *Endpoints {
	return &Endpoints{store: s, keys: keys, edited: edited}
}

// Read returns an endpoint's record, which is shared and must not be changed.
// Every enqueue and claim needs it and it seldom changes, so it is cached. The
// cache compares the stored bytes, and so is never stale.
func (es *Endpoints) Read(e *store.Endpoint) *Endpoint {
	if cached := es.cache.get(e.Key()); cached != nil && bytes.Equal(cached.stored, e.Extra) {
		return cached
	}
	r := es.Decode(e)
	r.stored = bytes.Clone(e.Extra)
	r.subscription = newSubscription(&r.Setup)
	r.plainDelivery = Encode(r.NewDelivery())
	if u, err := url.Parse(r.Credentials.URL); err == nil {
		r.Host = u.Hostname()
	}
	es.cache.put(e.Key(), r)
	return r
}

// Decode returns a record that the caller may change.
func (es *Endpoints) Decode(e *store.Endpoint) *Endpoint {
	setup, err := Decode[Setup](e.Extra)
	if err != nil {
		return &Endpoint{Err: ErrUnreadable}
	}
	r := &Endpoint{Setup: setup, SigningID: signingID(e, &setup)}
	r.Credentials, r.Err = es.open(e, &setup)
	return r
}

func (es *Endpoints) open(e *store.Endpoint, setup *Setup) (Credentials, error) {
	plain := []byte(setup.Plain)
	if setup.KeyID != "" {
		key, ok := es.keys.Find(setup.KeyID)
		if !ok {
			return Credentials{}, keyMissing(setup.KeyID)
		}
		plain, _ = key.Open(setup.Sealed, owner(e)) // damage leaves nothing, which is refused below
	}
	c := DecodeOrZero[Credentials](plain)
	if whole := c.URL != "" || setup.Pull && c.Secret != ""; !whole {
		return Credentials{}, ErrUnreadable
	}
	return c, nil
}

// Seal puts an edit's credentials into its setup, encrypted if the node has
// keys. Call [Endpoints.PrepareToSeal] before the edit.
func (es *Endpoints) Seal(e *Edit) {
	setup, plain := &e.Record.Setup, Encode(e.Record.Credentials)
	e.Record.Err = nil
	if !es.Encrypts() {
		setup.Plain, setup.KeyID, setup.Sealed = plain, "", nil
		return
	}
	setup.Plain, setup.KeyID, setup.Sealed = nil, es.keys[0].ID, es.keys[0].Seal(plain, owner(&e.Endpoint))
}
