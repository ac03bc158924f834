package admin

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
)

// The routes here are about the tenant as a whole: who changed what, and how much was used.

func listChanges(ctx context.Context, c call) ([]byte, error) {
	q := c.query()
	page := q.page()
	if q.err != nil {
		return nil, q.err
	}
	return changeJSON.list(c.Changes(ctx, delivery.ChangeQuery{EndpointID: q.text("webhook_id"), After: page.After, Limit: page.Limit}))
}

var changeJSON encoder[delivery.Change] = func(c delivery.Change) ([]byte, error) {
	type field struct {
		Name   string `json:"name"`
		Old    string `json:"old"`
		New    string `json:"new"`
		Secret bool   `json:"secret"`
	}
	out := struct {
		At        time.Time           `json:"at"`
		WebhookID *string             `json:"webhook_id"`
		Kind      delivery.ChangeKind `json:"kind"`
		By        string              `json:"by"`
		Actor     *string             `json:"actor"`
		Fields    []field             `json:"fields"`
	}{At: c.At, WebhookID: orNull(c.EndpointID), Kind: c.Kind, By: "application", Fields: []field{}}
	switch {
	case c.ByCustomer:
		out.By, out.Actor = "customer", orNull(c.Actor)
	case c.Actor == delivery.ActorOuthook:
		out.By = "system"
	}
	for _, f := range c.Fields {
		out.Fields = append(out.Fields, field{snakeCase(f.Name), f.Old, f.New, f.Secret})
	}
	return json.Marshal(out)
}

var wordBreak = regexp.MustCompile(`([a-z])([A-Z])`)

// snakeCase gives a field's Go name as the API spells it.
func snakeCase(name string) string {
	return strings.ToLower(wordBreak.ReplaceAllString(name, "${1}_$2"))
}

func listUsage(ctx context.Context, c call) ([]byte, error) {
	q := c.query()
	page := q.page()
	filter := delivery.UsageQuery{Since: q.day("since"), Until: q.day("until"), After: page.After, Limit: page.Limit}
	if q.err != nil {
		return nil, q.err
	}
	return usageJSON.list(c.Usage(ctx, filter))
}

var usageJSON encoder[delivery.Usage] = func(u delivery.Usage) ([]byte, error) {
	return json.Marshal(struct {
		Day       string `json:"day"`
		Events    int    `json:"events"`
		Succeeded int    `json:"succeeded"`
		Dead      int    `json:"dead"`
		Attempts  int    `json:"attempts"`
	}{u.Day.Format(time.DateOnly), u.Events, u.Succeeded, u.Dead, u.Attempts})
}
