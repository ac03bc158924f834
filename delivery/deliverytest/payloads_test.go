package deliverytest_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store/memory"
)

var eventTypes = []delivery.EventType{
	{Name: "invoice.paid", Schema: json.RawMessage(`{"type":"object","properties":{"cents":{"type":"integer"}},"required":["cents"]}`)},
	{Name: "user.created"},
}

type reports []string

func (r *reports) Error(args ...any) { *r = append(*r, fmt.Sprint(args...)) }

func TestPayloadsMatchTheCatalogue(t *testing.T) {
	d, err := delivery.New(memory.New(), deliverytest.CheckPayloads(t, delivery.Config{EventTypes: eventTypes}))
	require.NoError(t, err)

	_, err = d.EnqueueBatch(t.Context(), []delivery.Event{
		{Type: "invoice.paid", Data: map[string]int{"cents": 1}},
		{Type: "invoice.paid", Data: []byte(`{"cents":1}`)},
		{Type: "invoice.paid", Body: []byte("<invoice/>"), ContentType: "application/xml"},
		{Type: "user.created", Data: "anything"},
	})
	require.NoError(t, err)
}

func TestAPayloadThatBreaksItsSchemaIsReportedAndStored(t *testing.T) {
	var failed reports
	d, err := delivery.New(memory.New(), deliverytest.CheckPayloads(&failed, delivery.Config{EventTypes: eventTypes}))
	require.NoError(t, err)

	_, err = d.EnqueueBatch(t.Context(), []delivery.Event{
		{Type: "invoice.paid", Data: map[string]int{"cents": 1}},
		{ID: "bad", Type: " invoice.paid", Data: json.RawMessage(`{"cents":"42"}`)},
	})
	require.NoError(t, err)
	_, err = d.Enqueue(t.Context(), delivery.Event{ID: "has.stop", Type: "invoice.paid"})
	require.Error(t, err, "its caller hears of a refused event, so it is not reported")

	require.Len(t, failed, 1)
	assert.Regexp(t, `event bad does not match .*invoice.paid.*/cents`, failed[0])
	_, err = d.Tenant("").Event(t.Context(), "bad")
	assert.NoError(t, err)
}

func TestACatalogueThatCanCheckNothingIsReported(t *testing.T) {
	var failed reports
	deliverytest.CheckPayloads(&failed, delivery.Config{})
	deliverytest.CheckPayloads(&failed, delivery.Config{EventTypes: []delivery.EventType{{Name: "a", Schema: []byte(`{"$ref":"#/$defs/gone"}`)}}})
	require.Len(t, failed, 2)
	assert.Contains(t, failed[0], "set Config.EventTypes")
	assert.Contains(t, failed[1], `the schema of "a" cannot be used`)
}
