package move

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

var (
	errDestinationChanged = errors.New("the destination does not hold what was copied to it; stop everything that uses it, and run the move again")
	errRival              = errors.New("another move is using the destination")
	errOtherData          = fmt.Errorf("%w; move to an empty database or schema", ErrNotEmpty)
)

// arrival is what a destination remembers of its move. This is stored data.
type arrival struct {
	// From is the source's identity.
	From string `json:"from"`
	// Copy has no Base until the destination has been emptied for it.
	Copy pass `json:"copy"`
}

func arrivalOf(state migrate.State) (a arrival, err error) {
	if len(state.Arrival) > 0 {
		err = json.Unmarshal(state.Arrival, &a)
	}
	return a, err
}

type mover struct {
	source, destination *database
	migration           migrate.Config
	report              func(Progress)

	// arrival is as the destination last stored it.
	arrival  arrival
	progress Progress
}

func (m *mover) advance(rows int64) {
	m.progress.Done += rows
	m.progress.Total = max(m.progress.Total, m.progress.Done)
	if m.report != nil {
		m.report(m.progress)
	}
}

func (m *mover) run(ctx context.Context) (Result, error) {
	finished, err := m.check(ctx)
	if err != nil {
		return Result{}, err
	}
	if finished {
		return m.arrival.Copy.Counts, m.confirm(ctx)
	}
	if err := m.prepare(ctx); err != nil {
		return Result{}, err
	}
	resumed := m.arrival.Copy.Base != 0
	err = m.copyAndVerify(ctx)
	if resumed && changed(err) {
		err = m.copyAndVerify(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	if err := m.finish(ctx); err != nil {
		return Result{}, fmt.Errorf("finishing the destination: %w", err)
	}
	return m.arrival.Copy.Counts, nil
}

func changed(err error) bool {
	return errors.Is(err, ErrSourceChanged) || errors.Is(err, errDestinationChanged)
}

// check changes nothing. It reports whether this move has already finished.
func (m *mover) check(ctx context.Context) (finished bool, err error) {
	from, to := m.source, m.destination
	if from.Identity == to.Identity {
		return false, errors.New("the source and the destination are the same database")
	}
	if refusal := from.State.Refusal(); refusal != nil && from.State.MovedTo != to.Identity {
		return false, fmt.Errorf("the source: %w", refusal)
	}
	if m.arrival, err = arrivalOf(to.State); err != nil {
		return false, fmt.Errorf("the destination's record of its move is damaged: %w", err)
	}
	ours := m.arrival.From == from.Identity
	switch {
	case to.State.MovedTo != "":
		return false, fmt.Errorf("%w: it still has the records that were moved to %s; move to an empty database or schema", ErrNotEmpty, to.State.MovedTo)
	case to.State.Moving && !ours:
		return false, fmt.Errorf("%w: it has an unfinished move from %s; finish that, or drop its tables", ErrNotEmpty, m.arrival.From)
	case to.State.Moving:
		return false, nil
	}
	inUse, err := to.inUse(ctx)
	switch {
	case err != nil:
		return false, fmt.Errorf("the destination: %w", err)
	case inUse && !ours:
		return false, errOtherData
	case !inUse:
		m.arrival = arrival{}
	}
	return inUse, nil
}

// prepare gives both databases format 3, and has the destination refuse to open.
func (m *mover) prepare(ctx context.Context) error {
	if !m.destination.State.Moving {
		if err := migrate.Run(ctx, m.destination.Database.Database, m.migration); err != nil {
			return fmt.Errorf("preparing the destination: %w", err)
		}
	}
	if m.source.State.MovedTo == "" {
		if err := migrate.Run(ctx, m.source.Database.Database, m.migration); err != nil {
			return fmt.Errorf("the source: %w", err)
		}
	}
	if m.destination.State.Moving {
		return nil
	}
	return m.destination.EditState(ctx, func(_ sqlstore.Tx, state *migrate.State) (err error) {
		state.Moving = true
		state.Arrival, err = json.Marshal(arrival{From: m.source.Identity})
		return err
	})
}

// editCopy changes the record of the copy, in one transaction with what edit writes.
func (m *mover) editCopy(ctx context.Context, edit func(sqlstore.Tx, *pass) error) error {
	return m.destination.EditState(ctx, func(tx sqlstore.Tx, state *migrate.State) (err error) {
		if m.arrival, err = arrivalOf(*state); err != nil {
			return err
		}
		if !state.Moving || m.arrival.From != m.source.Identity {
			return errRival
		}
		if err := edit(tx, &m.arrival.Copy); err != nil {
			return err
		}
		state.Arrival, err = json.Marshal(m.arrival)
		return err
	})
}

func (m *mover) restartCopy(ctx context.Context, base int64) error {
	return m.editCopy(ctx, func(_ sqlstore.Tx, p *pass) error {
		*p = pass{Base: base}
		return nil
	})
}

// copyAndVerify leaves the source fenced if it succeeds. If a database has changed, it
// leaves the source in use, and has the next copy start afresh.
func (m *mover) copyAndVerify(ctx context.Context) error {
	err := m.copy(ctx)
	if err == nil {
		err = m.verify(ctx, StageVerifying)
	}
	if changed(err) {
		return errors.Join(err, m.restartCopy(ctx, 0), m.source.Unfence(ctx))
	}
	return err
}

func (m *mover) copy(ctx context.Context) error {
	from, err := m.source.Reader(ctx)
	if err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}
	if m.arrival.Copy.Base == 0 {
		if err := m.beginCopy(ctx, from); err != nil {
			return err
		}
	}
	total, err := from.Count(ctx)
	if err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}

	m.progress = Progress{Stage: StageCopying, Total: total}
	for m.arrival.Copy.Step < len(transfer.Tables) {
		if err := m.copyPage(ctx, from); err != nil {
			return err
		}
		m.advance(m.arrival.Copy.Rows - m.progress.Done)
	}
	return nil
}

