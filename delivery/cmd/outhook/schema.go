package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

// A step is what a migration tool runs as one file.
type step struct {
	Name string `json:"name"`
	// Version is the schema version that it belongs to.
	Version int `json:"version"`
	// Transaction says whether it must run in a transaction, or must not.
	Transaction bool `json:"transaction"`
	// Scripts are each sent to the database in one piece, and end with a semicolon.
	Scripts []string `json:"sql"`
}

func versionStep(version int, transaction bool, scripts ...string) step {
	s := step{Name: fmt.Sprint("outhook_v", version), Version: version, Transaction: transaction}
	for _, script := range scripts {
		s.Scripts = append(s.Scripts, strings.TrimSuffix(strings.TrimSpace(script), ";")+";")
	}
	return s
}

// stepsOf lists every migration of a database.
func stepsOf(database, schema string) (steps []step, err error) {
	switch keyword(database) {
	case "sqlite":
		if schema != "" {
			return nil, misuse("SQLite has no schemas")
		}
		for i, sql := range migrations.Steps() {
			steps = append(steps, versionStep(i+1, true, sql))
		}
		return steps, nil
	case "postgres", "postgresql":
		versions, err := postgres.Migrations(schema)
		for _, m := range versions {
			steps = append(steps, versionStep(m.Version, true, m.SQL))
		}
		return steps, err
	case "mysql", "mariadb":
		versions, err := mysql.Migrations(schema)
		for _, m := range versions {
			steps = append(steps, versionStep(m.Version, false, m.Statements...))
		}
		return steps, err
	}
	return nil, misuse("the database must be sqlite, postgres or mysql")
}

// A tool is a way to write a step as a file.
type tool struct {
	suffix string
	text   func(step) string
}

var tools = map[string]tool{
	"golang-migrate": {".up.sql", func(s step) string { return strings.Join(s.Scripts, "\n\n") + "\n" }},
	"goose": {".sql", func(s step) string {
		text := "-- +goose Up\n"
		if !s.Transaction {
			text = "-- +goose NO TRANSACTION\n" + text
		}
		for _, script := range s.Scripts {
			text += "-- +goose StatementBegin\n" + script + "\n-- +goose StatementEnd\n"
		}
		return text
	}},
}

func defineSchema(flags *flag.FlagSet) action {
	schema := flags.String("schema", "", "put this `NAME` of a PostgreSQL schema or MySQL database before the tables' names")
	after := intFlag(flags, "after", 0, 0, 1000, "leave out schema versions up to `N`, which the database has")
	toolName := flags.String("for", "", "write files for this `TOOL`: goose or golang-migrate")
	dir := flags.String("dir", "", "the `DIRECTORY` for those files, which must exist")
	return func(_ context.Context, s *session, args []string) error {
		steps, err := stepsOf(args[0], strings.TrimSpace(*schema))
		if err != nil {
			return err
		}
		if latest := steps[len(steps)-1].Version; *after > latest {
			return misuse("--after is %d, and the latest schema version is %d", *after, latest)
		}
		// The latest step works on an empty database and on any earlier version, whose tables it replaces.
		steps = slices.DeleteFunc(steps[len(steps)-1:], func(s step) bool { return s.Version <= *after })
		if *toolName == "" && *dir == "" {
			return s.print(schemaResult{steps})
		}
		t, known := tools[keyword(*toolName)]
		if !known || *dir == "" {
			return misuse("to write files, give --dir, and --for with goose or golang-migrate")
		}
		written, err := t.writeFiles(*dir, steps)
		if err != nil {
			return err
		}
		return s.print(filesResult{written})
	}
}

type schemaResult struct {
	Steps []step `json:"steps"`
}

func (r schemaResult) write(p *page) {
	for _, s := range r.Steps {
		text := strings.Join(s.Scripts, "\n\n")
		if s.Transaction {
			text = "BEGIN;\n" + text + "\nCOMMIT;"
		}
		p.heading("-- %s", s.Name)
		for line := range strings.SplitSeq(text, "\n") {
			p.row(strings.ReplaceAll(line, "\t", "    "))
		}
	}
}

type filesResult struct {
	Files []string `json:"files"`
}

func (r filesResult) write(p *page) {
	for _, file := range r.Files {
		p.line("Wrote %s", file)
	}
	if len(r.Files) == 0 {
		p.line("The directory has every step already.")
	}
}

// writeFiles adds the steps that dir lacks, numbered on from its last migration. It
// changes no file that exists.
func (t tool) writeFiles(dir string, steps []step) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	last, digits, written := uint64(0), 5, []string{}
	for _, entry := range entries {
		prefix, _, _ := strings.Cut(entry.Name(), "_")
		if n, err := strconv.ParseUint(prefix, 10, 62); err == nil && n >= last {
			last, digits = n, len(prefix)
		}
	}
	for _, s := range steps {
		ending := "_" + s.Name + t.suffix
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasSuffix(e.Name(), ending) }) {
			continue
		}
		last++
		path := filepath.Join(dir, fmt.Sprintf("%0*d%s", digits, last, ending))
		if err := os.WriteFile(path, []byte(t.text(s)), 0o644); err != nil {
			return nil, errors.Join(err, os.Remove(path))
		}
		written = append(written, path)
	}
	return written, nil
}
