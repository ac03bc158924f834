package admin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/store/memory"
)

type api struct {
	*rig.Rig
	http.Handler
	// hook and dead are the paths of the rig's endpoint and delivery.
	hook, dead string
}

func newAPI(t *testing.T, cfg Config, catalogue ...delivery.EventType) api {
	t.Helper()
	r := rig.New(t, memory.New(), catalogue...)
	if cfg.Authorize == nil {
		cfg.Authorize = rig.Authorize
	}
	h, err := NewHandler(r.D, cfg)
	require.NoError(t, err)
	return api{r, h, "/v1/webhooks/" + url.PathEscape(r.Endpoint.ID), "/v1/deliveries/" + r.Dead.ID}
}

type object = map[string]any

func parse(t *testing.T, rec *httptest.ResponseRecorder, status int) (o object) {
	t.Helper()
	require.Equal(t, status, rec.Code, rec.Body.String())
	require.NoError(t, json.Unmarshal(rec.Body.Bytes(), &o))
	return o
}

// must sends the owner's request, and returns its JSON.
func (a api) must(status int, method, path, body string) object {
	a.T.Helper()
	return parse(a.T, rig.Do(a, rig.Owner, method, path, body), status)
}

// list returns one field of each item that path lists.
func (a api) list(path, field string) (values []any) {
	a.T.Helper()
	for _, item := range a.must(http.StatusOK, "GET", path, "")["data"].([]any) {
		values = append(values, item.(object)[field])
	}
	return values
}

// pathOf fills a route's path with the rig's id of the right kind.
func (a api) pathOf(rt route) string {
	ids := map[string]string{"webhooks": a.Endpoint.ID, "deliveries": a.Dead.ID, "events": a.Dead.EventID}
	return strings.Replace(rt.path, "{id}", url.PathEscape(ids[segments(rt.path)[1]]), 1)
}

func bodyOf(rt route) string {
	if rt.path == "/v1/webhooks" || rt.method == http.MethodPatch {
		return `{"url":"https://other.example/hooks"}`
	}
	return ""
}
