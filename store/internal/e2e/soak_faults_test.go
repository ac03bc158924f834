package e2e

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/mysqltest"
)

// oneMoreInEachLane returns a horizon for a fault that needs events of its own,
// as the others may all be in already.
func (s *soak) oneMoreInEachLane() int { return min(s.standing.Horizon+s.w.Lanes, s.w.Events) }

func (s *soak) killOne() {
	i := s.random.IntN(len(s.nodes))
	s.frozen[i].Wait()
	s.kill(i)
	s.start(i)
}

// loseOneInMidWrite kills a node whose update holds its locks. A server gets the
// first bytes of the write, and never learns that the node has gone.
func (s *soak) loseOneInMidWrite() {
	s.awaitThaw()
	before, more := s.tally().notes[noteStalled], s.oneMoreInEachLane()
	s.tell(command{Horizon: more, Stall: true})
	s.await("a node is in mid-write", func(c tally) bool { return c.notes[noteStalled] > before })
	i := s.tally().stalled
	if s.cluster != nil {
		path := s.cluster.paths[i]
		silences := path.Silences()
		path.SilenceAfter(1 + s.random.IntN(200))
		s.allow(more)
		s.await("its connections are silent", func(tally) bool { return path.Silences() > silences })
	}
	s.kill(i)
	s.allow(more)
	s.start(i)
}

// massOutage lasts until the tenants that are up have been served beside those that hang.
func (s *soak) massOutage() {
	o := &outage{}
	s.outage.Store(o)
	defer s.outage.Store(nil)
	s.allow(s.oneMoreInEachLane())
	s.await("the healthy tenants are served in an outage", func(tally) bool {
		return o.hung.Load() >= int64(s.w.Lanes) && o.others.Load() >= int64(s.w.Lanes/4)
	})
}

// freezeOne stops a node until its leases have run out. Other faults go on meanwhile.
func (s *soak) freezeOne() {
	i := s.random.IntN(len(s.nodes))
	s.frozen[i].Wait()
	process := s.nodes[i].cmd.Process
	require.NoError(s.t, freeze(process))
	s.frozen[i].Go(func() {
		time.Sleep(s.w.Lease * 5 / 4)
		assert.NoError(s.t, thaw(process))
	})
}

func (s *soak) awaitThaw() {
	for i := range s.frozen {
		s.frozen[i].Wait()
	}
}

// fillDisk keeps the disk full until the nodes have run into it many times.
func (s *soak) fillDisk() {
	const errorsToSee = 50
	s.awaitThaw()
	before := s.tally().notes[noteRealError]
	hurt := func(c tally) bool { return c.notes[noteRealError] >= before+errorsToSee }
	horizon, more := s.standing.Horizon, s.oneMoreInEachLane()
	if s.cluster != nil {
		mendOutcomes, mendEvents := s.refuseInserts("outhook_outcome"), s.refuseInserts("outhook_event")
		s.allow(more)
		s.await("the full disk causes errors", hurt)
		mendOutcomes()
		mendEvents()
		return
	}

	// Space shrinks until writes fail, so some fail part of the way through.
	log, err := os.Stat(string(s.db) + "-wal")
	require.NoError(s.t, err)
	for size := log.Size(); size > 1; size /= 2 {
		s.tell(command{Horizon: horizon, DiskSize: size + s.random.Int64N(size)})
		time.Sleep(5 * time.Millisecond)
	}
	s.tell(command{Horizon: more, DiskSize: 1})
	s.await("the full disk causes errors", hurt)
	s.allow(more)
}

// refuseInserts has a table raise the server's error for a full disk.
func (s *soak) refuseInserts(table string) (mend func()) {
	if s.db.isMySQL() {
		mysqltest.Exec(s.t, string(s.db), fmt.Sprintf(`CREATE TRIGGER no_space_%[1]s AFTER INSERT ON %[1]s FOR EACH ROW
			SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'`, table))
		return func() { mysqltest.Exec(s.t, string(s.db), "DROP TRIGGER no_space_"+table) }
	}
	s.onPostgres(`CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$`)
	s.onPostgres(fmt.Sprintf("CREATE TRIGGER no_space AFTER INSERT ON %s EXECUTE FUNCTION no_space()", table))
	return func() { s.onPostgres("DROP TRIGGER no_space ON " + table) }
}

func (s *soak) onPostgres(statement string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, string(s.db))
	require.NoError(s.t, err)
	defer func() { assert.NoError(s.t, conn.Close(ctx)) }()
	_, err = conn.Exec(ctx, statement)
	require.NoError(s.t, err)
}
