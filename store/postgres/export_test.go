package postgres

import "time"

// SetPatience shortens the wait for a silent peer. It must precede the store's use.
func (s *Store) SetPatience(d time.Duration) { s.health.patience = d }
