package delivery

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/scrub"
)

// Format prints the endpoint without its secrets.
func (e Endpoint) Format(f fmt.State, verb rune) { format(f, verb, e.redact()) }

// LogValue logs the endpoint without its secrets.
func (e Endpoint) LogValue() slog.Value { return slog.AnyValue(e.redact()) }

// MarshalJSON writes the endpoint without its secrets, since loggers use it.
func (e Endpoint) MarshalJSON() ([]byte, error) { return json.Marshal(e.redact()) }

// Format prints the spec without its secrets.
func (s EndpointSpec) Format(f fmt.State, verb rune) { format(f, verb, s.redact()) }

// LogValue logs the spec without its secrets.
func (s EndpointSpec) LogValue() slog.Value { return slog.AnyValue(s.redact()) }

// LogValue logs the update without its secrets.
func (u EndpointUpdate) LogValue() slog.Value {
	if u.URL != nil {
		u.URL = new(guard.PublicPart(*u.URL))
	}
	if u.Headers != nil {
		u.Headers = new(redactValues(*u.Headers))
	}
	if u.OAuth2 != nil {
		u.OAuth2 = new(OAuth2(u.OAuth2.redact()))
	}
	if u.TLS != nil {
		u.TLS = new(EndpointTLS(u.TLS.redact()))
	}
	return slog.AnyValue(redactedUpdate(u))
}

// Format prints the settings without their secrets.
func (o OAuth2) Format(f fmt.State, verb rune) { format(f, verb, o.redact()) }

// LogValue logs the settings without their secrets.
func (o OAuth2) LogValue() slog.Value { return slog.AnyValue(o.redact()) }

// Format prints the settings without their private key.
func (t EndpointTLS) Format(f fmt.State, verb rune) { format(f, verb, t.redact()) }

// LogValue logs the settings without their private key.
func (t EndpointTLS) LogValue() slog.Value { return slog.AnyValue(t.redact()) }

// Format prints who the request is for.
func (r Request) Format(f fmt.State, verb rune) { format(f, verb, r.redact()) }

// LogValue logs who the request is for.
func (r Request) LogValue() slog.Value { return slog.AnyValue(r.redact()) }

// These have the fields of their originals and none of their methods.
type (
	redactedEndpoint Endpoint
	redactedSpec     EndpointSpec
	redactedUpdate   EndpointUpdate
	redactedOAuth2   OAuth2
	redactedTLS      EndpointTLS
	redactedRequest  struct {
		URL, Tenant, EndpointID, EventID, DeliveryID, Type string
		Attempt                                            int
	}
)

func format[T redactedEndpoint | redactedSpec | redactedOAuth2 | redactedTLS | redactedRequest](f fmt.State, verb rune, v T) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v) // fmt.State does not fail
}

func (e Endpoint) redact() redactedEndpoint {
	e.URL, e.Headers = guard.PublicPart(e.URL), redactValues(e.Headers)
	e.OAuth2 = OAuth2(e.OAuth2.redact())
	return redactedEndpoint(e)
}

func (s EndpointSpec) redact() redactedSpec {
	s.URL, s.Headers = guard.PublicPart(s.URL), redactValues(s.Headers)
	s.OAuth2, s.TLS = OAuth2(s.OAuth2.redact()), EndpointTLS(s.TLS.redact())
	return redactedSpec(s)
}

func (o OAuth2) redact() redactedOAuth2 {
	if o.TokenURL != "" {
		o.TokenURL = guard.PublicPart(o.TokenURL)
	}
	if o.Params != nil {
		o.Params = redactValues(o.Params)
	}
	return redactedOAuth2(o)
}

// redact hides a field into which a private key was pasted. Saving removes such
// a key, but a spec may be printed before that.
func (t EndpointTLS) redact() redactedTLS {
	for _, field := range []*string{&t.Certificate, &t.RootCAs} {
		if strings.Contains(*field, "PRIVATE KEY") {
			*field = scrub.Redacted
		}
	}
	return redactedTLS(t)
}

func (r Request) redact() redactedRequest {
	return redactedRequest{guard.PublicPart(r.URL), r.Tenant, r.EndpointID, r.EventID, r.DeliveryID, r.Type, r.Attempt}
}

func redactValues(values map[string]string) map[string]string {
	out := make(map[string]string, len(values))
	for name := range values {
		out[name] = scrub.Redacted
	}
	return out
}
