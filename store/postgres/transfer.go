package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.PostgreSQL = openTables }

// openTables gives package move a schema, without migrating it.
func openTables(ctx context.Context, url, schemaName string, _ bool) (*transfer.Database, error) {
	pool, err := newPool(ctx, url)
	if err != nil {
		return nil, err
	}
	db, err := connect(ctx, pool, schemaName)
	if err != nil {
		pool.Close()
		return nil, err
	}
	config := pool.Config().ConnConfig
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	return &transfer.Database{
		Database: db.tables(),
		Identity: fmt.Sprintf("postgres://%s/%s, schema %q", address, cmp.Or(config.Database, config.User), db.schema.name),
		Close: func() error {
			db.close()
			pool.Close()
			return nil
		},
	}, nil
}
