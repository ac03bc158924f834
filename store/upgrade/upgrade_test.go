package upgrade_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/upgrade"
)

var year9000 = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAnEndpointsRecordIsSplit(t *testing.T) {
	const notices = `{"waiting_notices":[{"number":1,"kind":"disabled","at":"2026-01-02T03:04:05.1234567+01:00"}],"last":1}`
	e := upgrade.Endpoint(store.Endpoint{
		DisabledReason: "the receiver answered 410",
		Activity:       store.Activity{Failures: 3, NotBefore: year9000},
		Extra: []byte(`{"life":9007199254740993,"target":{"url":"https://a.example"},"blocked_for":"an earlier block","requires":["filter"],` +
			`"notices":` + notices + `,"probes":2,"hold_until":"2026-01-02T00:00:00Z"}`),
	})
	assert.Equal(t, store.Endpoint{
		DisabledReason: "the receiver answered 410", DisabledCause: store.CauseStatus,
		Extra: []byte(`{"life":9007199254740993,"target":{"url":"https://a.example"}}`),
		Activity: store.Activity{
			Failures: 3, TroubledUntil: year9000,
			Pace:    []byte(`{"hold_until":"2026-01-02T00:00:00Z","last_status":410,"probes":2}`),
			Notices: []byte(notices), NoticeAt: time.Date(2026, 1, 2, 2, 4, 5, 123456000, time.UTC),
		},
	}, e)
}

func TestNoticesAreDueWhenTheirLeaseEnds(t *testing.T) {
	due := func(notices string) time.Time {
		return upgrade.Endpoint(store.Endpoint{Extra: []byte(`{"notices":` + notices + `}`)}).NoticeAt
	}
	assert.Equal(t, time.Date(2026, 1, 3, 0, 0, 0, 0, time.UTC), due(`{"waiting_notices":[{"at":"2026-01-02T00:00:00Z"}],"lease_end":"2026-01-03T00:00:00Z"}`))
	assert.Zero(t, due(`{"last":4,"lease_end":"2026-01-03T00:00:00Z"}`))
}

func TestWhyAnEndpointIsDisabled(t *testing.T) {
	for reason, want := range map[string]store.Cause{
		"":                                    "",
		"12 consecutive failures over 2h0m0s": store.CauseFailures,
		"the receiver answered 404":           store.CauseStatus,
		"the receiver answered 451":           store.CauseBlocked,
		"turned off by its owner":             store.CauseOwner,
		"anything else":                       store.CauseOwner,
	} {
		e := upgrade.Endpoint(store.Endpoint{DisabledReason: reason, Extra: []byte(`{"blocked_for":"the receiver answered 451"}`)})
		assert.Equal(t, want, e.DisabledCause, reason)
		assert.Equal(t, want != "" && want != store.CauseOwner, e.TroubledUntil.Equal(year9000), reason)
		assert.Nil(t, e.Extra)
	}
}

func TestLabelsLeaveAnEventsRecord(t *testing.T) {
	e := upgrade.Event(store.Event{Extra: []byte(`{"trace":{"a":"b"},"labels":{"z":"1","a":"2"},"endpoint_id":"e"}`)})
	assert.Equal(t, []store.Label{{Name: "a", Value: "2"}, {Name: "z", Value: "1"}}, e.Labels)
	assert.JSONEq(t, `{"trace":{"a":"b"},"endpoint_id":"e","early":true}`, string(e.Extra))
	assert.JSONEq(t, `{"early":true}`, string(upgrade.Event(store.Event{}).Extra))
}

func TestWhyADeliveryFailed(t *testing.T) {
	for _, c := range []struct {
		status int
		text   string
		want   store.Cause
	}{
		{200, "", ""},
		{302, "the receiver answered 302 Found", store.CauseStatus},
		{504, "gave up after 3 attempts: the receiver answered 504 Gateway Timeout", store.CauseStatus},
		{500, "endpoint deleted", store.CauseDeleted},
		{0, "dial tcp: lookup a.example: i/o timeout", store.CauseLookup},
		{0, "dial tcp 192.0.2.1:443: connect: connection refused", store.CauseRefused},
		{0, "the lease ran out before a result was saved", store.CauseInterrupted},
		{0, "something new", store.CauseOther},
	} {
		assert.Equal(t, c.want, upgrade.Delivery(store.Delivery{LastStatus: c.status, LastError: c.text}).LastCause, c.text)
		assert.Equal(t, c.want, upgrade.Attempt(store.Attempt{Status: c.status, Error: c.text}).Cause, c.text)
	}
}

func TestOnlyADeliveryInFlightKeepsItsLease(t *testing.T) {
	assert.Equal(t, store.Delivery{Status: store.StatusInFlight, Lease: 7, Extra: []byte(`{"life":3}`)},
		upgrade.Delivery(store.Delivery{Status: store.StatusInFlight, Lease: 7, Extra: []byte(`{"life":3,"requires":["x"]}`)}))
	assert.Zero(t, upgrade.Delivery(store.Delivery{Status: store.StatusDead, Lease: 7}).Lease)
}

func TestMadeUpTenantsBecomeRecords(t *testing.T) {
	value := []byte(`{"calls":[]}`)
	for id, want := range map[string]store.Record{
		"\x01creations/abc": {Name: "tenant/abc/creations", Value: value},
		"\x01activity":      {Name: "activity", Value: value},
		"\x01forms/abc":     {},
	} {
		_, record, ok := upgrade.Tenant(id, store.Settings{Extra: value})
		assert.False(t, ok)
		assert.Equal(t, want, record)
	}
	settings, _, ok := upgrade.Tenant("acme", store.Settings{Suspended: true, Extra: []byte(`{"plan":"gold","requires":["plans"]}`)})
	assert.True(t, ok)
	assert.Equal(t, store.Settings{Suspended: true, Extra: []byte(`{"plan":"gold"}`)}, settings)

	assert.Equal(t, store.Record{Name: "keys", Value: []byte(`{"key_ids":["k"]}`)}, upgrade.StoreWide(store.Settings{Extra: []byte(`{"key_ids":["k"],"prune_after":9}`)}))
	assert.Nil(t, upgrade.StoreWide(store.Settings{Extra: []byte(`{"prune_after":9}`)}).Value)
}

func TestADamagedRecordIsCarriedOver(t *testing.T) {
	for _, text := range []string{`{"requires":`, `["requires"]`, `null`} {
		damaged := []byte(text)
		assert.Equal(t, damaged, upgrade.Endpoint(store.Endpoint{Extra: damaged}).Extra)
		assert.Equal(t, damaged, upgrade.Event(store.Event{Extra: damaged}).Extra)
		assert.Equal(t, damaged, upgrade.Delivery(store.Delivery{Extra: damaged}).Extra)
		assert.Equal(t, damaged, upgrade.StoreWide(store.Settings{Extra: damaged}).Value)
	}
	labels := []byte(`{"labels":[1]}`)
	assert.Equal(t, labels, upgrade.Event(store.Event{Extra: labels}).Extra)
}
