package postgres

import (
	"context"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// SetPatience shortens the wait for a silent peer. It must precede the store's use.
func (s *Store) SetPatience(d time.Duration) { s.db.health.patience = d }

// RaiseFloor does now what updates have done in the background.
func (s *Store) RaiseFloor(ctx context.Context) error { return s.db.raiseFloor(ctx) }

// Driver lets a test fill the tables quickly.
func (s *Store) Driver() sqlstore.Driver { return s.db }
