package admin

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/svixapi"
	"github.com/outhook/outhook/delivery/internal/web"
)

// A poll is a request for a pull endpoint's messages, in the form of Svix's poller. Its bearer
// token is the endpoint's secret, so it goes past Authorize and opens no other route.
type poll struct {
	tenant, endpointID string
	// consumer is empty for one of Svix's routes that name none, or that seek.
	consumer string
}

// pollerPath matches under any prefix, since Svix's SDKs put /api before /v1.
var pollerPath = regexp.MustCompile(`/v1/app/([^/]*)/poller/([^/]+)(?:/consumer/([^/]+)/?|/.*)?$`)

func findPoll(r *http.Request) (poll, bool) {
	parts := pollerPath.FindStringSubmatch("/" + r.URL.EscapedPath()) // StripPrefix may have taken the slash
	if parts == nil {
		return poll{}, false
	}
	for i := range parts {
		parts[i], _ = url.PathUnescape(parts[i]) // EscapedPath has only valid escapes
	}
	return poll{tenant: parts[1], endpointID: parts[2], consumer: strings.TrimSpace(parts[3])}, true
}

var (
	errWrongToken = svixapi.Unauthorized("Give the pull endpoint's secret as the bearer token.")
	errNoPoller   = svixapi.NotFound("Only GET /api/v1/app/{app_id}/poller/{sink_id}/consumer/{consumer_id} is served.")
)

func (h handler) servePoll(w http.ResponseWriter, r *http.Request, p poll) {
	body, err := p.answer(r, h.d.Tenant(p.tenant))
	if err != nil {
		svixapi.Refuse(w, r, h.gate.Logger, inPollersTerms(err))
		return
	}
	svixapi.Answer(w, http.StatusOK, body)
}

func (p poll) answer(r *http.Request, tenant *delivery.Tenant) ([]byte, error) {
	if r.Method != http.MethodGet || p.consumer == "" {
		return nil, errNoPoller
	}
	if err := tenant.CheckPullToken(r.Context(), p.endpointID, web.Bearer(r)); err != nil {
		return nil, err
	}
	query, err := svixapi.Query(r, "limit", "iterator")
	if err != nil {
		return nil, err
	}
	limit, err := strconv.Atoi(cmp.Or(strings.TrimSpace(query.Get("limit")), "100"))
	if err != nil || limit < 1 {
		return nil, svixapi.Invalid("limit", "must be a whole number from 1 to 1000")
	}
	pulled, err := tenant.Pull(r.Context(), delivery.PullRequest{EndpointID: p.endpointID, Consumer: p.consumer, Ack: query.Get("iterator"), Limit: limit})
	if err != nil {
		return nil, err
	}
	page := svixapi.Page{Iterator: pulled.Next, Done: !pulled.More}
	for i := range pulled.Messages {
		page.Messages = append(page.Messages, polled(&pulled.Messages[i]))
	}
	return page.Encode()
}

func polled(pulled *delivery.PulledMessage) svixapi.Message {
	m := svixapi.Message{ID: pulled.EventID, EventType: pulled.Type, Timestamp: pulled.OccurredAt, Body: pulled.Body, Headers: map[string]string{}}
	for name, values := range pulled.Header {
		m.Headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	for name, values := range pulled.Labels {
		m.AddLabel(name, values)
	}
	return m
}

func inPollersTerms(err error) error {
	bad, isInput := errors.AsType[*delivery.InputError](err)
	switch {
	case errors.Is(err, delivery.ErrNotFound):
		return errWrongToken
	case errors.Is(err, delivery.ErrConflict):
		return svixapi.Conflict("This endpoint has a consumer of another name, and two would each get only some of its messages. " +
			"Use that name, or rotate the secret to choose another.")
	case errors.Is(err, delivery.ErrDisabled):
		return svixapi.Conflict("This endpoint is disabled, or its account is suspended.")
	case isInput && bad.Field == "Ack":
		return svixapi.Invalid("iterator", "is not from this endpoint; pass that of an earlier answer, or none")
	case isInput && (bad.Field == "Limit" || bad.Field == "Consumer"):
		return svixapi.Invalid(strings.ToLower(bad.Field), bad.Reason)
	}
	return err
}
