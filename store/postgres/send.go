package postgres

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// batchSender is a connection or a transaction of pgx.
type batchSender interface {
	SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults
}

// pgxSender sends all its statements in one round trip.
func (s schema) pgxSender(to batchSender) sender {
	return func(ctx context.Context, statements []sqlstore.Statement) error {
		var batch pgx.Batch
		var row pgxRow
		for _, statement := range statements {
			queued := batch.Queue(s.text(statement), statement.Args...)
			if statement.Row != nil {
				queued.Query(func(rows pgx.Rows) error { return row.each(rows, statement.Row) })
			}
		}
		err := to.SendBatch(ctx, &batch).Close()
		return cmp.Or(err, row.err)
	}
}

// pgxRow is a [sqlstore.Row] that reads the usual types straight from the wire.
type pgxRow struct {
	rows   pgx.Rows
	fields []pgconn.FieldDescription
	values [][]byte
	next   int
	err    error
}

func (r *pgxRow) each(rows pgx.Rows, visit func(sqlstore.Row)) error {
	r.rows = rows
	for r.err == nil && rows.Next() {
		r.fields, r.values, r.next = rows.FieldDescriptions(), rows.RawValues(), 0
		visit(r)
	}
	return rows.Err()
}

func (r *pgxRow) take() (*pgconn.FieldDescription, []byte) {
	r.next++
	return &r.fields[r.next-1], r.values[r.next-1]
}

// decode reads any other value, through pgx's codecs.
func decode[T any](r *pgxRow, field *pgconn.FieldDescription, raw []byte) T {
	var value T
	if raw != nil {
		r.Fail(r.rows.Conn().TypeMap().Scan(field.DataTypeOID, field.Format, raw, &value))
	}
	return value
}

func (r *pgxRow) Fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *pgxRow) Int() int64 {
	field, raw := r.take()
	if field.Format == pgx.BinaryFormatCode && raw != nil {
		switch field.DataTypeOID {
		case pgtype.Int8OID:
			return int64(binary.BigEndian.Uint64(raw))
		case pgtype.Int4OID:
			return int64(int32(binary.BigEndian.Uint32(raw)))
		case pgtype.Int2OID:
			return int64(int16(binary.BigEndian.Uint16(raw)))
		}
	}
	return decode[int64](r, field, raw)
}

func (r *pgxRow) Text() string {
	field, raw := r.take()
	if field.DataTypeOID == pgtype.TextOID {
		return string(raw)
	}
	return decode[string](r, field, raw)
}

func (r *pgxRow) Bytes() []byte {
	field, raw := r.take()
	var value []byte
	if field.Format == pgx.BinaryFormatCode {
		value = bytes.Clone(raw)
	} else {
		value = decode[[]byte](r, field, raw)
	}
	if len(value) == 0 {
		return nil
	}
	return value
}

// sqlSender sends its statements one at a time, through any database/sql driver.
func (s schema) sqlSender(tx *sql.Tx) sender {
	types := pgtype.NewMap()
	return func(ctx context.Context, statements []sqlstore.Statement) error {
		for _, statement := range statements {
			args, err := portable(types, statement.Args)
			if err != nil {
				return err
			}
			if err := runSQL(ctx, tx, s.text(statement), args, statement.Row); err != nil {
				return err
			}
		}
		return nil
	}
}

func runSQL(ctx context.Context, tx *sql.Tx, text string, args []any, visit func(sqlstore.Row)) (err error) {
	if visit == nil {
		_, err := tx.ExecContext(ctx, text, args...)
		return err
	}
	rows, err := tx.QueryContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	return cmp.Or(sqlstore.EachRow(rows, visit), rows.Err())
}

// portable returns arguments that every database/sql driver sends unchanged. Bytes
// stay bytes: given their text form, lib/pq would encode it a second time. All else,
// arrays included, goes as text.
func portable(types *pgtype.Map, args []any) ([]any, error) {
	sent := make([]any, len(args))
	for i, arg := range args {
		if raw, ok := arg.([]byte); ok {
			sent[i] = raw
			continue
		}
		t, ok := types.TypeForValue(arg)
		if !ok {
			return nil, fmt.Errorf("postgres: no type for a %T", arg)
		}
		text, err := types.Encode(t.OID, pgtype.TextFormatCode, arg, []byte{})
		if err != nil {
			return nil, err
		}
		sent[i] = string(text)
	}
	return sent, nil
}
