package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
)

// applyCredentials makes the part of an update that is sealed, and the change of
// contract, which that part must suit.
func (t *Tenant) applyCredentials(e *record.Edit, u EndpointUpdate) error {
	setup, credentials := &e.Record.Setup, &e.Record.Credentials
	if e.Record.Err != nil {
		if u.URL == nil && !setup.Pull || u.Secret == nil {
			return refuse("Secret", inputcode.CredentialsUnreadable, "the stored URL and secret cannot be read; give both again")
		}
		credentials.CallbackKey = record.NewMaterial()
	}
	oldURL := credentials.URL
	oldContract, _ := t.d.contracts.get(setup.Contract)
	if u.Contract != nil {
		setup.Contract = strings.TrimSpace(*u.Contract)
	}
	c, err := t.d.contracts.choose(setup.Contract)
	if err != nil {
		return err
	}
	// A URL that suited one contract's transport may not suit another's.
	if u.URL == nil && c != oldContract && (c.CheckURL != nil || oldContract.CheckURL != nil) {
		u.URL = &oldURL
	}
	if u.URL != nil {
		if credentials.URL, err = t.d.cleanURL(c, setup.Pull, *u.URL); err != nil {
			return err
		}
	}
	if err := cmp.Or(t.d.applyAdmission(credentials, u), c.applySecret(credentials, setup.Pull, u)); err != nil {
		return err
	}
	if err := cmp.Or(c.checkCredentials(credentials, setup.Pull), checkAdmission(credentials, setup.Pull, u)); err != nil {
		return err
	}
	if credentials.URL != oldURL {
		e.ResetFailures()
	}
	if u.Secret != nil {
		setup.Consumer = ""
	}
	destinationChange{
		newURL: credentials.URL != oldURL, namesContract: u.Contract != nil, byCustomer: t.isCustomer(),
		wasRequired: oldURL != "" && oldContract.RequireVerification, isRequired: c.RequireVerification && !setup.Pull,
	}.applyTo(setup)
	t.d.endpoints.Seal(e)
	return nil
}

// cleanURL checks an endpoint's URL by its contract's rules, or else by the address guard's.
func (d *Dispatcher) cleanURL(c *contract, pull bool, raw string) (string, error) {
	url := strings.TrimSpace(raw)
	switch {
	case pull && url != "":
		return "", refuse("URL", inputcode.PullEndpoint, "cannot be given to a pull endpoint")
	case pull:
		return "", nil
	case c.CheckURL == nil:
		if _, err := d.guard.CheckURL(raw); err != nil {
			return "", refuseURL("URL", err)
		}
		return url, nil
	case url == "":
		return "", refuse("URL", inputcode.Empty, "is empty")
	}
	if err := checkSecretText("URL", url, maxOwnURLBytes); err != nil {
		return "", err
	}
	if err := c.CheckURL(url); err != nil {
		return "", refuse("URL", inputcode.RefusedByContract, strings.ReplaceAll(err.Error(), url, guard.PublicPart(url)))
	}
	return url, nil
}

// applySecret sets the secret that an update gives. Under a new contract, an endpoint that
// needs one and has none gets one. A pull endpoint always needs one, as its token.
func (c *contract) applySecret(credentials *record.Credentials, pull bool, u EndpointUpdate) error {
	switch {
	case u.Secret != nil:
		return setSecret(credentials, *u.Secret)
	case u.Contract == nil:
	case credentials.Secret == "" && (pull || !c.SecretOptional):
		return setSecret(credentials, signing.NewSecret())
	default:
		c.adaptSecret(credentials)
	}
	return nil
}

// checkAdmission refuses credentials that an update gives, and that could never be used.
func checkAdmission(credentials *record.Credentials, pull bool, u EndpointUpdate) error {
	plainHTTP := strings.HasPrefix(strings.ToLower(credentials.URL), "http://")
	tokenUsesTLS := strings.HasPrefix(strings.ToLower(credentials.OAuth2.TokenURL), "https://")
	switch {
	case pull && credentials.OAuth2.TokenURL != "":
		return refuse("OAuth2", inputcode.PullEndpoint, "cannot be given to a pull endpoint")
	case pull && credentials.TLS != record.TLS{}:
		return refuse("TLS", inputcode.PullEndpoint, "cannot be given to a pull endpoint")
	case (u.URL != nil || u.TLS != nil) && credentials.TLS.Certificate != "" && plainHTTP && !tokenUsesTLS:
		return refuse("TLS.Certificate", inputcode.CertificateNeedsHTTPS, "needs a URL that starts with https://")
	}
	return nil
}

