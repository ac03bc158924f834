package formats_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// dying is a server whose process makes one change, and is killed during the next.
type dying struct {
	migrate.Server
	kind    migrate.Kind
	changed bool
}

func (d *dying) change() {
	if d.changed {
		_ = must(os.FindProcess(os.Getpid())).Kill()
		select {}
	}
	d.changed = true
}

func (d *dying) Create(ctx context.Context) error {
	d.change()
	return d.Server.Create(ctx)
}

// Write dies when the transaction has done everything but commit.
func (d *dying) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	return d.Server.Write(ctx, func(tx sqlstore.Tx) error {
		if err := errors.Join(f(tx), tx.Flush()); err != nil {
			return err
		}
		d.change()
		return nil
	})
}

// Execute takes each of MySQL's statements as a change, since each commits.
func (d *dying) Execute(ctx context.Context, statements ...sqlstore.Statement) error {
	if statements[0].Row != nil {
		return d.Server.Execute(ctx, statements...)
	}
	d.change()
	if d.kind == migrate.MySQL && len(statements) > 1 {
		return errors.Join(d.Server.Execute(ctx, statements[0]), d.Execute(ctx, statements[1:]...))
	}
	return d.Server.Execute(ctx, statements...)
}

func upgradeAndDie(db database) error {
	connected, err := db.connect(context.Background())
	if err != nil {
		return err
	}
	connected.Server = &dying{Server: connected.Server, kind: connected.Kind}
	return errors.Join(migrate.Run(context.Background(), connected.Database, migrate.Config{Logger: quiet}), connected.Close())
}

func TestAnUpgradeThatIsKilledAfterEveryChangeLosesNothing(t *testing.T) {
	onEach(t, version2Files, func(t *testing.T, name string) {
		killed, undisturbed := restore(t, name), restore(t, name)
		addOldHistory(t, killed, migrate.PageRows)
		addOldHistory(t, undisturbed, migrate.PageRows)

		kills := 0
		for ; ; kills++ {
			require.Less(t, kills, 50, "each run gets further")
			output, err := inChild(t, "die", killed).CombinedOutput()
			require.Empty(t, string(output))
			if err == nil {
				break
			}
		}
		assert.Greater(t, kills, 15)

		s, err := killed.open(t.Context(), true, quiet)
		require.NoError(t, err, "nothing is left to do")
		defer func() { assert.NoError(t, s.Close()) }()
		want := contentsOf(t, undisturbed.mustOpen(t))
		assert.Greater(t, len(want.Attempts), migrate.PageRows)
		assert.Equal(t, want, contentsOf(t, s))
		assert.Equal(t, undisturbed.tables(t), killed.tables(t))
	})
}
