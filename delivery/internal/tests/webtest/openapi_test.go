package webtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pb33f/libopenapi"
	validator "github.com/pb33f/libopenapi-validator"
	"github.com/pb33f/libopenapi-validator/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/store/sqlite"
)

func newAPI(t *testing.T) (*rig.Rig, http.Handler) {
	t.Helper()
	st, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "webhooks.db"), sqlite.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	r := rig.New(t, st, rig.InvoicePaid, delivery.EventType{Name: "a.b"}, delivery.EventType{Name: "text"}, delivery.EventType{Name: "bytes"})
	h, err := admin.NewHandler(r.D, admin.Config{Authorize: rig.Authorize, Contract: "older", Contracts: []admin.Contract{{Name: "verified"}}})
	require.NoError(t, err)
	return r, h
}

// newValidator reads the served document. It is strict: a field that the
// document does not declare is a fault, except inside what is free in form:
// headers, payloads and the document itself.
func newValidator(t *testing.T, h http.Handler) (validator.Validator, []byte) {
	t.Helper()
	served := rig.Do(h, rig.Reader, "GET", "/v1/openapi.json", "").Body.Bytes()
	doc, err := libopenapi.NewDocument(served)
	require.NoError(t, err)
	assert.Equal(t, "3.1.0", doc.GetVersion())
	v, errs := validator.NewValidator(doc, config.WithFormatAssertions(), config.WithStrictMode(), config.WithStrictIgnorePaths(
		"$.body.headers.*", "$.body.data[*].headers.*", "$.body.data.cents", "$.body.data[*].data.cents",
		"$.body.filter.*", "$.body.data[*].filter.*", "$.body.labels.*", "$.body.data[*].labels.*", "$.body.data[*].schema.*", "$.body.data[*].example.*",
		"$.body.security", "$.body.tags", "$.body.openapi", "$.body.info", "$.body.servers", "$.body.paths", "$.body.components",
	))
	require.Empty(t, errs)
	_, faults := v.ValidateDocument()
	require.Empty(t, faults)
	return v, served
}

func TestRealResponsesOfEveryOperationFitTheDocument(t *testing.T) {
	r, h := newAPI(t)
	v, served := newValidator(t, h)
	r.Answer(http.StatusOK, "caf\xe9")
	r.Deliver(delivery.Event{Type: "text", Body: []byte("a,b"), ContentType: "text/csv", OrderingKey: "k"})
	r.Enqueue(delivery.Event{Type: "bytes", Body: []byte{0xff}, ContentType: "image/png"})
	ids := map[string]string{"webhooks": r.Endpoint.ID, "deliveries": r.Dead.ID, "events": r.Dead.EventID}

	var untried struct {
		Paths map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal(served, &untried))
	for _, c := range []struct{ method, path, query, body string }{
		{"POST", "/v1/webhooks", "", `{"url":"https://b.example","description":"b","event_types":["a.*"],"secret":"my own text","headers":{"A":"b"},"max_in_flight":2,"rate_limit":0.5}`},
		{"POST", "/v1/webhooks", "", `{"url":"https://c.example","contract":"verified","filter":{"shop":["eu"]},"tls":{"root_cas":` + strconv.Quote(testcert.New(t, "ca").Certificate) + `},
			"oauth2":{"token_url":"https://id.example","client_id":"a","client_secret":"b","scopes":["c"]}}`},
		{"GET", "/v1/event-types", "", ""},
		{"GET", "/v1/contracts", "", ""},
		{"GET", "/v1/deliveries/{id}/body", "", ""},
		{"POST", "/v1/webhooks/{id}/verify", "", ""},
		{"GET", "/v1/webhooks", "?limit=5", ""},
		{"GET", "/v1/webhooks/{id}", "", ""},
		{"POST", "/v1/webhooks/{id}/pause", "", ""},
		{"POST", "/v1/webhooks/{id}/resume", "", ""},
		{"GET", "/v1/webhooks/{id}/secret", "", ""},
		{"POST", "/v1/webhooks/{id}/secret/rotate", "", `{"overlap_seconds":60}`},
		{"POST", "/v1/webhooks/{id}/test", "", `{"type":"a.b","data":[1]}`},
		{"GET", "/v1/webhooks/{id}/deliveries", "?status=dead&order=oldest", ""},
		{"GET", "/v1/webhooks/{id}/attempts", "", ""},
		{"GET", "/v1/webhooks/{id}/stats", "", ""},
		{"GET", "/v1/deliveries", "?since=2001-01-01T00:00:00Z", ""},
		{"GET", "/v1/deliveries/{id}", "", ""},
		{"GET", "/v1/deliveries/{id}/attempts", "", ""},
		{"POST", "/v1/deliveries/{id}/retry", "", ""},
		{"POST", "/v1/webhooks/{id}/recover", "", `{"since":"2001-01-01T00:00:00Z","failed_since":"2001-01-01T00:00:00Z"}`},
		{"GET", "/v1/events", "?type=*", ""},
		{"GET", "/v1/events/{id}", "", ""},
		{"GET", "/v1/stats", "", ""},
		{"POST", "/v1/webhooks", "", `{"pull":true}`},
		{"GET", "/v1/changes", "?limit=50", ""},
		{"GET", "/v1/usage", "?since=2001-01-01", ""},
		{"GET", "/v1/openapi.json", "", ""},
		{"PATCH", "/v1/webhooks/{id}", "", `{"active":false}`},
		{"DELETE", "/v1/webhooks/{id}", "", ""},
	} {
		delete(untried.Paths[c.path], strings.ToLower(c.method))
		target := strings.Replace(c.path, "{id}", url.PathEscape(ids[strings.Split(c.path, "/")[2]]), 1) + c.query
		req := httptest.NewRequest(c.method, target, strings.NewReader(c.body))
		req.Header.Set("Content-Type", "application/json")
		_, faults := v.ValidateHttpRequestSync(req)
		assert.Empty(t, faults, "the request %s %s", c.method, c.path)

		for _, user := range []string{"", rig.Stranger, rig.Reader, rig.Owner} {
			rec := rig.Do(h, user, c.method, target, c.body)
			assert.Empty(t, responseFaults(v, req, rec, rec.Body.Bytes()), "%s %s for %q: %s", c.method, c.path, user, rec.Body)
			if user == rig.Owner {
				assert.Less(t, rec.Code, 300, rec.Body.String())
			}
		}
	}
	delete(untried.Paths, "/api/v1/app/{tenant}/poller/{id}/consumer/{consumer}") // it has a test of its own
	for path, item := range untried.Paths {
		delete(item, "parameters")
		assert.Empty(t, item, "%s has operations that were not tried", path)
	}

	rec := rig.Do(h, rig.Owner, "POST", "/v1/webhooks", "{}")
	assert.Equal(t, http.StatusBadRequest, rec.Code)
	assert.Empty(t, responseFaults(v, httptest.NewRequest(http.MethodPost, "/v1/webhooks", nil), rec, rec.Body.Bytes()))
}

