package oauth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/outhook/outhook/delivery/internal/httpsend"
)

// MaxReplyBytes is the largest reply that a token server may give.
const MaxReplyBytes = 64 << 10

// A PostFunc sends one request to a token server. It follows no redirect, and
// returns more than [MaxReplyBytes] of the body if there is more.
type PostFunc func(context.Context, *httpsend.Request) (*httpsend.Response, error)

var errNoToken = errors.New("the token server's reply is not JSON with a usable access_token")

// A refusal is a token server's error. It leaves out the description, which is
// free text and may echo the client secret.
type refusal struct {
	status int
	code   string
}

func (r *refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("the token server answered %d %s", r.status, http.StatusText(r.status))
	}
	return fmt.Sprintf("the token server answered %d with the error %.64q", r.status, r.code)
}

// mayWantOtherStyle reports whether err could come from a server that expects
// the client's credentials elsewhere in the request.
func mayWantOtherStyle(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.code != "invalid_scope" &&
		(r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized || r.status == http.StatusForbidden)
}

// fetchInEitherStyle sends the client's credentials in the given style, and in
// the other if the server refuses. It returns the style that worked. The probe
// of package oauth2 is not used, because it also repeats a request that timed
// out, and reports the second error even when the first names the cause.
func fetchInEitherStyle(ctx context.Context, c Client, post PostFunc, style oauth2.AuthStyle) (*oauth2.Token, oauth2.AuthStyle, error) {
	token, first := fetch(ctx, c, post, style)
	if !mayWantOtherStyle(first) {
		return token, style, first
	}
	other := oauth2.AuthStyleInParams
	if style == other {
		other = oauth2.AuthStyleInHeader
	}
	token, second := fetch(ctx, c, post, other)
	if second == nil {
		return token, other, nil
	}
	if r, _ := errors.AsType[*refusal](first); r.code == "invalid_client" && mayWantOtherStyle(second) {
		return nil, style, first
	}
	return nil, style, second
}

func fetch(ctx context.Context, c Client, post PostFunc, style oauth2.AuthStyle) (*oauth2.Token, error) {
	exchange := &exchange{url: c.TokenURL, post: post}
	cfg := clientcredentials.Config{TokenURL: c.TokenURL, ClientID: c.ID, ClientSecret: c.Secret, Scopes: c.Scopes, AuthStyle: style}
	token, err := cfg.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: exchange}))

	// The errors of package oauth2 quote the URL and the reply, so none is passed on.
	if retrieval, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, &refusal{retrieval.Response.StatusCode, retrieval.ErrorCode}
	}
	switch {
	case exchange.err != nil:
		return nil, exchange.err
	case err != nil || !httpguts.ValidHeaderFieldValue(token.AccessToken):
		return nil, errNoToken
	}
	return token, nil
}

// An exchange lets package oauth2 make one request through a PostFunc.
type exchange struct {
	url  string
	post PostFunc
	err  error
}

func (e *exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	defer func() { _ = req.Body.Close() }()
	form, _ := io.ReadAll(req.Body) // it is in memory
	header := req.Header.Clone()
	header.Set("Accept", "application/json")

	var resp *httpsend.Response
	resp, e.err = e.post(req.Context(), &httpsend.Request{URL: e.url, Header: header, Body: form})
	if e.err == nil && len(resp.Body) > MaxReplyBytes {
		e.err = errors.New("the token server's reply is larger than the limit of 64 KiB")
	}
	if e.err != nil {
		return nil, e.err
	}
	// Without the reply's headers there is no Location to follow, and the body
	// is read as JSON, as RFC 6749 requires, whatever its stated type.
	return &http.Response{StatusCode: resp.Status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(resp.Body))}, nil
}
