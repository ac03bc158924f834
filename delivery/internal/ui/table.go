package ui

import (
	"cmp"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// DeliveryTable is for the part "deliveries".
type DeliveryTable struct {
	Rows []DeliveryRow
	// Targets adds the column that says where each delivery goes.
	Targets bool
}

// DeliveryRow is a delivery, the [Link] to its page and the name of its endpoint.
type DeliveryRow struct {
	delivery.Delivery
	Link, Target string
}

// AllAttempts includes those that were made before a replay.
func (r DeliveryRow) AllAttempts() int { return r.EarlierAttempts + r.Attempts }

// DeliveryTable links each delivery to its page, which then leads back to this one.
// It has a column of endpoints if it is given a function that names them by id.
func (v *Visit) DeliveryTable(deliveries []delivery.Delivery, name func(id string) string) DeliveryTable {
	table, here := DeliveryTable{Targets: name != nil}, v.Here("from")
	for _, d := range deliveries {
		row := DeliveryRow{Delivery: d, Link: v.Link("delivery", "id", d.ID, "from", here)}
		if name != nil {
			row.Target = name(d.EndpointID)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// EventTable is for the part "events".
type EventTable struct {
	Rows []EventRow
	// Tenants adds the column that says whose each event is.
	Tenants bool
}

// EventRow is an event, and the [Link] to its deliveries.
type EventRow struct {
	delivery.StoredEvent
	Link string
}

// maxName is the length of a name, in characters, beyond which its middle goes.
const maxName = 64

// Name calls an endpoint by its URL, which must be masked already, or a pull endpoint by its
// description. A long name keeps its end, since that is where URLs of one server differ.
func Name(e delivery.Endpoint) string {
	if e.Pull {
		e.URL, _, _ = strings.Cut(e.Description, "\n")
	}
	name := []rune(cmp.Or(strings.TrimPrefix(e.URL, "https://"), e.ID))
	if len(name) <= maxName {
		return string(name)
	}
	return string(name[:maxName/2]) + "…" + string(name[len(name)-maxName/2+1:])
}

// Names gives each endpoint, by id, a [Name] that none of the others has.
func Names(endpoints []delivery.Endpoint) map[string]string {
	uses := map[string]int{}
	for _, e := range endpoints {
		uses[Name(e)]++
	}
	names := map[string]string{}
	for _, e := range endpoints {
		if names[e.ID] = Name(e); uses[names[e.ID]] > 1 {
			names[e.ID] += " (" + e.ID + ")"
		}
	}
	return names
}

// Badge is a state in a word, and the class that colours it.
type Badge struct {
	Label locale.Message
	Class string
}

// StateOf names what matters most about an endpoint.
func StateOf(e delivery.Endpoint) Badge {
	switch {
	case e.Unreadable:
		return Badge{locale.Say("state.unreadable"), "bad"}
	case e.Blocked:
		return Badge{locale.Say("state.blocked"), "bad"}
	case !e.Active:
		return Badge{locale.Say("state.disabled"), "bad"}
	case e.Unverified:
		return Badge{locale.Say("state.unverified"), "warn"}
	case e.Paused:
		return Badge{locale.Say("state.paused"), ""}
	case e.ConsecutiveFailures > 0:
		return Badge{locale.Say("state.failing"), "warn"}
	}
	return Badge{locale.Say("state.active"), "good"}
}

func statusOf(d delivery.Delivery) Badge {
	if d.Status == delivery.StatusPending && d.Attempts > 0 {
		return Badge{locale.Say("status.retrying"), string(d.Status)}
	}
	return Badge{locale.Say("status." + string(d.Status)), string(d.Status)}
}
