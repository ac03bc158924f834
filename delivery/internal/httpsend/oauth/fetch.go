package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/retrypolicy"
)

// maxReplyBytes is the largest reply that a token server may give.
const maxReplyBytes = 64 << 10

// A PostFunc sends one request to a token server. It follows no redirect.
type PostFunc func(context.Context, *httpsend.Request) (*httpsend.Response, error)

var (
	errNoToken   = errors.New("the token server's reply is not JSON with a usable access_token")
	errLongReply = errors.New("the token server's reply is larger than the limit of 64 KiB")
)

// A style is a way to present the client's id and secret.
type style int

const (
	basicEscaped style = iota // Basic authentication, with both percent-encoded, as RFC 6749 says
	inForm
	basicAsIs // as curl -u sends them
)

// stylesFor lists the styles that differ for c, beginning with first.
func stylesFor(c Client, first style) []style {
	others := []style{basicEscaped, inForm}
	if url.QueryEscape(c.ID+c.Secret) != c.ID+c.Secret {
		others = append(others, basicAsIs)
	}
	return append([]style{first}, slices.DeleteFunc(others, func(s style) bool { return s == first })...)
}

// A grant is a token, how long it lasts, and the style that got it.
type grant struct {
	token string
	life  time.Duration
	style style
}

// A refusal is a token server's error. It leaves out the description, which is
// free text and may echo the client secret.
type refusal struct {
	status int
	code   string
	// retryAt is when the server allows another request, if it said so.
	retryAt time.Time
}

func (r *refusal) Error() string {
	if r.code == "" {
		return fmt.Sprintf("the token server answered %d %s", r.status, http.StatusText(r.status))
	}
	return fmt.Sprintf("the token server answered %d with the error %.64q", r.status, r.code)
}

// final reports whether no other style could fare better.
func (r *refusal) final() bool {
	return !r.retryAt.IsZero() || r.status == http.StatusTooManyRequests || r.code == "invalid_scope" || r.code == "invalid_target"
}

// mayBeAboutCredentials reports whether the server may expect another style.
func (r *refusal) mayBeAboutCredentials() bool {
	return r.code == "invalid_client" || r.status == http.StatusUnprocessableEntity ||
		r.status == http.StatusBadRequest || r.status == http.StatusUnauthorized || r.status == http.StatusForbidden
}

// requestInAnyStyle tries the other styles if the server refuses the first. Some
// servers crash on a style that they do not know, so that ends no search.
func requestInAnyStyle(ctx context.Context, c Client, post PostFunc, first style) (grant, error) {
	var telling *refusal
	for _, s := range stylesFor(c, first) {
		g, err := request(ctx, c, post, s)
		r, refused := errors.AsType[*refusal](err)
		if !refused || r.final() || s == first && !r.mayBeAboutCredentials() {
			return g, err
		}
		// A server that wants the form names what else is wrong only when it gets that.
		if s == first || s == inForm && telling.code != "invalid_client" && r.mayBeAboutCredentials() {
			telling = r
		}
	}
	return grant{}, telling
}

func request(ctx context.Context, c Client, post PostFunc, s style) (grant, error) {
	resp, err := post(ctx, newRequest(c, s))
	if err != nil {
		return grant{}, err
	}
	if len(resp.Body) > maxReplyBytes {
		return grant{}, errLongReply
	}
	// The reply is read as JSON, as RFC 6749 requires, whatever its stated type.
	// A member that is missing or of the wrong type stays empty.
	var reply struct {
		AccessToken string          `json:"access_token"`
		ExpiresIn   json.RawMessage `json:"expires_in"`
		Error       string          `json:"error"`
	}
	_ = json.Unmarshal(bytes.TrimPrefix(resp.Body, []byte("\ufeff")), &reply)
	switch {
	case resp.Status/100 != 2 || reply.Error != "":
		return grant{}, &refusal{status: resp.Status, code: reply.Error, retryAt: retryAt(resp.Header)}
	case reply.AccessToken == "" || !httpguts.ValidHeaderFieldValue(reply.AccessToken):
		return grant{}, errNoToken
	}
	return grant{token: reply.AccessToken, life: lifeOf(reply.ExpiresIn), style: s}, nil
}

func newRequest(c Client, s style) *httpsend.Request {
	header := http.Header{"Accept": {"application/json"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	form := url.Values{}
	for name, value := range c.Params {
		form.Set(name, value)
	}
	form.Set("grant_type", cmp.Or(c.Params["grant_type"], "client_credentials"))
	if len(c.Scopes) > 0 {
		form.Set("scope", strings.Join(c.Scopes, " "))
	}
	switch s {
	case basicEscaped:
		header.Set("Authorization", basic(url.QueryEscape(c.ID), url.QueryEscape(c.Secret)))
	case basicAsIs:
		header.Set("Authorization", basic(c.ID, c.Secret))
	case inForm:
		form.Set("client_id", c.ID)
		form.Set("client_secret", c.Secret)
	}
	return &httpsend.Request{URL: c.TokenURL, Header: header, Body: []byte(form.Encode()), BodyBytes: maxReplyBytes + 1, AwaitBody: true}
}

func basic(id, secret string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(id+":"+secret))
}

// lifeOf reads seconds in any form of number, quoted or not. A token whose life
// cannot be read is used until it is refused.
func lifeOf(expiresIn json.RawMessage) time.Duration {
	seconds, err := strconv.ParseFloat(strings.Trim(string(expiresIn), `" `), 64)
	if err == nil && seconds > 0 && seconds < longestLife.Seconds() {
		return time.Duration(seconds * float64(time.Second))
	}
	return longestLife
}

func retryAt(header http.Header) time.Time {
	now := time.Now()
	wait, ok := retrypolicy.ParseRetryAfter(header.Get("Retry-After"), now)
	if !ok {
		return time.Time{}
	}
	return now.Add(min(wait, longestLife))
}
