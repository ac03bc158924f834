package main

import (
	"context"
	"flag"
	"regexp"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
)

type usageRecord struct {
	Tenant    string `json:"tenant"`
	Day       string `json:"day"`
	Events    int    `json:"events"`
	Succeeded int    `json:"succeeded"`
	Dead      int    `json:"dead"`
	Attempts  int    `json:"attempts"`
}

// write always quotes the id, which encoding/csv cannot. A spreadsheet that splits lines at
// semicolons would otherwise make a formula of the id "a;=1".
func (u usageRecord) write(p *page) {
	p.line(`"%s",%s,%d,%d,%d,%d`, strings.ReplaceAll(asCellText(u.Tenant), `"`, `""`), u.Day, u.Events, u.Succeeded, u.Dead, u.Attempts)
}

type usageHeader struct{}

func (usageHeader) write(p *page) { p.line("tenant,day,events,succeeded,dead,attempts") }

// notText matches what a spreadsheet may take for a formula, or for a number, a date, a
// time or a truth value.
var notText = regexp.MustCompile(`(?i)^[^\pL\d]|^(true|false)\s*$|^(\d\PL*[etz]?|\PL|[ap]m?\b|` +
	`(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?)+$`)

// asCellText puts an apostrophe before an id that a spreadsheet would not keep as it is. One
// that starts with an apostrophe gets another, so that a program can always take off the first.
func asCellText(id string) string {
	if notText.MatchString(id) {
		return "'" + id
	}
	return id
}

func defineUsage(flags *flag.FlagSet) action {
	q := delivery.UsageQuery{Limit: pageSize}
	timeFlag(flags, &q.Since, "since", "start with the day of this `TIME`")
	flags.Func("until", "end before this `TIME`", func(text string) (err error) {
		q.Until, err = parseAnyTime(text, time.Now())
		return err
	})
	return func(ctx context.Context, session *session, _ []string) error {
		if !q.Until.IsZero() && !q.Until.After(q.Since) {
			return misuse("--until must be after --since; it is the first moment that is left out")
		}
		s, err := session.search(ctx)
		if err != nil {
			return err
		}
		return s.printUsage(ctx, q)
	}
}

// printUsage prints as it reads, since there is a row for each tenant and day.
func (s search) printUsage(ctx context.Context, q delivery.UsageQuery) error {
	list := s.d.Usage
	if s.tenant != nil {
		list = s.d.Tenant(*s.tenant).Usage
	}
	for {
		days, err := list(ctx, q)
		if err != nil {
			return err
		}
		var rows []result
		if q.After == "" && !s.json {
			rows = append(rows, usageHeader{})
		}
		for _, u := range days.Items {
			rows = append(rows, usageRecord{u.Tenant, u.Day.Format(time.DateOnly), u.Events, u.Succeeded, u.Dead, u.Attempts})
		}
		if err := s.print(rows...); err != nil || !days.More {
			return err
		}
		q.After = days.Next
	}
}
