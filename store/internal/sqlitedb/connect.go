package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"time"
)

// openWriter makes the connection that a store with its own pool writes on.
func openWriter(ctx context.Context, connector driver.Connector) (w *session, err error) {
	err = whileBusy(ctx, func() error {
		conn, err := connector.Connect(ctx)
		if err != nil {
			return err
		}
		w = newSession(prepareDirect(conn), conn.Close)
		if err := errors.Join(w.run("PRAGMA cache_size = -16384"), w.run("PRAGMA wal_autocheckpoint = 4096")); err != nil {
			return errors.Join(err, w.close())
		}
		return nil
	})
	return w, err
}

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

// require gives the connection some settings until the session closes.
func (s *session) require(pragmas ...pragma) error {
	for _, p := range pragmas {
		var level int
		if err := s.one("PRAGMA "+p.name, nil, &level); err != nil {
			return err
		}
		if slices.Contains(p.acceptable, p.levels[level]) {
			continue
		}
		s.restore = append(s.restore, "PRAGMA "+p.name+" = "+p.levels[level])
		if err := s.run("PRAGMA " + p.name + " = " + p.acceptable[0]); err != nil {
			return err
		}
	}
	return nil
}

// borrowWriter takes a connection from the application's pool. Closing the
// session gives it back with the application's own settings.
func (s *Store) borrowWriter() (*session, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	w := newSession(preparePooled(conn), conn.Close)
	if err := w.require(synchronous, fullFsync, secureDelete); err != nil {
		return nil, errors.Join(err, w.close())
	}
	return w, nil
}
