package drivers_test

import (
	"database/sql"
	"os"
	"testing"

	_ "github.com/lib/pq"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestLibPQStoresThePayloadAsGiven(t *testing.T) {
	url := pgtest.URL(t)
	st, err := postgres.Open(t.Context(), url, postgres.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	d, err := delivery.New(st, delivery.Config{})
	require.NoError(t, err)
	db, err := sql.Open("postgres", url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })

	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	receipt, err := d.EnqueueTx(t.Context(), st.SQLTx(tx), delivery.Event{Type: "invoice.paid", Data: map[string]int{"cents": 4200}})
	require.NoError(t, err)
	require.NoError(t, tx.Commit())

	stored, err := d.Tenant("").Event(t.Context(), receipt.EventID)
	require.NoError(t, err)
	require.Equal(t, `{"cents":4200}`, string(stored.Data))
}
