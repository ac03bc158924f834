package sqlitepool_test

import (
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/store/sqlite/sqlitepool"
)

// The module store/internal/drivers runs this package on each driver.
func TestImportingThePackageRegistersNoDriver(t *testing.T) {
	assert.Empty(t, sql.Drivers())
	_, err := sqlitepool.New(t.Context(), nil, sqlitepool.Config{})
	assert.ErrorContains(t, err, "the *sql.DB is nil")
}
