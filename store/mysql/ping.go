package mysql

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// probeSize is more than a row holds, so the server must find new pages for it.
	probeSize = 20 << 10
	// fullFor is how long a call that found the disk full makes Ping fail. Each table has
	// some room of its own, so the probe may fit where an event's other rows do not.
	fullFor = 30 * time.Second
)

// failure is an error and its time.
type failure struct {
	err error
	at  time.Time
}

func (p *pool) noteIfFull(err error) {
	if outOfSpace(err) {
		p.lastFull.Store(&failure{err: err, at: time.Now()})
	}
}

// Ping implements [store.Pinger]. It inserts an event and removes it again, in one
// transaction, which it commits.
func (s *Store) Ping(ctx context.Context) error {
	if full := s.pool.lastFull.Load(); full != nil && time.Since(full.at) < fullFor {
		return fmt.Errorf("mysql: a write has just failed: %w", full.err)
	}
	return s.pool.call(ctx, func(c *session) error {
		seq, err := c.takeNumber()
		if err != nil {
			return err
		}
		key := sqlstore.OneRow("tenant, seq", "", seq)
		c.insert(sqlstore.Events, key.Beside(sqlstore.OneRow("payload", make([]byte, probeSize))), "")
		c.Delete(sqlstore.Events, key)
		c.commit()
		return nil
	})
}
