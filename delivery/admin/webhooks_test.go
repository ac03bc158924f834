package admin

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func TestCreationAnswersWithTheSecretThatIsStored(t *testing.T) {
	a := newAPI(t, Config{})
	made := a.must(201, "POST", "/v1/webhooks", "\r\n"+`{"URL":" https://acme.example/hooks\n","event_types":[" invoice.* ",""],"description":null}`+"\r\n")
	stored, err := a.Acme.Endpoint(t.Context(), made["id"].(string))
	require.NoError(t, err)
	assert.Equal(t, stored.Secret.Reveal(), made["secret"])
	assert.NotContains(t, made, "standard_secret")

	delete(made, "secret")
	assert.Equal(t, made, a.must(200, "GET", "/v1/webhooks/"+stored.ID, ""))
	assert.Subset(t, made, object{
		"url": "https://acme.example/hooks", "event_types": []any{"invoice.*"}, "active": true, "disabled_reason": nil, "consecutive_failures": 0.0,
	})
}

func TestAnOlderSecretComesWithItsStandardForm(t *testing.T) {
	a := newAPI(t, Config{Contract: "older"})
	made := a.must(201, "POST", "/v1/webhooks", `{"url":"https://b.example","secret":"my own text"}`)
	assert.Subset(t, made, object{"secret": "my own text", "standard_secret": "whsec_bXkgb3duIHRleHQ="})
}

func TestBadInputNamesItsFieldAndQuotesNoSecret(t *testing.T) {
	a := newAPI(t, Config{})
	const good = `{"url":"https://b.example",`
	for _, c := range []struct{ method, path, body, field string }{
		{"POST", "/v1/webhooks", ``, "url"},
		{"POST", "/v1/webhooks", `{"url":"http://b.example/s3cret"}`, "url"},
		{"POST", "/v1/webhooks", `{"url":"https://localhost/s3cret"}`, "url"},
		{"POST", "/v1/webhooks", good + `"secret":"s3cret"}`, "secret"},
		{"POST", "/v1/webhooks", good + `"event_types":"a"}`, "event_types"},
		{"POST", "/v1/webhooks", good + `"event_types":["a b"]}`, "event_types"},
		{"POST", "/v1/webhooks", good + `"headers":{"X":"s3cret\r\nY: z"}}`, "headers"},
		{"POST", "/v1/webhooks", good + `"headers":{"X":"***"}}`, "headers"},
		{"POST", "/v1/webhooks", good + `"max_in_flight":1.5}`, "max_in_flight"},
		{"POST", "/v1/webhooks", good + `"id":"mine"}`, "id"},
		{"POST", "/v1/webhooks", good + `"contract":"older"}`, "contract"},
		{"PATCH", a.hook, `{"metadata":{}}`, "metadata"},
		{"PATCH", a.hook, `{"active":"true"}`, "active"},
		{"PATCH", a.hook, `{"paused":true,"description":"a\u0000b"}`, "description"},
		{"PATCH", a.hook, `{"secret":s3cret}`, ""},
		{"PATCH", a.hook, `{"paused":true} {}`, ""},
		{"PATCH", a.hook, `null`, ""},
		{"PATCH", a.hook, "{\"description\":\"\xff\"}", ""},
		{"POST", a.hook + "/secret/rotate", `{"overlap_seconds":-1}`, "overlap_seconds"},
		{"POST", a.hook + "/secret/rotate", `{"overlap_seconds":18446744074}`, "overlap_seconds"},
		{"POST", a.hook + "/test", `{"type":"a*"}`, "type"},
		{"POST", a.hook + "/recover", `{"since":"yesterday"}`, "since"},
		{"GET", "/v1/webhooks?limit=0", "", "limit"},
		{"GET", "/v1/webhooks?limit=1001", "", "limit"},
		{"GET", "/v1/deliveries?status=lost", "", "status"},
		{"GET", "/v1/deliveries?status=%zz", "", ""},
		{"GET", a.dead + "/attempts?order=up", "", "order"},
		{"GET", "/v1/events?after=nonsense", "", "after"},
		{"GET", "/v1/events?until=5", "", "until"},
	} {
		problem := a.must(http.StatusBadRequest, c.method, c.path, c.body)
		field, _ := problem["field"].(string)
		assert.Equal(t, c.field, field, c)
		assert.NotContains(t, problem["detail"], "s3cret")
	}
	assert.Len(t, a.list("/v1/webhooks", "id"), 1)
	assert.False(t, a.Stored().Paused)
}

