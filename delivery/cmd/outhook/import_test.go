//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/sqlite"
)

// importSite is an empty store, with a terminal beside it that has a file of endpoints.
func importSite(t *testing.T, file string) (terminal, *delivery.Dispatcher) {
	term := newTerminal(t, storeVariable+"=sqlite:hooks.db")
	require.NoError(t, os.WriteFile(filepath.Join(term.dir, "endpoints.csv"), []byte(file), 0o600))
	st := must(sqlite.Open(t.Context(), filepath.Join(term.dir, "hooks.db"), sqlite.Config{}))
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	return term, must(delivery.New(st, delivery.Config{}))
}

func TestImportReportsBadRowsAndTakesTheRest(t *testing.T) {
	term, d := importSite(t, "app_id,id,url,key,owner\nacme,a,https://a.example,whsec_a2V5,\nacme,b,http://b.example,whsec_a2V5,\nacme,c,https://c.example,,\n")
	assert.Contains(t, term.fails(1, "import", "endpoints.csv"), `"owner" is not a field`)

	dry := term.run("import", "endpoints.csv", "--ignore=owner", "--dry-run")
	assert.Equal(t, 1, dry.status)
	assert.Regexp(t, `^Line 3: refused: invalid URL.*\nLine 4: refused: invalid Secret.*\n1 created, .* 2 refused.\nThis was a dry run`, dry.stdout)
	assert.Empty(t, must(d.Changes(t.Context(), delivery.ChangeQuery{})).Items)

	out := term.ok("import", "endpoints.csv", "--ignore=owner", "--allow-http", "--generate-secrets", "--contract=svix")
	assert.Equal(t, "Line 4: created c of acme with a new secret, which its owner needs\n3 created, 0 updated, 0 unchanged, 0 skipped, 0 refused.\n", out)
	assert.Equal(t, "svix", must(d.Tenant("acme").Endpoint(t.Context(), "a")).Contract)
	assert.NotEmpty(t, must(d.Changes(t.Context(), delivery.ChangeQuery{})).Items[0].Actor)
}

func TestAKilledImportIsFinishedByRunningItAgain(t *testing.T) {
	var file strings.Builder
	file.WriteString("tenant,id,url,secret\nacme,bad,,\n")
	for i := range 300 {
		fmt.Fprintf(&file, "acme,%d,https://a.example,whsec_a2V5\n", i)
	}
	term, d := importSite(t, file.String())

	// The input never ends, and the bad row's report says that the work has begun.
	cmd := term.command("import", "-")
	stdin, stdout := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	must(io.WriteString(stdin, file.String()))
	must(bufio.NewReader(stdout).ReadString('\n'))
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())

	assert.Contains(t, term.run("import", "endpoints.csv").stdout, "0 updated")
	assert.Len(t, must(d.Tenant("acme").Endpoints(t.Context(), delivery.PageQuery{Limit: 1000})).Items, 300)
	assert.Len(t, must(d.Changes(t.Context(), delivery.ChangeQuery{Limit: 1000})).Items, 300)
}

func TestImportRefusesAContractThatNoRunningNodeHas(t *testing.T) {
	term, d := importSite(t, "tenant,id,url,secret,contract\nacme,a,https://a.example,whsec_a2V5,svix\n")
	node := must(delivery.New(d.Store(), delivery.Config{Contracts: map[string]delivery.Contract{"svix": {}}}))
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, node.Run(t.Context())) })
	t.Cleanup(running.Wait)
	require.Eventually(t, func() bool { return len(must(d.Nodes(t.Context()))) == 1 }, time.Minute, 10*time.Millisecond)

	assert.Contains(t, term.fails(1, "import", "endpoints.csv", "--contract=svx"), `they have ["svix"]`)
	assert.Contains(t, term.ok("import", "endpoints.csv"), "1 created")
}
