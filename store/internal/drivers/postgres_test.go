package drivers_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(mysqltest.Main(func() int { return pgtest.Main(m) })) }

// The bodies of the next four functions are the recipes in the manual.

func withPgx(ctx context.Context, pool *pgxpool.Pool, st *postgres.Store, enqueue func(store.Appender) error) error {
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, ownWrite); err != nil {
			return err
		}
		return enqueue(st.Tx(tx))
	})
}

func withDatabaseSQL(ctx context.Context, db *sql.DB, st *postgres.Store, enqueue func(store.Appender) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if _, err := tx.ExecContext(ctx, ownWrite); err != nil {
		return err
	}
	if err := enqueue(st.SQLTx(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func withSqlx(ctx context.Context, db *sqlx.DB, st *postgres.Store, enqueue func(store.Appender) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if _, err := tx.ExecContext(ctx, ownWrite); err != nil {
		return err
	}
	if err := enqueue(st.SQLTx(tx.Tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func withGORM(ctx context.Context, db *gorm.DB, st *postgres.Store, enqueue func(store.Appender) error) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec(ownWrite).Error; err != nil {
			return err
		}
		conn := tx.Statement.ConnPool
		if prepared, ok := conn.(*gorm.PreparedStmtTX); ok { // with PrepareStmt
			conn = prepared.Tx
		}
		sqlTx, ok := conn.(*sql.Tx)
		if !ok {
			return errors.New("GORM's transaction is not a *sql.Tx")
		}
		return enqueue(st.SQLTx(sqlTx))
	})
}

func openPostgres(t *testing.T, driver, parameters string) (url string, st *postgres.Store, db *sql.DB) {
	t.Helper()
	url = pgtest.URL(t)
	st, err := postgres.Open(t.Context(), url, postgres.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	if parameters != "" {
		url = pgtest.With(t, url, parameters)
	}
	db, err = sql.Open(driver, url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return url, st, db
}

// checkRecipe runs the checks on one of the recipes.
func checkRecipe[DB any](t *testing.T, st *postgres.Store, db *sql.DB, handle DB, recipe func(context.Context, DB, *postgres.Store, func(store.Appender) error) error) {
	checkDriver(t, application{store: st, db: db, transact: func(ctx context.Context, enqueue func(store.Appender) error) error {
		return recipe(ctx, handle, st, enqueue)
	}})
}

func TestPostgreSQLThroughPgx(t *testing.T) {
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			url, st, db := openPostgres(t, "pgx", "default_query_exec_mode="+mode)
			pool, err := pgxpool.New(t.Context(), url)
			require.NoError(t, err)
			t.Cleanup(pool.Close)
			checkRecipe(t, st, db, pool, withPgx)
		})
	}
}

func TestPostgreSQLThroughDatabaseSQL(t *testing.T) {
	for name, c := range map[string]struct{ driver, parameters string }{
		"pgx":                          {"pgx", ""},
		"pgx with simple_protocol":     {"pgx", "default_query_exec_mode=simple_protocol"},
		"libpq":                        {"postgres", ""},
		"libpq with binary_parameters": {"postgres", "binary_parameters=yes"},
	} {
		t.Run(name, func(t *testing.T) {
			_, st, db := openPostgres(t, c.driver, c.parameters)
			checkRecipe(t, st, db, db, withDatabaseSQL)
		})
	}
}

func TestPostgreSQLThroughSqlx(t *testing.T) {
	_, st, db := openPostgres(t, "postgres", "")
	checkRecipe(t, st, db, sqlx.NewDb(db, "postgres"), withSqlx)
}

func TestPostgreSQLThroughGORM(t *testing.T) {
	for name, prepare := range map[string]bool{"plain": false, "PrepareStmt": true} {
		t.Run(name, func(t *testing.T) {
			url, st, db := openPostgres(t, "pgx", "")
			orm, err := gorm.Open(gormpostgres.Open(url), &gorm.Config{PrepareStmt: prepare})
			require.NoError(t, err)
			pool, err := orm.DB()
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, pool.Close()) })
			checkRecipe(t, st, db, orm, withGORM)
		})
	}
}

// throughSQL is a store that appends in database/sql transactions.
type throughSQL struct {
	*postgres.Store
	db *sql.DB
}

// Append commits after a refusal too, which must then have left nothing behind.
func (s throughSQL) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return store.AppendResult{}, err
	}
	result, err := s.SQLTx(tx).Append(ctx, req)
	return result, errors.Join(err, tx.Commit())
}

func TestPostgreSQLKeepsTheContractThroughLibPQ(t *testing.T) {
	url, _, db := openPostgres(t, "postgres", "")
	storetest.Run(t, func(t *testing.T) store.Store {
		st, err := postgres.Open(t.Context(), url, postgres.Config{Schema: "s" + rand.Text()})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, st.Close()) })
		return throughSQL{st, db}
	})
}
