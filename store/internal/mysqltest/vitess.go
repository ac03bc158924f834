package mysqltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

// keyspaces is how many sharded keyspaces the tests take turns at. They share
// one unsharded keyspace of sequences.
const keyspaces = 4

// OnVitess reports whether [URL] gives a keyspace of Vitess.
func OnVitess() bool { return variable(vitessVariable) != "" }

// SkipOnVitess skips a test that makes no sense there.
func SkipOnVitess(t testing.TB, why string) {
	t.Helper()
	if OnVitess() {
		t.Skip("not on Vitess: " + why)
	}
}

// vitess is a vttestserver. Its shards are databases of one mysqld.
type vitess struct {
	home    *testserver.Dir
	process *testserver.Process
	port    int
	free    chan string
}

func (v *vitess) url(keyspace string) string {
	const gatewayOffset = 3
	return fmt.Sprintf("mysql://outhook@127.0.0.1:%d/%s", v.port+gatewayOffset, keyspace)
}

// keyspaceURL waits for a keyspace that has the VSchema and no tables.
func keyspaceURL(t testing.TB) string {
	shared.once.Do(func() {
		if shared.vitess, shared.err = newVitess(); shared.err == nil {
			shared.stop = shared.vitess.remove
		}
	})
	require.NoError(t, shared.err)
	keyspace := <-shared.vitess.free
	url := shared.vitess.url(keyspace)
	t.Cleanup(func() {
		assert.NoError(t, dropTables(url))
		shared.vitess.free <- keyspace
	})
	return url
}

// dropTables drops every table that the store's VSchema names.
func dropTables(url string) error {
	text, err := os.ReadFile(shipped("vschema.json"))
	if err != nil {
		return err
	}
	var vschema struct{ Tables map[string]json.RawMessage }
	if err := json.Unmarshal(text, &vschema); err != nil {
		return err
	}
	return execute(url, "DROP TABLE IF EXISTS "+strings.Join(slices.Sorted(maps.Keys(vschema.Tables)), ", "))
}

// shipped returns the path of one of the store's files for Vitess.
func shipped(name string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "mysql", "vitess", name)
}

// ShardCalls returns how many calls the gateway has made to each shard of a
// keyspace, which is given by its URL.
func ShardCalls(t testing.TB, keyspaceURL string) map[string]int {
	t.Helper()
	resp, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/debug/vars", shared.vitess.port))
	require.NoError(t, err)
	defer func() { assert.NoError(t, resp.Body.Close()) }()
	var vars struct {
		VttabletCall struct {
			Histograms map[string]struct{ Count int }
		}
	}
	require.NoError(t, json.NewDecoder(resp.Body).Decode(&vars))
	calls := map[string]int{}
	for name, h := range vars.VttabletCall.Histograms {
		// The name is an operation, a keyspace, a shard and a kind of tablet.
		if parts := strings.Split(name, "."); parts[1] == path.Base(keyspaceURL) {
			calls[parts[2]] += h.Count
		}
	}
	return calls
}

// StartVitess starts a Vitess for this test alone, with further flags for its
// gateway and tablets, and returns the URL of a keyspace.
func StartVitess(t testing.TB, flags ...string) string {
	t.Helper()
	v, err := newVitess(flags...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, v.remove()) })
	return v.url(<-v.free)
}

func newVitess(flags ...string) (*vitess, error) {
	home, err := testserver.NewDir()
	if err != nil {
		return nil, err
	}
	v := &vitess{home: home, free: make(chan string, keyspaces)}
	if err = v.makeRoot(flags); err == nil {
		err = v.start()
	}
	if err != nil {
		return nil, errors.Join(err, v.remove())
	}
	return v, nil
}

// makeRoot makes the home a VTROOT whose vtcombo has more flags, as vttestserver
// passes none on. Its own limit of 4 transactions a shard is below the store's
// connections, and a two-phase commit would wait for ever for a fifth.
func (v *vitess) makeRoot(flags []string) error {
	installed := variable(vitessVariable)
	err := v.home.WriteFile("bin/vtcombo", fmt.Sprintf("#!/bin/sh\nexec '%s/bin/vtcombo' \"$@\" --queryserver-config-transaction-cap=100 %s\n",
		installed, strings.Join(flags, " ")))
	return errors.Join(err, os.Chmod(filepath.Join(v.home.Path, "bin/vtcombo"), 0o700),
		os.Symlink(filepath.Join(installed, "bin/mysqlctl"), filepath.Join(v.home.Path, "bin/mysqlctl")),
		os.Symlink(filepath.Join(installed, "config"), filepath.Join(v.home.Path, "config")))
}

// start uses the VSchemas and the sequences that the store ships.
func (v *vitess) start() (err error) {
	files := map[string]string{"sequences/vschema.json": "sequences.json", "sequences/tables.sql": "sequences.sql"}
	names, shards := "sequences", "1"
	for i := range keyspaces {
		name := "webhooks" + strconv.Itoa(i)
		files[name+"/vschema.json"], names, shards = "vschema.json", names+","+name, shards+",2"
		v.free <- name
	}
	for name, source := range files {
		content, err := os.ReadFile(shipped(source))
		if err == nil {
			err = v.home.WriteFile(filepath.Join("schema", name), string(content))
		}
		if err != nil {
			return err
		}
	}
	if err := v.home.WriteFile("my.cnf", "[mysqld]\nbind-address = 127.0.0.1\nmysqlx = OFF\nmax_connections = 1000\n"); err != nil {
		return err
	}
	v.home.Env = []string{
		"VTROOT=" + v.home.Path, "VTDATAROOT=" + v.home.Path, "HOME=" + v.home.Path,
		"VT_MYSQL_ROOT=" + filepath.Dir(filepath.Dir(variable(programVariable))),
		"PATH=" + filepath.Join(variable(vitessVariable), "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	v.port, err = testserver.OnFreePort(func(port int) (err error) {
		v.process, err = v.home.Serve(`"vtcombo_mysql_port"`, syscall.SIGTERM, filepath.Join(variable(vitessVariable), "bin", "vttestserver"),
			"--port="+strconv.Itoa(port), "--keyspaces="+names, "--num-shards="+shards, "--replica-count=1", "--rdonly-count=0",
			"--schema-dir="+filepath.Join(v.home.Path, "schema"), "--extra-my-cnf="+filepath.Join(v.home.Path, "my.cnf"),
			"--grpc-bind-address=127.0.0.1", "--vtcombo-bind-host=127.0.0.1", "--mysql-bind-host=127.0.0.1")
		return err
	})
	return err
}

// remove also kills the mysqld, which Vitess cannot stop without mysqladmin. That
// comes last, since mysqld_safe restarts a server whose pid file is still there.
func (v *vitess) remove() (err error) {
	mysqld := v.mysqld()
	if v.process != nil {
		err = v.process.Stop(syscall.SIGTERM)
	}
	err = errors.Join(err, os.RemoveAll(v.home.Path))
	if mysqld != nil {
		_ = mysqld.Kill() // it may have ended
	}
	return err
}

// mysqld returns nil if the server has not started.
func (v *vitess) mysqld() *os.Process {
	files, _ := filepath.Glob(filepath.Join(v.home.Path, "vttest*", "vt_*", "mysql.pid"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 0 {
			process, _ := os.FindProcess(pid)
			return process
		}
	}
	return nil
}
