// Package storestate reads and changes the one record that belongs to a store
// as a whole.
package storestate

import (
	"context"
	"errors"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

var errDamaged = errors.New("the store's own settings record cannot be read")

// Read returns the record.
func Read(ctx context.Context, s store.Store) (extra.Store, error) {
	settings, err := s.Settings(ctx, store.SettingsRequest{StoreWide: true})
	if err != nil {
		return extra.Store{}, err
	}
	return decode(settings)
}

// Edit changes the record under its lock. It may call edit more than once.
func Edit(ctx context.Context, s store.Store, edit func(*extra.Store) error) error {
	_, err := s.Settings(ctx, store.SettingsRequest{StoreWide: true, Apply: func(settings store.Settings) (store.Settings, error) {
		state, err := decode(settings)
		if err != nil {
			return settings, err
		}
		err = edit(&state)
		settings.Extra = extra.Encode(settings.Extra, state)
		return settings, err
	}})
	return err
}

func decode(settings store.Settings) (extra.Store, error) {
	state, err := extra.Decode[extra.Store](settings.Extra)
	if err != nil {
		return state, errDamaged
	}
	return state, nil
}
