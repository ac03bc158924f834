// Package move copies a whole store from one SQLite, PostgreSQL or MySQL
// database to another, and then takes the first out of use.
//
// It copies the stored records as they are, so it needs no encryption key, and
// ids, times, sequence numbers and cursors stay the same. Nothing may write to
// either database while it runs.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/outhook/outhook/store/internal/migrate"
)

var (
	// ErrSourceChanged reports that something wrote to the source during the move.
	// The source stays in use, and the destination is left unfinished.
	ErrSourceChanged = errors.New("the source changed during the move; stop everything that uses it, and run the move again")
	// ErrNotEmpty reports a destination that holds other data. It is left as it was.
	ErrNotEmpty = errors.New("the destination holds other data")
)

// Request says what to move.
type Request struct {
	From, To Location
	// Progress, if set, is called after each page of rows, on Run's goroutine.
	Progress func(Progress)
	// Logger reports the upgrade of a source that an earlier release wrote. The
	// default is [slog.Default].
	Logger *slog.Logger
}

// Stage is a part of a move.
type Stage string

// The stages, in order.
const (
	// StageReading takes the place of the others if the move had already finished.
	StageReading Stage = "reading"
	StageCopying Stage = "copying"
	// StageVerifying reads the destination, and then the source once more.
	StageVerifying Stage = "verifying"
)

// Progress says how many of a stage's rows are done.
type Progress struct {
	Stage       Stage
	Done, Total int64
}

// Result counts the records that the destination holds.
type Result struct {
	// Tenants counts those that have had settings, an endpoint, usage or events pruned.
	Tenants                                 int64
	Endpoints, Events, Deliveries, Attempts int64
}

// Run moves a store. A source that an earlier release wrote is upgraded first, as it
// would be by opening it. Run creates the destination's tables, and the destination then
// refuses to open until the copy is complete and verified. From then on the source
// keeps its records, but answers every call with store.ErrMoved, until [Undo].
//
// After an error or a crash, run it again: it goes on where it stopped, or starts
// afresh if the source has changed since. Running a finished move again changes
// nothing, and succeeds as long as the two stores are still the same.
func Run(ctx context.Context, req Request) (result Result, err error) {
	source, err := openStore(ctx, req.From)
	if err != nil {
		return result, fmt.Errorf("move: %w", err)
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	destination, err := open(ctx, req.To, true)
	if err != nil {
		return result, fmt.Errorf("move: the destination: %w", err)
	}
	defer func() { err = errors.Join(err, destination.Close()) }()

	m := mover{source: source, destination: destination, report: req.Progress, migration: migrate.Config{Logger: cmp.Or(req.Logger, slog.Default())}}
	if result, err = m.run(ctx); err != nil {
		return Result{}, fmt.Errorf("move: %w", err)
	}
	return result, nil
}

// Undo takes the source of a move back into use, as it was when it was moved, and does
// nothing to a store that is in use. It copies nothing back and leaves the destination
// usable, so first stop every process there: both have the queue.
func Undo(ctx context.Context, source Location) (err error) {
	db, err := openStore(ctx, source)
	if err != nil {
		return fmt.Errorf("move: %w", err)
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if db.State.MovedTo == "" {
		return nil
	}
	if err := db.Unfence(ctx); err != nil {
		return fmt.Errorf("move: taking the source back into use: %w", err)
	}
	return nil
}
