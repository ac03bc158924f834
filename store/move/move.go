// Package move copies a whole store from one SQLite, PostgreSQL or MySQL
// database to another.
//
// It copies the stored records as they are, so it needs no encryption key, and
// ids, times, sequence numbers and cursors stay the same. Nothing may write to
// either database while it runs.
package move

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

var (
	// ErrSourceChanged reports that something wrote to the source during the move.
	// The destination is left unfinished.
	ErrSourceChanged = errors.New("the source changed during the move; stop everything that uses it, and run the move again")
	// ErrNotEmpty reports a destination that holds other data. It is left as it was.
	ErrNotEmpty = errors.New("the destination holds other data")
)

// Request says what to move.
type Request struct {
	From, To Location
	// Progress, if set, is called after each page of records, on Run's goroutine.
	Progress func(Progress)
}

// Stage is a part of a move.
type Stage string

// The stages, in order.
const (
	// StageReading reads what the destination already holds, if anything.
	StageReading Stage = "reading"
	StageCopying Stage = "copying"
	// StageVerifying reads the destination, and then the source once more.
	StageVerifying Stage = "verifying"
)

// Progress says how many of a stage's records are done.
type Progress struct {
	Stage       Stage
	Done, Total int64
}

// Result counts the records that the destination holds.
type Result struct {
	// Tenants counts those that have settings, or have had events pruned.
	Tenants                                 int64
	Endpoints, Events, Deliveries, Attempts int64
}

