package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/storestate"
)

// The store lists the ids of the encryption keys that are in use. That is how a
// node tells a key that it lacks from one that is lost for good.

// ErrKeyMissing reports a key that is in use, and that this node lacks.
var ErrKeyMissing = errors.New("an encryption key is missing")

func keyMissing(id string) error {
	return fmt.Errorf("%w: add the key with id %q to Config.EncryptionKeys, or give it up with Reencrypt", ErrKeyMissing, id)
}

// Encrypts reports whether this node has a key.
func (rs *Records) Encrypts() bool { return len(rs.keys) > 0 }

// SealedWithFirstKey reports whether r is encrypted as this node would do it.
func (rs *Records) SealedWithFirstKey(r *Record) bool { return r.State.KeyID == rs.keys[0].ID }

// LacksKey returns ErrKeyMissing if this node lacks a key that is in use.
func (rs *Records) LacksKey(s extra.Store) error {
	for _, id := range s.KeyIDs {
		if _, ok := rs.keys.Find(id); !ok {
			return keyMissing(id)
		}
	}
	return nil
}

// PrepareToSeal records that the first key is in use. It refuses a node that
// lacks a key: its own would be a stranger's, and would halt every other node.
func (rs *Records) PrepareToSeal(ctx context.Context) error {
	s, err := storestate.Read(ctx, rs.store)
	switch {
	case err != nil:
		return err
	case !rs.Encrypts() || slices.Contains(s.KeyIDs, rs.keys[0].ID):
		return rs.LacksKey(s)
	}
	return rs.ForgetKeys(ctx, nil)
}

// ForgetKeys takes lost keys off the store's list, and puts the first key on it.
func (rs *Records) ForgetKeys(ctx context.Context, lost []string) error {
	return storestate.Edit(ctx, rs.store, func(s *extra.Store) error {
		for _, gone := range lost {
			s.KeyIDs = slices.DeleteFunc(s.KeyIDs, func(id string) bool { return strings.EqualFold(id, strings.TrimSpace(gone)) })
		}
		if !slices.Contains(s.KeyIDs, rs.keys[0].ID) {
			s.KeyIDs = append(s.KeyIDs, rs.keys[0].ID)
		}
		return rs.LacksKey(*s)
	})
}

// KeepOnlyFirstKey records that no other key is in use any more.
func (rs *Records) KeepOnlyFirstKey(ctx context.Context) error {
	return storestate.Edit(ctx, rs.store, func(s *extra.Store) error {
		err := rs.LacksKey(*s)
		s.KeyIDs = []string{rs.keys[0].ID}
		return err
	})
}
