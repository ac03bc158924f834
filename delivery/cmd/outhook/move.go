package main

import (
	"cmp"
	"context"
	"flag"
	"strings"

	"github.com/outhook/outhook/store/move"
)

type moveResult struct {
	Endpoints  int64 `json:"endpoints"`
	Events     int64 `json:"events"`
	Deliveries int64 `json:"deliveries"`
	Attempts   int64 `json:"attempts"`
}

func (r moveResult) write(p *page) {
	p.line("Moved and verified %s, %s, %s and %s.", counted(r.Endpoints, "endpoint", "endpoints"), counted(r.Events, "event", "events"),
		counted(r.Deliveries, "delivery", "deliveries"), counted(r.Attempts, "attempt", "attempts"))
	p.line("Start the application on the destination only. The source is unchanged, and would send its queue again.")
}

func defineMove(flags *flag.FlagSet) action {
	var req move.Request
	flags.StringVar(&req.From.URL, "from", "", "the source's `URL`; the default is $"+storeVariable)
	flags.StringVar(&req.To.URL, "to", "", "the destination's `URL`; the default is $"+toVariable)
	flags.StringVar(&req.From.Schema, "from-schema", "", "the `NAME` of the source's PostgreSQL schema or MySQL database")
	flags.StringVar(&req.To.Schema, "to-schema", "", "the `NAME` of the destination's PostgreSQL schema or MySQL database")
	return func(ctx context.Context, s *session, _ []string) error {
		if req.From.URL == "" {
			req.From = move.Location{URL: s.getenv(storeVariable), Schema: cmp.Or(req.From.Schema, s.getenv(schemaVariable))}
		}
		if req.To.URL = cmp.Or(req.To.URL, s.getenv(toVariable)); strings.TrimSpace(req.From.URL) == "" || strings.TrimSpace(req.To.URL) == "" {
			return misuse("give the source with --from and the destination with --to")
		}
		var stage move.Stage
		req.Progress = func(p move.Progress) {
			report := s.progress.report
			if p.Stage != stage {
				stage, report = p.Stage, s.progress.announce
			}
			report("%s: %d of %d records (%d%%)", p.Stage, p.Done, p.Total, 100*p.Done/max(p.Total, 1))
		}
		moved, err := move.Run(ctx, req)
		if err != nil {
			return err
		}
		return s.print(moveResult{moved.Endpoints, moved.Events, moved.Deliveries, moved.Attempts})
	}
}
