package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
)

type importOptions struct {
	request delivery.ImportRequest
	// config stands in for the application's, which the command cannot know.
	config delivery.Config
}

func defineImport(flags *flag.FlagSet) action {
	var o importOptions
	flags.BoolVar(&o.request.DryRun, "dry-run", false, "say what would happen, and change nothing")
	flags.StringVar(&o.request.Contract, "contract", "", "the `NAME` of the application's contract, for rows that name none")
	flags.BoolVar(&o.request.GenerateSecrets, "generate-secrets", false, "make a secret for a new endpoint that has none")
	flags.Func("ignore", "pass over the fields with these `NAMES`, separated by commas", func(names string) error {
		o.request.Ignore = append(o.request.Ignore, strings.Split(names, ",")...)
		return nil
	})
	flags.BoolVar(&o.config.AllowHTTP, "allow-http", false, "accept URLs that are not HTTPS, as the application must too")
	flags.Func("allow-network", "accept addresses in this `CIDR` block, as the application must too; may be repeated", func(text string) error {
		network, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return errors.New("it must be a network such as 10.1.0.0/16")
		}
		o.config.AllowNetworks = append(o.config.AllowNetworks, network)
		return nil
	})
	return o.run
}

func (o *importOptions) run(ctx context.Context, s *session, args []string) error {
	file, err := openInput(args[0])
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	d, err := o.dispatcher(ctx, s)
	if err != nil {
		return err
	}

	var errPrint error
	o.request.File, o.request.Tenant, o.request.Actor = file, s.tenant, s.actor()
	o.request.OnRow = func(row delivery.ImportedRow, sofar delivery.ImportResult) {
		if routine := row.Outcome == delivery.ImportUnchanged || row.Outcome == delivery.ImportCreated && !row.SecretGenerated; !routine {
			errPrint = cmp.Or(errPrint, s.print(importedRowOf(row)))
		}
		s.progress.report("Line %d: %s", row.Line, importCounts(sofar))
	}
	counts, err := d.ImportEndpoints(ctx, o.request)
	if err == nil || counts != (delivery.ImportResult{}) {
		errPrint = cmp.Or(errPrint, s.print(importResult{importCounts(counts), o.request.DryRun}))
	}
	return cmp.Or(err, errPrint)
}

func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// dispatcher knows the contracts by the names that running nodes report. Each stands for one
// that takes Standard Webhooks secrets.
func (o *importOptions) dispatcher(ctx context.Context, s *session) (*delivery.Dispatcher, error) {
	d, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := d.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, node := range nodes {
		names = append(names, node.Contracts...)
	}
	asked := strings.TrimSpace(o.request.Contract)
	if asked != "" && len(nodes) > 0 && !slices.Contains(names, asked) {
		return nil, fmt.Errorf("no running node has the contract %q; they have %q", asked, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	o.config.Contracts = map[string]delivery.Contract{}
	for _, name := range append(names, asked) {
		o.config.Contracts[name] = delivery.Contract{}
	}
	delete(o.config.Contracts, "")
	if err := s.close(); err != nil {
		return nil, err
	}
	s.opened = nil
	return s.openWith(ctx, o.config)
}

type importedRow struct {
	Line            int                    `json:"line"`
	Tenant          string                 `json:"tenant"`
	Endpoint        string                 `json:"endpoint"`
	Outcome         delivery.ImportOutcome `json:"outcome"`
	Changed         []string               `json:"changed,omitempty"`
	SecretGenerated bool                   `json:"secret_generated,omitempty"`
	Error           string                 `json:"error,omitempty"`
}

func importedRowOf(row delivery.ImportedRow) importedRow {
	out := importedRow{Line: row.Line, Tenant: row.Tenant, Endpoint: row.EndpointID, Outcome: row.Outcome, Changed: row.Changed, SecretGenerated: row.SecretGenerated}
	if row.Err != nil {
		// In a row whose columns have slipped, these could be its secret.
		out.Tenant, out.Endpoint, out.Error = "", "", row.Err.Error()
	}
	return out
}

func (r importedRow) write(p *page) {
	endpoint := fmt.Sprintf("%s of %s", r.Endpoint, tenantText(r.Tenant))
	switch r.Outcome {
	case delivery.ImportRefused:
		p.line("Line %d: refused: %s", r.Line, r.Error)
	case delivery.ImportSkipped:
		p.line("Line %d: skipped %s, which has been deleted here", r.Line, endpoint)
	case delivery.ImportUpdated:
		p.line("Line %d: updated %s: %s", r.Line, endpoint, strings.Join(r.Changed, ", "))
	default:
		p.line("Line %d: created %s with a new secret, which its owner needs", r.Line, endpoint)
	}
}

type importCounts struct {
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	Skipped   int `json:"skipped"`
	Refused   int `json:"refused"`
}

func (c importCounts) String() string {
	return fmt.Sprintf("%d created, %d updated, %d unchanged, %d skipped, %d refused", c.Created, c.Updated, c.Unchanged, c.Skipped, c.Refused)
}

type importResult struct {
	importCounts
	DryRun bool `json:"dry_run"`
}

func (r importResult) write(p *page) {
	p.line("%s.", r.importCounts)
	if r.DryRun {
		p.line("This was a dry run: nothing was changed.")
	}
}
