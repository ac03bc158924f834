package extra_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/extra"
)

func TestEncodeReplacesTheMembersThatItKnowsAndKeepsTheOthers(t *testing.T) {
	for old, want := range map[string]string{
		``:                             `{"life":2}`,
		`{"life":1,"probes":3}`:        `{"life":2}`,
		`{"probes":3,"future":[1.10]}`: `{"future":[1.10],"life":2}`,
		`{"probes":"damaged"}`:         `{"life":2}`,
		`{"future":`:                   `{"life":2}`,
		`null`:                         `{"life":2}`,
	} {
		assert.Equal(t, want, string(extra.Encode([]byte(old), extra.Endpoint{Generation: 2})), "over %s", old)
	}
}

func TestADefaultRecordTakesNoRoom(t *testing.T) {
	assert.Nil(t, extra.Encode([]byte(`{"permanent":2}`), extra.Delivery{}))
	decoded, err := extra.Decode[extra.Delivery](nil)
	require.NoError(t, err)
	assert.Zero(t, decoded)
}

func requireRoundTrip[T extra.Record](t *testing.T, stored string) {
	t.Helper()
	decoded, err := extra.Decode[T]([]byte(stored))
	require.NoError(t, err)
	require.JSONEq(t, stored, string(extra.Encode(nil, decoded)))
}

func TestEveryStoredMemberKeepsItsName(t *testing.T) {
	const at = `"2026-03-01T12:00:00.000001Z"`
	requireRoundTrip[extra.Endpoint](t, `{"life":1,"contract":"c","event_types":["a"],"description":"d","metadata":{"k":"v"},
		"max_in_flight":2,"rate_limit":0.5,"host_max_in_flight":3,"host_rate_limit":4,"target":{"url":"u"},"key_id":"k","sealed":"AQ==",
		"failing_since":`+at+`,"hold_until":`+at+`,"probes":5,"probe_at":`+at+`,"rate_at":`+at+`}`)
	requireRoundTrip[extra.Credentials](t, `{"url":"u","headers":{"k":"v"},"secret":"s","retiring":[{"secret":"o","until":`+at+`}],"callback_key":"k"}`)
	requireRoundTrip[extra.Delivery](t, `{"life":1,"contract":"c","callback":"AQ==","send_at":`+at+`,"permanent":2,"first_attempt":`+at+`}`)
	requireRoundTrip[extra.Event](t, `{"trace":{"k":"v"}}`)
	requireRoundTrip[extra.Store](t, `{"key_ids":["k"],"prune_after":1}`)
}
