package migrate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// step copies one old table.
type step struct {
	table    string
	nextPage func(sqlstore.Tx, *Progress) error
}

// importer converts and writes a page. It returns the highest Seq or position in it.
type importer[T any] func(sqlstore.Tx, []T) (highest int64, err error)

func newStep[T any](kind Kind, table string, l Listing, scan func(sqlstore.Row) T, write importer[T]) step {
	return step{table, func(tx sqlstore.Tx, p *Progress) error {
		var page []T
		last, err := l.Page(tx, kind, p.After, func(r sqlstore.Row) { page = append(page, scan(r)) })
		if err != nil {
			return err
		}
		p.Advance(last)
		if len(page) == 0 {
			return nil
		}
		highest, err := write(tx, page)
		p.Rows += int64(len(page))
		p.Highest = max(p.Highest, highest)
		return err
	}}
}

// copier copies the records of one database.
type copier struct {
	db     Database
	format oldFormat
	// steps are in an order that is stored data.
	steps []step
	// storeWide reports that the store as a whole has old settings.
	storeWide bool
}

func newCopier(db Database, l layout) copier {
	f := oldFormatOf(db.Kind, l.old)
	return copier{db: db, format: f, storeWide: slices.Contains(l.storeColumns, "extra"), steps: []step{
		newStep(db.Kind, "tenants", f.tenants, scanTenant, importTenants),
		newStep(db.Kind, "endpoints", f.endpoints, scanEndpoint, importEndpoints),
		newStep(db.Kind, "events", f.events, scanEvent, importEvents),
		newStep(db.Kind, "deliveries", f.deliveries, scanDelivery, importDeliveries),
		newStep(db.Kind, "attempts", f.attempts, scanAttempt, importAttempts),
	}}
}

// run copies what is left. Processes that call it at once take turns.
func (c copier) run(ctx context.Context, log *slog.Logger) error {
	state, err := ReadState(ctx, c.db)
	if err != nil {
		return err
	}
	progress := state.Upgrade
	if !progress.begun() {
		if progress.Total, err = c.count(ctx); err != nil {
			return err
		}
	}

	for logged := (time.Time{}); progress.Step < len(c.steps); {
		table, total := c.steps[progress.Step].table, progress.Total
		if time.Since(logged) >= logInterval {
			logged = time.Now()
			log.InfoContext(ctx, "outhook: upgrading the store's records", "copying", table, "done", progress.Rows, "total", total)
		}
		err := c.db.EditState(ctx, func(tx sqlstore.Tx, state *State) error {
			state.Upgrade.Total = cmp.Or(state.Upgrade.Total, total)
			err := c.nextPage(tx, &state.Upgrade)
			progress = state.Upgrade
			return err
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", table, err)
		}
	}
	return c.db.Raise(ctx, progress.Highest)
}

func (c copier) count(ctx context.Context) (int64, error) {
	tables := make([]string, len(c.steps))
	for i, s := range c.steps {
		tables[i] = fenced + s.table
	}
	return c.db.Count(ctx, tables)
}

func (c copier) nextPage(tx sqlstore.Tx, p *Progress) error {
	if p.Step >= len(c.steps) {
		return nil
	}
	if c.storeWide && !p.begun() {
		if err := importStoreWide(tx); err != nil {
			return err
		}
	}
	step := c.steps[p.Step]
	if err := step.nextPage(tx, p); err != nil || p.After == nil {
		return err
	}
	for _, removal := range c.format.removals[step.table] {
		tx.Run(sqlstore.SQL(removal, sqlstore.SQL(`CAST(? AS INTEGER)`, p.After[0])))
	}
	return nil
}
