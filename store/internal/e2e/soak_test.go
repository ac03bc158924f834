package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
)

var (
	soakEvents = flag.Int("soak.events", 3000, "how many events the soak test enqueues")
	soakKills  = flag.Int("soak.kills", 6, "how many processes the soak test kills; its other faults grow with this")
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the soak test's events, faults and answers")
)

func TestSoakKeepsEveryPromiseUnderMixedFaults(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { runSoak(t, newSQLite(t), nil) })
	t.Run("postgres", func(t *testing.T) {
		cluster := pgtest.StartCluster(t)
		runSoak(t, database(cluster.URL()), cluster)
	})
	t.Run("mysql", func(t *testing.T) {
		mysqltest.Long(t)
		server := mysqltest.StartServer(t)
		runSoak(t, database(server.URL()), server)
	})
}

// server is a database server that a test has to itself.
type server interface {
	Restart(testing.TB)
	Crash(testing.TB)
}

type fault int

const (
	kill fault = iota
	freezing
	fullDisk
	restart
	crash
	faultKinds
)

type soak struct {
	*fleet
	cluster server // nil for SQLite
	random  *rand.Rand
	// frozen waits until each node runs again.
	frozen []sync.WaitGroup
}

func runSoak(t *testing.T, db database, cluster server) {
	began := time.Now()
	w := shortLeases(*soakEvents)
	w.Seed, w.Lanes, w.Tenants, w.Attempts, w.StoreErrors = *soakSeed, 96, 48, 6, 0.02

	var counts [faultKinds]int
	counts[kill] = *soakKills
	if canFreeze {
		counts[freezing] = max(1, *soakKills/25)
	}
	if canFillDisk || cluster != nil {
		counts[fullDisk] = max(1, *soakKills/25)
	}
	if cluster != nil {
		counts[restart], counts[crash] = max(1, *soakKills/50), max(1, *soakKills/50)
	}
	var faults []fault
	for kind, count := range counts {
		faults = append(faults, slices.Repeat([]fault{fault(kind)}, count)...)
	}
	require.GreaterOrEqual(t, w.Events, 100*(len(faults)+1), "-soak.events must give each fault at least 100")

	s := &soak{fleet: startFleet(t, db, w, misbehaving), cluster: cluster, random: w.random(0, 2), frozen: make([]sync.WaitGroup, len(zones))}
	defer s.awaitThaw()
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for step, f := range faults {
		// The last part of the workload has no fault, and follows the last one.
		s.advance(step, len(faults)+1)
		s.inflict(f)
		if (step+1)%100 == 0 {
			t.Logf("%d of %d faults after %v", step+1, len(faults), time.Since(began).Round(time.Second))
		}
	}
	s.awaitThaw()
	o := s.finish()

	assert.Greater(t, o.succeeded, o.dead, "a sender that only gives up keeps no promise")
	assert.Positive(t, o.notes[noteFailedBefore])
	assert.Positive(t, o.notes[noteFailedAfter])
	t.Logf(`every promise was kept, with seed %d, in %v
events:       %d acknowledged, %d succeeded, %d dead with a reason, none lost or stuck
processes:    %d kills, %d freezes past a lease
database:     %d full disks, %d restarts, %d crashes
store errors: %d planted before the commit, %d after it, %d real
requests:     %d, of which %d repeated an accepted one, %d came late and %d filled a cap
attempts:     %d got no answer or lost their lease`,
		w.Seed, time.Since(began).Round(time.Second), o.acknowledged, o.succeeded, o.dead,
		counts[kill], counts[freezing], counts[fullDisk], counts[restart], counts[crash],
		o.notes[noteFailedBefore], o.notes[noteFailedAfter], o.notes[noteRealError],
		o.requests, o.repeats, o.late, o.atCap, o.lost)
}

// misbehaving refuses a few events for good, and mishandles one request in twenty.
func misbehaving(w *workload, v *visit) (time.Duration, answer) {
	switch w.random(v.n, 3).IntN(500) {
	case 0:
		return 0, http.StatusInternalServerError
	case 1:
		return 0, http.StatusBadRequest
	}
	random := w.random(v.n, 3+v.attempt)
	work := time.Duration(random.IntN(20)) * time.Millisecond
	pick := func(answers ...answer) answer { return answers[random.IntN(len(answers))] }
	switch draw := random.IntN(2000); {
	case draw == 0:
		return w.Timeout + work, http.StatusNoContent
	case draw < 8:
		return work, pick(hangUp, garbage, truncated)
	case draw < 100:
		return work, pick(http.StatusInternalServerError, http.StatusBadGateway, http.StatusTooManyRequests, http.StatusNotFound, http.StatusFound)
	}
	return work, http.StatusNoContent
}

func (s *soak) inflict(f fault) {
	victim := s.random.IntN(len(s.nodes))
	switch f {
	case kill:
		s.frozen[victim].Wait()
		s.kill(victim)
		s.start(victim)
	case freezing:
		s.freeze(victim)
	case fullDisk:
		s.awaitThaw()
		s.fillDisk()
	case restart:
		s.cluster.Restart(s.t)
	default:
		s.cluster.Crash(s.t)
	}
}

// freeze stops a node until its leases have run out. Other faults go on meanwhile.
func (s *soak) freeze(i int) {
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
	before := s.tally().notes[noteRealError]
	hurt := func(c tally) bool { return c.notes[noteRealError] >= before+errorsToSee }
	horizon := s.standing.Horizon
	// These events are kept for the fault, as the others may all be in already.
	more := min(horizon+s.w.Lanes, s.w.Events)
	if s.cluster != nil {
		mendAttempts, mendEvents := s.refuseInserts("outhook_attempts"), s.refuseInserts("outhook_events")
		s.allow(more)
		s.await("the full disk causes errors", hurt)
		mendAttempts()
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
