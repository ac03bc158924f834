package interop

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/delivery/ingest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// installSvix returns a way to run node with npm's svix, which returns what it printed.
func installSvix(t *testing.T) func(env []string, args ...string) string {
	needProgram(t, "npm")
	dir := t.TempDir()
	out, err := exec.Command("npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "svix@1.99.1").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return func(env []string, args ...string) string {
		node := exec.CommandContext(t.Context(), "node", args...)
		node.Env, node.Stderr = append(append(node.Environ(), env...), "NODE_PATH="+filepath.Join(dir, "node_modules")), os.Stderr
		out, err := node.Output()
		require.NoError(t, err)
		return string(out)
	}
}

// exportFromSvix runs the manual's export against a stand-in for Svix's API, which has one
// endpoint on the second page of applications.
func exportFromSvix(t *testing.T, node func([]string, ...string) string, url string, secret signing.Secret) string {
	const dates = `"createdAt":"2024-01-01T00:00:00Z","updatedAt":"2024-01-01T00:00:00Z"`
	answers := map[string]string{
		"/api/v1/app":                             `{"data":[],"iterator":"next","done":false}`,
		"/api/v1/appnext":                         `{"data":[{"id":"app_1","uid":"acme","name":"Acme","metadata":{},` + dates + `}],"iterator":null,"done":true}`,
		"/api/v1/app/app_1/endpoint":              `{"data":[{"id":"ep_1","url":"` + url + `","description":"","metadata":{},"version":1,"channels":["us"],"rateLimit":9,"throttleRate":9,` + dates + `}],"iterator":null,"done":true}`,
		"/api/v1/app/app_1/endpoint/ep_1/secret":  `{"key":"` + secret.Reveal() + `"}`,
		"/api/v1/app/app_1/endpoint/ep_1/headers": `{"headers":{"X-Shop":"7"},"sensitive":[]}`,
	}
	svix := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, answers[r.URL.Path+r.URL.Query().Get("iterator")])
	}))
	defer svix.Close()

	page, err := os.ReadFile("../../../docs/migrating.md")
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)```js\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, script)
	file := filepath.Join(t.TempDir(), "export.cjs")
	require.NoError(t, os.WriteFile(file, script[1], 0o600))
	return node([]string{"SVIX_TOKEN=token", "SVIX_URL=" + svix.URL}, file)
}

func TestATeamLeavesSvixWithOnlyItsServersAddressChanged(t *testing.T) {
	node := installSvix(t)
	requests := make(chan request, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		requests <- request{r.Header, body}
	}))
	defer receiver.Close()

	d, key, secret := newDispatcher(t, memory.New(), contracts.Svix()), signing.NewSecret(), signing.NewSecret()
	imported, err := d.ImportEndpoints(t.Context(), delivery.ImportRequest{File: strings.NewReader(exportFromSvix(t, node, receiver.URL, secret))})
	require.NoError(t, err)
	require.Equal(t, delivery.ImportResult{Created: 1}, imported)
	pull := create(t, d.Tenant("acme"), delivery.EndpointSpec{Pull: true})

	senders, err := ingest.NewHandler(d, ingest.Config{Keys: []signing.Secret{key}})
	require.NoError(t, err)
	customers, err := admin.NewHandler(d, admin.Config{Authorize: func(*http.Request) (admin.Access, error) { return admin.Access{}, errors.New("no login") }})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/ingest/", senders)
	mux.Handle("/api/", customers)
	server := httptest.NewServer(mux)
	defer server.Close()
	const payload = `{"to":"<ñ>","cents":4200}`

	var sent struct {
		Answers  []map[string]any
		Refusals []string
	}
	require.NoError(t, json.Unmarshal([]byte(node(nil, "testdata/svix.js", "send", server.URL+"/ingest", key.Reveal())), &sent))
	assert.Equal(t, []string{"409 conflict", "422 validation", "404 not_found", "401 authentication_failed"}, sent.Refusals)
	require.Len(t, sent.Answers, 4)
	for _, answer := range sent.Answers {
		assert.Equal(t, sent.Answers[0], answer)
		assert.NotNil(t, answer["timestamp"])
	}

	_, err = d.RunOnce(t.Context())
	require.NoError(t, err)
	require.Len(t, requests, 1, "only one message is due and in the endpoint's channel")
	got, headers := <-requests, map[string]string{}
	for name := range got.header {
		headers[strings.ToLower(name)] = got.header.Get(name)
	}
	assert.Equal(t, []any{payload, sent.Answers[0]["id"], "7"}, []any{string(got.body), headers["svix-id"], headers["x-shop"]})
	webhook, err := json.Marshal(map[string]any{"body": string(got.body), "headers": headers})
	require.NoError(t, err)
	assert.JSONEq(t, `[`+payload+`,`+payload+`,"No matching signature found"]`, node(nil, "testdata/svix.js", "verify", server.URL, secret.Reveal(), string(webhook)))

	assert.JSONEq(t, `{"payloads":[`+payload+`,{"cents":1}],"done":true,"refusals":["409 conflict","401 authentication_failed"]}`,
		node(nil, "testdata/svix.js", "poll", server.URL, pull.Secret.Reveal(), pull.ID))
	stats, err := d.Tenant("acme").EndpointStats(t.Context(), pull.ID)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1}, []int{stats.Succeeded, stats.Pending})
}
