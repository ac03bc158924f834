package mysql

import (
	"context"
	"errors"
	"fmt"

	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.MySQL = openTables }

// openTables gives package move a database, without migrating it.
func openTables(ctx context.Context, dsn, database string, _ bool) (*transfer.Database, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	p := newPool(openDB(config), false)
	if err := p.inspect(ctx, database); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return &transfer.Database{Database: p.tables(), Identity: fmt.Sprintf("mysql://%s/%s", config.Addr, p.database), Close: p.close}, nil
}
