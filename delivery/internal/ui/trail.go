package ui

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// TrailRow is a record of the audit trail in words. The part "trail" takes a list of them.
type TrailRow struct {
	At        time.Time
	What, Who string
	// Target is the endpoint's name, and Link leads to its page if it has one.
	Target, Link string
	Fields       []trailField
}

type trailField struct {
	Label, Old, New string
	// Link leads to what the new value names.
	Link string
	// Replaced says that there was an earlier value, and Hidden that the change is in a part which is not shown.
	Replaced, Hidden bool
}

// trailLabels has the key of each field's label. The other fields say no more than their change's kind.
var trailLabels = map[string]string{
	"URL": "form.url", "Secret": "secret.title", "Contract": "form.contract", "EventTypes": "form.event_types", "Filter": "form.filter",
	"Headers": "form.headers", "OAuth2": "form.oauth", "TLS": "form.tls", "MaxInFlight": "form.max_in_flight", "RateLimit": "form.rate_limit",
	"Description": "form.description", "DeliveryID": "delivery.title", "Since": "trail.since", "FailedSince": "trail.failed_since",
	"Metadata": "trail.metadata", "Plan": "trail.plan", "IDs": "trail.events", "Labels": "table.labels",
}

// TrailRow puts a change into words. The caller names its endpoint.
func (v *Visit) TrailRow(c delivery.Change) TrailRow {
	what := locale.Say("change." + string(kindOf(c)))
	if !v.Locale.Has(what) {
		what = locale.Say("change.updated")
	}
	row := TrailRow{At: c.At, What: v.Locale.Text(what), Who: v.actorOf(c)}
	for _, f := range c.Fields {
		key := trailLabels[f.Name]
		if f.Name == "DisabledReason" && c.Kind == delivery.ChangeBlocked {
			key, f.Old = "trail.reason", ""
		}
		if key == "" || f.Name == "Secret" && c.Kind != delivery.ChangeUpdated {
			continue
		}
		field := trailField{Label: v.Locale.Text(locale.Say(key)), Old: v.trailValue(f.Name, f.Old), New: v.trailValue(f.Name, f.New)}
		field.Replaced, field.Hidden = f.Old != "" && f.Old != f.New, f.Secret && f.Old == f.New
		if f.Name == "DeliveryID" {
			field.Link = v.Link("delivery", "id", f.New)
		}
		row.Fields = append(row.Fields, field)
	}
	return row
}

// kindOf calls an update that enables, pauses or the like by that name.
func kindOf(c delivery.Change) delivery.ChangeKind {
	switches := map[[2]string]delivery.ChangeKind{
		{"Active", "true"}: delivery.ChangeEnabled, {"Active", "false"}: delivery.ChangeDisabled,
		{"Paused", "true"}: delivery.ChangePaused, {"Paused", "false"}: delivery.ChangeResumed,
	}
	for _, f := range c.Fields {
		if kind, ok := switches[[2]string{f.Name, f.New}]; ok && c.Kind == delivery.ChangeUpdated {
			return kind
		}
	}
	return c.Kind
}

func (v *Visit) actorOf(c delivery.Change) string {
	switch {
	case c.Actor == delivery.ActorOuthook && !c.ByCustomer:
		return v.Locale.Text(locale.Say("trail.automatic"))
	case c.Actor != "":
		return c.Actor
	case c.ByCustomer:
		return v.Locale.Text(locale.Say("trail.customer"))
	case v.site.cfg.Name != "":
		return v.site.cfg.Name
	}
	return v.Locale.Text(locale.Say("trail.application"))
}

// trailValue writes a time as the reader does, and a list or a filter as it is typed.
func (v *Visit) trailValue(name, value string) string {
	var list []string
	var filter map[string][]string
	at, errTime := time.Parse(time.RFC3339, value)
	switch {
	case name == "Description" || value == "":
	case name == "URL" || name == "OAuth2":
		return value + "/…" // the trail has only the origin
	case errTime == nil:
		return v.Locale.Time(at)
	case json.Unmarshal([]byte(value), &list) == nil:
		return strings.Join(list, ", ")
	case json.Unmarshal([]byte(value), &filter) == nil:
		for _, label := range slices.Sorted(maps.Keys(filter)) {
			list = append(list, label+" = "+strings.Join(filter[label], ", "))
		}
		return strings.Join(list, "; ")
	}
	return value
}
