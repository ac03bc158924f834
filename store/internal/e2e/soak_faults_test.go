package e2e

import (
	"fmt"
	"os"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

// cutOff keeps every node from sending until one's Health says why. That takes longer
// than all of a delivery's attempts would.
func (s *soak) cutOff(c cut) {
	before, more := s.tally().notes[noteCutReported], s.oneMoreInEachLane()
	s.tell(command{Horizon: more, Cut: c})
	s.await("a node reports that "+string(c), func(c tally) bool { return c.notes[noteCutReported] > before })
	s.allow(more)
}

// deploy replaces the nodes one by one, and leaves no two with the same settings.
func (s *soak) deploy() {
	variants := []variant{withoutNotify, withoutContract, shortRetention}
	s.deploys++
	s.allow(s.oneMoreInEachLane())
	for i := range s.nodes {
		s.frozen[i].Wait()
		s.stop(i)
		s.variants[i] = variants[(i+s.deploys)%len(variants)]
		s.start(i)
	}
}

// restore kills every node, and replaces the database with a backup of itself.
func (s *soak) restore() {
	s.awaitThaw()
	for i := range s.nodes {
		s.kill(i)
	}
	require.NoError(s.t, s.customers.store.Close())
	s.db.replaceWithBackup(s.t)
	s.customers.connect()
	for i := range s.nodes {
		s.start(i)
	}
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
		s.db.execute(s.t, fmt.Sprintf(`CREATE TRIGGER no_space_%[1]s AFTER INSERT ON %[1]s FOR EACH ROW
			SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = 'The table is full'`, table))
		return func() { s.db.execute(s.t, "DROP TRIGGER no_space_"+table) }
	}
	s.db.execute(s.t, `CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS
		$$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device'; END $$`,
		fmt.Sprintf("CREATE TRIGGER no_space AFTER INSERT ON %s EXECUTE FUNCTION no_space()", table))
	return func() { s.db.execute(s.t, "DROP TRIGGER no_space ON "+table) }
}
