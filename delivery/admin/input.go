package admin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// members are the fields that a body may have. They are decoded one by one so
// that each error names its field, and quotes no value: it may be a secret.
type members map[string]member

// member decodes the value of the named field.
type member func(field string, raw json.RawMessage) error

// into decodes a member, or refuses it with the text that has the key mustBe.
func into[T any](target *T, mustBe string) member {
	return func(field string, raw json.RawMessage) error {
		if json.Unmarshal(raw, target) != nil {
			return web.Invalid(field, locale.Say(mustBe))
		}
		return nil
	}
}

// intoTime decodes an RFC 3339 time.
func intoTime(target *time.Time) member {
	return func(field string, raw json.RawMessage) (err error) {
		var text string
		if err = into(&text, "json.time")(field, raw); err == nil {
			*target, err = parseTime(field, text)
		}
		return err
	}
}

// intoObject decodes an object that has members of its own. Null leaves target nil.
func intoObject[T any](target **T, membersOf func(*T) members) member {
	return func(field string, raw json.RawMessage) error {
		var object map[string]json.RawMessage
		if err := into(&object, "json.object")(field, raw); err != nil || object == nil {
			return err
		}
		*target = new(T)
		return membersOf(*target).decode(field+".", object)
	}
}

// decode reads the body. An empty one is an object without members.
func (c call) decode(known members) error {
	body, err := io.ReadAll(c.r.Body)
	if err != nil {
		return web.Unreadable(err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	if !utf8.Valid(body) {
		return web.Invalid("", locale.Say("json.not_utf8"))
	}
	var object map[string]json.RawMessage
	err = json.Unmarshal(body, &object)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return web.Invalid("", locale.SayCount("json.syntax", int(syntax.Offset)))
	}
	if err != nil || object == nil {
		return web.Invalid("", locale.Say("json.body_object"))
	}
	return known.decode("", object)
}

// decode reads an object whose fields' names start with prefix in a refusal.
func (known members) decode(prefix string, object map[string]json.RawMessage) error {
	for _, typed := range slices.Sorted(maps.Keys(object)) {
		name := strings.ToLower(strings.TrimSpace(typed))
		if known[name] == nil {
			return web.Invalid(fmt.Sprintf("%s%.64s", prefix, typed), locale.Say("json.unknown_field", "fields", strings.Join(slices.Sorted(maps.Keys(known)), ", ")))
		}
		if err := known[name](prefix+name, object[typed]); err != nil {
			return err
		}
	}
	return nil
}

// checkQuery refuses a query that would be read as less than it says, as when a filter is misspelt.
// It passes over the application's own parameters.
func checkQuery(raw string, known, own []string) error {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return web.Invalid("", locale.Say("request.query"))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		field, isList := fmt.Sprintf("%.64s", name), name == "type" || name == "label"
		switch {
		case slices.Contains(own, name):
		case len(known) == 0:
			return web.Invalid(field, locale.Say("request.no_parameters"))
		case !slices.Contains(known, name):
			return web.Invalid(field, locale.Say("request.unknown_parameter", "names", strings.Join(known, ", ")))
		case len(values[name]) > 1 && !isList:
			return web.Invalid(field, locale.Say("request.repeated_parameter"))
		}
	}
	return nil
}

// query reads parameters, and keeps the first error.
type query struct {
	url.Values
	err error
}

func (c call) query() *query { return &query{Values: c.r.URL.Query()} }

func (q *query) text(name string) string { return strings.TrimSpace(q.Get(name)) }

func (q *query) refuse(name, key string) {
	q.err = cmp.Or(q.err, error(web.Invalid(name, locale.Say(key))))
}

func (q *query) page() delivery.PageQuery {
	limit, err := strconv.Atoi(cmp.Or(q.text("limit"), "100"))
	if err != nil || limit == 0 {
		q.refuse("limit", "input.page_limit")
	}
	return delivery.PageQuery{After: q.text("after"), Limit: limit}
}

func (q *query) oldestFirst() bool {
	order := strings.ToLower(q.text("order"))
	if order != "" && order != "newest" && order != "oldest" {
		q.refuse("order", "input.order")
	}
	return order == "oldest"
}

func (q *query) labels() map[string]string {
	labels, err := web.ParseLabels(q.Values["label"]...)
	q.err = cmp.Or(q.err, err)
	return labels
}

func (q *query) time(name string) time.Time {
	// An offset's + that was not escaped arrives as a space.
	t, err := parseTime(name, strings.ReplaceAll(q.text(name), " ", "+"))
	q.err = cmp.Or(q.err, err)
	return t
}

// day also takes a date, which stands for its midnight in UTC.
func (q *query) day(name string) time.Time {
	if day, err := time.Parse(time.DateOnly, q.text(name)); err == nil {
		return day
	}
	return q.time(name)
}

// parseTime gives the zero time for blank text.
func parseTime(field, text string) (time.Time, error) {
	if text = strings.ToUpper(strings.TrimSpace(text)); text == "" {
		return time.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, web.Invalid(field, locale.Say("json.time"))
	}
	return t, nil
}
