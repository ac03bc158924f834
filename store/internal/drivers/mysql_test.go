package drivers_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/jmoiron/sqlx"
	"github.com/stretchr/testify/require"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
)

// The bodies of the next three functions are the recipes in the manual.

func inMySQLTx(ctx context.Context, db *sql.DB, st *mysql.Store, enqueue func(store.Appender) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if _, err := tx.ExecContext(ctx, ownWrite); err != nil {
		return err
	}
	if err := enqueue(st.Tx(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func inMySQLTxOfSqlx(ctx context.Context, db *sqlx.DB, st *mysql.Store, enqueue func(store.Appender) error) error {
	tx, err := db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if _, err := tx.ExecContext(ctx, ownWrite); err != nil {
		return err
	}
	if err := enqueue(st.Tx(tx.Tx)); err != nil {
		return err
	}
	return tx.Commit()
}

func inMySQLTxOfGORM(ctx context.Context, db *gorm.DB, st *mysql.Store, enqueue func(store.Appender) error) error {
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
		return enqueue(st.Tx(sqlTx))
	})
}

// checkMySQL runs the checks on a recipe, with the store on the application's pool.
func checkMySQL[DB any](t *testing.T, parameters string, wrap func(*sql.DB) DB, recipe func(context.Context, DB, *mysql.Store, func(store.Appender) error) error) {
	db := mysqltest.Pool(t, mysqltest.URL(t), parameters)
	st, err := mysql.New(t.Context(), db, mysql.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	handle := wrap(db)
	checkDriver(t, application{store: st, db: db, transact: func(ctx context.Context, enqueue func(store.Appender) error) error {
		return recipe(ctx, handle, st, enqueue)
	}})
}

func TestMySQLThroughDatabaseSQL(t *testing.T) {
	for _, parameters := range []string{"interpolateParams=false", "interpolateParams=true&multiStatements=true", "charset=latin1"} {
		t.Run(parameters, func(t *testing.T) { checkMySQL(t, parameters, func(db *sql.DB) *sql.DB { return db }, inMySQLTx) })
	}
}

func TestMySQLThroughSqlx(t *testing.T) {
	checkMySQL(t, "parseTime=true", func(db *sql.DB) *sqlx.DB { return sqlx.NewDb(db, "mysql") }, inMySQLTxOfSqlx)
}

func TestMySQLThroughGORM(t *testing.T) {
	for name, prepare := range map[string]bool{"plain": false, "PrepareStmt": true} {
		t.Run(name, func(t *testing.T) {
			checkMySQL(t, "charset=utf8mb4&parseTime=true&loc=Local", func(db *sql.DB) *gorm.DB {
				orm, err := gorm.Open(gormmysql.New(gormmysql.Config{Conn: db}), &gorm.Config{PrepareStmt: prepare})
				require.NoError(t, err)
				return orm
			}, inMySQLTxOfGORM)
		})
	}
}
