//go:build unix

package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

func TestThePrintedSchemaMakesOrUpgradesAStore(t *testing.T) {
	term := newTerminal(t)
	for name, script := range map[string]string{
		"new.db": term.ok("schema", " SQLite"), "old.db": migrations.Steps()[0] + ";\n" + term.ok("schema", "sqlite", "--after=1"),
	} {
		db := must(sql.Open("sqlite", filepath.Join(term.dir, name)))
		must(db.Exec(script))
		require.NoError(t, db.Close())
		assert.Contains(t, term.ok("status", "--store=sqlite:"+name), "Pending:")
	}

	assert.Empty(t, term.ok("schema", "sqlite", "--after=3"))
	steps := read[schemaResult](term, "schema", "mysql", "--schema=hooks").Steps
	assert.Len(t, steps[0].Scripts, len(must(mysql.Migrations("hooks"))[1].Statements))
	assert.Contains(t, steps[0].Scripts[0], "`hooks`.")
}

func TestMigrationFilesMakeAStore(t *testing.T) {
	url := postgresURL(t)
	term := newTerminal(t, storeVariable+"="+url, schemaVariable+"=hooks")
	execute(t, url, "CREATE SCHEMA hooks")

	// golang-migrate sends each file as one message.
	for _, file := range read[filesResult](term, "schema", "postgres", "--schema=hooks", "--for=golang-migrate", "--dir=.").Files {
		execute(t, url, string(must(os.ReadFile(filepath.Join(term.dir, file)))))
	}
	assert.Contains(t, term.ok("status"), "Pending:")
	assert.Zero(t, execute(t, url, "SELECT FROM pg_tables WHERE tablename = 'outhook_events'"), "a new store has no table of an earlier format")
}

func TestMigrationFilesFollowTheApplicationsOwn(t *testing.T) {
	term := newTerminal(t)
	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "041_users.sql"), nil, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "007_outhook_v1.sql"), []byte("kept"), 0o600))

	files := read[filesResult](term, "schema", "postgres", "--for=goose", "--dir=.").Files
	assert.Equal(t, []string{"042_outhook_v3.sql"}, files)
	assert.Regexp(t, `^-- \+goose Up\n-- \+goose StatementBegin\n`, string(must(os.ReadFile(filepath.Join(term.dir, files[0])))))
	assert.Equal(t, "kept", string(must(os.ReadFile(filepath.Join(term.dir, "007_outhook_v1.sql")))))
	assert.Equal(t, "The directory has every step already.\n", term.ok("schema", "postgres", "--for=goose", "--dir=."))
}
