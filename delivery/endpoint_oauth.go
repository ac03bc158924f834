package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/delivery/internal/scrub"
	"github.com/outhook/outhook/signing"
)

const (
	maxOAuthBytes  = 4 << 10
	maxOAuthParams = 20
)

// ownParams are the fields of a token request that have a field of [OAuth2].
var ownParams = map[string]string{"client_id": "ClientID", "client_secret": "ClientSecret", "scope": "Scopes"}

// OAuth2 makes an endpoint's requests carry an access token, which Outhook
// fetches with the client credentials grant of OAuth 2.0. The zero value sends
// none. It prints without its secret or the values of its parameters, and with
// only the origin of its URL.
type OAuth2 struct {
	// TokenURL must pass the same checks as an endpoint's URL.
	TokenURL, ClientID string
	// ClientSecret may be empty in an [EndpointUpdate] that keeps TokenURL as it
	// is. The stored secret then stays.
	ClientSecret signing.Secret
	// Scopes are optional. An entry may hold several, separated by spaces.
	Scopes []string
	// Params are further fields of the token request, such as "audience" or
	// "resource": at most 20, of 4 KiB in all. "grant_type" replaces
	// "client_credentials". Their values are treated as secrets.
	Params map[string]string
}

func oauth2Of(stored record.OAuth2) OAuth2 {
	return OAuth2{stored.TokenURL, stored.ClientID, signing.Secret(stored.ClientSecret), slices.Clone(stored.Scopes), maps.Clone(stored.Params)}
}

// cleanOAuth2 checks o, and returns what to store in place of old.
func (d *Dispatcher) cleanOAuth2(o OAuth2, old record.OAuth2) (clean record.OAuth2, err error) {
	clean = record.OAuth2{
		TokenURL: strings.TrimSpace(o.TokenURL), ClientID: strings.TrimSpace(o.ClientID), ClientSecret: strings.TrimSpace(o.ClientSecret.Reveal()),
	}
	if clean.Scopes, err = cleanScopes(o.Scopes); err != nil {
		return clean, err
	}
	if clean.Params, err = cleanParams(o.Params); err != nil {
		return clean, err
	}
	if clean.TokenURL+clean.ClientID+clean.ClientSecret == "" && clean.Scopes == nil && clean.Params == nil {
		return clean, nil
	}
	if _, err := d.guard.CheckURL(clean.TokenURL); err != nil {
		return clean, refuseURL("OAuth2.TokenURL", err)
	}
	if hasUserinfo(clean.TokenURL) {
		return clean, refuse("OAuth2.TokenURL", inputcode.URLHasUser, "has a user name in it; give the client's id and secret in their own fields")
	}
	// Whoever may edit an endpoint must not be able to send its secret elsewhere.
	if clean.TokenURL == old.TokenURL {
		clean.ClientSecret = cmp.Or(clean.ClientSecret, old.ClientSecret)
	}
	switch {
	case clean.ClientID == "":
		return clean, refuse("OAuth2.ClientID", inputcode.Empty, "is empty")
	case clean.ClientSecret == "" && old.TokenURL != "":
		return clean, refuse("OAuth2.ClientSecret", inputcode.ClientSecretNeeded, "must be given again when the token URL changes")
	case clean.ClientSecret == "" || clean.ClientSecret == scrub.Redacted:
		return clean, refuse("OAuth2.ClientSecret", inputcode.Empty, "is empty, or is the mask of a printed secret")
	}
	return clean, cmp.Or(checkText("OAuth2.ClientID", clean.ClientID, maxOAuthBytes), checkSecretText("OAuth2.ClientSecret", clean.ClientSecret, maxOAuthBytes))
}

// cleanScopes splits scopes at white space, and drops repeated ones.
func cleanScopes(scopes []string) ([]string, error) {
	joined := strings.Join(strings.Fields(strings.Join(scopes, " ")), " ")
	if err := checkText("OAuth2.Scopes", joined, maxOAuthBytes); err != nil {
		return nil, err
	}
	var clean []string
	for scope := range strings.FieldsSeq(joined) {
		if !slices.Contains(clean, scope) {
			clean = append(clean, scope)
		}
	}
	return clean, nil
}

// cleanParams trims names and values. It returns nil if there are none.
func cleanParams(params map[string]string) (map[string]string, error) {
	const field = "OAuth2.Params"
	if len(params) == 0 {
		return nil, nil
	}
	if len(params) > maxOAuthParams {
		return nil, overLimit(field, inputcode.TooMany, maxOAuthParams, fmt.Sprintf("has %d entries; the limit is %d", len(params), maxOAuthParams))
	}
	clean, size := map[string]string{}, 0
	for _, typed := range slices.Sorted(maps.Keys(params)) {
		name, value := strings.TrimSpace(typed), strings.TrimSpace(params[typed])
		if size += len(name) + len(value); size > maxOAuthBytes {
			return nil, overLimit(field, inputcode.TooLong, maxOAuthBytes, "is larger than the limit of 4 KiB")
		}
		if err := checkParam(field, name, value); err != nil {
			return nil, err
		}
		if _, repeated := clean[name]; repeated {
			return nil, refuseValue(field, inputcode.Repeated, name, fmt.Sprintf("has %q twice", name))
		}
		clean[name] = value
	}
	return clean, nil
}

func checkParam(field, name, value string) error {
	// A name that was pasted with its value is quoted only up to there.
	if i := strings.IndexAny(name, "= \t"); i >= 0 {
		return refuseValue(field, inputcode.HasSpace, name[:i], fmt.Sprintf("has a space or = in the name that begins %q; give its value apart", name[:i]))
	}
	switch own := ownParams[strings.ToLower(name)]; {
	case name == "":
		return refuse(field, inputcode.Empty, "has an entry without a name")
	case own != "":
		return refuseValue(field, inputcode.Repeated, name, fmt.Sprintf("cannot have %q; give it as OAuth2.%s", name, own))
	case value == "" || value == scrub.Redacted:
		return refuse(field, inputcode.Empty, fmt.Sprintf("the value of %q is empty, or is the mask of a printed one", name))
	}
	return cmp.Or(checkSecretText(field, name, maxOAuthBytes), checkSecretText(field, value, maxOAuthBytes))
}

func hasUserinfo(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && u.User != nil
}

// checkAuthorization reports more than one source for the Authorization header.
func (c *contract) checkAuthorization(credentials *record.Credentials) error {
	_, inHeader := credentials.Headers["Authorization"]
	inURL := hasUserinfo(credentials.URL)
	switch {
	case inHeader && inURL:
		return refuse("Headers", inputcode.TwoAuthorizations, "Authorization cannot be combined with a user name in the URL")
	case credentials.OAuth2.TokenURL != "" && (inHeader || inURL || c.reserved["Authorization"]):
		return refuse("OAuth2", inputcode.TwoAuthorizations, "cannot be combined with an Authorization header or a user name in the URL")
	}
	return nil
}
