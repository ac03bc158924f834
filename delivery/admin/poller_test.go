package admin

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/svixapi"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/signing"
)

const pollerRoute = "/api/v1/app/{tenant}/poller/{id}/consumer/{consumer}"

// poller is the API with a pull endpoint that its owner has created.
type poller struct {
	api
	id, secret, path string
}

func newPoller(t *testing.T) poller {
	a := newAPI(t, Config{})
	created := a.must(http.StatusCreated, "POST", "/v1/webhooks", `{"pull":true}`)
	id := created["id"].(string)
	return poller{a, id, created["secret"].(string), "/api/v1/app/acme/poller/" + id + "/consumer/main"}
}

func (p poller) get(path string) *httptest.ResponseRecorder {
	return rig.Do(p, "Bearer "+p.secret, "GET", path, "")
}

func (p poller) page(query string) svixapi.Page {
	p.T.Helper()
	rec := p.get(p.path + query)
	require.Equal(p.T, http.StatusOK, rec.Code, rec.Body.String())
	page, err := svixapi.DecodePage(rec.Body.Bytes())
	require.NoError(p.T, err)
	return page
}

func TestAPollGivesSignedMessagesUntilTheirIteratorComesBack(t *testing.T) {
	p := newPoller(t)
	first := p.Enqueue(delivery.Event{ID: "1", EndpointID: p.id, Type: "a.b", Data: []byte(`{"z": "<&>"}`), Labels: map[string]string{"channel": "x y"}})
	p.Enqueue(delivery.Event{ID: "2", EndpointID: p.id, Type: "a.b", Body: []byte("<a>\xff</a>"), ContentType: "text/xml"})

	page := p.page("?limit=1")
	require.Len(t, page.Messages, 1)
	assert.False(t, page.Done)
	assert.Equal(t, []string{"x", "y"}, page.Messages[0].Channels)
	assert.Contains(t, string(page.Messages[0].Body), `"data":{"z": "<&>"}`)
	assert.Equal(t, delivery.StatusPending, p.Delivery(first.ID).Status)

	both := p.page("")
	require.Len(t, both.Messages, 2)
	for _, m := range both.Messages {
		header := http.Header{}
		for name, value := range m.Headers {
			header.Set(name, value)
		}
		_, err := signing.Standard().Verify(header, m.Body, signing.VerifyConfig{Secrets: []signing.Secret{signing.Secret(p.secret)}})
		assert.NoError(t, err, m.ID)
	}
	for range 2 {
		rest := p.page("?iterator=" + url.QueryEscape(page.Iterator))
		require.Len(t, rest.Messages, 1)
		assert.Equal(t, "2", rest.Messages[0].ID)
		assert.True(t, rest.Done)
	}
	assert.Equal(t, delivery.StatusSucceeded, p.Delivery(first.ID).Status)
	hook := p.must(http.StatusOK, "GET", "/v1/webhooks/"+p.id, "")
	assert.Equal(t, true, hook["pull"])
	assert.NotNil(t, hook["pulled_at"])
}

func TestAWrongTokenLearnsNothingAndTheRightOneOpensNothingElse(t *testing.T) {
	p := newPoller(t)
	want := rig.Do(p, "", "GET", p.path, "")
	assert.Equal(t, "authentication_failed", parse(t, want, http.StatusUnauthorized)["code"])
	at := func(tenant, id string) string {
		return "/api/v1/app/" + tenant + "/poller/" + url.PathEscape(id) + "/consumer/main"
	}
	for _, c := range [][2]string{
		{"Bearer wrong", p.path}, {"Bearer wrong", p.path + "?limit=x&y=1"}, {rig.Owner, p.path}, {"Bearer ", p.path},
		{"Bearer " + p.secret, at("globex", p.id)}, {"Bearer " + p.secret, at("%00", p.id)}, {"Bearer " + p.secret, at("acme", "ep_none")},
		{"Bearer " + p.Endpoint.Secret.Reveal(), at("acme", p.Endpoint.ID)},
	} {
		got := rig.Do(p, c[0], "GET", c[1], "")
		assert.Equal(t, []any{want.Code, want.Header(), want.Body.String()}, []any{got.Code, got.Header(), got.Body.String()}, c[1])
	}
	assert.Equal(t, http.StatusUnauthorized, p.get("/v1/webhooks/"+p.id).Code)
}

func TestAPollThatCannotBeHonouredIsRefused(t *testing.T) {
	p := newPoller(t)
	p.page("")
	endpoint := "/api/v1/app/acme/poller/" + p.id
	for path, status := range map[string]int{
		endpoint + "/consumer/second": 409, endpoint: 404, p.path + "/seek": 404, endpoint + "/consumer/%20": 404, endpoint + "/consumer/a%00b": 422,
		p.path + "?limit=0": 422, p.path + "?limit=1001": 422, p.path + "?iterator=x": 422, p.path + "?channel=a": 422, p.path + "?limit=1&limit=2": 422,
	} {
		assert.NotEmpty(t, parse(t, p.get(path), status)["detail"], path)
	}
	p.must(http.StatusConflict, "POST", "/v1/webhooks/"+p.id+"/test", "")
	assert.Equal(t, "url", p.must(http.StatusBadRequest, "POST", "/v1/webhooks", `{"pull":true,"url":"https://a.example"}`)["field"])
	p.must(http.StatusOK, "PATCH", "/v1/webhooks/"+p.id, `{"active":false}`)
	assert.Contains(t, parse(t, p.get(p.path), http.StatusConflict)["detail"], "disabled")
}

func TestThePollerWorksHoweverTheAPIIsMounted(t *testing.T) {
	p := newPoller(t)
	for prefix, h := range map[string]http.Handler{
		"": on("/api/", p), "/hooks": on("/hooks/", p), "/a": on("/a/api/", http.StripPrefix("/a/api/", p)),
	} {
		assert.Equal(t, true, parse(t, rig.Do(h, "Bearer "+p.secret, "GET", prefix+p.path, ""), http.StatusOK)["done"], prefix)
	}
}
