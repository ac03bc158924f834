// Package staff has what the console and the command share: how trouble and the nodes
// are put into words, why a delivery is waiting, and the recovery of every endpoint.
// Its texts are English, and quote users' text unescaped.
package staff

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// Actor returns a person's name for the audit trail, where it must not pass for Outhook's own.
func Actor(name string) string {
	if name = strings.TrimSpace(name); name == delivery.ActorOuthook {
		return name + " (user)"
	}
	return name
}

// Counted is a number with its noun.
func Counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return locale.English().Number(float64(n)) + " " + many
}

// Describe says in a sentence what a trouble is, and how much of it there is.
func Describe(t delivery.Trouble) string {
	endpoints := Counted(t.Endpoints, "endpoint", "endpoints")
	switch t.Kind {
	case delivery.TroubleSuspended:
		return "It is suspended, and loses every event."
	case delivery.TroubleUnsendable:
		return fmt.Sprintf("No running node has %s, so nothing is sent to %s.", needs(t.Plan, t.Contract), endpoints)
	case delivery.TroubleDisabled:
		return fmt.Sprintf("Failures have disabled %s.", endpoints)
	case delivery.TroubleBacklog:
		return fmt.Sprintf("Deliveries to %s are overdue.", endpoints)
	case delivery.TroubleFailing:
		return fmt.Sprintf("%d of %d recent attempts failed (%d%%), at %s.", t.Failures, t.Attempts, 100*t.Failures/max(t.Attempts, 1), endpoints)
	default:
		return fmt.Sprintf("The application has blocked %s.", endpoints)
	}
}

// needs names a plan, a contract or both.
func needs(plan, contract string) string {
	switch {
	case contract == "":
		return fmt.Sprintf("the plan %q", plan)
	case plan == "":
		return fmt.Sprintf("the contract %q", contract)
	}
	return fmt.Sprintf("both the plan %q and the contract %q", plan, contract)
}

// LeftOut says what a report does not list, or is empty.
func LeftOut(r delivery.TroubleReport) string {
	found := Counted(r.Found, "tenant", "tenants")
	switch {
	case r.Partial:
		return fmt.Sprintf("The list is cut: it has %d of at least %s, since there is more trouble than one look covers.", len(r.Tenants), found)
	case r.Found > len(r.Tenants):
		return fmt.Sprintf("The list is cut: it has %d of %s, with the worst of each kind.", len(r.Tenants), found)
	}
	return ""
}

// tooLate is the lateness from which a node is not well. The alerts have the same.
const tooLate = time.Minute

// Fault says what is wrong with a node, or is empty.
func Fault(n delivery.Node) string {
	switch {
	case n.Gone:
		return "It has gone silent without stopping, as after a crash."
	case n.Problem != "":
		return locale.Sentence(strings.ReplaceAll(n.Problem, "\n", "; "))
	case n.Lateness > tooLate:
		return fmt.Sprintf("It is %s late: its store is slow, or its workers are all taken.", locale.English().Span(n.Lateness))
	}
	return ""
}

// A Verdict answers "are we well?".
type Verdict struct {
	// NodesWell reports that a node is running, and that none has gone or has a fault.
	// AllWell reports that no tenant is in trouble either.
	NodesWell, AllWell bool
	// Headline is the answer, and Detail continues it.
	Headline, Detail string
}

// Judge sums up the nodes and the tenants.
func Judge(nodes []delivery.Node, troubles delivery.TroubleReport) Verdict {
	var gone, faulty int
	for _, n := range nodes {
		switch {
		case n.Gone:
			gone++
		case Fault(n) != "":
			faulty++
		}
	}
	running, tenants := Counted(len(nodes)-gone, "node is", "nodes are")+" running", tenantsInTrouble(troubles)
	switch {
	case gone == len(nodes):
		return Verdict{Headline: "No node is running.", Detail: "Nothing is sent, unless something calls RunOnce. " + cmp.Or(tenants, "No tenant is in trouble yet.")}
	case gone > 0:
		return Verdict{Headline: Counted(gone, "node has", "nodes have") + " gone.", Detail: strings.TrimSpace(running + ". " + tenants)}
	case faulty > 0:
		return Verdict{Headline: Counted(faulty, "node has", "nodes have") + " a fault.", Detail: strings.TrimSpace(running + ". " + tenants)}
	case tenants != "":
		return Verdict{NodesWell: true, Headline: tenants, Detail: running + ", without a fault."}
	}
	return Verdict{NodesWell: true, AllWell: true, Headline: "All is well.", Detail: running + ", and no tenant is in trouble."}
}

func tenantsInTrouble(r delivery.TroubleReport) string {
	count := Counted(r.Found, "tenant is", "tenants are") + " in trouble."
	switch {
	case r.Found == 0 && r.Partial:
		return "Too many tenants have work waiting to tell whether any is in trouble."
	case r.Found == 0:
		return ""
	case r.Partial:
		return "At least " + count
	}
	return count
}
