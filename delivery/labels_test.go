package delivery_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/memory"
)

type (
	labels = map[string]string
	filter = map[string][]string
)

// numbered returns n labels that all have one value.
func numbered[V string | []string](n int, value V) map[string]V {
	m := map[string]V{}
	for i := range n {
		m[fmt.Sprint("l", i)] = value
	}
	return m
}

func storedIDs(events []delivery.StoredEvent) []string {
	return each(events, func(e delivery.StoredEvent) string { return e.ID })
}

func TestAFilterNeedsAnAcceptedValueForEveryLabelThatItLists(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{EventTypes: []string{"invoice.*"}, Filter: filter{"project": {"p1", "eu-*"}, "user": {"*"}}})
		for id, l := range map[string]labels{
			"exact": {"project": "p1", "user": "u"}, "pattern": {"project": "eu-1", "user": "u", "other": "x"},
			"none": nil, "lacking": {"project": "p1"}, "longer": {"project": "p10", "user": "u"},
			"valueCase": {"project": "P1", "user": "u"}, "nameCase": {"Project": "p1", "user": "u"},
		} {
			r.send(delivery.Event{ID: id, Labels: l})
		}
		r.send(delivery.Event{ID: "otherType", Type: "user.created", Labels: labels{"project": "p1", "user": "u"}})
		r.send(delivery.Event{ID: "addressed", EndpointID: "main"})
		pass(0)
		assert.ElementsMatch(t, []string{"exact", "pattern", "addressed"}, r.gotIDs())

		r.update(delivery.EndpointUpdate{Description: new("it stays")})
		assert.Zero(t, r.send(delivery.Event{}).Queued)
		assert.Nil(t, r.update(delivery.EndpointUpdate{Filter: &filter{}}).Filter)
		assert.Equal(t, 1, r.send(delivery.Event{}).Queued)
		assert.NotContains(t, r.store.rawEndpoint("main"), "filter", "nor is the feature still required")
	})
}

func TestLabelsAreStoredCleanAndSentOnlyByAnEnvelopeThatAddsThem(t *testing.T) {
	labelled := delivery.JSONEnvelope(func(m delivery.Message) delivery.Object { return delivery.Object{{Name: "labels", Value: m.Labels}} })
	running(t, delivery.Config{Contracts: map[string]delivery.Contract{"labelled": {Envelope: labelled}}}, func(t *testing.T, r *rig) {
		typed := filter{" order\t": {" año-1\r\n", "", "año-1"}}
		created := r.create(delivery.EndpointSpec{Filter: typed})
		assert.Equal(t, filter{"order": {"año-1"}}, created.Filter)
		created.Filter["order"][0], typed[" order\t"][0] = "changed", "changed"
		r.create(delivery.EndpointSpec{ID: "other", Contract: "labelled"})

		given := labels{" order ": "año-1\r\n"}
		r.send(delivery.Event{ID: "e", Labels: given})
		assert.Equal(t, labels{" order ": "año-1\r\n"}, given, "the caller's map is left alone")
		pass(0)

		assert.Equal(t, labels{"order": "año-1"}, must(r.acme.Event(r.ctx, "e")).Labels)
		require.Len(t, r.got(), 2)
		for _, req := range r.got() {
			if req.EndpointID == "other" {
				assert.JSONEq(t, `{"labels":{"order":"año-1"}}`, string(req.Body))
			} else {
				assert.NotContains(t, fmt.Sprint(req.Header, string(req.Body)), "order")
			}
		}
	})
}

func TestLabelsPastTheirLimitsAreRefusedByNameAndNothingIsStored(t *testing.T) {
	longest := strings.Repeat("x", 256)
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for reason, bad := range map[string]labels{
			"has 17 labels; the limit is 16":                      numbered(17, "v"),
			"a label's name is empty":                             {" ": "v"},
			"a label's name is 257 bytes; the limit is 256":       {longest + "x": "v"},
			"a label's name contains *":                           {"a*": "v"},
			`"a b" contains a space`:                              {"a b": "v"},
			`the label "a" is given twice`:                        {"a": "1", "a\r\n": "2"},
			`the label "a" has no value`:                          {"a": " "},
			`the value of the label "a" is 257 bytes`:             {"a": longest + "x"},
			`the value of the label "a" contains *`:               {"a": "p*"},
			`the value of the label "a" contains a control`:       {"a": "p\x00"},
			`the value of the label "a" is not valid UTF-8`:       {"a": "\xff"},
			`the value of the label "a" "p\u200b1" contains a sp`: {"a": "p\u200b1"},
		} {
			_, err := r.EnqueueBatch(r.ctx, []delivery.Event{forAcme(delivery.Event{}), forAcme(delivery.Event{Labels: bad})})
			requireInvalid(t, err, "Labels", reason)
			_, err = r.acme.Feed(r.ctx, delivery.FeedQuery{Labels: bad})
			requireInvalid(t, err, "Labels", reason)
			_, err = r.FindEvents(r.ctx, delivery.EventQuery{Labels: bad})
			requireInvalid(t, err, "Labels", reason)
			_, err = r.acme.EraseEvents(r.ctx, delivery.EventSelector{Labels: bad})
			requireInvalid(t, err, "Labels", reason)
		}
		assert.Empty(t, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items)

		most := numbered(15, longest)
		most[longest] = longest
		r.send(delivery.Event{ID: "most", Labels: most})
		assert.Equal(t, []string{"most"}, storedIDs(must(r.FindEvents(r.ctx, delivery.EventQuery{Labels: most})).Items))
	})
}

