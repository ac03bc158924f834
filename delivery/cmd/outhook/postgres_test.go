//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// postgresURL returns the URL of an empty database: on the server in
// OUTHOOK_TEST_POSTGRES, or else on a private one.
func postgresURL(t *testing.T) string {
	server := os.Getenv("OUTHOOK_TEST_POSTGRES")
	if server == "" {
		return startPostgres(t)
	}
	name := "outhook_test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { execute(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	u := must(url.Parse(server))
	u.Path = "/" + name
	return u.String()
}

// execute returns the number of rows that sql selected or changed.
func execute(t *testing.T, url, sql string) int64 {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), url)
	require.NoError(t, err)
	defer func() { require.NoError(t, conn.Close(context.Background())) }()
	tag, err := conn.Exec(context.Background(), sql)
	require.NoError(t, err)
	return tag.RowsAffected()
}

// startPostgres starts a server that listens only on a socket in its own directory.
func startPostgres(t *testing.T) string {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl")
	if path, err := exec.LookPath("pg_ctl"); err == nil {
		installed = append(installed, path)
	}
	if len(installed) == 0 {
		require.Empty(t, os.Getenv("CI"), "PostgreSQL is not installed")
		t.Skip("install PostgreSQL, or set OUTHOOK_TEST_POSTGRES")
	}
	dir := must(os.MkdirTemp("", "pg")) // a socket's path must be short
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	var account syscall.SysProcAttr
	if os.Geteuid() == 0 { // as which PostgreSQL refuses to run
		nobody := must(user.Lookup("nobody"))
		uid, gid := must(strconv.Atoi(nobody.Uid)), must(strconv.Atoi(nobody.Gid))
		require.NoError(t, os.Chown(dir, uid, gid))
		account.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	control := func(args ...string) {
		cmd := exec.Command(installed[len(installed)-1], append(args, "--pgdata=data", "--timeout=120")...)
		cmd.Dir, cmd.SysProcAttr = dir, &account
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	control("initdb", "--options=--username=outhook --auth=trust --no-sync --locale=C --encoding=UTF8")
	control("start", "--log=log", "--options=-F -h '' -p 5432 -k "+dir)
	t.Cleanup(func() { control("stop", "--mode=immediate") })
	return "postgres://outhook@/postgres?port=5432&host=" + url.QueryEscape(dir)
}
