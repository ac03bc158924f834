package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/store"
)

// Once returns the tenant with an idempotency key of up to 256 bytes, such as a
// random value in a form. Its CreateEndpoint, UpdateEndpoint, RotateSecret,
// DeleteEndpoint, Replay and Recover each act once for that key on a given endpoint
// or delivery, even if calls race on different nodes. Its other methods ignore the
// key, and an empty key turns this off.
//
// A repeat changes nothing and succeeds. It returns the endpoint as it now stands,
// or the whole count of the recovery. Its other arguments are not compared with the
// first call's. A call that was refused does not use up the key.
//
// The latest 32 keys are remembered for each endpoint, for each delivery, and for
// the tenant's creation of endpoints.
func (t *Tenant) Once(key string) *Tenant {
	once := *t
	once.onceKey = strings.TrimSpace(key)
	once.err = cmp.Or(t.err, checkText("key", once.onceKey, maxNameBytes))
	if key != "" && once.onceKey == "" {
		once.err = cmp.Or(t.err, refuse("key", inputcode.Empty, "is blank"))
	}
	return &once
}

// callKey returns what a record remembers of a call to method, or "" without a key.
func (t *Tenant) callKey(method string) string {
	if t.onceKey == "" {
		return ""
	}
	return digest(method + "\x00" + t.onceKey)
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// creationsID names the settings record that holds the tenant's [extra.Creations].
// No tenant can have that id. They are kept out of the tenant's own settings,
// which every enqueue and claim loads.
func (t *Tenant) creationsID() string { return "\x01creations/" + digest(t.id) }

// agreeOnID returns the id for a new endpoint: the one that an earlier call with the
// same key proposed, or else this call's.
func (t *Tenant) agreeOnID(ctx context.Context, key, proposed string) (id string, err error) {
	if key == "" {
		return proposed, nil
	}
	_, err = t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.creationsID(), Apply: func(s store.Settings) (store.Settings, error) {
		creations, _ := extra.Decode[extra.Creations](s.Extra) // a damaged record starts afresh
		call, _ := creations.Calls.Find(key)
		call.EndpointID = cmp.Or(call.EndpointID, proposed)
		id, creations.Calls = call.EndpointID, creations.Calls.With(call)
		s.Extra = extra.Encode(s.Extra, creations)
		return s, nil
	}})
	return id, err
}
