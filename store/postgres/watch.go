package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
)

// notifyEvery spaces out notifications, each of which takes a lock that the
// whole cluster shares. Under load, dispatchers are looking anyway.
const notifyEvery = 50 * time.Millisecond

func (s *Store) channel() string { return fmt.Sprintf("outhook_%08x", uint32(s.schema.hash(""))) }

// announce tells other nodes of a committed append. It is never done inside the
// append's transaction, let alone the application's.
func (s *Store) announce(ctx context.Context) {
	_ = s.withConn(ctx, func(send sender) error { // only a hint: polling finds the work too
		return send(ctx, stmt("NOTIFY "+s.channel()))
	})
}

// Watch implements [store.Watcher] with LISTEN, on a connection of its own.
// Behind a pooler it returns at once, and polling does the work.
func (s *Store) Watch(ctx context.Context, wake func()) {
	if s.proxied {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error { // ends only with ctx
		return s.listen(ctx, func() {
			retry.Reset()
			wake()
		})
	}, backoff.WithContext(retry, ctx))
}

// listen returns when its connection fails, goes silent or turns out to lead to
// a server that is no longer the primary.
func (s *Store) listen(ctx context.Context, wake func()) error {
	pooled, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }() // closes the socket whatever it returns
	renew := func() error {
		ctx, cancel := context.WithTimeout(ctx, s.health.patience)
		defer cancel()
		var readOnly bool
		if err := conn.QueryRow(ctx, "SELECT current_setting('transaction_read_only') = 'on'", pgx.QueryExecModeExec).Scan(&readOnly); err != nil {
			return err
		}
		if readOnly {
			return errReadOnly
		}
		_, err := conn.Exec(ctx, "LISTEN "+s.channel())
		return err
	}
	if err := renew(); err != nil {
		return err
	}
	wake() // for what was missed while not listening
	for {
		wait, cancel := context.WithTimeout(ctx, s.health.patience)
		for err == nil {
			if _, err = conn.WaitForNotification(wait); err == nil {
				wake()
			}
		}
		cancel()
		if err = renew(); err != nil {
			return err
		}
	}
}
