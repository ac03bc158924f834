package admin

import (
	"encoding/json"
	"maps"
	"time"

	"github.com/outhook/outhook/delivery"
)

type webhook struct {
	ID                   string              `json:"id"`
	URL                  string              `json:"url"`
	Pull                 bool                `json:"pull"`
	PulledAt             *time.Time          `json:"pulled_at"`
	Description          string              `json:"description"`
	EventTypes           []string            `json:"event_types"`
	Filter               map[string][]string `json:"filter"`
	Headers              map[string]string   `json:"headers"`
	OAuth2               *webhookOAuth2      `json:"oauth2"`
	TLS                  *webhookTLS         `json:"tls"`
	CertificateExpiresAt *time.Time          `json:"certificate_expires_at"`
	MaxInFlight          int                 `json:"max_in_flight"`
	RateLimit            float64             `json:"rate_limit"`
	Active               bool                `json:"active"`
	DisabledReason       *string             `json:"disabled_reason"`
	DisabledCause        *delivery.Cause     `json:"disabled_cause"`
	DisabledStatus       *int                `json:"disabled_status"`
	DisabledAt           *time.Time          `json:"disabled_at"`
	Blocked              bool                `json:"blocked"`
	Paused               bool                `json:"paused"`
	Unverified           bool                `json:"unverified"`
	Unreadable           bool                `json:"unreadable"`
	Contract             *string             `json:"contract"`
	SigningID            string              `json:"signing_id"`
	PublicKeys           []string            `json:"public_keys"`
	SingleSignature      bool                `json:"single_signature"`
	ConsecutiveFailures  int                 `json:"consecutive_failures"`
	FailingSince         *time.Time          `json:"failing_since"`
	OldSecretsUntil      *time.Time          `json:"old_secrets_until"`
	CreatedAt            time.Time           `json:"created_at"`
}

type webhookOAuth2 struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes"`
	Params       map[string]string `json:"params"`
}

type webhookTLS struct {
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
	RootCAs     string `json:"root_cas"`
}

// webhookOf writes the stored endpoint as show lets the customer see it.
func (c call) webhookOf(stored delivery.Endpoint, show func(delivery.Endpoint) delivery.Endpoint) webhook {
	e := show(stored)
	w := webhook{
		ID: e.ID, URL: e.URL, Description: e.Description, EventTypes: append([]string{}, e.EventTypes...), Filter: map[string][]string{}, Headers: e.Headers,
		TLS:                  orNull(webhookTLS{e.TLS.Certificate, e.TLS.Key.Reveal(), e.TLS.RootCAs}),
		CertificateExpiresAt: timeOrNull(e.CertificateExpiresAt), MaxInFlight: e.MaxInFlight, RateLimit: e.RateLimit,
		Active: e.Active, DisabledReason: orNull(e.DisabledReason), Blocked: e.Blocked, Paused: e.Paused, Unverified: e.Unverified, Unreadable: e.Unreadable,
		DisabledCause: orNull(e.DisabledCause), DisabledStatus: orNull(e.DisabledStatus), DisabledAt: timeOrNull(e.DisabledAt),
		Pull: e.Pull, PulledAt: timeOrNull(e.PulledAt),
		Contract: orNull(e.Contract), SigningID: e.SigningID, PublicKeys: append([]string{}, e.PublicKeys...), SingleSignature: c.SingleSignature(stored),
		ConsecutiveFailures: e.ConsecutiveFailures, FailingSince: timeOrNull(e.FailingSince),
		OldSecretsUntil: timeOrNull(e.OldSecretsUntil), CreatedAt: e.CreatedAt,
	}
	maps.Copy(w.Filter, e.Filter)
	if o := e.OAuth2; o.TokenURL != "" {
		w.OAuth2 = &webhookOAuth2{o.TokenURL, o.ClientID, o.ClientSecret.Reveal(), append([]string{}, o.Scopes...), map[string]string{}}
		maps.Copy(w.OAuth2.Params, o.Params)
	}
	return w
}

func (c call) webhookJSON() encoder[delivery.Endpoint] {
	return func(e delivery.Endpoint) ([]byte, error) { return json.Marshal(c.webhookOf(e, c.Masked)) }
}

// revealedJSON writes a webhook with its secret.
func (c call) revealedJSON() encoder[delivery.Endpoint] {
	return func(e delivery.Endpoint) ([]byte, error) {
		out := struct {
			webhook
			Secret         *string `json:"secret"`
			StandardSecret string  `json:"standard_secret,omitempty"`
		}{webhook: c.webhookOf(e, c.Revealed), Secret: orNull(e.Secret.Reveal())}
		if standard := e.Secret.Standard(); standard != e.Secret {
			out.StandardSecret = standard.Reveal()
		}
		return json.Marshal(out)
	}
}
