package ingest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/ingest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/sqlite"
)

const (
	key      = "a key of sufficient length"
	messages = "/api/v1/app/acme/msg"
	plain    = `{"eventType":"a.b","payload":{}}`
)

type api struct {
	http.Handler
	d   *delivery.Dispatcher
	log *bytes.Buffer
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newAPI(s delivery.Store) api {
	d, log := must(delivery.New(s, delivery.Config{})), new(bytes.Buffer)
	cfg := ingest.Config{Keys: []signing.Secret{signing.NewSecret(), key + "\n"}, Logger: slog.New(slog.NewTextHandler(log, nil))}
	return api{must(ingest.NewHandler(d, cfg)), d, log}
}

func openSQLite(t testing.TB) delivery.Store {
	s := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "hooks.db"), sqlite.Config{}))
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// do sends a request with the right key, and with headers as names and values.
func (a api) do(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	return a.send(httptest.NewRequest(method, path, strings.NewReader(body)), headers...)
}

func (a api) send(r *http.Request, headers ...string) *httptest.ResponseRecorder {
	r.Header.Set("Authorization", "Bearer "+key)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	rec := httptest.NewRecorder()
	a.ServeHTTP(rec, r)
	return rec
}

func (a api) events() []delivery.StoredEvent {
	return must(a.d.Tenant("acme").Feed(context.Background(), delivery.FeedQuery{})).Items
}

func parse(t *testing.T, rec *httptest.ResponseRecorder, status int) (o map[string]any) {
	t.Helper()
	require.Equal(t, status, rec.Code, rec.Body.String())
	require.NoError(t, json.Unmarshal(rec.Body.Bytes(), &o))
	return o
}

func TestAMessageBecomesAnEventAndCanBeReadBackByEitherName(t *testing.T) {
	a := newAPI(openSQLite(t))
	endpoint := must(a.d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{Pull: true, Filter: map[string][]string{"channel": {"b"}}}))
	const payload, eventID = `{"z":1, "a":"<ñ>&","n":9007199254740993}`, "order.7/é x"
	sent := a.do("POST", "/prefix"+messages+"/", `{"eventType":" a.b","payload": `+payload+` ,"eventId":"`+eventID+`","channels":["b","a","b"],"tags":["t"],
		"deliverAt":"2999-01-01T01:00:00.0000001+01:00","application":{"name":"Acme","uid":"acme"},"payloadRetentionPeriod":null}`)
	id := parse(t, sent, http.StatusAccepted)["id"].(string)
	assert.Regexp(t, `^msg_\w{27}$`, id)

	require.Len(t, a.events(), 1)
	event := a.events()[0]
	assert.Equal(t, []string{id, eventID, "a.b", payload}, []string{event.ID, event.IdempotencyKey, event.Type, string(event.Data)})
	assert.Equal(t, map[string]string{"channel": "a b", "tag": "t"}, event.Labels)
	queued := must(a.d.Tenant("acme").Deliveries(t.Context(), delivery.DeliveryQuery{EndpointID: endpoint.ID})).Items
	require.Len(t, queued, 1)
	assert.Equal(t, 2999, queued[0].NextRetryAt.Year())

	assert.Contains(t, sent.Body.String(), `"payload":`+payload)
	for _, name := range []string{id, url.PathEscape(eventID)} {
		assert.Equal(t, sent.Body.String(), a.do("GET", messages+"/"+name, "").Body.String())
		parse(t, a.do("GET", "/api/v1/app/globex/msg/"+name, ""), http.StatusNotFound)
	}
	assert.Empty(t, parse(t, a.do("GET", messages+"/"+id+"?with_content=false", ""), http.StatusOK)["payload"])
}

func TestARepeatedHeaderGivesTheFirstAnswerAndARepeatedEventIDAConflict(t *testing.T) {
	a := newAPI(memory.New())
	const named = `{"eventType":"a.b","payload":{"n":1},"eventId":"e.1"}`
	first := a.do("POST", messages, named, "Idempotency-Key", "k1")
	for _, body := range []string{named, plain, strings.Replace(named, "e.1", "e.2", 1)} {
		again := a.do("POST", messages, body, "Idempotency-Key", "k1")
		assert.Equal(t, []any{http.StatusAccepted, first.Body.String()}, []any{again.Code, again.Body.String()})
	}
	for _, header := range []string{"k2", "k2", ""} {
		for _, body := range []string{named, strings.Replace(named, `"n":1`, `"n":2`, 1)} {
			assert.Equal(t, "conflict", parse(t, a.do("POST", messages, body, "Idempotency-Key", header), http.StatusConflict)["code"])
		}
	}
	assert.Len(t, a.events(), 1)

	other := parse(t, a.do("POST", "/api/v1/app/globex/msg", named, "Idempotency-Key", "k1"), http.StatusAccepted)
	assert.NotEqual(t, a.events()[0].ID, other["id"])
	a.do("POST", messages, plain)
	a.do("POST", messages, plain)
	assert.Len(t, a.events(), 3)
}

