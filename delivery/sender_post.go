package delivery

import (
	"context"
	"errors"
	"maps"

	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/oauth"
	"github.com/outhook/outhook/delivery/internal/record"
)

// post sends the request to the receiver.
func (s *sender) post(ctx context.Context, c *contract, e *record.Endpoint, req *Request) (*Response, error) {
	options := httpsend.Options{URL: req.URL, TLS: tlsOf(e), Spellings: c.spellings, BodyBytes: scrubbedBytes}
	if typed := e.Credentials.HeaderSpellings; typed != nil {
		options.Spellings = maps.Clone(typed)
		maps.Copy(options.Spellings, c.spellings)
	}
	transport := c.Transport
	if transport == nil {
		transport = s.transport
	}
	return callTransport(httpsend.WithOptions(ctx, options), transport, req)
}

func callTransport(ctx context.Context, transport Transport, req *Request) (*Response, error) {
	resp, err := transport.Send(ctx, req)
	if err == nil && resp == nil {
		return nil, SenderFault(errors.New("the transport returned neither a response nor an error"))
	}
	return resp, err
}

// tlsOf returns an endpoint's own settings for its connections, or the zero value.
func tlsOf(e *record.Endpoint) httpsend.EndpointTLS {
	t := e.Credentials.TLS
	if t == (record.TLS{}) {
		return httpsend.EndpointTLS{}
	}
	return httpsend.EndpointTLS{Owner: e.SigningID, Certificate: t.Certificate, Key: t.Key, RootCAs: t.RootCAs}
}

// authenticate gives the request an access token other than refused, which may be nil. It
// returns nil for an endpoint without OAuth.
func (s *sender) authenticate(ctx context.Context, o *outgoing, x *exchange, refused *oauth.Token) (*oauth.Token, error) {
	settings := o.endpoint.Credentials.OAuth2
	if settings.TokenURL == "" {
		return nil, nil
	}
	client := oauth.Client{
		Owner: o.endpoint.SigningID, TokenURL: settings.TokenURL, ID: settings.ClientID, Secret: settings.ClientSecret, Scopes: settings.Scopes,
	}
	token, err := s.tokens.Get(ctx, client, refused, func(ctx context.Context, req *httpsend.Request) (*httpsend.Response, error) {
		return s.postToTokenServer(ctx, o.endpoint, x.req, req)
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
func (s *sender) postToTokenServer(ctx context.Context, e *record.Endpoint, cause *Request, req *httpsend.Request) (*httpsend.Response, error) {
	options := httpsend.Options{URL: req.URL, TLS: tlsOf(e), BodyBytes: oauth.MaxReplyBytes + 1, AwaitBody: true}
	// A receiver with a private CA often has a public token server.
	options.TLS.KeepUsualCAs = options.TLS.RootCAs != ""
	req.Header.Set("User-Agent", userAgent)
	resp, err := callTransport(httpsend.WithOptions(ctx, options), s.transport, &Request{
		URL: req.URL, Header: req.Header, Body: req.Body, Time: cause.Time, DueAt: cause.DueAt,
		Message: Message{Tenant: cause.Tenant, EndpointID: cause.EndpointID},
	})
	if err != nil {
		return nil, unanswered{err}
	}
	return &httpsend.Response{Status: resp.Status, Body: resp.Body}, nil
}
