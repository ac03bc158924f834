package record_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const credentials = `"target":{"url":"https://acme.example"}`

// heavyTenant has as many endpoints as a customer may, each with as many event types.
func heavyTenant() []store.Endpoint {
	var types []string
	for i := range 1000 {
		types = append(types, fmt.Sprintf(`"%0250d.*"`, i))
	}
	raw := `{"event_types":[` + strings.Join(types, ",") + `],` + credentials + `}`
	var endpoints []store.Endpoint
	for i := range 50 {
		endpoints = append(endpoints, store.Endpoint{Tenant: "heavy", ID: fmt.Sprint(i), Extra: []byte(raw)})
	}
	return endpoints
}

func TestAHeavyTenantStaysCachedAndSoDoTheOthers(t *testing.T) {
	records := record.NewEndpoints(nil, nil, nil)
	all := append(heavyTenant(), store.Endpoint{Tenant: "light", Extra: []byte("{" + credentials + "}")})
	route := func() {
		for i := range all {
			assert.Equal(t, all[i].Tenant == "light", records.Read(&all[i]).Subscribes("invoice.paid", nil))
		}
	}
	route()
	first := records.Read(&all[50])
	assert.Less(t, testing.AllocsPerRun(2, route), float64(len(all)), "nothing is decoded again")
	assert.Same(t, first, records.Read(&all[50]))
}

func TestTheCacheAgreesWithAFreshDecodingWhateverChanges(t *testing.T) {
	stored := []string{
		"{" + credentials + "}",
		"{" + credentials + `,"unverified":true}`,
		"{" + credentials + `,"version":"x"}`,
		" {" + credentials + "} ",
		"{" + credentials,
		"{}", "",
	}
	for _, before := range stored {
		for _, after := range stored {
			records, e := record.NewEndpoints(nil, nil, nil), store.Endpoint{Extra: []byte(before)}
			records.Read(&e)
			e.Extra = []byte(after)
			cached, fresh := records.Read(&e), records.Decode(&e)
			require.Equal(t, fresh.Setup, cached.Setup, "%s, then %s", before, after)
			require.Equal(t, fresh.Err, cached.Err)
		}
	}
}

func TestRoutingForAWideTenantFollowsTheVersionOfItsEndpoints(t *testing.T) {
	records, r := record.NewEndpoints(nil, nil, nil), store.Routing{Version: 1}
	for i := range 100 {
		r.Endpoints = append(r.Endpoints, store.Endpoint{ID: fmt.Sprint(i), Extra: fmt.Appendf(nil, `{"event_types":["t%d"],%s}`, i, credentials)})
	}
	subscribers := func() (ids []string) {
		for e := range records.Subscribers(&store.Event{Type: "t7"}, &r) {
			ids = append(ids, e.ID)
		}
		return ids
	}
	assert.Equal(t, []string{"7"}, subscribers())
	r.Endpoints[9].Extra = []byte("{" + credentials + "}")
	assert.Equal(t, []string{"7"}, subscribers(), "the others are not read again")
	r.Version = 2
	assert.Equal(t, []string{"7", "9"}, subscribers())
}