// copyPage reads before it begins a transaction, which a server would not leave idle for long.
func (m *mover) copyPage(ctx context.Context, from transfer.Reader) error {
	before := m.arrival.Copy
	after := before
	table, page, err := after.next(ctx, from, transfer.Tables)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	err = m.editCopy(ctx, func(tx sqlstore.Tx, p *pass) error {
		if p.Base != before.Base || p.Step != before.Step || p.Rows != before.Rows {
			return errRival
		}
		table.Insert(tx, page)
		*p = after
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the destination: %w", err)
	}
	return nil
}

func (m *mover) beginCopy(ctx context.Context, from transfer.Reader) error {
	base, err := from.Highest(ctx)
	if err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}
	if err := m.destination.Clear(ctx); err != nil {
		return fmt.Errorf("emptying the destination: %w", err)
	}
	return m.restartCopy(ctx, base)
}

// verify reads the source once it is fenced, so that no write can come too late to be seen.
func (m *mover) verify(ctx context.Context, stage Stage) error {
	copied := m.arrival.Copy
	m.progress = Progress{Stage: stage, Total: 2 * copied.Rows}
	advance := func(page sqlstore.Rows) error {
		m.advance(int64(page.Len()))
		return nil
	}

	var stored pass
	if err := stored.finish(ctx, m.destination, transfer.Tables, advance); err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	if stored.Digest != copied.Digest {
		return errDestinationChanged
	}
	if err := m.source.Fence(ctx, m.destination.Identity); err != nil {
		return fmt.Errorf("taking the source out of use: %w", err)
	}
	again := pass{Base: copied.Base}
	if err := again.finish(ctx, m.source, transfer.Tables, advance); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if again.Digest != copied.Digest {
		return ErrSourceChanged
	}
	return nil
}

// confirm is for a move that has finished before. Its source may have been taken back
// into use since, and then stays so unless the two are still the same.
func (m *mover) confirm(ctx context.Context) error {
	err := m.verify(ctx, StageReading)
	switch {
	case !changed(err):
		return err
	case m.source.State.MovedTo == "":
		return errors.Join(errOtherData, m.source.Unfence(ctx))
	}
	return errOtherData
}

// finish copies what an idle node would have kept changing, and lets the destination open.
func (m *mover) finish(ctx context.Context) error {
	if err := m.copyRecords(ctx); err != nil {
		return err
	}
	counter, err := m.source.Counter(ctx)
	if err != nil {
		return err
	}
	if err := m.destination.Raise(ctx, max(counter, m.arrival.Copy.Base+m.arrival.Copy.Placed)); err != nil {
		return err
	}
	epoch, err := m.source.Epoch(ctx)
	if err != nil {
		return err
	}
	return m.destination.EditState(ctx, func(tx sqlstore.Tx, state *migrate.State) error {
		transfer.SetEpoch(tx, epoch)
		state.Moving = false
		return nil
	})
}

func (m *mover) copyRecords(ctx context.Context) error {
	write := func(f func(sqlstore.Tx)) error {
		return m.editCopy(ctx, func(tx sqlstore.Tx, _ *pass) error {
			f(tx)
			return nil
		})
	}
	if err := write(transfer.Records.DeleteAll); err != nil {
		return err
	}
	records := []*transfer.Table{transfer.Records}
	var copied, stored pass
	err := copied.finish(ctx, m.source, records, func(page sqlstore.Rows) error {
		return write(func(tx sqlstore.Tx) { transfer.Records.Insert(tx, page) })
	})
	if err != nil {
		return err
	}
	if err := stored.finish(ctx, m.destination, records, func(sqlstore.Rows) error { return nil }); err != nil {
		return err
	}
	if stored.Digest != copied.Digest {
		return errDestinationChanged
	}
	return nil
}
