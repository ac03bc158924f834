package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// orNull makes a zero value null.
func orNull[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func timeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

// encoder writes what a call to the tenant returned, or passes its error on.
type encoder[T any] func(T) ([]byte, error)

func (encode encoder[T]) one(item T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return encode(item)
}

// list joins its items itself, because encoding/json would rewrite payloads.
func (encode encoder[T]) list(page delivery.Page[T], err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	items := make([][]byte, len(page.Items))
	for i, item := range page.Items {
		if items[i], err = encode(item); err != nil {
			return nil, err
		}
	}
	next, err := json.Marshal(page.Next)
	return fmt.Appendf(nil, `{"data":[%s],"next":%s,"more":%t}`, bytes.Join(items, []byte(",")), next, page.More), err
}

var deliveryJSON encoder[delivery.Delivery] = func(d delivery.Delivery) ([]byte, error) {
	return json.Marshal(struct {
		ID          string          `json:"id"`
		WebhookID   string          `json:"webhook_id"`
		EventID     string          `json:"event_id"`
		EventType   string          `json:"event_type"`
		Status      delivery.Status `json:"status"`
		Attempts    int             `json:"attempts"`
		Replays     int             `json:"replays"`
		LastStatus  *int            `json:"last_status"`
		LastError   *string         `json:"last_error"`
		LastCause   *delivery.Cause `json:"last_cause"`
		NextRetryAt *time.Time      `json:"next_retry_at"`
		CreatedAt   time.Time       `json:"created_at"`
		UpdatedAt   time.Time       `json:"updated_at"`
	}{
		d.ID, d.EndpointID, d.EventID, d.EventType, d.Status, d.Attempts, d.Replays,
		orNull(d.LastStatus), orNull(d.LastError), orNull(d.LastCause), timeOrNull(d.NextRetryAt), d.CreatedAt, d.UpdatedAt,
	})
}

var attemptJSON encoder[delivery.Attempt] = func(a delivery.Attempt) ([]byte, error) {
	var exact []byte
	if !utf8.Valid(a.Response) {
		exact = a.Response
	}
	return json.Marshal(struct {
		DeliveryID     string          `json:"delivery_id"`
		WebhookID      string          `json:"webhook_id"`
		Number         int             `json:"number"`
		StartedAt      time.Time       `json:"started_at"`
		DurationMS     int64           `json:"duration_ms"`
		Succeeded      bool            `json:"succeeded"`
		Status         *int            `json:"status"`
		Error          *string         `json:"error"`
		Cause          *delivery.Cause `json:"cause"`
		BodyChanged    bool            `json:"body_changed"`
		ResponseCut    bool            `json:"response_cut"`
		Response       string          `json:"response"`
		ResponseBase64 []byte          `json:"response_base64,omitempty"`
	}{
		a.DeliveryID, a.EndpointID, a.Number, a.StartedAt, a.Duration.Milliseconds(),
		a.Error == "", orNull(a.Status), orNull(a.Error), orNull(a.Cause), a.BodyChanged, a.ResponseCut, string(a.Response), exact,
	})
}

// rawBody has bytes that need not be JSON: as text if they are UTF-8, or else in base64.
type rawBody struct {
	ContentType string  `json:"content_type,omitempty"`
	Body        *string `json:"body,omitempty"`
	BodyBase64  []byte  `json:"body_base64,omitempty"`
}

func rawBodyOf(body []byte, contentType string) rawBody {
	if utf8.Valid(body) {
		return rawBody{ContentType: contentType, Body: new(string(body))}
	}
	return rawBody{ContentType: contentType, BodyBase64: body}
}

// eventJSON writes the fields of the default envelope, so that a receiver can
// treat an event from the feed like one that it was sent.
var eventJSON encoder[delivery.StoredEvent] = func(e delivery.StoredEvent) ([]byte, error) {
	out := struct {
		ID         string            `json:"id"`
		Type       string            `json:"type"`
		Timestamp  time.Time         `json:"timestamp"`
		Sequence   int64             `json:"sequence,omitempty"`
		EnqueuedAt time.Time         `json:"enqueued_at"`
		Labels     map[string]string `json:"labels,omitempty"`
		rawBody
	}{ID: e.ID, Type: e.Type, Timestamp: e.OccurredAt, Sequence: e.Sequence, EnqueuedAt: e.EnqueuedAt, Labels: e.Labels}
	if e.ContentType != "" || !utf8.Valid(e.Data) {
		out.rawBody = rawBodyOf(e.Data, e.ContentType)
		return json.Marshal(out)
	}
	head, err := json.Marshal(out)
	return fmt.Appendf(nil, `%s,"data":%s}`, bytes.TrimSuffix(head, []byte("}")), e.Data), err
}

var statsJSON encoder[delivery.Stats] = func(s delivery.Stats) ([]byte, error) {
	return json.Marshal(struct {
		Pending          int     `json:"pending"`
		InFlight         int     `json:"in_flight"`
		Succeeded        int     `json:"succeeded"`
		Dead             int     `json:"dead"`
		Cancelled        int     `json:"cancelled"`
		OldestDueSeconds float64 `json:"oldest_due_seconds"`
	}{s.Pending, s.InFlight, s.Succeeded, s.Dead, s.Cancelled, s.OldestDue.Seconds()})
}

var recoveredJSON encoder[delivery.RecoverResult] = func(r delivery.RecoverResult) ([]byte, error) {
	return fmt.Appendf(nil, `{"queued":%d}`, r.Queued), nil
}

// problemJSON writes an RFC 9457 problem.
func problemJSON(r *web.Refusal, reader locale.Locale) []byte {
	detail := reader.Text(r.Message)
	if r.Field != "" {
		detail = r.Field + ": " + detail
	}
	body, _ := json.Marshal(struct { // strings and a number cannot fail
		Type   string `json:"type"`
		Title  string `json:"title"`
		Status int    `json:"status"`
		Detail string `json:"detail"`
		Code   string `json:"code"`
		Field  string `json:"field,omitempty"`
	}{"about:blank", http.StatusText(r.Status), r.Status, detail, r.Code, r.Field})
	return body
}
