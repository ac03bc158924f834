package postgres

import (
	"context"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/jackc/pgx/v5"
)

// schema is the name of the schema that holds the tables.
type schema string

func resolveSchema(ctx context.Context, conn *pgx.Conn, name string) (schema, error) {
	s, err := parseSchema(name)
	if err != nil || s != "" {
		return s, err
	}
	// Tables that the search path finds come before a place for new ones. The schema
	// is named outright, since the application's transaction may have another path.
	err = conn.QueryRow(ctx, `SELECT coalesce((
		SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass('outhook_store')
	), current_schema(), 'public')`, pgx.QueryExecModeExec).Scan(&name)
	return schema(name), err
}

func parseSchema(name string) (schema, error) {
	if name = strings.TrimSpace(name); len(name) > 63 || strings.ContainsRune(name, 0) {
		return "", errors.New("the name of the schema is longer than 63 bytes, or contains NUL")
	}
	return schema(name), nil
}

// qualify fills in each {schema} of a statement.
func (s schema) qualify(sql string) string {
	prefix := ""
	if s != "" {
		prefix = pgx.Identifier{string(s)}.Sanitize() + "."
	}
	return strings.ReplaceAll(sql, "{schema}", prefix)
}

// hash keeps apart the advisory locks and channels of stores in one database.
func (s schema) hash(name string) int32 {
	return int32(crc32.ChecksumIEEE([]byte(string(s) + "\x00" + name)))
}
