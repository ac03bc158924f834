package admin

import (
	"context"
	_ "embed"
	"encoding/json"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/web"
)

// The routes here describe what the sender offers. Each list is one page.

//go:embed openapi.json
var document []byte

func getDocument(context.Context, call) ([]byte, error) { return document, nil }

func listEventTypes(_ context.Context, c call) ([]byte, error) {
	var encode encoder[delivery.EventType] = func(t delivery.EventType) ([]byte, error) {
		return json.Marshal(struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			Schema      json.RawMessage `json:"schema,omitempty"`
			Example     json.RawMessage `json:"example,omitempty"`
		}{t.Name, t.Description, t.Schema, t.Example})
	}
	return encode.list(delivery.Page[delivery.EventType]{Items: c.gate.Catalogue()}, nil)
}

func listContracts(_ context.Context, c call) ([]byte, error) {
	var encode encoder[web.Contract] = func(offered web.Contract) ([]byte, error) {
		return json.Marshal(struct {
			Name        string `json:"name"`
			Description string `json:"description"`
			Default     bool   `json:"default"`
		}{offered.Name, offered.Description, offered.Name == c.DefaultContract})
	}
	return encode.list(delivery.Page[web.Contract]{Items: c.gate.Contracts()}, nil)
}
