package sqlstore

import (
	"errors"
	"fmt"
)

// Schema is the version record of a database.
type Schema struct {
	// Version counts the migrations that have run.
	Version int
	// Oldest is the lowest version whose code can still use the database, or
	// [Moving].
	Oldest int
}

// Moving is the oldest_version of a database that a move is still filling. The
// move sets it before it copies a row, and puts the true value back last. No
// release knows so high a version, so those that know nothing of moves refuse
// the database too.
const Moving = 1_000_000_000

// ErrMoving is what [Schema.Check] returns for such a database.
var ErrMoving = errors.New("the database is the destination of a move that has not finished; run the move again to finish it")

// Check says whether code that knows the given number of migrations can use,
// or migrate, the database. Rolling deploys and rollbacks run old code on a
// newer schema, so only one that says it has moved on is refused.
func (s Schema) Check(known int) error {
	switch {
	case s.Oldest == Moving:
		return ErrMoving
	case s.Oldest > known:
		return fmt.Errorf("the database has Outhook schema version %d, which needs a release that knows version %d; this one knows %d, so upgrade it",
			s.Version, s.Oldest, known)
	case s.Version < 0:
		return fmt.Errorf("the database has an impossible Outhook schema version, %d", s.Version)
	}
	return nil
}
