package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// ErrMoving reports a database that a move is still filling.
var ErrMoving = errors.New("the database is the destination of a move that has not finished; run the move again to finish it")

// State is what the one row of outhook_transfer holds. This is stored data.
type State struct {
	// Upgrade is how far the tables of an earlier format have been copied.
	Upgrade Progress `json:"upgrade,omitzero"`
	// Moving is set while a move fills the database. Arrival is that move's own record.
	Moving  bool            `json:"moving,omitzero"`
	Arrival json.RawMessage `json:"arrival,omitzero"`
	// MovedTo says where the data went, once it has been moved away.
	MovedTo string `json:"moved_to,omitzero"`
}

// Refusal returns why a store must not use the database, or nil.
func (s State) Refusal() error {
	switch {
	case s.MovedTo != "":
		return fmt.Errorf("%w to %s; use that, or take this one back into use with \"outhook move --undo\"", store.ErrMoved, s.MovedTo)
	case s.Moving:
		return ErrMoving
	}
	return nil
}

func selectState(state *State) sqlstore.Statement {
	return sqlstore.SQL(`SELECT state FROM {db}outhook_transfer WHERE tenant = ''`).Each(func(r sqlstore.Row) {
		*state = State{}
		if data := r.Bytes(); len(data) > 0 {
			if err := json.Unmarshal(data, state); err != nil {
				r.Fail(fmt.Errorf("the row of outhook_transfer is damaged: %w", err))
			}
		}
	})
}

// ReadState reads the state of a database that has format 3.
func ReadState(ctx context.Context, r Reader) (state State, err error) {
	err = Query(ctx, r, selectState(&state))
	return state, err
}

// EditState changes the state under its lock, in one transaction with what edit writes.
func (db Database) EditState(ctx context.Context, edit func(sqlstore.Tx, *State) error) error {
	return db.Write(ctx, func(tx sqlstore.Tx) error {
		var state State
		tx.Run(sqlstore.SQL(`UPDATE {db}outhook_transfer SET state = state WHERE tenant = ''`))
		tx.Run(selectState(&state))
		if err := tx.Flush(); err != nil {
			return err
		}
		if err := edit(tx, &state); err != nil {
			return err
		}
		data, err := json.Marshal(state)
		tx.Run(sqlstore.SQL(`UPDATE {db}outhook_transfer SET state = ? WHERE tenant = ''`, data))
		return err
	})
}

type explaining struct{}

// Explain is given the error for a missing table. If that is because the store has
// been moved, it returns an error that says so, and otherwise the same one.
func Explain(ctx context.Context, r Reader, missing error) error {
	if ctx.Value(explaining{}) != nil {
		return missing
	}
	state, err := ReadState(context.WithValue(ctx, explaining{}, true), r)
	if err != nil || state.MovedTo == "" {
		return missing
	}
	return state.Refusal()
}