func TestAFilterPastItsLimitsIsRefusedByNameAndNothingChanges(t *testing.T) {
	values := func(n int) []string { return slices.Collect(maps.Keys(numbered(n, ""))) }
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		before := r.create(delivery.EndpointSpec{Filter: filter{"a": values(500), "b": append(values(499), strings.Repeat("*x", 101))}})
		for reason, bad := range map[string]filter{
			"has 17 labels":                         numbered(17, []string{"v"}),
			"the limit is 1000 for all labels":      {"a": values(500), "b": values(501)},
			"has 101 asterisks":                     {"a": {strings.Repeat("*x", 102)}},
			`the label "a" has no value`:            {"a": {" "}},
			`the label "b" has no value`:            {"b": nil},
			"a label's name contains *":             {"*": {"v"}},
			`the label "a" is given twice`:          {"a": {"1"}, "a\r\n": {"2"}},
			`a value of the label "a" "p 1" contai`: {"a": {"p 1"}},
			`a value of the label "a" is 257 bytes`: {"a": {strings.Repeat("x", 257)}},
		} {
			_, err := r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example/", Filter: bad})
			requireInvalid(t, err, "Filter", reason)
			_, err = r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Filter: &bad, Description: new("changed")})
			requireInvalid(t, err, "Filter", reason)
		}
		assert.Equal(t, []delivery.Endpoint{before}, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items)
	})
}

func TestAFeedIsNarrowedByLabelsOrToWhatAnEndpointGets(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{EventTypes: []string{"invoice.*"}, Filter: filter{"project": {"p1*"}}})
		r.create(delivery.EndpointSpec{ID: "other"})
		r.send(delivery.Event{ID: "a", Labels: labels{"project": "p1", "user": "u1"}})
		r.flood(300, delivery.Event{})
		r.send(delivery.Event{ID: "b", Labels: labels{"project": "p10"}})
		r.send(delivery.Event{ID: "c", Type: "user.created", Labels: labels{"project": "p1"}})
		r.send(delivery.Event{ID: "forOther", EndpointID: "other", Labels: labels{"project": "p1"}})
		r.send(delivery.Event{ID: "forMain", EndpointID: "main", Type: "user.created"})
		r.send(delivery.Event{ID: "foreign", Tenant: "globex", Labels: labels{"project": "p1"}})

		for want, q := range map[string]delivery.FeedQuery{
			"a c forOther": {Labels: labels{"project ": " p1"}},
			"a":            {Labels: labels{"project": "p1", "user": "u1"}},
			"c":            {Labels: labels{"project": "p1"}, Types: []string{"user.*"}},
			"a b forMain":  {EndpointID: " main "},
			"b":            {EndpointID: "main", Labels: labels{"project": "p10"}},
		} {
			var got []string
			for q.Limit = 1; ; {
				page := must(r.acme.Feed(r.ctx, q))
				if got, q.After = append(got, storedIDs(page.Items)...), page.Next; !page.More {
					break
				}
			}
			assert.Equal(t, want, strings.Join(got, " "))
		}
		_, err := r.Tenant("globex").Feed(r.ctx, delivery.FeedQuery{EndpointID: "main"})
		assert.ErrorIs(t, err, delivery.ErrNotFound)
	})
}

func FuzzAFilterAndALabelAreRefusedByNameOrMatchAsARegularExpressionDoes(f *testing.F) {
	for _, seed := range [][3]string{
		{"project", "p1", "p1"}, {" a", "eu-*-1\n", "eu-west-1"}, {"a", "a*a", "a"}, {"a", "*b*b*", "abcb "}, {"a", "**", "ñ"}, {"*", "", "\xff"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, name, pattern, value string) {
		d := must(delivery.New(memory.New(), delivery.Config{}))
		_, err := d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example/", Filter: filter{name: {pattern}}})
		if err != nil {
			requireInvalid(t, err, "Filter", "")
			return
		}
		receipt, err := d.Enqueue(t.Context(), delivery.Event{Type: "a", Labels: labels{name: value}})
		if err != nil {
			requireInvalid(t, err, "Labels", "")
			return
		}
		accepts := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(pattern)), `\*`, ".*") + "$")
		require.Equal(t, accepts.MatchString(strings.TrimSpace(value)), receipt.Queued == 1)
		found := must(d.FindEvents(t.Context(), delivery.EventQuery{Labels: labels{name: value}})).Items
		require.Len(t, found, 1)
		require.Equal(t, labels{strings.TrimSpace(name): strings.TrimSpace(value)}, found[0].Labels)
	})
}
