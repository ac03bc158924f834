package delivery

import (
	"context"
	"fmt"
	"net/http"

	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/oauth"
	"github.com/outhook/outhook/retrypolicy"
)

// authenticate gives the request an access token, if its endpoint uses OAuth.
// If it has one already, the receiver has refused that one.
func (s *sending) authenticate(ctx context.Context) error {
	record := s.job.Endpoint
	settings := record.Credentials.OAuth2
	if settings.TokenURL == "" {
		return nil
	}
	client := oauth.Client{
		Owner: record.SigningID, TokenURL: settings.TokenURL, ID: settings.ClientID, Secret: settings.ClientSecret, Scopes: settings.Scopes,
	}
	token, err := s.d.endpoints.Tokens.Get(ctx, client, s.token, s.postToTokenServer)
	if err != nil {
		// Whatever is wrong with the token server, the customer can still mend it.
		return mark(fmt.Errorf("fetching an OAuth token: %w", s.blame(ctx, err)), retrypolicy.Transient)
	}
	s.token, s.tokensSent = token, append(s.tokensSent, token.Value)
	s.req.Header["Authorization"] = []string{"Bearer " + token.Value}
	return nil
}

// renewToken sends the request once more, with a new token, if the receiver refused the first.
func (s *sending) renewToken(ctx context.Context) error {
	if s.token == nil || s.resp.Status != http.StatusUnauthorized {
		return nil
	}
	// The transport may still hold the first request.
	second := *s.req
	second.Header = second.Header.Clone()
	s.req = &second
	if err := s.authenticate(ctx); err != nil {
		return err
	}
	return s.post(ctx)
}

// postToTokenServer goes through the application's transport, which has its
// proxy and its address guard.
func (s *sending) postToTokenServer(ctx context.Context, req *httpsend.Request) (*httpsend.Response, error) {
	options := httpsend.Options{URL: req.URL, TLS: s.job.Endpoint.TLS(), BodyBytes: oauth.MaxReplyBytes + 1, AwaitBody: true}
	// A receiver with a private CA often has a public token server.
	options.TLS.KeepUsualCAs = options.TLS.RootCAs != ""
	req.Header.Set("User-Agent", userAgent)
	resp, err := s.callTransport(httpsend.WithOptions(ctx, options), &Request{
		URL: req.URL, Header: req.Header, Body: req.Body, Time: s.req.Time, DueAt: s.req.DueAt,
		Message: Message{Tenant: s.req.Tenant, EndpointID: s.req.EndpointID},
	})
	if err != nil {
		return nil, err
	}
	return &httpsend.Response{Status: resp.Status, Body: resp.Body}, nil
}
