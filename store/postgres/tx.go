package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outhook/outhook/store"
)

// Tx returns an appender that writes in tx, which may be any transaction on the
// store's database. It takes no lock that delivery needs, so tx may stay open.
//
// Above READ COMMITTED, a key that a concurrent transaction has just used gives
// a serialization failure, as it would in any table.
func (s *Store) Tx(tx pgx.Tx) store.Appender {
	if tx == nil {
		return txAppender{}
	}
	return txAppender{s, s.sender(tx)}
}

// SQLTx is [Store.Tx] for a database/sql transaction.
func (s *Store) SQLTx(tx *sql.Tx) store.Appender {
	if tx == nil {
		return txAppender{}
	}
	return txAppender{s, func(ctx context.Context, statements ...statement) error {
		for _, st := range statements {
			if err := s.runSQL(ctx, tx, st); err != nil {
				return err
			}
		}
		return nil
	}}
}

type txAppender struct {
	store *Store
	send  sender
}

func (a txAppender) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if a.send == nil {
		return store.AppendResult{}, errors.New("postgres: the transaction is nil")
	}
	if err := ctx.Err(); err != nil {
		return store.AppendResult{}, err
	}
	for {
		if result, err := a.try(ctx, req); !errors.Is(err, errFirstGone) {
			return result, err
		}
	}
}

func (a txAppender) try(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	items := itemsOf(req)
	if err := a.store.route(ctx, a.send, items, anyTenant); err != nil {
		return store.AppendResult{}, err
	}
	// A single event that is refused has inserted nothing, and needs no undoing.
	var savepoint []statement
	if len(items) > 1 {
		savepoint = []statement{stmt("SAVEPOINT outhook_append")}
	}
	if err := a.store.insert(ctx, a.send, items, savepoint, nil); err != nil {
		return store.AppendResult{}, err
	}
	result, err := resultOf(items)
	if savepoint == nil {
		return result, err
	}
	end := []statement{stmt("ROLLBACK TO outhook_append"), stmt("RELEASE outhook_append")}
	if err == nil {
		end = end[1:]
	}
	return result, errors.Join(err, a.send(ctx, end...))
}

// portable turns an argument into one that every database/sql driver sends
// unchanged. Bytes stay bytes: given their text form, lib/pq would encode it a
// second time. All else, arrays included, goes as text.
func portable(types *pgtype.Map, arg any) (any, error) {
	if raw, ok := arg.([]byte); ok {
		return raw, nil
	}
	t, ok := types.TypeForValue(arg)
	if !ok {
		return nil, fmt.Errorf("postgres: no type for a %T", arg)
	}
	text, err := types.Encode(t.OID, pgtype.TextFormatCode, arg, []byte{})
	if err != nil || text == nil {
		return nil, err
	}
	return string(text), nil
}

func (s *Store) runSQL(ctx context.Context, tx *sql.Tx, st statement) (err error) {
	types := pgtype.NewMap()
	args := make([]any, len(st.args))
	for i, arg := range st.args {
		if args[i], err = portable(types, arg); err != nil {
			return err
		}
	}
	rows, err := tx.QueryContext(ctx, s.schema.qualify(st.sql), args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for st.row != nil && rows.Next() {
		if err := st.row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
