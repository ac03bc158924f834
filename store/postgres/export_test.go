package postgres

import (
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// SetPatience shortens the wait for a silent peer. It must precede the store's use.
func (s *Store) SetPatience(d time.Duration) { s.db.health.patience = d }

// Driver lets a test fill the tables quickly.
func (s *Store) Driver() sqlstore.Driver { return s.db }
