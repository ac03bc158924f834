package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// markedSpec has MARKER in every part that is secret.
func markedSpec(scheme, host string) delivery.EndpointSpec {
	return delivery.EndpointSpec{
		URL:     scheme + "://MARKER-user:MARKER-password@" + host + "/hooks/MARKER-in-the-path?token=MARKER-query&b=MARKER%2Fescaped",
		Secret:  "whsec_MARKERMARKERMARKERMARKER",
		Headers: map[string]string{"X-Api-Key": "Bearer MARKER-header"},
	}
}

// printed shows values in all the ways that a host's logging might.
func printed(values ...any) string {
	var out strings.Builder
	for _, v := range values {
		fmt.Fprintf(&out, "%v %+v %#v\n", v, v, v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	}
	return out.String()
}

// expectNoMarker checks everything that was written about an event.
func (r *rig) expectNoMarker(eventID string) {
	r.t.Helper()
	require.NotEmpty(r.t, r.attempts(eventID))
	written := r.logs.String() + r.delivery(eventID).LastError
	for _, a := range r.attempts(eventID) {
		written += a.Error + string(a.Response)
	}
	assert.NotContains(r.t, written, "MARKER")
}

func TestPrintingShowsNoSecret(t *testing.T) {
	running(t, withKeys("MARKER"+oldKey), func(t *testing.T, r *rig) {
		spec, plain := markedSpec("https", "acme.example"), newRig(t, delivery.Config{})
		e := r.create(spec)
		plain.create(spec)
		r.sendIDs("e")
		pass(0)
		page := must(r.acme.Endpoints(r.ctx, delivery.PageQuery{}))
		out := printed(spec, &spec, e, &e, page, r.got()[0].Request, r.Dispatcher, plain.Dispatcher, r.acme)
		assert.Contains(t, out, "https://acme.example")
		assert.False(t, strings.Contains(out, "MARKER"))
	})
}

func TestSecretsThatATransportOrAReceiverQuotesStayOutOfTheLogs(t *testing.T) {
	for name, quote := range map[string]func(*delivery.Request, *url.URL) string{
		"the URL":          func(req *delivery.Request, _ *url.URL) string { return req.URL },
		"a client's error": func(_ *delivery.Request, u *url.URL) string { return "Post " + strconv.Quote(u.Redacted()) },
		"the request line": func(_ *delivery.Request, u *url.URL) string { return "Cannot POST " + u.RequestURI() },
		"an escaped path":  func(_ *delivery.Request, u *url.URL) string { return strings.ReplaceAll(u.Path, "/", `\/`) },
		"an escaped query": func(_ *delivery.Request, u *url.URL) string { return strings.ReplaceAll(u.RawQuery, "&", "&amp;") },
		"the parameters":   func(_ *delivery.Request, u *url.URL) string { return fmt.Sprint(u.Query()) },
		"the headers":      func(req *delivery.Request, _ *url.URL) string { return fmt.Sprint(req.Header) },
		"the credentials":  func(*delivery.Request, *url.URL) string { return "MARKER-header whsec_MARKERMARKERMARKERMARKER" },
	} {
		t.Run(name, func(t *testing.T) {
			running(t, delivery.Config{}, func(_ *testing.T, r *rig) {
				r.answer(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
					switch text := quote(req, must(url.Parse(req.URL))); len(r.got()) {
					case 1:
						return &delivery.Response{Status: 404, Body: []byte(text)}, nil
					case 2:
						panic(text)
					default:
						return nil, delivery.Fatal(errors.New(text))
					}
				})
				r.create(markedSpec("https", "acme.example"))
				r.sendIDs("e")
				pass(10 * time.Minute)
				assert.Len(t, r.got(), 3)
				assert.Len(t, r.attempts("e"), 2, "a panic spends no attempt")
				r.expectNoMarker("e")
			})
		})
	}
}
