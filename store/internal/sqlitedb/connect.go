package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"

	"github.com/outhook/outhook/store/internal/batch"
)

// source lends sessions.
type source interface {
	borrow(ctx context.Context) (*session, error)
	giveBack(*session) error
	close() error
}

// ownPool is connections of the store's own, which are made when first needed and keep
// their prepared statements.
type ownPool struct {
	connector driver.Connector
	pragmas   []string
	// places has one entry for each session that is lent.
	places chan struct{}

	mu     sync.Mutex
	idle   []*session
	closed bool
}

func newOwnPool(connector driver.Connector, size int, pragmas ...string) *ownPool {
	return &ownPool{connector: connector, pragmas: pragmas, places: make(chan struct{}, size)}
}

func (p *ownPool) borrow(ctx context.Context) (*session, error) {
	select {
	case p.places <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s, err := p.takeIdle()
	if s == nil && err == nil {
		s, err = p.connect()
	}
	if err != nil {
		<-p.places
	}
	return s, err
}

// takeIdle returns the session that was used last, whose cache is the warmest, or nil.
func (p *ownPool) takeIdle() (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, batch.ErrClosed
	}
	if len(p.idle) == 0 {
		return nil, nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return s, nil
}

func (p *ownPool) connect() (*session, error) {
	conn, err := p.connector.Connect(uninterrupted)
	if err != nil {
		return nil, err
	}
	s := newSession(prepareDirect(conn), conn.Close)
	for _, pragma := range p.pragmas {
		s.control("PRAGMA " + pragma)
	}
	if err := s.Flush(); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (p *ownPool) giveBack(s *session) error {
	defer func() { <-p.places }()
	s.trim()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return s.close()
	}
	p.idle = append(p.idle, s)
	return nil
}

func (p *ownPool) close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		err = errors.Join(err, s.close())
	}
	p.idle = nil
	p.closed = true
	return err
}

// applicationsPool lends a connection of the application's for one call. It has some
// settings meanwhile, and goes back with the application's own.
type applicationsPool struct {
	db       *sql.DB
	settings []pragma
}

func (p applicationsPool) borrow(ctx context.Context) (*session, error) {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := newSession(preparePooled(conn), conn.Close)
	if err := s.require(p.settings...); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (applicationsPool) giveBack(s *session) error { return s.close() }
func (applicationsPool) close() error              { return nil }

// pragma is a setting that an application's connection must have while the store
// writes on it. It reads back as an index into its levels.
//
// The temp_store setting is not among them, since changing it drops the
// connection's temporary tables.
type pragma struct {
	name               string
	levels, acceptable []string
}

var (
	synchronous  = pragma{"synchronous", []string{"OFF", "NORMAL", "FULL", "EXTRA"}, []string{"FULL", "EXTRA"}}
	fullFsync    = pragma{"fullfsync", []string{"OFF", "ON"}, []string{"ON"}}
	secureDelete = pragma{"secure_delete", []string{"OFF", "ON", "FAST"}, []string{"ON"}}
)

// level returns the connection's setting, and whether it will do.
func (s *session) level(p pragma) (level string, acceptable bool) {
	level = p.levels[s.number("PRAGMA "+p.name)]
	return level, slices.Contains(p.acceptable, level)
}

// require gives the connection some settings until the session closes.
func (s *session) require(pragmas ...pragma) error {
	for _, p := range pragmas {
		if level, acceptable := s.level(p); !acceptable && s.err == nil {
			s.restore = append(s.restore, "PRAGMA "+p.name+" = "+level)
			s.control("PRAGMA " + p.name + " = " + p.acceptable[0])
		}
	}
	return s.Flush()
}
