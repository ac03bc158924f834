package move_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/move"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// stallVariable holds a stallingMove, and makes the test binary run it.
const stallVariable = "OUTHOOK_TEST_STALLING_MOVE"

func TestMain(m *testing.M) {
	if spec := os.Getenv(stallVariable); spec != "" {
		var s stallingMove
		err := json.Unmarshal([]byte(spec), &s)
		if err == nil {
			err = s.run()
		}
		fmt.Fprintln(os.Stderr, "the move ended before it stalled:", err)
		os.Exit(1)
	}
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(mysqltest.Main(func() int { return pgtest.Main(m) }))
}

func newSQLite(t testing.TB) move.Location {
	return move.Location{URL: "sqlite:" + filepath.Join(t.TempDir(), "webhooks.db")}
}

func newPostgres(t testing.TB) move.Location {
	return move.Location{URL: pgtest.URL(t), Schema: "web hooks"}
}

func newMySQL(t testing.TB) move.Location { return move.Location{URL: mysqltest.URL(t)} }

// onEach runs test with an empty database of each kind.
func onEach(t *testing.T, test func(*testing.T, move.Location)) {
	t.Parallel()
	for name, empty := range map[string]func(testing.TB) move.Location{"sqlite": newSQLite, "postgres": newPostgres, "mysql": newMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, empty(t))
		})
	}
}

func pathOf(at move.Location) string { return strings.TrimPrefix(at.URL, "sqlite:") }

type sqlStore interface {
	store.Store
	Close() error
}

func connect(ctx context.Context, at move.Location) (sqlStore, error) {
	switch scheme, _, _ := strings.Cut(at.URL, ":"); scheme {
	case "sqlite":
		return sqlite.Open(ctx, pathOf(at), sqlite.Config{})
	case "mysql":
		return mysql.Open(ctx, at.URL, mysql.Config{Database: at.Schema})
	}
	return postgres.Open(ctx, at.URL, postgres.Config{Schema: at.Schema})
}

// with opens a store for as long as use runs.
func with(t testing.TB, at move.Location, use func(store.Store)) {
	t.Helper()
	s, err := connect(t.Context(), at)
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	use(s)
}

func run(t testing.TB, from, to move.Location) move.Result {
	t.Helper()
	result, err := move.Run(t.Context(), move.Request{From: from, To: to})
	require.NoError(t, err)
	return result
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }
