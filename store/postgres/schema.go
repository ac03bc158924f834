package postgres

import (
	"context"
	"errors"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// schema is the schema that holds the tables.
type schema struct {
	name string
	// prefix stands before each of our names.
	prefix string
}

func parseSchema(name string) (schema, error) {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return schema{}, nil
	case len(name) > 63 || strings.ContainsRune(name, 0):
		return schema{}, errors.New("the name of the schema is longer than 63 bytes, or contains NUL")
	case strings.Contains(name, "$outhook$") || strings.Contains(name, "$lz4$"):
		return schema{}, errors.New("the name of the schema contains $outhook$ or $lz4$, which the migrations use as quotes")
	}
	return named(name), nil
}

func named(name string) schema { return schema{name, pgx.Identifier{name}.Sanitize() + "."} }

func resolveSchema(ctx context.Context, conn *pgx.Conn, name string) (schema, error) {
	s, err := parseSchema(name)
	if err != nil || s.name != "" {
		return s, err
	}
	// Tables that the search path finds come before a place for new ones. The schema
	// is named outright, since the application's transaction may have another path.
	err = conn.QueryRow(ctx, `SELECT coalesce((
		SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass('outhook_store')
	), current_schema(), 'public')`, pgx.QueryExecModeExec).Scan(&name)
	return named(name), err
}

// text returns a statement as the server takes it. Each parameter states its type, so
// that nothing depends on what a driver or the server would infer.
func (s schema) text(statement sqlstore.Statement) string {
	var text strings.Builder
	text.Grow(len(statement.Text) + 16*len(statement.Args))
	rest := statement.Text
	for i, arg := range statement.Args {
		before, after, _ := strings.Cut(rest, "?")
		text.WriteString(before)
		text.WriteByte('$')
		text.WriteString(strconv.Itoa(i + 1))
		text.WriteString(castOf(arg))
		rest = after
	}
	text.WriteString(rest)
	return strings.ReplaceAll(text.String(), "{db}", s.prefix)
}

func castOf(arg any) string {
	switch arg.(type) {
	case string:
		return "::text"
	case []byte:
		return "::bytea"
	case []int64:
		return "::bigint[]"
	case []string:
		return "::text[]"
	case [][]byte:
		return "::bytea[]"
	}
	return "::bigint"
}

// hash keeps apart the advisory locks and channels of stores in one database.
func (s schema) hash(name string) int64 {
	return int64(int32(crc32.ChecksumIEEE([]byte(s.name + "\x00" + name))))
}
