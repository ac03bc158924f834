// Package migrations holds the SQL that makes the SQLite store's tables. The
// store runs it by itself; this package is for an application that runs its own
// migrations and sets SkipMigrations.
package migrations

import _ "embed" // for the steps

var (
	//go:embed 001.sql
	version1 string
	//go:embed 002.sql
	version2 string
	//go:embed 003.sql
	version3 string
)

// Steps returns the SQL of each schema version, starting with version 1. A step
// is several statements, to be run in one transaction. It records its own
// version, and never changes once released. A new file needs only the last.
func Steps() []string { return []string{version1, version2, version3} }
