package admin

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
)

func TestEachChangeLeavesOneRecordWithItsActor(t *testing.T) {
	for _, rt := range routes {
		changes := rt.level == ReadWrite && rt.path != "/v1/webhooks/{id}/test"
		a := newAPI(t, Config{})
		if rt.path == "/v1/webhooks/{id}/verify" {
			_, err := a.Acme.UpdateEndpoint(t.Context(), a.Endpoint.ID, delivery.EndpointUpdate{Contract: new("verified"), URL: new("https://new.example")})
			require.NoError(t, err)
			a.AnswerChallenges(a.Endpoint.Secret)
		}
		if rt.path == "/v1/webhooks/{id}/resume" {
			require.NoError(t, a.Acme.PauseEndpoint(t.Context(), a.Endpoint.ID))
		}
		before := a.list("/v1/changes", "actor")
		rig.Do(a, rig.Reader, rt.method, a.pathOf(rt), bodyOf(rt))
		require.Equal(t, rt.status, rig.Do(a, rig.Owner, rt.method, a.pathOf(rt), bodyOf(rt)).Code)
		if changes {
			before = append([]any{"Olive Owner"}, before...)
		}
		assert.Equal(t, before, a.list("/v1/changes", "actor"), "%s %s", rt.method, rt.path)
	}
}

func TestTheTrailNamesNeitherStaffNorSecrets(t *testing.T) {
	a := newAPI(t, Config{})
	a.must(http.StatusOK, "PATCH", a.hook, `{"url":"https://new.example/p4th","max_in_flight":2,"oauth2":{"token_url":"https://id.example/t","client_id":"c","client_secret":"s3cret","params":{"audience":"p4ram"}}}`)
	require.NoError(t, a.Acme.As("Sam Staff").Suspend(t.Context()))

	assert.Equal(t, []any{"application", "customer", "application"}, a.list("/v1/changes", "by"))
	assert.Equal(t, []any{"updated", "created"}, a.list("/v1/changes?webhook_id="+url.QueryEscape(a.Endpoint.ID), "kind"))
	assert.Equal(t, []any{
		object{"name": "url", "old": "https://acme.example", "new": "https://new.example", "secret": true},
		object{"name": "oauth2", "old": "", "new": "https://id.example", "secret": true},
		object{"name": "max_in_flight", "old": "", "new": "2", "secret": false},
	}, a.list("/v1/changes", "fields")[1])
	assert.NotRegexp(t, "Sam|s3cret|p4ram|p4th", rig.Do(a, rig.Reader, "GET", "/v1/changes", "").Body.String())

	assert.Equal(t, object{"audience": "***"}, parse(t, rig.Do(a, rig.Reader, "GET", a.hook, ""), http.StatusOK)["oauth2"].(object)["params"])
	a.must(http.StatusOK, "PATCH", a.hook, `{"oauth2":{"token_url":"https://id.example/t","client_id":"d","params":{"audience":"***"}}}`)
	assert.Equal(t, map[string]string{"audience": "p4ram"}, a.Stored().OAuth2.Params)
}

func TestUsageIsListedByDay(t *testing.T) {
	a := newAPI(t, Config{})
	day := a.Dead.CreatedAt.UTC().Format(time.DateOnly)
	assert.Equal(t, []any{object{"day": day, "events": 1.0, "succeeded": 0.0, "dead": 1.0, "attempts": 1.0}}, a.must(http.StatusOK, "GET", "/v1/usage?since="+day, "")["data"])
	assert.Empty(t, a.list("/v1/usage?until="+day, "day"))
	assert.Equal(t, "since", a.must(http.StatusBadRequest, "GET", "/v1/usage?since=yesterday", "")["field"])
}

func TestFailuresHaveCausesForPrograms(t *testing.T) {
	a := newAPI(t, Config{})
	assert.Equal(t, "status", a.must(http.StatusOK, "GET", a.dead, "")["last_cause"])
	assert.Equal(t, []any{"status"}, a.list(a.dead+"/attempts", "cause"))
	assert.Equal(t, "owner", a.must(http.StatusOK, "PATCH", a.hook, `{"active":false}`)["disabled_cause"])
	assert.Empty(t, a.list("/v1/deliveries?updated_since=2999-01-01T00:00:00Z", "id"))
}