// Run moves a store. It never changes the source, which may have an older schema
// version. It creates the destination's tables, and the destination then refuses
// to open until the copy is complete and verified.
//
// After an error or a crash, run it again: it goes on where it stopped, or starts
// afresh if the source has changed since. Running a finished move again changes
// nothing, and succeeds as long as the two stores are still the same.
func Run(ctx context.Context, req Request) (result Result, err error) {
	source, err := open(ctx, req.From)
	if err != nil {
		return result, fmt.Errorf("move: the source: %w", err)
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	if source.state.Schema.Version == 0 {
		return result, errors.New("move: the source holds no Outhook store; check its path, or its database and schema")
	}
	if source.unfinished() {
		return result, fmt.Errorf("move: the source: %w", sqlstore.ErrMoving)
	}
	destination, err := open(ctx, req.To)
	if err != nil {
		return result, fmt.Errorf("move: the destination: %w", err)
	}
	defer func() { err = errors.Join(err, destination.Close()) }()
	if source.Identity() == destination.Identity() {
		return result, errors.New("move: the source and the destination are the same database")
	}

	m := mover{source: source, destination: destination, report: req.Progress}
	if result, err = m.run(ctx); err != nil {
		return Result{}, fmt.Errorf("move: %w", err)
	}
	return result, nil
}

type mover struct {
	source, destination *database
	report              func(Progress)
	progress            Progress
}

func (m *mover) start(stage Stage, total int64) { m.progress = Progress{Stage: stage, Total: total} }

func (m *mover) advance(records int) {
	m.progress.Done += int64(records)
	m.progress.Total = max(m.progress.Total, m.progress.Done)
	if m.report != nil {
		m.report(m.progress)
	}
}

// origin marks an unfinished destination as this source's.
func (m *mover) origin() []byte {
	sum := sha256.Sum256([]byte(m.source.Identity()))
	return sum[:]
}

func (m *mover) run(ctx context.Context) (Result, error) {
	total, err := m.source.Count(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("reading the source: %w", err)
	}
	held, err := m.readDestination(ctx)
	if err != nil {
		return Result{}, err
	}
	if held.records > 0 && !m.destination.unfinished() {
		return held.Result, m.requireSame(ctx, held, total)
	}
	if !m.destination.unfinished() {
		if err := m.begin(ctx); err != nil {
			return Result{}, fmt.Errorf("preparing the destination: %w", err)
		}
	}

	copied, err := m.copy(ctx, held, total)
	if errors.Is(err, errDiverged) {
		if !bytes.Equal(m.destination.state.Settings.Extra, m.origin()) {
			return Result{}, fmt.Errorf("%w: it has an unfinished move from another source; finish that, or drop its tables", ErrNotEmpty)
		}
		if err := m.destination.Clear(ctx); err != nil {
			return Result{}, fmt.Errorf("emptying the destination: %w", err)
		}
		copied, err = m.copy(ctx, summary{}, total)
	}
	if err != nil {
		return Result{}, err
	}
	if err := m.destination.Settle(ctx, copied.counters); err != nil {
		return Result{}, fmt.Errorf("writing the destination: %w", err)
	}
	if err := m.verify(ctx, copied, total); err != nil {
		return Result{}, err
	}
	if err := m.destination.Finish(ctx, m.source.state.Settings); err != nil {
		return Result{}, fmt.Errorf("finishing the destination: %w", err)
	}
	return copied.Result, nil
}

func (m *mover) readDestination(ctx context.Context) (held summary, err error) {
	if m.destination.state.Schema.Version == 0 {
		return held, nil
	}
	total, err := m.destination.Count(ctx)
	if err == nil && total > 0 {
		m.start(StageReading, total)
		held, err = (&pass{from: m.destination, advance: m.advance}).run(ctx)
	}
	if err != nil {
		return held, fmt.Errorf("the destination: %w", err)
	}
	return held, nil
}

// requireSame is for a destination that can be opened and has records.
func (m *mover) requireSame(ctx context.Context, held summary, total int64) error {
	m.start(StageVerifying, total)
	wanted, err := (&pass{from: m.source, held: held, advance: m.advance}).run(ctx)
	if errors.Is(err, errDiverged) || err == nil && (wanted.digest != held.digest || !sameSettings(m.source.state, m.destination.state)) {
		return fmt.Errorf("%w; move to an empty database or schema", ErrNotEmpty)
	}
	return err
}

func (m *mover) begin(ctx context.Context) error {
	if err := m.destination.Migrate(ctx); err != nil {
		return err
	}
	if err := m.destination.Begin(ctx, m.origin()); err != nil {
		return err
	}
	return m.destination.refresh(ctx)
}

func (m *mover) copy(ctx context.Context, held summary, total int64) (summary, error) {
	m.start(StageCopying, total)
	copied, err := (&pass{from: m.source, to: m.destination, held: held, advance: m.advance}).run(ctx)
	if err != nil && ctx.Err() == nil && errors.Is(m.checkSourceState(ctx), ErrSourceChanged) {
		return copied, ErrSourceChanged // which may be why a page did not fit those before it
	}
	return copied, err
}

// verify reads the source last, so that a change as late as possible is seen.
func (m *mover) verify(ctx context.Context, copied summary, total int64) error {
	m.start(StageVerifying, copied.records+total)
	if err := m.destination.refresh(ctx); err != nil {
		return fmt.Errorf("reading the destination: %w", err)
	}
	stored, err := (&pass{from: m.destination, advance: m.advance}).run(ctx)
	if err != nil {
		return fmt.Errorf("the destination: %w", err)
	}
	again, err := (&pass{from: m.source, advance: m.advance}).run(ctx)
	if err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	if again.digest != copied.digest {
		return ErrSourceChanged
	}
	if err := m.checkSourceState(ctx); err != nil {
		return err
	}
	if counters := m.destination.state.Counters; stored.digest != copied.digest || highest(counters, copied.counters) != counters {
		return errors.New("the destination does not hold what was copied to it; stop everything that uses it, and run the move again")
	}
	return nil
}

func (m *mover) checkSourceState(ctx context.Context) error {
	now, err := m.source.State(ctx)
	if err != nil {
		return fmt.Errorf("reading the source: %w", err)
	}
	if was := m.source.state; now.Schema != was.Schema || now.Counters != was.Counters || !sameSettings(now, was) {
		return ErrSourceChanged
	}
	return nil
}

func sameSettings(a, b transfer.State) bool {
	return a.Settings.Suspended == b.Settings.Suspended && bytes.Equal(a.Settings.Extra, b.Settings.Extra)
}
