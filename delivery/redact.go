package delivery

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/outhook/outhook/delivery/internal/endpoint"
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

// Format prints who the request is for.
func (r Request) Format(f fmt.State, verb rune) { format(f, verb, r.redact()) }

// LogValue logs who the request is for.
func (r Request) LogValue() slog.Value { return slog.AnyValue(r.redact()) }

// These have the fields of their originals and none of their methods.
type (
	redactedEndpoint Endpoint
	redactedSpec     EndpointSpec
	redactedRequest  struct {
		URL, Tenant, EndpointID, EventID, DeliveryID, Type string
		Attempt                                            int
	}
)

func format[T redactedEndpoint | redactedSpec | redactedRequest](f fmt.State, verb rune, v T) {
	_, _ = fmt.Fprintf(f, fmt.FormatString(f, verb), v) // fmt.State does not fail
}

func (e Endpoint) redact() redactedEndpoint {
	e.URL, e.Headers = endpoint.Origin(e.URL), redactValues(e.Headers)
	return redactedEndpoint(e)
}

func (s EndpointSpec) redact() redactedSpec {
	s.URL, s.Headers = endpoint.Origin(s.URL), redactValues(s.Headers)
	return redactedSpec(s)
}

func (r Request) redact() redactedRequest {
	return redactedRequest{endpoint.Origin(r.URL), r.Tenant, r.EndpointID, r.EventID, r.DeliveryID, r.Type, r.Attempt}
}

func redactValues(headers map[string]string) map[string]string {
	out := make(map[string]string, len(headers))
	for name := range headers {
		out[name] = endpoint.Redacted
	}
	return out
}
