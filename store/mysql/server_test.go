package mysql_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
)

// appendOne stores an event that has no deliveries, and returns its Seq.
func appendOne(t *testing.T, s store.Store, payload []byte) (int64, error) {
	result, err := s.Append(bounded(t), store.AppendRequest{
		Events: []store.Event{{Tenant: "acme", ID: rand.Text(), Type: "order.placed", Payload: payload}},
		Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
	})
	if err != nil {
		return 0, err
	}
	return result.Events[0].Seq, nil
}

// The backup here is that of an empty store, whose counter has never been used.
func TestASeqDoesNotFallAfterARestore(t *testing.T) {
	t.Parallel()
	s := open(t, mysqltest.URL(t))
	var before int64
	for range 25 {
		before = must(appendOne(t, s, nil))
	}
	restored := ""
	if mysqltest.OnVitess() {
		restored = mysqltest.StartVitess(t)
	} else {
		restored = mysqltest.URL(t)
	}
	after := must(appendOne(t, open(t, restored), nil))
	assert.Greater(t, after, before)
	assert.Less(t, after, int64(1)<<53)
}

func TestOpeningMendsACounterThatRowsWereCopiedWithout(t *testing.T) {
	t.Parallel()
	url := ""
	if mysqltest.OnVitess() { // the other tests share a sequence
		url = mysqltest.StartVitess(t)
	} else {
		url = mysqltest.URL(t)
	}
	open(t, url)
	ahead := time.Now().AddDate(1, 0, 0).UnixMicro()
	mysqltest.Exec(t, url, fmt.Sprintf("INSERT INTO outhook_event (tenant, seq) VALUES ('acme', %d)", ahead))
	assert.Greater(t, must(appendOne(t, open(t, url), nil)), ahead)
}

func TestABrokenConnectionsErrorHasItsCause(t *testing.T) {
	t.Parallel()
	relay := mysqltest.Relay(t, mysqltest.URL(t))
	_, err := open(t, relay.URL()).Record(bounded(t), store.RecordRequest{Name: "r", Apply: func(_ time.Time, r store.Record) (store.Record, error) {
		relay.Cut()
		return r, nil
	}})
	require.Error(t, err)
	assert.Regexp(t, "EOF|reset by peer|broken pipe", err.Error())
}

func TestOpeningSaysWhatIsWrongWithAServersSettings(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	server := mysqltest.StartServer(t, "--server-id=1", "--log-bin=binlog", "--sync-binlog=1")
	logOfOpening := func() string {
		var log bytes.Buffer
		s := must(mysql.Open(t.Context(), server.URL(), mysql.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
		require.NoError(t, s.Close())
		return log.String()
	}
	assert.Empty(t, logOfOpening())
	mysqltest.Exec(t, server.URL(), "SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2")
	assert.Contains(t, logOfOpening(), "innodb_flush_log_at_trx_commit sync_binlog")

	running := open(t, server.URL())
	mysqltest.Exec(t, server.URL(), "SET GLOBAL binlog_format = STATEMENT")
	assert.ErrorContains(t, errorOf(mysql.Open(t.Context(), server.URL(), quiet)), "binlog_format=STATEMENT")
	server.EndSessions(t)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, running.Ping(t.Context()), "BINLOG_FORMAT = STATEMENT")
	}, patience, 10*time.Millisecond)
}

func TestPingFailsWhileTheDiskIsFull(t *testing.T) {
	mysqltest.Long(t)
	t.Parallel()
	server := mysqltest.StartServer(t, "--innodb-flush-log-at-trx-commit=0", "--skip-log-bin", "--innodb-data-file-path=ibdata1:12M:autoextend:max:24M")
	writer := open(t, server.URL())
	require.NoError(t, writer.Ping(t.Context()))
	var err error
	for err == nil {
		_, err = appendOne(t, writer, make([]byte, 20<<10))
	}
	require.ErrorContains(t, err, "is full")
	assert.ErrorContains(t, writer.Ping(t.Context()), "is full")
}

func TestTiDBIsRefusedByName(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.NeedMariaDB(t, "it can be given another's version")
	t.Parallel()
	server := mysqltest.StartServer(t, "--version=8.0.11-TiDB-v8.5.0")
	assert.ErrorContains(t, errorOf(mysql.Open(t.Context(), server.URL(), quiet)), "TiDB is not supported")
}

func TestGaleraIsRefusedUnlessItHasOneWriter(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.NeedMariaDB(t, "it comes with Galera")
	const provider = "/usr/lib/galera/libgalera_smm.so"
	if _, err := os.Stat(provider); err != nil {
		t.Skip("this needs Debian's galera-4: ", err)
	}
	t.Parallel()
	server := mysqltest.StartServer(t, "--wsrep-on", "--binlog-format=ROW", "--wsrep-provider="+provider, "--wsrep-cluster-address=gcomm://",
		"--wsrep-node-address=127.0.0.1", "--wsrep-provider-options=gmcast.listen_addr=tcp://127.0.0.1:0;gcache.size=8M")
	assert.ErrorContains(t, errorOf(mysql.Open(t.Context(), server.URL(), quiet)), "Galera cluster with several writers")

	mysqltest.Exec(t, server.URL(), "SET GLOBAL wsrep_auto_increment_control = OFF")
	n := newNode(t, open(t, server.URL()), "acme")
	must(n.Enqueue(t.Context(), event("acme", "e")))
	assert.Equal(t, []string{"e"}, n.deliver())
}