func TestABodyOverTheLimitIsRefused(t *testing.T) {
	a := newAPI(t, Config{})
	assert.Contains(t, a.must(413, "PATCH", a.hook, strings.Repeat(" ", 1<<20)+"{}")["detail"], "1 MiB")
}

func TestEnablingResetsTheCount(t *testing.T) {
	a := newAPI(t, Config{})
	assert.Subset(t, a.must(200, "PATCH", a.hook, `{"active":false}`), object{"active": false, "disabled_reason": "turned off by its owner", "consecutive_failures": 1.0})
	assert.Equal(t, "disabled", a.must(409, "POST", a.dead+"/retry", "")["code"])
	assert.Equal(t, "disabled", a.must(409, "POST", a.hook+"/recover", "")["code"])
	assert.Subset(t, a.must(200, "PATCH", a.hook, `{"active":true}`), object{"active": true, "disabled_reason": nil, "consecutive_failures": 0.0})
}

func TestWhatWasReadCanBeSentBackWithoutLosingSecrets(t *testing.T) {
	a := newAPI(t, Config{})
	read := a.must(200, "GET", a.hook, "")
	read["headers"].(object)["X-New"] = "added"
	body, err := json.Marshal(object{"url": read["url"], "headers": read["headers"]})
	require.NoError(t, err)
	a.must(200, "PATCH", a.hook, string(body))

	assert.Subset(t, a.must(200, "GET", a.hook+"/secret", ""), object{
		"url": a.Endpoint.URL, "secret": a.Endpoint.Secret.Reveal(), "headers": object{"X-Api-Key": "h-token", "X-New": "added"},
	})
	assert.Equal(t, a.Endpoint.Metadata, a.Stored().Metadata)
}

func TestRotationOverlapsUnlessToldNotTo(t *testing.T) {
	a := newAPI(t, Config{})
	var signatures []string
	a.Receive(func(req *delivery.Request) delivery.Response {
		signatures = strings.Fields(req.Header.Get("webhook-signature"))
		return delivery.Response{Status: http.StatusOK}
	})
	own := signing.NewSecret().Reveal()
	assert.Equal(t, own, a.must(200, "POST", a.hook+"/secret/rotate", `{"secret":"`+own+`","overlap_seconds":3600}`)["secret"])
	assert.WithinDuration(t, time.Now().Add(time.Hour), a.Stored().OldSecretsUntil, 10*time.Minute)
	a.must(200, "POST", a.hook+"/test", "")
	assert.Len(t, signatures, 2)

	assert.NotEqual(t, own, a.must(200, "POST", a.hook+"/secret/rotate", `{"overlap_seconds":0}`)["secret"])
	a.must(200, "POST", a.hook+"/test", "")
	assert.Len(t, signatures, 1)
}

func TestATenantGetsOneTestAtATime(t *testing.T) {
	a := newAPI(t, Config{})
	arrived, release := make(chan string), make(chan struct{})
	a.Receive(func(req *delivery.Request) delivery.Response {
		arrived <- string(req.Body)
		<-release
		return delivery.Response{Status: http.StatusTeapot}
	})
	var wg sync.WaitGroup
	wg.Go(func() {
		assert.Subset(t, a.must(200, "POST", a.hook+"/test", `{"type":"a.b","data":{"n": 1.0}}`), object{"succeeded": false, "status": 418.0})
	})
	assert.Regexp(t, `"type":"a.b".*"data":\{"n": 1.0\}`, <-arrived)
	a.must(http.StatusTooManyRequests, "POST", a.hook+"/test", "")
	close(release)
	wg.Wait()
	a.Answer(http.StatusOK, "")
	assert.Equal(t, true, a.must(200, "POST", a.hook+"/test", "")["succeeded"])
}
