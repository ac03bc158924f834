//go:build unix

package main

import (
	"database/sql"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/sqlite/migrations"
)

func TestHelpGoesToStandardOutput(t *testing.T) {
	term := newTerminal(t)
	for _, c := range commands {
		assert.Contains(t, term.ok("--help"), "\n  "+c.name+" ")
		assert.Contains(t, term.ok(c.name, "-h"), "Usage: outhook "+c.name+" [flags]")
	}
	assert.Equal(t, term.ok("-h"), term.ok("help"))
	assert.Equal(t, term.ok("find", "--help"), term.ok("help", "find"))
	assert.Equal(t, term.ok("version"), term.ok("--version"))
}

func TestMisuseEndsWithStatus2AndNamesTheCause(t *testing.T) {
	term := newTerminal(t)
	for line, want := range map[string]string{
		"":                                    "give a command",
		"stats":                               `the nearest is "status"`,
		"status":                              "give the store's URL with --store, or in $OUTHOOK_STORE",
		"status extra":                        "too many arguments",
		"status --verbose":                    "not defined: -verbose",
		"status --store":                      "needs an argument",
		"show":                                "give the argument ID",
		"failing --limit 0":                   "from 1 to 100000",
		"find":                                "give a label, an id, a key or a URL",
		"find a b":                            "give one id or one URL",
		"find a=1 a=2":                        "give each label once",
		"find a=1 --origin example.com":       "one or the other",
		"recover e --since yesterday":         "an age such as 90m",
		"recover e --failed-since 2999-01-01": "in the future",
		"recover":                             "either the argument ENDPOINT or --all",
		"recover e --all":                     "either the argument ENDPOINT or --all",
		"usage --since 1d --until 2d":         "--until must be after --since",
		"usage --until tomorrow":              "an age such as 90m",
		"status --limit 1001":                 "from 1 to 1000",
		"move --from sqlite:a.db":             "the destination with --to",
		"--tenant acme move":                  "takes no --store, --schema or --tenant",
		"schema oracle":                       "sqlite, postgres or mysql",
		"schema sqlite --after 9":             "the latest schema version is",
		"schema sqlite --for goose":           "give --dir",
		"listen --scheme md5":                 "must be one of",
		"listen --signing-id sid_1":           "go together",
		"listen --status 99":                  "from 200 to 599",
	} {
		stderr := term.fails(2, strings.Fields(line)...)
		assert.Contains(t, stderr, want, line)
		assert.Contains(t, stderr, "--help' for usage.", line)
	}
}

func TestAWrongPathCreatesAndChangesNothing(t *testing.T) {
	term := newTerminal(t)
	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "notes.txt"), []byte(strings.Repeat("not a database\n", 100)), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "empty.db"), nil, 0o600))
	old := must(sql.Open("sqlite", filepath.Join(term.dir, "old.db")))
	must(old.Exec(migrations.Steps()[0]))
	require.NoError(t, old.Close())
	contents := func() map[string]string {
		files := map[string]string{}
		for _, entry := range must(os.ReadDir(term.dir)) {
			files[entry.Name()] = string(must(os.ReadFile(filepath.Join(term.dir, entry.Name()))))
		}
		return files
	}
	before := contents()

	for url, want := range map[string]string{
		"sqlite:missing.db": "missing.db: no such file", "sqlite:a/b.db": "no such file", "sqlite:.": "is a directory", "sqlite:": "the path is empty",
		"sqlite:notes.txt": "not a database", "sqlite:empty.db": "schema version 0", "sqlite:old.db": "schema version 1", "old.db": "must begin with sqlite:",
	} {
		assert.Contains(t, term.fails(1, "pause", "billing", "--store", url), want)
	}
	term.fails(1, "move", "--from", "sqlite:missing.db", "--to", "sqlite:new.db")
	term.fails(1, "schema", "sqlite", "--for", "goose", "--dir", "missing")
	assert.Equal(t, before, contents())
}

func TestADatabaseWithoutAStoreIsLeftEmpty(t *testing.T) {
	url := postgresURL(t)
	term := newTerminal(t, storeVariable+"="+url)
	assert.Contains(t, term.fails(1, "status"), "will not create or migrate one")
	assert.Contains(t, term.fails(1, "status", "--schema", "hooks"), `"hooks"`)
	assert.Zero(t, execute(t, url, "SELECT FROM pg_tables WHERE tablename LIKE 'outhook%' UNION ALL SELECT FROM pg_namespace WHERE nspname = 'hooks'"))
}

func TestNoErrorHasAPassword(t *testing.T) {
	term := newTerminal(t)
	notADatabase := httptest.NewServer(nil)
	defer notADatabase.Close()
	host := notADatabase.Listener.Addr().String()
	store := newApplication(t, sqliteURL(t)).url

	for _, url := range []string{
		"postgres://app:hunter2@" + host + "/db?connect_timeout=1", "postgres://app:hunter2@" + host + "/db?sslmode=wrong", "postgres://app:hunter2@" + host + "x/db",
		"postgress://app:hunter2@" + host, "'postgres://app:hunter2@" + host + "'", "host=" + host + " password=hunter2",
		"mysql://app:hunter2@" + host + "/db?readTimeout=50ms", "mysql:app:hunter2@tcp(" + host + "/db",
	} {
		for _, args := range [][]string{
			{"status", "--store", url}, {"move", "--from=" + store, "--to=" + url},
			// A URL in the wrong place.
			{url}, {"status", url}, {"status", "--" + url}, {"failing", "--limit=" + url}, {"show", url, "--store", store}, {"status", "--store", "sqlite:" + url},
		} {
			out := term.run(args...)
			assert.NotZero(t, out.status, args)
			assert.NotContains(t, out.stdout+out.stderr, "hunter2", args)
		}
	}
}
