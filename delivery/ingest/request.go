package ingest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery/internal/svixapi"
)

const (
	// maxFieldBytes bounds a body apart from its payload.
	maxFieldBytes = 64 << 10
	// maxMessageBytes leaves room for the largest payload that an event may have.
	maxMessageBytes = 5<<20 + maxFieldBytes
)

// switchOf reads the one parameter that a route's query may have, which is true by default.
func switchOf(r *http.Request, name string) (bool, error) {
	query, err := svixapi.Query(r, name)
	if err != nil || !query.Has(name) {
		return true, err
	}
	on, err := strconv.ParseBool(query.Get(name))
	if err != nil {
		return false, svixapi.Invalid(name, "must be true or false")
	}
	return on, nil
}

// readBody reads nothing of a body that is declared to be over the limit.
func readBody(r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, errTooLarge(limit)
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, svixapi.Invalid("body", "is compressed; send it as it is")
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	if outer, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, errTooLarge(outer.Limit)
	}
	switch {
	case err != nil:
		return nil, svixapi.Invalid("body", "did not arrive whole")
	case int64(len(body)) > limit:
		return nil, errTooLarge(limit)
	case !utf8.Valid(body):
		return nil, svixapi.Invalid("body", "is not UTF-8")
	}
	return body, nil
}

func errTooLarge(limit int64) error {
	return &svixapi.Error{Status: http.StatusRequestEntityTooLarge, Code: "payload_too_large", Detail: fmt.Sprintf("The body is over %d bytes.", limit)}
}

// fields are those that an object may have, each with what reads its value.
type fields map[string]func(name string, value json.RawMessage) error

func into[T any](target *T, mustBe string) func(string, json.RawMessage) error {
	return func(name string, value json.RawMessage) error {
		if len(value) > maxFieldBytes {
			return svixapi.Invalid(name, fmt.Sprintf("is over %d bytes", maxFieldBytes))
		}
		if json.Unmarshal(value, target) != nil {
			return svixapi.Invalid(name, "must be "+mustBe)
		}
		return nil
	}
}

// unsupported refuses one of Svix's fields that cannot be honoured.
func unsupported(instead string) func(string, json.RawMessage) error {
	return func(name string, _ json.RawMessage) error {
		return svixapi.Invalid(name, "is not supported; "+instead)
	}
}

// decode reads the JSON object that is called what, and stops at its first fault. A field
// that is null counts as absent, since that is how some SDKs leave one out.
func (known fields) decode(what string, object []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return svixapi.Invalid(what, "must be a JSON object")
	}
	var seen []string
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return errSyntax(what, err)
		}
		name, _ := token.(string)
		if known[name] == nil {
			return svixapi.Invalid(name, "is not a field of Svix's, which are "+strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if slices.Contains(seen, name) {
			return svixapi.Invalid(name, "is given twice")
		}
		seen = append(seen, name)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return errSyntax(what, err)
		}
		if string(value) == "null" {
			continue
		}
		if err := known[name](name, value); err != nil {
			return err
		}
	}
	if _, err := decoder.Token(); err != nil {
		return errSyntax(what, err)
	}
	if len(bytes.TrimSpace(object[decoder.InputOffset():])) > 0 {
		return svixapi.Invalid(what, "has more after its JSON object")
	}
	return nil
}

func errSyntax(what string, err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return svixapi.Invalid(what, "is not valid JSON: it ends too soon")
	}
	return svixapi.Invalid(what, "is not valid JSON: "+err.Error())
}
