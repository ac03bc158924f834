package postgres_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func open(t testing.TB, url string, cfg postgres.Config) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// freshSchema has a name that must be quoted.
func freshSchema() postgres.Config { return postgres.Config{Schema: `Web "hooks" '` + rand.Text()} }

func TestAStoreOnItsOwnPoolKeepsTheContract(t *testing.T) {
	url := pgtest.URL(t)
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, url, freshSchema()) })
}

func TestAStoreBehindPgBouncerKeepsTheContract(t *testing.T) {
	url := pgtest.Bouncer(t, pgtest.URL(t))
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, url, freshSchema()) })
}

func TestAStoreOnAHostsUnhelpfulPoolKeepsTheContract(t *testing.T) {
	config, err := pgxpool.ParseConfig(pgtest.URL(t))
	require.NoError(t, err)
	config.MaxConns = 2
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ConnConfig.RuntimeParams["default_transaction_isolation"] = "serializable"
	config.ConnConfig.RuntimeParams["timezone"] = "Asia/Kathmandu"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	storetest.Run(t, func(t *testing.T) store.Store {
		s, err := postgres.New(t.Context(), pool, freshSchema())
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		return s
	})
}

// inTransactions is a store that appends in transactions of the application's.
type inTransactions struct {
	*postgres.Store
	pool  *pgxpool.Pool
	level pgx.TxIsoLevel
}

// Append commits after a refusal too, which must then have left nothing behind.
func (s inTransactions) Append(ctx context.Context, req store.AppendRequest) (result store.AppendResult, refusal error) {
	err := pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: s.level}, func(tx pgx.Tx) error {
		result, refusal = s.Tx(tx).Append(ctx, req)
		return nil
	})
	return result, errors.Join(refusal, err)
}

func TestAppendsInTheApplicationsTransactionsKeepTheContract(t *testing.T) {
	address, pool := newDatabase(t)
	storetest.Run(t, func(t *testing.T) store.Store {
		return inTransactions{open(t, address, freshSchema()), pool, pgx.RepeatableRead}
	})
}
