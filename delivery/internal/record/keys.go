package record

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// StoreKeys names the store's [KeysInUse].
const StoreKeys Named[KeysInUse] = "keys"

// KeysInUse lists the encryption keys that a node needs. That is how a node tells a
// key that it lacks from one that is lost for good.
type KeysInUse struct {
	IDs []string `json:"key_ids,omitempty"`
}

// ErrKeyMissing reports a key that is in use, and that this node lacks.
var ErrKeyMissing = errors.New("an encryption key is missing")

func keyMissing(id string) error {
	return fmt.Errorf("%w: add the key with id %q to Config.EncryptionKeys, or give it up with Reencrypt", ErrKeyMissing, id)
}

// Encrypts reports whether this node has a key.
func (es *Endpoints) Encrypts() bool { return len(es.keys) > 0 }

// SealedWithFirstKey reports whether r is encrypted as this node would do it.
func (es *Endpoints) SealedWithFirstKey(r *Endpoint) bool { return r.Setup.KeyID == es.keys[0].ID }

// LacksKey returns ErrKeyMissing if this node lacks a key that is in use.
func (es *Endpoints) LacksKey(inUse KeysInUse) error {
	for _, id := range inUse.IDs {
		if _, ok := es.keys.Find(id); !ok {
			return keyMissing(id)
		}
	}
	return nil
}

// PrepareToSeal records that the first key is in use. It refuses a node that
// lacks a key: its own would be a stranger's, and would halt every other node.
func (es *Endpoints) PrepareToSeal(ctx context.Context) error {
	inUse, err := StoreKeys.Read(ctx, es.store)
	switch {
	case err != nil:
		return err
	case !es.Encrypts() || slices.Contains(inUse.IDs, es.keys[0].ID):
		return es.LacksKey(inUse)
	}
	return es.ForgetKeys(ctx, nil)
}

// ForgetKeys takes lost keys off the store's list, and puts the first key on it.
func (es *Endpoints) ForgetKeys(ctx context.Context, lost []string) error {
	_, err := StoreKeys.Edit(ctx, es.store, func(_ time.Time, inUse *KeysInUse) error {
		for _, gone := range lost {
			inUse.IDs = slices.DeleteFunc(inUse.IDs, func(id string) bool { return strings.EqualFold(id, strings.TrimSpace(gone)) })
		}
		if !slices.Contains(inUse.IDs, es.keys[0].ID) {
			inUse.IDs = append(inUse.IDs, es.keys[0].ID)
		}
		return es.LacksKey(*inUse)
	})
	return err
}

// KeepOnlyFirstKey records that no other key is in use any more.
func (es *Endpoints) KeepOnlyFirstKey(ctx context.Context) error {
	_, err := StoreKeys.Edit(ctx, es.store, func(_ time.Time, inUse *KeysInUse) error {
		err := es.LacksKey(*inUse)
		inUse.IDs = []string{es.keys[0].ID}
		return err
	})
	return err
}
