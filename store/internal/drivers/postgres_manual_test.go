package drivers_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/internal/pgtest"
)

const postgresManual = "../../postgres/drivers.md"

func TestThePostgreSQLRecipesAreTheCodeThatIsTested(t *testing.T) {
	source, err := os.ReadFile("postgres_test.go")
	require.NoError(t, err)
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	for _, recipe := range pgtest.Snippets(t, postgresManual, "Recipes", "go") {
		assert.Contains(t, words(string(source)), words(recipe))
	}
}

// damaging gives lib/pq the text form of bytes, as the first release did.
type damaging struct{ driver.Connector }

type damagingConn struct{ driver.Conn }

func (d damaging) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := d.Connector.Connect(ctx)
	return damagingConn{conn}, err
}

func (damagingConn) CheckNamedValue(v *driver.NamedValue) error {
	if raw, ok := v.Value.([]byte); ok {
		v.Value = fmt.Sprintf(`\x%x`, raw)
	}
	return nil
}

func TestTheManualsQueryFindsTheEventsDamagedThroughLibPQ(t *testing.T) {
	url, st, db := openPostgres(t, "postgres", "")
	connector, err := pq.NewConnector(url)
	require.NoError(t, err)
	faulty := sql.OpenDB(damaging{Connector: connector})
	t.Cleanup(func() { require.NoError(t, faulty.Close()) })
	d, err := delivery.New(st, delivery.Config{})
	require.NoError(t, err)

	var want []string
	for _, through := range []*sql.DB{db, faulty} {
		for _, batch := range [][]delivery.Event{
			{{Data: map[string]int{"cents": 4200}}},
			{{Data: 1}},
			{{Data: 1}, {Data: 1234}, {Data: strings.Repeat("long", 5000)}},
			{{Body: []byte("cafe"), ContentType: "text/plain"}, {Body: []byte{0, 255, '\\'}, ContentType: "image/png"}},
		} {
			for i := range batch {
				batch[i].Type = "invoice.paid"
			}
			tx, err := through.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			receipts, err := d.EnqueueBatchTx(t.Context(), st.SQLTx(tx), batch)
			require.NoError(t, err)
			require.NoError(t, tx.Commit())
			for _, receipt := range receipts {
				if through == faulty {
					want = append(want, receipt.EventID)
				}
			}
		}
	}
	var payload string
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT payload FROM outhook_events WHERE id = $1", want[0]).Scan(&payload))
	require.Equal(t, `\x7b2263656e74`, payload, "the fault is reproduced")

	var found []string
	query := strings.TrimSuffix(pgtest.Snippets(t, postgresManual, "Events damaged through lib/pq", "sql")[0], ";\n")
	require.NoError(t, sqlx.NewDb(db, "postgres").SelectContext(t.Context(), &found, "SELECT id FROM ("+query+") damaged"))
	assert.Equal(t, want, found)
}
