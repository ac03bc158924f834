package ui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/match"
)

// A Lister is a tenant, or a customer.
type Lister interface {
	Deliveries(context.Context, delivery.DeliveryQuery) (delivery.Page[delivery.Delivery], error)
}

// Log is a page of a tenant's deliveries, as the query filters them. It is for the
// parts "logFilters", "logHints" and "logEnd".
type Log struct {
	// Query has the filters. Its UpdatedSince is the start of the Period, which for failed
	// deliveries is what a recovery of that period goes by.
	Query delivery.DeliveryQuery
	// Period and Since are as they were chosen or typed.
	Period, Since string
	Table         DeliveryTable
	Pager         Pager
	// Types are the event types that the application has named.
	Types []string
	// TypeHint says why the type may have matched nothing, and TypeLink leads to a likelier one.
	TypeHint locale.Message
	TypeLink string
	// LookedTo is set if the search stopped, with room on the page, at the deliveries of that time.
	LookedTo time.Time
}

// Statuses returns those that the log can be narrowed to.
func (Log) Statuses() []delivery.Status {
	return []delivery.Status{delivery.StatusSucceeded, delivery.StatusDead, delivery.StatusPending, delivery.StatusInFlight, delivery.StatusCancelled}
}

// Periods returns those that the log can be narrowed to.
func (Log) Periods() []Period { return periods }

// Narrowed reports whether a filter, or the page's place in the list, leaves anything out.
func (l Log) Narrowed() bool {
	q := l.Query
	return cmp.Or(q.EndpointID, string(q.Status), q.EventType, q.After) != "" || !q.UpdatedSince.IsZero()
}

// Log loads the deliveries that the query asks for. The function names their endpoints by id.
// With an error, the log still has its filters.
func (v *Visit) Log(ctx context.Context, t Lister, types []string, name func(id string) string) (Log, error) {
	start, errPeriod := v.periodStart(v.R.URL.Query())
	l := Log{Period: v.Param("period"), Since: v.Param("since"), Types: types, Query: delivery.DeliveryQuery{
		EndpointID: v.Param("endpoint"), EventID: v.Param("find"), EventType: v.Param("type"), Status: delivery.Status(v.Param("status")),
		UpdatedSince: start, After: v.After(), Limit: PageSize,
	}}
	if errPeriod != nil {
		return l, errPeriod
	}
	page, err := t.Deliveries(ctx, l.Query)
	if bad, ok := errors.AsType[*delivery.InputError](err); ok && bad.Field == "EventType" {
		err = nil // no delivery has such a type, which the hint explains
	}
	if err != nil {
		return l, err
	}
	l.Table, l.Pager = v.DeliveryTable(page.Items, name), PagerOf(v, page, true)
	if page.More && len(page.Items) < PageSize {
		if l.LookedTo, err = nextCreation(ctx, t, l.Query, page.Next); err != nil {
			return l, err
		}
	}
	if len(page.Items) == 0 && l.Query.EventType != "" {
		err = v.hintAtType(ctx, t, &l)
	}
	return l, err
}

// nextCreation returns when the first delivery after a cursor was created.
func nextCreation(ctx context.Context, t Lister, q delivery.DeliveryQuery, cursor string) (time.Time, error) {
	next, err := t.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: q.EndpointID, EventID: q.EventID, Status: q.Status, After: cursor, Limit: 1})
	if err != nil || len(next.Items) == 0 {
		return time.Time{}, err
	}
	return next.Items[0].CreatedAt, nil
}

// sampledTypes is how many of the latest deliveries are asked for the types that are in use.
const sampledTypes = 200

// hintAtType explains a type that matches none that is known.
func (v *Visit) hintAtType(ctx context.Context, t Lister, l *Log) error {
	recent, err := t.Deliveries(ctx, delivery.DeliveryQuery{Limit: sampledTypes})
	if err != nil {
		return err
	}
	known := slices.Clone(l.Types)
	for _, d := range recent.Items {
		known = append(known, d.EventType)
	}
	typed := l.Query.EventType
	if slices.ContainsFunc(known, func(name string) bool { return match.Pattern(typed, name) }) {
		return nil
	}
	if l.LookedTo.IsZero() {
		l.TypeHint = locale.Say("deliveries.type_exact")
	}
	if meant := meantType(typed, known); meant != "" {
		l.TypeHint = locale.Say("deliveries.type_meant", "value", meant)
		l.TypeLink = with(v.Here("type", "after", "trail"), "type", meant)
	}
	return nil
}

// meantType returns the known type that differs from the typed one only in its case and
// punctuation, or else a pattern for those that have the typed one in them.
func meantType(typed string, known []string) string {
	plain := func(s string) string {
		return strings.Join(strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "")
	}
	if i := slices.IndexFunc(known, func(name string) bool { return plain(name) == plain(typed) }); i >= 0 {
		return known[i]
	}
	part := regexp.MustCompile("(?i)" + regexp.QuoteMeta(strings.ToValidUTF8(fmt.Sprintf("%.256s", strings.Trim(typed, "*")), "")))
	for _, name := range known {
		switch at := part.FindStringIndex(name); {
		case at == nil:
		case at[0] == 0:
			return name[:at[1]] + "*"
		default:
			return "*" + name[at[0]:at[1]] + "*"
		}
	}
	return ""
}
