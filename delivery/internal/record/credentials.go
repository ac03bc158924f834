package record

import "time"

// Credentials are the secret part of an endpoint.
type Credentials struct {
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`
	// HeaderSpellings holds the names that were not typed in canonical form.
	HeaderSpellings map[string]string `json:"header_spellings,omitzero"`
	Secret          string            `json:"secret,omitzero"`
	// GivenSecret is the older scheme's secret of which Secret is the whsec_ form,
	// if a change of contract has converted it.
	GivenSecret string `json:"given_secret,omitzero"`
	// Retiring are earlier secrets that still sign, newest first.
	Retiring []Retiring `json:"retiring,omitzero"`
	// CallbackKey seals the callback URLs of this endpoint's deliveries.
	// Because it is sealed with the rest, turning encryption on or rotating
	// a key never has to rewrite deliveries.
	CallbackKey string `json:"callback_key,omitzero"`

	OAuth2 OAuth2 `json:"oauth2,omitzero"`
	TLS    TLS    `json:"tls,omitzero"`
}

// Retiring is a secret on its way out.
type Retiring struct {
	Secret string    `json:"secret"`
	Until  time.Time `json:"until"`
}

// OAuth2 is an endpoint's registration with a token server.
type OAuth2 struct {
	TokenURL     string            `json:"token_url"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Scopes       []string          `json:"scopes,omitzero"`
	Params       map[string]string `json:"params,omitzero"`
}

// TLS is an endpoint's client certificate and private CA, in PEM.
type TLS struct {
	Certificate string `json:"certificate,omitzero"`
	Key         string `json:"key,omitzero"`
	RootCAs     string `json:"root_cas,omitzero"`
	// ExpiresAt is the certificate's, kept so that listing endpoints parses none.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}
