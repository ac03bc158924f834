// Package ingest lets services in other languages enqueue events over HTTP. It speaks
// the routes of Svix's API that a sending service uses, so Svix's SDKs are its clients.
package ingest

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/svixapi"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

const minKeyBytes = 16

// Config adjusts the handler. It needs Keys.
type Config struct {
	// Keys are the bearer tokens that let a request in, each random text of at least 16
	// characters. A key sends and reads the events of every tenant, so it is for your own
	// services and never for a customer. List two while you replace one.
	Keys []signing.Secret
	// Logger gets the errors that clients see only as 503. It defaults to [slog.Default].
	Logger *slog.Logger
}

// NewHandler checks cfg and returns the API. Its routes begin with /api/v1/, and it may
// be mounted under any prefix.
func NewHandler(d *delivery.Dispatcher, cfg Config) (http.Handler, error) {
	if d == nil {
		return nil, errors.New("ingest: the dispatcher is nil")
	}
	if len(cfg.Keys) == 0 {
		return nil, errors.New("ingest: Config.Keys is empty; make a key with signing.NewSecret")
	}
	h := &handler{d: d, logger: cmp.Or(cfg.Logger, slog.Default())}
	for i, secret := range cfg.Keys {
		key := strings.TrimSpace(secret.Reveal())
		if len(key) < minKeyBytes {
			return nil, fmt.Errorf("ingest: Config.Keys[%d] has %d characters, and needs %d; make a key with signing.NewSecret", i, len(key), minKeyBytes)
		}
		h.keys = append(h.keys, sha256.Sum256([]byte(key)))
	}
	return h, nil
}

type handler struct {
	d      *delivery.Dispatcher
	logger *slog.Logger
	// keys are digests, so that comparing takes the same time whatever their length.
	keys [][sha256.Size]byte
}

var (
	errWrongKey = svixapi.Unauthorized("Give one of this server's keys as the bearer token.")
	errNoRoute  = svixapi.NotFound("This server has only POST /api/v1/app, POST /api/v1/app/{app_id}/msg and GET /api/v1/app/{app_id}/msg/{msg_id}.")
)

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body, err := h.serve(r)
	if err != nil {
		svixapi.Refuse(w, r, h.logger, inClientsTerms(err))
		return
	}
	svixapi.Answer(w, status, body)
}

func (h *handler) serve(r *http.Request) (status int, body []byte, err error) {
	if !h.admits(web.Bearer(r)) {
		return 0, nil, errWrongKey
	}
	switch path := pathOf(r); {
	case len(path) == 0 || path[0] != "app":
	case r.Method == http.MethodPost && len(path) == 1:
		body, err = createApplication(h.d, r)
		return http.StatusOK, body, err
	case len(path) < 3 || path[1] == "" || path[2] != "msg":
	case r.Method == http.MethodPost && len(path) == 3:
		body, err = h.createMessage(r, path[1])
		return http.StatusAccepted, body, err
	case r.Method == http.MethodGet && len(path) == 4:
		body, err = h.getMessage(r, path[1], path[3])
		return http.StatusOK, body, err
	}
	return 0, nil, errNoRoute
}

func (h *handler) admits(token string) bool {
	given, matches := sha256.Sum256([]byte(token)), 0
	for _, key := range h.keys {
		matches += subtle.ConstantTimeCompare(key[:], given[:])
	}
	return matches > 0
}

// pathOf returns the segments that follow /api/v1/. Older SDKs end a path with a slash.
func pathOf(r *http.Request) []string {
	_, route, found := strings.Cut(r.URL.EscapedPath(), "/api/v1/")
	if !found {
		return nil
	}
	path := strings.Split(strings.TrimSuffix(route, "/"), "/")
	for i := range path {
		path[i], _ = url.PathUnescape(path[i]) // EscapedPath has only valid escapes
	}
	return path
}

// clientsFields has the API's names for the fields of an event.
var clientsFields = map[string]string{
	"Tenant": "app_id", "Type": "eventType", "Data": "payload", "IdempotencyKey": "eventId", "Labels": "channels or tags", "SendAt": "deliverAt",
}

func inClientsTerms(err error) error {
	if bad, ok := errors.AsType[*delivery.InputError](err); ok && clientsFields[bad.Field] != "" {
		return svixapi.Invalid(clientsFields[bad.Field], bad.Reason)
	}
	return err
}
