package admin

import (
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
)

func TestADeadDeliveryIsFoundRetriedAndSucceeds(t *testing.T) {
	a := newAPI(t, Config{})
	a.Deliver(delivery.Event{Type: "fine"})
	assert.Equal(t, []any{a.Dead.ID}, a.list("/v1/deliveries?status=+DEAD", "id"))
	assert.Subset(t, a.must(200, "GET", a.dead, ""), object{
		"event_id": a.Dead.EventID, "status": "dead", "attempts": 1.0, "last_status": 500.0, "last_error": a.Dead.LastError, "next_retry_at": nil,
	})

	queued := a.must(202, "POST", a.dead+"/retry", "")
	assert.Equal(t, "pending", queued["status"])
	assert.NotNil(t, queued["next_retry_at"])
	assert.Equal(t, "not_finished", a.must(409, "POST", a.dead+"/retry", "")["code"])
	a.Run()
	assert.Equal(t, []any{"thanks", "out of order"}, a.list(a.dead+"/attempts", "response"))
	assert.Equal(t, []any{500.0, 200.0, 200.0}, a.list(a.hook+"/attempts?order=Oldest", "status"))
	assert.Subset(t, a.must(200, "GET", a.hook+"/stats", ""), object{"succeeded": 2.0, "dead": 0.0})
}

func TestWhatTheHostCancelledCannotBeRetried(t *testing.T) {
	a := newAPI(t, Config{})
	id := a.Enqueue(delivery.Event{Type: "oops"}).ID
	require.NoError(t, a.Acme.Cancel(t.Context(), id))
	assert.Equal(t, "cancelled", a.must(409, "POST", "/v1/deliveries/"+id+"/retry", "")["code"])
}

func TestPauseHoldsWhatRecoverQueues(t *testing.T) {
	a := newAPI(t, Config{})
	a.must(200, "POST", a.hook+"/pause", "")
	assert.Equal(t, object{"queued": 0.0}, a.must(200, "POST", a.hook+"/recover", `{"since":"2999-01-01T00:00:00Z"}`))
	assert.Equal(t, object{"queued": 1.0}, a.must(200, "POST", a.hook+"/recover", `{"since":" 2001-01-01t00:00:00z "}`))
	a.Run()
	assert.Equal(t, []any{"pending"}, a.list(a.hook+"/deliveries", "status"))
	a.must(200, "POST", a.hook+"/resume", "")
	a.Run()
	assert.Equal(t, []any{"succeeded"}, a.list(a.hook+"/deliveries?since=2001-01-01T00:00:00+02:00", "status"))
}

func TestADeletedWebhookIsGoneAndItsLogStays(t *testing.T) {
	a := newAPI(t, Config{})
	assert.Empty(t, rig.Do(a, rig.Owner, "DELETE", a.hook, "").Body.String())
	a.must(404, "GET", a.hook, "")
	assert.Equal(t, []any{a.Endpoint.ID}, a.list("/v1/deliveries", "webhook_id"))
}

func TestTheFeedKeepsEachPayloadsBytes(t *testing.T) {
	a := newAPI(t, Config{})
	const payload = "{ \"b\": \"<&>\\u00e9\",\n\t\"a\": 12345678901234567890.0 }"
	a.Enqueue(delivery.Event{Type: "my.json", Data: []byte(payload)})
	a.Enqueue(delivery.Event{Type: "my.text", Body: []byte("a,b\r\n"), ContentType: "text/csv"})
	a.Enqueue(delivery.Event{Type: "my.bytes", Body: []byte{0xff, 0, 1}, ContentType: "image/png"})

	type event struct {
		Data        json.RawMessage
		Body        string
		BodyBase64  []byte `json:"body_base64"`
		ContentType string `json:"content_type"`
	}
	var page struct{ Data []event }
	require.NoError(t, json.Unmarshal(rig.Do(a, rig.Reader, "GET", "/v1/events?type=none&type=my.*", "").Body.Bytes(), &page))
	assert.Equal(t, []event{
		{Data: json.RawMessage(payload)},
		{Body: "a,b\r\n", ContentType: "text/csv"},
		{BodyBase64: []byte{0xff, 0, 1}, ContentType: "image/png"},
	}, page.Data)
}

func TestAResponseThatIsNotTextComesInBase64Too(t *testing.T) {
	a := newAPI(t, Config{})
	a.Answer(http.StatusOK, "caf\xe9")
	assert.Subset(t, a.must(200, "POST", a.hook+"/test", ""), object{"response": "caf\uFFFD", "response_base64": "Y2Fm6Q=="})
}

func TestTheFeedsCursorPagesWaitsAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, Config{})
		a.Deliver(delivery.Event{Type: "second"})
		first := a.must(200, "GET", "/v1/events?limit=1", "")
		assert.Equal(t, true, first["more"])
		afterFirst := "/v1/events?after=" + first["next"].(string)
		assert.Equal(t, []any{"second"}, a.list(afterFirst, "type"))

		atEnd := "/v1/events?after=" + a.must(200, "GET", afterFirst, "")["next"].(string)
		assert.Subset(t, a.must(200, "GET", atEnd, ""), object{"data": []any{}, "more": false})
		a.Deliver(delivery.Event{Type: "third"})
		assert.Equal(t, []any{"third"}, a.list(atEnd, "type"))

		time.Sleep(31 * 24 * time.Hour)
		a.Run()
		assert.Equal(t, "cursor_expired", a.must(http.StatusGone, "GET", afterFirst, "")["code"])
	})
}
