package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// The environment's variables. Other users of a machine can read a process's flags, but
// not these.
const (
	storeVariable  = "OUTHOOK_STORE"
	schemaVariable = "OUTHOOK_SCHEMA"
	keysVariable   = "OUTHOOK_ENCRYPTION_KEYS"
	secretVariable = "OUTHOOK_SECRET"
	actorVariable  = "OUTHOOK_ACTOR"
	toVariable     = "OUTHOOK_MOVE_TO"
)

// A session is one run of a command.
type session struct {
	shell
	options
	progress *progress
	opened   io.Closer
}

type closingStore interface {
	delivery.Store
	io.Closer
}

// open returns a dispatcher on the store. It is never run, so it sends and prunes nothing.
func (s *session) open(ctx context.Context) (*delivery.Dispatcher, error) {
	return s.openWith(ctx, delivery.Config{})
}

// openWith is open with a config, to which it adds the keys.
func (s *session) openWith(ctx context.Context, cfg delivery.Config) (*delivery.Dispatcher, error) {
	url := cmp.Or(strings.TrimSpace(s.store), strings.TrimSpace(s.getenv(storeVariable)))
	if url == "" {
		return nil, misuse("give the store's URL with --store, or in $%s", storeVariable)
	}
	schema := strings.TrimSpace(cmp.Or(s.schema, s.getenv(schemaVariable)))
	st, err := openStore(ctx, url, schema)
	if err != nil && schema != "" {
		err = fmt.Errorf("in the schema %q: %w", schema, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the store, and will not create or migrate one: %w", err)
	}
	s.opened = st
	cfg.Logger = slog.New(slog.DiscardHandler)
	for line := range strings.Lines(s.getenv(keysVariable)) {
		if key := strings.TrimSpace(line); key != "" {
			cfg.EncryptionKeys = append(cfg.EncryptionKeys, signing.Secret(key))
		}
	}
	d, err := delivery.New(st, cfg)
	if bad, ok := errors.AsType[*delivery.InputError](err); ok && bad.Field == "EncryptionKeys" {
		return nil, fmt.Errorf("$%s: %w", keysVariable, err)
	}
	return d, err
}

// actor names the user for the audit trail.
func (s *session) actor() string {
	account := fmt.Sprint("uid ", os.Getuid()) // in a container, it may have no name
	if u, err := user.Current(); err == nil {
		account = u.Username
	}
	return staff.Actor(cmp.Or(strings.TrimSpace(s.getenv(actorVariable)), s.getenv("SUDO_USER"), account))
}

func (s *session) close() error {
	if s.opened == nil {
		return nil
	}
	return s.opened.Close()
}

// openStore takes the URLs that package move takes.
func openStore(ctx context.Context, url, schema string) (closingStore, error) {
	scheme, rest, _ := strings.Cut(url, ":")
	switch keyword(scheme) {
	case "sqlite":
		return openSQLite(ctx, strings.TrimPrefix(rest, "//"), schema)
	case "postgres", "postgresql":
		return postgres.Open(ctx, url, postgres.Config{Schema: schema, SkipMigrations: true})
	case "mysql":
		if !strings.HasPrefix(rest, "//") {
			url = rest
		}
		return mysql.Open(ctx, url, mysql.Config{Database: schema, SkipMigrations: true})
	}
	return nil, errors.New("its URL must begin with sqlite:, postgres:// or mysql://")
}

func openSQLite(ctx context.Context, path, schema string) (closingStore, error) {
	if schema != "" {
		return nil, errors.New("SQLite has no schemas")
	}
	// SQLite's own error does not say what is wrong with a path.
	if info, err := os.Stat(path); err != nil && path != "" {
		return nil, err
	} else if err == nil && info.IsDir() {
		return nil, fmt.Errorf("%s is a directory", path)
	}
	return sqlite.Open(ctx, path, sqlite.Config{SkipMigrations: true})
}