func TestOfRacingRequestsWithOneEventIDOnlyOneHeaderWins(t *testing.T) {
	a := newAPI(openSQLite(t))
	for round := range 10 {
		answers := make([]*httptest.ResponseRecorder, 12)
		var clients sync.WaitGroup
		for i := range answers {
			body := fmt.Sprintf(`{"eventType":"a.b","payload":{},"eventId":"e%d"}`, round)
			clients.Go(func() { answers[i] = a.do("POST", messages, body, "Idempotency-Key", fmt.Sprint(round, "-", i/2)) })
		}
		clients.Wait()
		statuses := map[int]int{}
		for i, answer := range answers {
			statuses[answer.Code]++
			assert.Equal(t, answers[i^1].Body.String(), answer.Body.String(), "the same header")
		}
		assert.Equal(t, map[int]int{http.StatusAccepted: 2, http.StatusConflict: 10}, statuses)
	}
	assert.Len(t, a.events(), 10)
}

var badMessages = map[string]string{
	``:                                   "body: must be a JSON object",
	`[1]`:                                "body: must be a JSON object",
	`{"eventType":"a","payload":{`:       "body: is not valid JSON",
	`{"eventType":"a","payload":1`:       "body: is not valid JSON",
	plain + plain:                        "body: has more",
	"{\"eventType\":\"\xff\"}":           "body: is not UTF-8",
	`{"payload":{}}`:                     "eventType: is empty",
	`{"eventType":"a b","payload":{}}`:   "eventType: ",
	`{"eventType":1}`:                    "eventType: must be a string",
	`{"eventType":"a","payload":null}`:   "payload: is required",
	`{"payload":1,"payload":2}`:          "payload: is given twice",
	`{"event_type":"a"}`:                 "event_type: is not a field",
	`{"payload":1,"eventId":""}`:         "eventId: is empty",
	`{"channels":["a b"]}`:               `channels: "a b"`,
	`{"tags":"a"}`:                       "tags: must be a list",
	`{"deliverAt":"tomorrow"}`:           "deliverAt: must be",
	`{"payloadRetentionHours":1}`:        "payloadRetentionHours: is not supported",
	`{"transformationsParams":{}}`:       "transformationsParams: is not supported",
	`{"application":{"uid":"globex"}}`:   "application: has another uid",
	`{"application":{"throttleRate":5}}`: "throttleRate: is not supported",

	`{"eventType":"a","payload":1,"channels":["*"]}`:                             "channels or tags: ",
	`{"eventType":"a","payload":1,"deliverAt":"9999-01-01T00:00:00Z"}`:           "deliverAt: ",
	`{"eventType":"a","payload":1,"eventId":"` + strings.Repeat("e", 257) + `"}`: "eventId: is 257 bytes",
}

func TestBadInputIsRefusedByName(t *testing.T) {
	a := newAPI(memory.New())
	for body, detail := range badMessages {
		assert.Contains(t, parse(t, a.do("POST", messages, body), http.StatusUnprocessableEntity)["detail"], detail, body)
	}
	for path, detail := range map[string]string{messages + "?x=1": "x: ", messages + "?with_content=maybe": "with_content: ", "/api/v1/app/%00/msg": "app_id: "} {
		assert.Contains(t, parse(t, a.do("POST", path, plain), http.StatusUnprocessableEntity)["detail"], detail)
	}
	parse(t, a.do("POST", messages, plain, "Idempotency-Key", strings.Repeat("k", 1025)), http.StatusUnprocessableEntity)
	for _, route := range []string{"GET " + messages, "DELETE " + messages + "/x/content", "POST /api/v1/app/acme/endpoint", "GET /api/v1/app", "GET /", "POST /api/v1/app//msg"} {
		method, path, _ := strings.Cut(route, " ")
		assert.Contains(t, parse(t, a.do(method, path, plain), http.StatusNotFound)["detail"], "has only POST /api/v1/app", route)
	}
	assert.Empty(t, a.events())
}

