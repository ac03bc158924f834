package admin

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/outhook/outhook/delivery"
)

type route struct {
	method, path string
	level        Level
	status       int
	serve        operation
}

var routes = []route{
	{http.MethodPost, "/v1/webhooks", ReadWrite, http.StatusCreated, createWebhook},
	{http.MethodGet, "/v1/webhooks", ReadOnly, http.StatusOK, listWebhooks},
	{http.MethodGet, "/v1/webhooks/{id}", ReadOnly, http.StatusOK, getWebhook},
	{http.MethodPatch, "/v1/webhooks/{id}", ReadWrite, http.StatusOK, patchWebhook},
	{http.MethodDelete, "/v1/webhooks/{id}", ReadWrite, http.StatusNoContent, deleteWebhook},
	{http.MethodPost, "/v1/webhooks/{id}/pause", ReadWrite, http.StatusOK, update(delivery.EndpointUpdate{Paused: new(true)})},
	{http.MethodPost, "/v1/webhooks/{id}/resume", ReadWrite, http.StatusOK, update(delivery.EndpointUpdate{Paused: new(false)})},
	{http.MethodGet, "/v1/webhooks/{id}/secret", ReadWrite, http.StatusOK, revealSecret},
	{http.MethodPost, "/v1/webhooks/{id}/secret/rotate", ReadWrite, http.StatusOK, rotateSecret},
	{http.MethodPost, "/v1/webhooks/{id}/test", ReadWrite, http.StatusOK, sendTest},
	{http.MethodPost, "/v1/webhooks/{id}/verify", ReadWrite, http.StatusOK, verifyWebhook},
	{http.MethodPost, "/v1/webhooks/{id}/recover", ReadWrite, http.StatusOK, recoverWebhook},
	{http.MethodGet, "/v1/webhooks/{id}/deliveries", ReadOnly, http.StatusOK, listWebhookDeliveries},
	{http.MethodGet, "/v1/webhooks/{id}/attempts", ReadOnly, http.StatusOK, listWebhookAttempts},
	{http.MethodGet, "/v1/webhooks/{id}/stats", ReadOnly, http.StatusOK, getWebhookStats},
	{http.MethodGet, "/v1/deliveries", ReadOnly, http.StatusOK, listDeliveries},
	{http.MethodGet, "/v1/deliveries/{id}", ReadOnly, http.StatusOK, getDelivery},
	{http.MethodGet, "/v1/deliveries/{id}/attempts", ReadOnly, http.StatusOK, listDeliveryAttempts},
	{http.MethodGet, "/v1/deliveries/{id}/body", ReadOnly, http.StatusOK, getDeliveryBody},
	{http.MethodPost, "/v1/deliveries/{id}/retry", ReadWrite, http.StatusAccepted, retryDelivery},
	{http.MethodGet, "/v1/events", ReadOnly, http.StatusOK, listEvents},
	{http.MethodGet, "/v1/events/{id}", ReadOnly, http.StatusOK, getEvent},
	{http.MethodGet, "/v1/event-types", ReadOnly, http.StatusOK, listEventTypes},
	{http.MethodGet, "/v1/contracts", ReadOnly, http.StatusOK, listContracts},
	{http.MethodGet, "/v1/stats", ReadOnly, http.StatusOK, getStats},
	{http.MethodGet, "/v1/changes", ReadOnly, http.StatusOK, listChanges},
	{http.MethodGet, "/v1/usage", ReadOnly, http.StatusOK, listUsage},
	{http.MethodGet, "/v1/openapi.json", ReadOnly, http.StatusOK, getDocument},
}

// parameters has those that a GET may have in its query, by its route's path.
var parameters = map[string][]string{
	"/v1/webhooks":                 {"after", "limit"},
	"/v1/webhooks/{id}/deliveries": {"status", "event_id", "event_type", "since", "updated_since", "order", "after", "limit"},
	"/v1/webhooks/{id}/attempts":   {"order", "after", "limit"},
	"/v1/deliveries":               {"webhook_id", "status", "event_id", "event_type", "since", "updated_since", "order", "after", "limit"},
	"/v1/deliveries/{id}/attempts": {"order", "after", "limit"},
	"/v1/changes":                  {"webhook_id", "after", "limit"},
	"/v1/usage":                    {"since", "until", "after", "limit"},
	"/v1/events":                   {"type", "label", "webhook_id", "since", "until", "after", "limit"},
}

func (rt route) parameters() []string {
	if rt.method != http.MethodGet {
		return nil
	}
	return parameters[rt.path]
}

// findRoute returns r's route, if it has one, and the methods that its path
// allows. A ServeMux of our own would not do: its redirects lose the prefix.
//
// A path that is no route as it stands may still have its prefix. Only segments
// that the host's mux has matched are taken for that, one at a time.
func findRoute(r *http.Request) (found route, id string, allowed []string) {
	path := segments(r.URL.EscapedPath())
	for i := range path {
		path[i], _ = url.PathUnescape(path[i]) // EscapedPath has only valid escapes
	}
	_, pattern, _ := strings.Cut(r.Pattern, "/") // without its method and host
	for mount := segments(pattern); ; path, mount = path[1:], mount[1:] {
		for _, rt := range routes {
			if pathID, ok := rt.match(path); ok {
				allowed = append(allowed, rt.method)
				if rt.method == r.Method || rt.method == http.MethodGet && r.Method == http.MethodHead {
					found, id = rt, pathID
				}
			}
		}
		if len(allowed) > 0 || len(path) == 0 || len(mount) == 0 || path[0] != matched(r, mount[0]) {
			return found, id, allowed
		}
	}
}

// matched returns the text that a segment of r.Pattern stands for.
func matched(r *http.Request, segment string) string {
	if name, ok := strings.CutPrefix(segment, "{"); ok {
		return r.PathValue(strings.TrimSuffix(name, "}"))
	}
	text, _ := url.PathUnescape(segment)
	return text
}

func segments(path string) []string { return strings.Split(strings.Trim(path, "/"), "/") }

func (rt route) match(path []string) (id string, ok bool) {
	want := segments(rt.path)
	if len(path) != len(want) {
		return "", false
	}
	for i, segment := range want {
		if segment == "{id}" {
			id = path[i]
		} else if segment != path[i] {
			return "", false
		}
	}
	return id, true
}
