package deliverytest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/schemacheck"
)

// A Reporter is told of a failed check. A [*testing.T] is one.
type Reporter interface {
	Error(args ...any)
}

// CheckPayloads returns cfg with a hook that checks the Data of each enqueued event
// against its type's schema in cfg.EventTypes, and fails t for one that does not match.
// The event is stored all the same, as it would be in production. Events with a raw
// Body, and types without a schema, are not checked.
//
// It fails t at once if cfg has no catalogue, or has a schema that cannot be used.
func CheckPayloads(t Reporter, cfg delivery.Config) delivery.Config {
	if len(cfg.EventTypes) == 0 {
		t.Error("deliverytest: there is nothing to check payloads against; set Config.EventTypes before calling CheckPayloads")
	}
	schemas := map[string]schemacheck.Schema{}
	for _, eventType := range cfg.EventTypes {
		if len(eventType.Schema) == 0 {
			continue
		}
		if schema, err := schemacheck.Compile(eventType.Schema); err != nil {
			t.Error(fmt.Sprintf("deliverytest: the schema of %q cannot be used: %v", eventType.Name, err))
		} else {
			schemas[strings.TrimSpace(eventType.Name)] = schema
		}
	}
	cfg.Hooks = append(slices.Clip(cfg.Hooks), delivery.Hooks{
		StartEnqueue: func(_ context.Context, events []delivery.Event) (map[string]string, func([]delivery.Receipt, error)) {
			return nil, func(receipts []delivery.Receipt, _ error) {
				for i, receipt := range receipts { // there are none if the events were refused
					if err := checkPayload(schemas, &events[i]); err != nil {
						t.Error(fmt.Sprintf("deliverytest: the data of event %s does not match the schema of %q: %v", receipt.EventID, events[i].Type, err))
					}
				}
			}
		},
	})
	return cfg
}

func checkPayload(schemas map[string]schemacheck.Schema, e *delivery.Event) error {
	schema, known := schemas[strings.TrimSpace(e.Type)]
	if !known || strings.TrimSpace(e.ContentType) != "" {
		return nil
	}
	data, err := schemacheck.Encode(e.Data)
	if err != nil {
		return err
	}
	return schema.Check(data)
}
