//go:build !otherdrivers

package drivers_test

import (
	"context"
	"database/sql"
	"errors"
	"os/exec"
	"testing"

	"github.com/glebarez/sqlite"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite/sqlitepool"
)

// The drivers come in pairs that register the same name, and so cannot share a
// program. The build tag otherdrivers links the other of each pair.
func TestSQLiteThroughTheOtherDrivers(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "test", "-tags=otherdrivers", "-count=1", "-v", "-run=^TestSQLite", ".").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: TestSQLiteThroughModernc")
	require.Contains(t, string(out), "--- PASS: TestSQLiteThroughNcruces")
}

func TestSQLiteThroughGlebarez(t *testing.T) {
	sqliteDriver{name: sqlite.DriverName, recommended: pragmaSettings, impatient: pragmaNoWait}.check(t)
}

// The bodies of the next two functions are the manual's recipe for GORM.

func openWithGORM(ctx context.Context, file string, cfg *gorm.Config) (*gorm.DB, *sqlitepool.Store, error) {
	orm, err := gorm.Open(sqlite.Open(file+pragmaSettings), cfg)
	if err != nil {
		return nil, nil, err
	}
	db, err := orm.DB()
	if err != nil {
		return nil, nil, err
	}
	st, err := sqlitepool.New(ctx, db, sqlitepool.Config{})
	return orm, st, err
}

func inGORMTx(ctx context.Context, orm *gorm.DB, st *sqlitepool.Store, enqueue func(store.Appender) error) error {
	return orm.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := tx.Exec(ownWrite).Error; err != nil {
			return err
		}
		sqlTx, err := sqlTxOf(tx)
		if err != nil {
			return err
		}
		return enqueue(st.Tx(sqlTx))
	})
}

func sqlTxOf(tx *gorm.DB) (*sql.Tx, error) {
	conn := tx.Statement.ConnPool
	if prepared, ok := conn.(*gorm.PreparedStmtTX); ok { // with PrepareStmt
		conn = prepared.Tx
	}
	if sqlTx, ok := conn.(*sql.Tx); ok {
		return sqlTx, nil
	}
	return nil, errors.New("GORM's transaction is not a *sql.Tx")
}

func TestSQLiteThroughGORM(t *testing.T) {
	for name, prepare := range map[string]bool{"plain": false, "PrepareStmt": true} {
		t.Run(name, func(t *testing.T) {
			orm, st, err := openWithGORM(t.Context(), sqliteFile(t), &gorm.Config{PrepareStmt: prepare})
			require.NoError(t, err)
			db, err := orm.DB()
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, errors.Join(st.Close(), db.Close())) })
			checkDriver(t, application{store: st, db: db, transact: func(ctx context.Context, enqueue func(store.Appender) error) error {
				return inGORMTx(ctx, orm, st, enqueue)
			}})
		})
	}
}
