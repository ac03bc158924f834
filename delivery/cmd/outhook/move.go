package main

import (
	"cmp"
	"context"
	"flag"
	"log/slog"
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
	p.line("Start the application on the destination. The source keeps its records, and refuses to be used.")
}

type undoResult struct {
	InUse bool `json:"in_use"`
}

func (undoResult) write(p *page) {
	p.line("The source can be used. Stop everything that uses the destination first, since both have the queue.")
}

func defineMove(flags *flag.FlagSet) action {
	var req move.Request
	flags.StringVar(&req.From.URL, "from", "", "the source's `URL`; the default is $"+storeVariable)
	flags.StringVar(&req.To.URL, "to", "", "the destination's `URL`; the default is $"+toVariable)
	flags.StringVar(&req.From.Schema, "from-schema", "", "the `NAME` of the source's PostgreSQL schema or MySQL database")
	flags.StringVar(&req.To.Schema, "to-schema", "", "the `NAME` of the destination's PostgreSQL schema or MySQL database")
	undo := flags.Bool("undo", false, "take the source of a move back into use; nothing is copied back")
	return func(ctx context.Context, s *session, _ []string) error {
		if req.From.URL == "" {
			req.From = move.Location{URL: s.getenv(storeVariable), Schema: cmp.Or(req.From.Schema, s.getenv(schemaVariable))}
		}
		if *undo {
			return undoMove(ctx, s, req)
		}
		req.To.URL = cmp.Or(req.To.URL, s.getenv(toVariable))
		return runMove(ctx, s, req)
	}
}

func runMove(ctx context.Context, s *session, req move.Request) error {
	if strings.TrimSpace(req.From.URL) == "" || strings.TrimSpace(req.To.URL) == "" {
		return misuse("give the source with --from and the destination with --to")
	}
	var stage move.Stage
	req.Progress = func(p move.Progress) {
		report := s.progress.report
		if p.Stage != stage {
			stage = p.Stage
			report = s.progress.announce
		}
		report("%s: %d of %d rows (%d%%)", p.Stage, p.Done, p.Total, 100*p.Done/max(p.Total, 1))
	}
	req.Logger = slog.New(slog.NewTextHandler(s.progress.w, nil))
	moved, err := move.Run(ctx, req)
	if err != nil {
		return err
	}
	return s.print(moveResult{moved.Endpoints, moved.Events, moved.Deliveries, moved.Attempts})
}

func undoMove(ctx context.Context, s *session, req move.Request) error {
	if strings.TrimSpace(req.From.URL) == "" || req.To != (move.Location{}) {
		return misuse("--undo takes the store that was moved away in --from, and no destination")
	}
	if err := move.Undo(ctx, req.From); err != nil {
		return err
	}
	return s.print(undoResult{InUse: true})
}
