// Package inputcode lists the codes of delivery.InputError, so that the portal
// and the API can explain a refusal without reading its text.
//
// Programs compare these codes, so none may be renamed.
package inputcode

import "errors"

// all grows as the codes below are declared.
var all []string

func declare(code string) string {
	all = append(all, code)
	return code
}

// All returns every code.
func All() []string { return append([]string(nil), all...) }

// The comments name the fields of InputError that a code fills in.
var (
	Empty       = declare("empty")
	TooLong     = declare("too_long")    // Limit, in bytes
	TooMany     = declare("too_many")    // Limit
	AboveLimit  = declare("above_limit") // Limit
	Negative    = declare("negative")
	RateTooLow  = declare("rate_too_low")
	NotText     = declare("not_text")      // not UTF-8, or has a control character
	HasSpace    = declare("has_space")     // Value
	HasFullStop = declare("has_full_stop") // in an id
	HasAsterisk = declare("has_asterisk")  // Value
	Repeated    = declare("repeated")      // Value
	NotJSON     = declare("not_json")
	BadTime     = declare("bad_time")
	BadCursor   = declare("bad_cursor")

	UnknownStatus     = declare("unknown_status")     // Value
	UnknownContract   = declare("unknown_contract")   // Value
	UnknownEventType  = declare("unknown_event_type") // Value, and Suggestion if there is one
	RefusedByContract = declare("refused_by_contract")

	NoLabelValue     = declare("no_label_value")     // Value, the label's name
	TooManyAsterisks = declare("too_many_asterisks") // Limit

	HeaderNoName   = declare("header_no_name")
	HeaderBadName  = declare("header_bad_name")  // Value, up to the bad character
	HeaderBadValue = declare("header_bad_value") // Value, the header's name
	HeaderReserved = declare("header_reserved")  // Value
	// TwoAuthorizations is more than one source for the Authorization header.
	TwoAuthorizations = declare("two_authorizations")

	// SecretUnusable is a secret that no signer of the contract accepts.
	SecretUnusable = declare("secret_unusable")
	// CredentialsUnreadable asks for both the URL and the secret again.
	CredentialsUnreadable = declare("credentials_unreadable")

	URLMalformed   = declare("url_malformed")
	URLTooLong     = declare("url_too_long")
	URLScheme      = declare("url_scheme")
	URLOtherScheme = declare("url_other_scheme") // neither https nor http
	URLPlainHTTP   = declare("url_plain_http")
	URLNotPublic   = declare("url_not_public")
	URLHost        = declare("url_host")
	URLPort        = declare("url_port")
	URLFragment    = declare("url_fragment")
	URLNeedsEscape = declare("url_needs_escape") // a space, or another character to percent-encode
	URLHasUser     = declare("url_has_user")     // a token URL with a user name in it

	// PullEndpoint is something that only an endpoint with a URL can have or do.
	PullEndpoint = declare("pull_endpoint")
	// NotPullEndpoint is a pull from an endpoint that has a URL.
	NotPullEndpoint = declare("not_pull_endpoint")

	// ClientSecretNeeded asks for the client secret again, as the token URL has changed.
	ClientSecretNeeded = declare("client_secret_needed")

	CertificateUnreadable = declare("certificate_unreadable")
	CertificateExpired    = declare("certificate_expired") // Value, the date
	CertificateNeedsHTTPS = declare("certificate_needs_https")
	KeyUnreadable         = declare("key_unreadable")
	KeyEncrypted          = declare("key_encrypted")
	KeyMismatch           = declare("key_mismatch")
	KeySize               = declare("key_size") // an RSA key outside 1,024 to 8,192 bits
)

// Error is a reason with its code, from a package that does not know which field
// it checked.
type Error struct{ Code, Reason string }

func (e *Error) Error() string { return e.Reason }

// New returns an [*Error].
func New(code, reason string) error { return &Error{Code: code, Reason: reason} }

// Of returns the code of err, or fallback if it has none.
func Of(err error, fallback string) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return fallback
}
