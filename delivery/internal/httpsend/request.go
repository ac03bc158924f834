package httpsend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/outhook/outhook/delivery/internal/guard"
)

// A Request is one POST.
type Request struct {
	URL    string
	Header http.Header
	Body   []byte
	// Endpoint lets the client keep one endpoint's failures away from others
	// on the same origin.
	Endpoint Endpoint
	TLS      EndpointTLS
	// Spellings maps canonical header names to their spelling in HTTP/1.1.
	Spellings map[string]string
	// BodyBytes is how much of the response's body to return; zero means 4 KiB.
	// It is read for half a second, or until the deadline if AwaitBody is set.
	BodyBytes int64
	AwaitBody bool
}

// An Endpoint names who a request is for.
type Endpoint struct{ Tenant, ID string }

// ownSpellings are Outhook's headers, as its manual and Standard Webhooks spell them.
var ownSpellings = map[string]string{
	"Webhook-Attempt":     "webhook-attempt",
	"Webhook-Challenge":   "webhook-challenge",
	"Webhook-Delivery-Id": "webhook-delivery-id",
	"Webhook-Id":          "webhook-id",
	"Webhook-Signature":   "webhook-signature",
	"Webhook-Test":        "webhook-test",
	"Webhook-Timestamp":   "webhook-timestamp",
}

var acceptAnything = []string{"*/*"}

// checkHeader refuses a bad header before it can cost a connection.
func checkHeader(h http.Header) error {
	for name, values := range h {
		if !httpguts.ValidHeaderFieldName(name) {
			return errors.New("invalid header name")
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) {
				return errors.New("invalid header value for " + name)
			}
		}
	}
	return nil
}

// newPost builds the request directly: http.NewRequest would parse the URL again.
func newPost(ctx context.Context, u *url.URL, req *Request, http2 bool) *http.Request {
	header, accepts := make(http.Header, len(req.Header)+2), false
	for name, values := range req.Header {
		spelt := name
		if !http2 { // HTTP/2 writes every name in lower case
			spelt = cmp.Or(req.Spellings[name], ownSpellings[name], name)
		}
		if name == "User-Agent" && spelt != name {
			header[name] = nil // or net/http would add its own
		}
		header[spelt], accepts = values, accepts || values != nil && strings.EqualFold(name, "Accept")
	}
	if !accepts {
		header["Accept"] = acceptAnything
	}
	if u.User != nil && req.Header.Get("Authorization") == "" {
		header.Set("Authorization", basicAuth(u.User))
	}

	post := &http.Request{Method: http.MethodPost, URL: u, Host: guard.HostHeader(u), Header: header}
	if len(req.Body) > 0 {
		post.Body, post.ContentLength = io.NopCloser(bytes.NewReader(req.Body)), int64(len(req.Body))
	}
	return post.WithContext(ctx)
}
