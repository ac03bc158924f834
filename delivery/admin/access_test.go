package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

func TestTheDocumentListsExactlyTheRoutes(t *testing.T) {
	var doc struct {
		Paths map[string]map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal(document, &doc))
	var documented []string
	served := []string{"GET " + pollerRoute}
	for path, item := range doc.Paths {
		delete(item, "parameters")
		for method := range item {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	for _, rt := range routes {
		served = append(served, rt.method+" "+rt.path)
	}
	assert.ElementsMatch(t, served, documented)
}

func TestEveryRouteServesOnlyThoseWhoMayUseIt(t *testing.T) {
	for _, rt := range routes {
		t.Run(rt.method+" "+rt.path, func(t *testing.T) {
			a := newAPI(t, Config{})
			a.Receive(func(*delivery.Request) delivery.Response {
				t.Error("a request was sent")
				return delivery.Response{}
			})
			path, before := a.pathOf(rt), a.Stored()
			code := func(user string, status int, header ...string) any {
				t.Helper()
				rec := rig.Do(a, user, rt.method, path, bodyOf(rt), header...)
				assert.Equal(t, "application/problem+json", rec.Header().Get("Content-Type"))
				assert.NotContains(t, rec.Body.String(), "logins", "Authorize's error")
				return parse(t, rec, status)["code"]
			}
			assert.Equal(t, "unauthorized", code("", http.StatusUnauthorized))
			assert.Equal(t, "forbidden", code(rig.Nobody, http.StatusForbidden))

			if strings.Contains(rt.path, "{id}") {
				assert.Equal(t, "not_found", code(rig.Stranger, http.StatusNotFound))
			} else {
				rec := rig.Do(a, rig.Stranger, rt.method, path, bodyOf(rt))
				assert.Equal(t, rt.status, rec.Code)
				assert.NotRegexp(t, `acme|invoice\.paid|"dead":1`, rec.Body.String())
			}

			reveals := strings.Contains(rt.path, "secret")
			if rt.method != http.MethodGet || reveals {
				assert.Equal(t, "read_only", code(rig.Reader, http.StatusForbidden))
			} else {
				rec := rig.Do(a, rig.Reader, rt.method, path, "")
				assert.Equal(t, http.StatusOK, rec.Code)
				assert.NotRegexp(t, strings.Join(rig.Secrets, "|"), rec.Body.String())
			}
			if rt.method != http.MethodGet {
				assert.Equal(t, "cross_origin", code(rig.Owner, http.StatusForbidden, "Sec-Fetch-Site", "same-site"))
				assert.Equal(t, "cross_origin", code(rig.Owner, http.StatusForbidden, "Origin", "https://elsewhere.example"))
			}
			assert.Equal(t, before, a.Stored())
			assert.Equal(t, a.Dead, a.Delivery(a.Dead.ID))
			assert.Len(t, a.list("/v1/webhooks", "id"), 1)

			a.Answer(http.StatusOK, "")
			rec := rig.Do(a, rig.Owner, rt.method, path, bodyOf(rt))
			assert.Equal(t, rt.status, rec.Code)
			assert.Equal(t, "no-store", rec.Header().Get("Cache-Control"))
			assert.NotContains(t, rec.Body.String(), "host-only")
			if !reveals {
				assert.NotRegexp(t, a.Endpoint.Secret.Reveal()+"|hunter2|h-token", rec.Body.String())
			}
		})
	}
}

func TestAnotherTenantsIDInAFilterIsNotFound(t *testing.T) {
	a := newAPI(t, Config{})
	for _, query := range []string{"webhook_id=" + url.QueryEscape(a.Endpoint.ID), "event_id=" + url.QueryEscape(a.Dead.EventID)} {
		assert.Equal(t, http.StatusNotFound, rig.Do(a, rig.Stranger, "GET", "/v1/deliveries?"+query, "").Code)
		assert.Len(t, a.list("/v1/deliveries?"+query, "id"), 1)
		assert.Empty(t, a.list("/v1/deliveries?status=pending&"+query, "id"))
	}
}

func TestReadOnlyAccessSeesARecognisableURL(t *testing.T) {
	a := newAPI(t, Config{})
	got := parse(t, rig.Do(a, rig.Reader, "GET", a.hook, ""), http.StatusOK)
	assert.Equal(t, "https://***@acme.example/hooks/***?key=***", got["url"])
	assert.Equal(t, object{"X-Api-Key": "***"}, got["headers"])
}

func TestAnUnknownLevelDenies(t *testing.T) {
	a := newAPI(t, Config{Authorize: func(*http.Request) (Access, error) { return Access{Tenant: "acme", Level: ReadWrite + 1}, nil }})
	a.must(http.StatusForbidden, "GET", "/v1/webhooks", "")
}

func TestATrustedOriginMayWrite(t *testing.T) {
	a := newAPI(t, Config{TrustedOrigins: []string{"https://app.example"}})
	rec := rig.Do(a, rig.Owner, "POST", a.hook+"/pause", "", "Origin", "https://app.example", "Sec-Fetch-Site", "cross-site")
	assert.Equal(t, true, parse(t, rec, http.StatusOK)["paused"])
}

func TestLimitsComeFromAccessAndThenFromConfig(t *testing.T) {
	a := newAPI(t, Config{
		Limits: delivery.Limits{MaxEndpoints: 1, MaxInFlight: 4, RateLimit: 5},
		Authorize: func(*http.Request) (Access, error) {
			return Access{Tenant: "acme", Level: ReadWrite, Limits: delivery.Limits{MaxEndpoints: 2}}, nil
		},
	})
	assert.Equal(t, "max_in_flight: the limit is 4", a.must(400, "PATCH", a.hook, `{"max_in_flight":5}`)["detail"])
	assert.Equal(t, "rate_limit", a.must(400, "PATCH", a.hook, `{"rate_limit":6}`)["field"])
	assert.EqualValues(t, 5, a.must(201, "POST", "/v1/webhooks", `{"url":"https://b.example"}`)["rate_limit"])
	assert.Contains(t, a.must(409, "POST", "/v1/webhooks", `{"url":"https://c.example"}`)["detail"], "the limit is 2")
}

type brokenStore struct{ store.Store }

func (brokenStore) Endpoints(context.Context, store.EndpointQuery) ([]store.Endpoint, error) {
	return nil, errors.New("db-7 is on fire")
}

func TestTheHostsFaultsAreLoggedAndNotShown(t *testing.T) {
	d, err := delivery.New(brokenStore{memory.New()}, delivery.Config{})
	require.NoError(t, err)
	for cause, access := range map[string]Access{
		"db-7 is on fire": {Level: ReadOnly},
		"invalid Tenant":  {Level: ReadOnly, Tenant: "a\nb"},
		"Access.Limits":   {Level: ReadOnly, Limits: delivery.Limits{RateLimit: -1}},
	} {
		var log bytes.Buffer
		h, err := NewHandler(d, Config{
			Logger: slog.New(slog.NewTextHandler(&log, nil)), OwnParameters: []string{"token"},
			Authorize: func(*http.Request) (Access, error) { return access, nil },
		})
		require.NoError(t, err)
		rec := rig.Do(h, "", "GET", "/v1/webhooks?token=t0ken", "")
		assert.Equal(t, http.StatusInternalServerError, rec.Code)
		assert.NotContains(t, rec.Body.String(), cause)
		assert.Contains(t, log.String(), cause)
		assert.NotContains(t, log.String(), "t0ken")
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	d := rig.New(t, memory.New()).D
	for want, cfg := range map[string]Config{
		"Authorize":      {},
		"MaxEndpoints":   {Authorize: rig.Authorize, Limits: delivery.Limits{MaxEndpoints: -1}},
		"Contract":       {Authorize: rig.Authorize, Contract: "newer"},
		"TrustedOrigins": {Authorize: rig.Authorize, TrustedOrigins: []string{"app.example"}},
	} {
		_, err := NewHandler(d, cfg)
		assert.ErrorContains(t, err, want)
	}
	_, err := NewHandler(nil, Config{Authorize: rig.Authorize})
	assert.ErrorContains(t, err, "dispatcher is nil")
}