func TestRealAnswersOfThePollerFitTheDocument(t *testing.T) {
	r, h := newAPI(t)
	v, _ := newValidator(t, h)
	e, err := r.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{Pull: true})
	require.NoError(t, err)
	r.Enqueue(delivery.Event{Type: "bytes", Body: []byte{0xff}, ContentType: "image/png", Labels: map[string]string{"channel": "a", "tag": "b"}})

	req := httptest.NewRequest(http.MethodGet, "/api/v1/app/acme/poller/"+e.ID+"/consumer/main?limit=5", nil)
	for token, holds := range map[string]string{e.Secret.Reveal(): "bodyBase64", "wrong": "authentication_failed"} {
		rec := rig.Do(h, "Bearer "+token, http.MethodGet, req.RequestURI, "")
		assert.Contains(t, rec.Body.String(), holds)
		assert.Empty(t, responseFaults(v, req, rec, rec.Body.Bytes()))
	}
}

func responseFaults(v validator.Validator, req *http.Request, rec *httptest.ResponseRecorder, body []byte) (texts []string) {
	_, faults := v.ValidateHttpResponse(req, &http.Response{StatusCode: rec.Code, Header: rec.Header(), Body: io.NopCloser(bytes.NewReader(body))})
	for _, fault := range faults {
		texts = append(texts, fault.Error())
	}
	return texts
}

func TestTheValidatorNoticesAResponseThatStrays(t *testing.T) {
	_, h := newAPI(t)
	v, _ := newValidator(t, h)
	for _, c := range []struct{ user, from, to string }{
		{rig.Owner, `"status":"dead"`, `"status":"lost"`},
		{rig.Owner, `"attempts":1,`, ``},
		{rig.Owner, `"attempts":1,`, `"attempts":1,"surprise":1,`},
		{rig.Owner, `"next_retry_at":null`, `"next_retry_at":"soon"`},
		{rig.Nobody, `"status":403`, `"status":"403"`},
	} {
		rec := rig.Do(h, c.user, "GET", "/v1/deliveries", "")
		changed := strings.Replace(rec.Body.String(), c.from, c.to, 1)
		assert.NotEmpty(t, responseFaults(v, httptest.NewRequest(http.MethodGet, "/v1/deliveries", nil), rec, []byte(changed)), c.to)
	}
}

// npx runs a tool from npm on the document, and returns what it prints.
func npx(t *testing.T, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("npx"); err != nil {
		missing(t, "npm is not installed")
	}
	tool := exec.Command("npx", slices.Concat([]string{"--yes", "--prefer-offline"}, args, []string{"../../../admin/openapi.json"})...)
	tool.Env = append(tool.Environ(), "REDOCLY_TELEMETRY=off", "REDOCLY_SUPPRESS_UPDATE_NOTICE=true", "NO_COLOR=1")
	out, err := tool.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func TestCustomersToolsTakeTheDocument(t *testing.T) {
	assert.NotContains(t, npx(t, "@redocly/cli@1.34.21", "lint"), "warning")
	types := npx(t, "openapi-typescript@7.13.0")
	for _, optional := range []string{"overlap_seconds?:", "failed_since?:", "client_secret?:"} {
		assert.Contains(t, types, optional)
	}
	assert.Regexp(t, `(?s)Test: \{[^}]*type\?:`, types)
}