// endless is a body without end, which counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestNoMoreOfABodyIsReadThanCouldBeAccepted(t *testing.T) {
	a, body := newAPI(memory.New()), new(endless)
	for _, token := range []string{"", "Bearer ", "Bearer " + key + "x", key} {
		assert.Equal(t, "authentication_failed", parse(t, a.send(httptest.NewRequest(http.MethodPost, messages, body), "Authorization", token), http.StatusUnauthorized)["code"])
	}
	declared := httptest.NewRequest(http.MethodPost, messages, body)
	declared.ContentLength = 1 << 30
	parse(t, a.send(declared), http.StatusRequestEntityTooLarge)
	assert.Zero(t, body.read)
	parse(t, a.send(httptest.NewRequest(http.MethodPost, messages, body)), http.StatusRequestEntityTooLarge)
	assert.Less(t, body.read, 6<<20)

	cut := io.MultiReader(strings.NewReader(plain), iotest.ErrReader(io.ErrUnexpectedEOF))
	parse(t, a.send(httptest.NewRequest(http.MethodPost, messages, cut)), http.StatusUnprocessableEntity)
	assert.Empty(t, a.events())
}

// unsure is a store whose first Append commits, and then reports an error.
type unsure struct {
	delivery.Store
	once sync.Once
}

func (s *unsure) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	result, err := s.Store.Append(ctx, req)
	s.once.Do(func() { result, err = store.AppendResult{}, errors.New("connection to db.internal lost") })
	return result, err
}

func TestACommitThatIsNotConfirmedGetsNo202AndIsSafeToRepeat(t *testing.T) {
	a := newAPI(&unsure{Store: memory.New()})
	const named = `{"eventType":"a.b","payload":{},"eventId":"e"}`
	assert.NotContains(t, parse(t, a.do("POST", messages, named, "Idempotency-Key", "k"), http.StatusServiceUnavailable)["detail"], "db.internal")
	assert.Contains(t, a.log.String(), "db.internal")
	parse(t, a.do("POST", messages, named, "Idempotency-Key", "k"), http.StatusAccepted)
	assert.Len(t, a.events(), 1)
}

func TestAnApplicationIsItsUID(t *testing.T) {
	a := newAPI(memory.New())
	app := parse(t, a.do("POST", "/api/v1/app?get_if_exists=true", `{"name":"Acme","uid":"acme","metadata":{"a":"b"}}`), http.StatusOK)
	assert.Equal(t, []any{"acme", "acme", "Acme", map[string]any{"a": "b"}}, []any{app["id"], app["uid"], app["name"], app["metadata"]})
	for body, detail := range map[string]string{`{"name":"Acme"}`: "uid: is required", `{"uid":"a\n"}`: "uid: contains", `{"uid":"a","rateLimit":1}`: "rateLimit: "} {
		assert.Contains(t, parse(t, a.do("POST", "/api/v1/app", body), http.StatusUnprocessableEntity)["detail"], detail)
	}
}

func TestAHandlerNeedsGoodKeys(t *testing.T) {
	for _, keys := range [][]signing.Secret{nil, {""}, {key, "hunter2"}} {
		_, err := ingest.NewHandler(newAPI(memory.New()).d, ingest.Config{Keys: keys})
		require.ErrorContains(t, err, "Config.Keys")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzAMessageIsRefusedOrKeptWhole(f *testing.F) {
	f.Add(`{"eventType":"a","payload":[1, "\u00e9"],"tags":["b","a"],"eventId":" x ","deliverAt":"1999-01-01T00:00:00Z"}`)
	for body := range badMessages {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		a := newAPI(memory.New())
		answer := a.do("POST", messages, body, "Idempotency-Key", "k")
		if answer.Code != http.StatusAccepted {
			parse(t, answer, http.StatusUnprocessableEntity)
			require.Empty(t, a.events())
			return
		}
		var sent map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(body), &sent))
		require.Equal(t, string(sent["payload"]), string(a.events()[0].Data))
		require.Equal(t, answer.Body.String(), a.do("POST", messages, body, "Idempotency-Key", "k").Body.String())
	})
}
