package main

import (
	"context"
	"flag"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/outhook/outhook/delivery"
)

// A command is one of the program's verbs.
type command struct {
	name, arguments, summary string
	// details continues the summary in the command's own help.
	details string
	// minArgs and maxArgs bound the arguments that are not flags.
	minArgs, maxArgs int
	// onStore gives the command the flags that choose a store and a tenant.
	onStore bool
	// define adds the command's own flags, and returns what runs once they are parsed.
	define func(flags *flag.FlagSet) action
}

type action func(ctx context.Context, s *session, args []string) error

// plain defines a command that has no flags of its own.
func plain(run action) func(*flag.FlagSet) action { return func(*flag.FlagSet) action { return run } }

const maxReplays = 1000

var commands = []command{
	{
		name: "status", summary: "Say whether all is well, who is in trouble, and which nodes are running",
		onStore: true, define: defineStatus,
	},
	{
		name: "failing", summary: "List endpoints that are disabled or whose latest attempt failed",
		onStore: true, define: defineFailing,
	},
	{
		name: "find", arguments: "[NAME=VALUE... | ID | KEY | URL]", summary: "Search by label, id, idempotency key or origin",
		details: "Events must have all of the labels given. An id may be an event's, a delivery's or an endpoint's, or a webhook-id header.",
		maxArgs: 16, onStore: true, define: defineFind,
	},
	{
		name: "show", arguments: "ID", summary: "Show an event, a delivery or an endpoint",
		minArgs: 1, maxArgs: 1, onStore: true, define: plain(show),
	},
	{
		name: "replay", arguments: "DELIVERY...", summary: "Queue finished deliveries again",
		details: "The application's dispatcher sends them.",
		minArgs: 1, maxArgs: maxReplays, onStore: true, define: plain(replay),
	},
	{
		name: "recover", arguments: "ENDPOINT | --all", summary: "Queue the dead deliveries of one endpoint, or of all, again",
		details: "The application's dispatcher sends them. A TIME is an age such as 90m or 3d, a date, or an RFC 3339 time.",
		maxArgs: 1, onStore: true, define: defineRecover,
	},
	{
		name: "pause", arguments: "ENDPOINT", summary: "Keep an endpoint's deliveries queued",
		minArgs: 1, maxArgs: 1, onStore: true, define: changing((*delivery.Tenant).PauseEndpoint),
	},
	{
		name: "resume", arguments: "ENDPOINT", summary: "End an endpoint's pause",
		minArgs: 1, maxArgs: 1, onStore: true, define: changing((*delivery.Tenant).ResumeEndpoint),
	},
	{
		name: "enable", arguments: "ENDPOINT", summary: "Enable a disabled endpoint",
		details: "It does not end a block.",
		minArgs: 1, maxArgs: 1, onStore: true, define: changing((*delivery.Tenant).EnableEndpoint),
	},
	{
		name: "unblock", arguments: "ENDPOINT", summary: "End an endpoint's block",
		details: "One that is also disabled stays so. For one that its customer has deleted, give --tenant.",
		minArgs: 1, maxArgs: 1, onStore: true, define: plain(unblock),
	},
	{
		name: "changes", arguments: "[ENDPOINT]", summary: "List the audit trail, newest first",
		details: "For an endpoint that is deleted, give --tenant.",
		maxArgs: 1, onStore: true, define: defineChanges,
	},
	{
		name: "usage", summary: "Write each tenant's usage by day, as CSV",
		details: "Days are in UTC. A TIME is an age such as 30d, a date, or an RFC 3339 time.",
		onStore: true, define: defineUsage,
	},
	{
		name: "import", arguments: "FILE", summary: "Create or update endpoints from JSON Lines or CSV",
		details: "A FILE of - is the standard input. A bad row stops no other. If it is interrupted, run it again.",
		minArgs: 1, maxArgs: 1, onStore: true, define: defineImport,
	},
	{
		name: "schema", arguments: "sqlite|postgres|mysql", summary: "Print the schema's SQL, or write it as migration files",
		details: "It connects to no database.",
		minArgs: 1, maxArgs: 1, define: defineSchema,
	},
	{
		name: "move", summary: "Copy a whole store to another database",
		details: "Stop everything that uses either database first. If it is interrupted, run it again. Afterwards the source refuses to be used, until --undo.",
		define:  defineMove,
	},
	{
		name: "listen", summary: "Receive webhooks, verify them and print them",
		details: "Without a secret or a public key, it makes a secret and prints it. With --from and --forward, it relays a pull endpoint to a server of yours instead.",
		define:  defineListen,
	},
	{name: "version", summary: "Print this program's version", define: plain(version)},
}

func version(_ context.Context, s *session, _ []string) error {
	result := versionResult{"unknown"}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		result.Version = info.Main.Version
	}
	return s.print(result)
}

type versionResult struct {
	Version string `json:"version"`
}

func (r versionResult) write(p *page) { p.line("outhook %s", r.Version) }

// title names the program, and the command if one was recognised.
func (c *call) title() string { return strings.TrimSpace("outhook " + c.name) }

func (c *call) help() string {
	var p page
	if c.name == "" {
		p.line("Usage: outhook COMMAND [flags] [arguments]")
		p.heading("Commands:")
		for _, c := range commands {
			p.row("  "+c.name, c.summary)
		}
		p.heading("Give the store's URL with --store, or in $%s:", storeVariable)
		p.line("  sqlite:webhooks.db   postgres://user@host/database   mysql://user@host/database")
		p.heading("Run 'outhook COMMAND --help' for a command's flags.")
		return p.String()
	}
	p.line("%s", strings.TrimSpace(fmt.Sprintf("Usage: %s [flags] %s", c.title(), c.arguments)))
	p.heading("%s", strings.TrimSpace(c.summary+". "+c.details))
	p.heading("Flags:")
	c.flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		p.row(fmt.Sprintf("  --%s %s", f.Name, value), usage)
	})
	return p.String()
}
