package delivery

import (
	"context"
	"errors"
	"maps"

	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/httpsend/oauth"
	"github.com/outhook/outhook/delivery/internal/record"
)

// post sends x's request to the receiver. If that refuses the token, which may be nil, and
// a new one is to be had, it sends the request once more.
func (s *sender) post(ctx context.Context, c *contract, o *outgoing, x *exchange, token *oauth.Token) (*Response, error) {
	transport := c.Transport
	if transport == nil {
		transport = s.transport
	}
	resp, err := callTransport(ctx, transport, x.req)
	if err != nil || token == nil || !token.Report(o.deliveryID, resp.Status, resp.Header) {
		return resp, err
	}
	// The transport may still hold the first request.
	x.req = new(*x.req)
	x.req.Header = x.req.Header.Clone()
	fresh, err := s.authenticate(ctx, o, x)
	if err != nil {
		return nil, err
	}
	if fresh == token {
		return resp, nil
	}
	if resp, err = callTransport(ctx, transport, x.req); err == nil {
		fresh.Report(o.deliveryID, resp.Status, resp.Header)
	}
	return resp, err
}

func callTransport(ctx context.Context, transport Transport, req *Request) (*Response, error) {
	resp, err := transport.Send(ctx, req)
	if err == nil && resp == nil {
		return nil, SenderFault(errors.New("the transport returned neither a response nor an error"))
	}
	return resp, err
}

// tlsOf returns an endpoint's own settings for its connections, or nil.
func tlsOf(e *record.Endpoint) *EndpointTLS {
	if e.Credentials.TLS == (record.TLS{}) {
		return nil
	}
	return new(endpointTLSOf(e.Credentials.TLS))
}

// spellingsFor returns how the names of an endpoint's and its contract's headers are written.
func (c *contract) spellingsFor(e *record.Endpoint) map[string]string {
	if e.Credentials.HeaderSpellings == nil {
		return c.spellings
	}
	spellings := maps.Clone(e.Credentials.HeaderSpellings)
	maps.Copy(spellings, c.spellings)
	return spellings
}

// authenticate gives the request an access token. It returns nil for an endpoint without OAuth.
func (s *sender) authenticate(ctx context.Context, o *outgoing, x *exchange) (*oauth.Token, error) {
	settings := o.endpoint.Credentials.OAuth2
	if settings.TokenURL == "" {
		return nil, nil
	}
	client := oauth.Client{
		Owner: o.endpoint.SigningID, TokenURL: settings.TokenURL, ID: settings.ClientID, Secret: settings.ClientSecret,
		Scopes: settings.Scopes, Params: settings.Params,
	}
	token, err := s.tokens.Get(ctx, client, func(ctx context.Context, req *httpsend.Request) (*httpsend.Response, error) {
		return s.postToTokenServer(ctx, x.req, req)
	})
	if err != nil {
		return nil, tokenError{err}
	}
	x.tokens = append(x.tokens, token.Value)
	x.req.Header["Authorization"] = []string{"Bearer " + token.Value}
	return token, nil
}

// postToTokenServer goes through the application's transport, which has its
// proxy and its address guard.
func (s *sender) postToTokenServer(ctx context.Context, cause *Request, req *httpsend.Request) (*httpsend.Response, error) {
	req.Header.Set("User-Agent", userAgent)
	resp, err := callTransport(ctx, s.transport, &Request{
		URL: req.URL, Header: req.Header, Body: req.Body, TLS: cause.TLS, Time: cause.Time, DueAt: cause.DueAt,
		Message: Message{Tenant: cause.Tenant, EndpointID: cause.EndpointID},
		// A receiver with a private CA often has a public token server.
		wire: wireOptions{tlsURL: req.URL, keepUsualCAs: true, bodyBytes: req.BodyBytes, awaitBody: req.AwaitBody},
	})
	if err != nil {
		return nil, unanswered{err}
	}
	return &httpsend.Response{Status: resp.Status, Header: resp.Header, Body: resp.Body}, nil
}