// applyAdmission sets what gets requests admitted by their receiver.
func (d *Dispatcher) applyAdmission(credentials *record.Credentials, u EndpointUpdate) (err error) {
	if u.Headers != nil {
		if credentials.Headers, err = cleanHeaders(*u.Headers); err != nil {
			return err
		}
		credentials.HeaderSpellings = updatedSpellings(*u.Headers, credentials.HeaderSpellings)
	}
	if u.OAuth2 != nil {
		if credentials.OAuth2, err = d.cleanOAuth2(*u.OAuth2, credentials.OAuth2); err != nil {
			return err
		}
	}
	if u.TLS != nil {
		credentials.TLS, err = cleanTLS(*u.TLS, credentials.TLS)
	}
	return err
}

// setSecret replaces all of an endpoint's signing secrets.
func setSecret(credentials *record.Credentials, secret signing.Secret) error {
	credentials.Secret, credentials.GivenSecret, credentials.Retiring = strings.TrimSpace(secret.Reveal()), "", nil
	if credentials.Secret == "" && secret != "" {
		return refuse("Secret", inputcode.Empty, "is blank")
	}
	return checkSecretText("Secret", credentials.Secret, maxSecretBytes)
}

// checkSecretText is checkText without the length, which says something about a secret.
func checkSecretText(field, secret string, limit int) error {
	err := checkText(field, secret, limit)
	if bad, ok := errors.AsType[*InputError](err); ok {
		bad.Reason = fmt.Sprintf("must be one line of UTF-8; the limit is %d KiB", limit>>10)
	}
	return err
}

// checkCredentials reports a secret or a header that cannot work with the contract.
func (c *contract) checkCredentials(credentials *record.Credentials, pull bool) error {
	for _, name := range slices.Sorted(maps.Keys(credentials.Headers)) {
		if c.reserved[name] {
			return refuseValue("Headers", inputcode.HeaderReserved, name, name+" is set by the endpoint's contract")
		}
	}
	if err := c.checkAuthorization(credentials); err != nil {
		return err
	}
	switch {
	case credentials.Secret != "":
		return c.checkSecret(signing.Secret(credentials.Secret))
	case c.SecretOptional && !pull:
		return nil
	}
	return refuse("Secret", inputcode.Empty, "the endpoint's contract needs one")
}

const (
	defaultOverlap = 24 * time.Hour
	maxOverlap     = 365 * 24 * time.Hour
	// maxRetiring bounds the signature header when rotations come in a rush.
	maxRetiring = 4
)

// RotateRequest says how to replace an endpoint's secret.
type RotateRequest struct {
	EndpointID string
	// Secret is generated if empty.
	Secret signing.Secret
	// Overlap is how long the old secret goes on signing: 24 hours by default.
	Overlap time.Duration
}

// RotateSecret gives an endpoint a new secret, and signs with the old one too
// during the overlap. A scheme with room for one signature changes at once, as
// [Dispatcher.SingleSignature] says beforehand. Of secrets rotated out in quick
// succession, the last four are kept.
func (t *Tenant) RotateSecret(ctx context.Context, r RotateRequest) (Endpoint, error) {
	const overlapRange = "must be between zero and a year"
	if r.Overlap < 0 {
		return Endpoint{}, refuse("Overlap", inputcode.Negative, overlapRange)
	}
	if r.Overlap > maxOverlap {
		return Endpoint{}, overLimit("Overlap", inputcode.AboveLimit, maxOverlap.Seconds(), overlapRange)
	}
	if r.Secret == "" {
		r.Secret = signing.NewSecret()
	}
	return t.edit(ctx, r.EndpointID, endpointEdit{kind: ChangeRotated, once: "rotate", seals: true, apply: func(e *record.Edit) error {
		old := e.Record.Credentials
		if err := t.apply(e, EndpointUpdate{Secret: &r.Secret}); err != nil {
			return err
		}
		credentials := &e.Record.Credentials
		leaving := record.Retiring{Secret: old.Secret, Until: e.Now.Add(cmp.Or(r.Overlap, defaultOverlap)).UTC()}
		for _, s := range append([]record.Retiring{leaving}, old.Retiring...) {
			if s.Secret != "" && s.Secret != credentials.Secret && s.Until.After(e.Now) && len(credentials.Retiring) < maxRetiring {
				credentials.Retiring = append(credentials.Retiring, s)
			}
		}
		t.d.endpoints.Seal(e)
		return nil
	}})
}

// RevealEndpoint is [Tenant.Endpoint] for a caller that is about to show the secret to a
// person. It first records that in the audit trail. With [Tenant.Once], only a call by the
// same actor, for an endpoint that has not changed since, is a repeat.
func (t *Tenant) RevealEndpoint(ctx context.Context, id string) (Endpoint, error) {
	return t.edit(ctx, id, endpointEdit{apply: func(e *record.Edit) error {
		setup := &e.Record.Setup
		if key := t.callKey(fmt.Sprint("reveal ", setup.Version, " ", t.actor)); !setup.Calls.Has(key) {
			setup.Calls = setup.Calls.With(record.Call{Key: key})
			e.Trail = t.trail(ChangeSecretShown, e.ID)
		}
		return nil
	}})
}

// spellingsOf maps the canonical form of each name to the name, where they differ.
func spellingsOf(names ...string) map[string]string {
	var spellings map[string]string
	for _, name := range names {
		name = strings.TrimSpace(name)
		if canonical := http.CanonicalHeaderKey(name); canonical != name {
			if spellings == nil {
				spellings = map[string]string{}
			}
			spellings[canonical] = name
		}
	}
	return spellings
}

// updatedSpellings returns how to spell the headers that an update gives. A name
// in canonical form keeps its old spelling, because that is the form in which it
// was read from [Endpoint.Headers].
func updatedSpellings(headers, old map[string]string) map[string]string {
	names := make([]string, 0, len(headers))
	for name := range headers {
		if spelt, ok := old[strings.TrimSpace(name)]; ok {
			name = spelt
		}
		names = append(names, name)
	}
	return spellingsOf(names...)
}

// transportHeaders describe the connection or the framing of the body.
var transportHeaders = []string{
	"Connection", "Content-Encoding", "Content-Length", "Expect", "Host", "Keep-Alive",
	"Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// cleanHeaders trims headers and makes their names canonical.
func cleanHeaders(headers map[string]string) (map[string]string, error) {
	if len(headers) == 0 {
		return nil, nil
	}
	clean, size := make(map[string]string, len(headers)), 0
	for _, typed := range slices.Sorted(maps.Keys(headers)) {
		name, value := http.CanonicalHeaderKey(strings.TrimSpace(typed)), strings.TrimSpace(headers[typed])
		_, repeated := clean[name]
		switch bad := strings.IndexFunc(name, notInToken); {
		case name == "":
			return nil, refuse("Headers", inputcode.HeaderNoName, "a header has no name")
		case bad >= 0:
			// What follows the bad character may be a pasted value.
			return nil, refuseValue("Headers", inputcode.HeaderBadName, fmt.Sprintf("%.64s", name[:bad+1]),
				fmt.Sprintf("the name that starts %.64q has a character that header names cannot", name[:bad+1]))
		case repeated:
			return nil, refuseValue("Headers", inputcode.Repeated, name, name+" is given twice")
		case slices.Contains(transportHeaders, name):
			return nil, refuseValue("Headers", inputcode.HeaderReserved, name, name+" is set by the transport")
		case !utf8.ValidString(value) || strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
			return nil, refuseValue("Headers", inputcode.HeaderBadValue, name, "the value of "+name+" has a line break, a control character or invalid UTF-8")
		}
		clean[name] = value
		size += len(name) + len(value)
	}
	if size > maxHeaderBytes {
		return nil, overLimit("Headers", inputcode.TooLong, maxHeaderBytes, fmt.Sprintf("are %d bytes; the limit is 16 KiB", size))
	}
	return clean, nil
}

func notInToken(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
