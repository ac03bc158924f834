package interop

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-oauth2/oauth2/v4/manage"
	"github.com/go-oauth2/oauth2/v4/models"
	"github.com/go-oauth2/oauth2/v4/server"
	oauthstore "github.com/go-oauth2/oauth2/v4/store"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/sqlite"
)

// A provider is a token server, and a receiver that wants its tokens. The
// library go-oauth2 issues and checks them.
type provider struct {
	url               string
	manager           *manage.Manager
	issued, delivered atomic.Int64
	latest            atomic.Pointer[string]
}

func startProvider(t *testing.T, clientInfo server.ClientInfoHandler) *provider {
	p := &provider{manager: manage.NewDefaultManager()}
	p.manager.MustTokenStorage(oauthstore.NewMemoryTokenStore())
	clients := oauthstore.NewClientStore()
	require.NoError(t, clients.Set("outhook", &models.Client{ID: "outhook", Secret: "client-secret"}))
	p.manager.MapClientStorage(clients)
	oauth := server.NewDefaultServer(p.manager)
	oauth.SetClientInfoHandler(clientInfo)

	mux := http.NewServeMux()
	mux.HandleFunc("/token", func(w http.ResponseWriter, req *http.Request) {
		reply := httptest.NewRecorder()
		assert.NoError(t, oauth.HandleTokenRequest(reply, req))
		if reply.Code == http.StatusOK {
			p.issued.Add(1)
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	mux.HandleFunc("/hook", func(w http.ResponseWriter, req *http.Request) {
		token, err := oauth.ValidationBearerToken(req)
		if err != nil || token.GetScope() != "hooks:write audit" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		p.latest.Store(new(token.GetAccess()))
		p.delivered.Add(1)
	})
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	p.url = s.URL
	return p
}

func (p *provider) spec() delivery.EndpointSpec {
	return delivery.EndpointSpec{URL: p.url + "/hook", OAuth2: delivery.OAuth2{
		TokenURL: p.url + "/token", ClientID: "outhook", ClientSecret: "client-secret", Scopes: []string{"hooks:write", "audit"},
	}}
}

func enqueueMany(t *testing.T, d *delivery.Dispatcher, tenant string, n int) {
	for range n {
		_, err := d.Enqueue(t.Context(), delivery.Event{Tenant: tenant, Type: "a", Data: 1})
		require.NoError(t, err)
	}
}

func TestABacklogNeedsOneTokenAndARevokedTokenCostsNoAttempt(t *testing.T) {
	for name, clientInfo := range map[string]server.ClientInfoHandler{"Basic": server.ClientBasicHandler, "form": server.ClientFormHandler} {
		t.Run(name, func(t *testing.T) {
			p, d := startProvider(t, clientInfo), newDispatcher(t, memory.New(), delivery.Contract{})
			e := create(t, d.Tenant(""), p.spec())
			for round := 1; round <= 2; round++ {
				enqueueMany(t, d, "", 100)
				_, err := d.RunOnce(t.Context())
				require.NoError(t, err)
				require.EqualValues(t, 100*round, p.delivered.Load())
				assert.EqualValues(t, round, p.issued.Load())
				require.NoError(t, p.manager.RemoveAccessToken(t.Context(), *p.latest.Load()))
			}
			attempts, err := d.Tenant("").Attempts(t.Context(), delivery.AttemptQuery{EndpointID: e.ID, Limit: 1000})
			require.NoError(t, err)
			assert.Len(t, attempts.Items, 200)
		})
	}
}

func TestAWrongClientSecretIsNamedByTheServersErrorCode(t *testing.T) {
	p, d := startProvider(t, server.ClientBasicHandler), newDispatcher(t, memory.New(), delivery.Contract{})
	spec := p.spec()
	spec.OAuth2.ClientSecret = "another-secret"
	create(t, d.Tenant(""), spec)
	assert.Contains(t, deliver(t, d, delivery.Event{Type: "a", Data: 1}).Error, "invalid_client")
	stats, err := d.Stats(t.Context())
	require.NoError(t, err)
	assert.Equal(t, delivery.Stats{Backlog: delivery.Backlog{Pending: 1}}, stats)
}

func TestATokenServerThatHangsOrFloodsHurtsOnlyItsEndpoint(t *testing.T) {
	p := startProvider(t, server.ClientBasicHandler)
	d := newDispatcher(t, memory.New(), delivery.Contract{Timeout: time.Hour})
	var hanging atomic.Int64
	bad := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if req.URL.Path == "/hangs" {
			hanging.Add(1)
			<-req.Context().Done()
		}
		for req.Context().Err() == nil {
			_, _ = io.WriteString(w, strings.Repeat(" ", 4096))
		}
	}))
	defer bad.Close()
	defer bad.CloseClientConnections()
	for id, tokenURL := range map[string]string{"hangs": bad.URL + "/hangs", "floods": bad.URL + "/floods", "healthy": p.url + "/token"} {
		spec := p.spec()
		spec.ID, spec.OAuth2.TokenURL = id, tokenURL
		create(t, d.Tenant(""), spec)
	}
	enqueueMany(t, d, "", 50)

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	var flooded delivery.Page[delivery.Attempt]
	assert.Eventually(t, func() bool {
		flooded, _ = d.Tenant("").Attempts(t.Context(), delivery.AttemptQuery{EndpointID: "floods"})
		return p.delivered.Load() == 50 && hanging.Load() > 0 && len(flooded.Items) > 0
	}, time.Minute, 10*time.Millisecond)
	assert.EqualValues(t, 1, hanging.Load(), "one fetch serves all of the endpoint's requests")
	stop()
	bad.CloseClientConnections()
	require.NoError(t, <-stopped)
	require.NotEmpty(t, flooded.Items)
	assert.Contains(t, flooded.Items[0].Error, "64 KiB")
}

func TestWithEncryptionOnNoCredentialIsInTheDatabaseFile(t *testing.T) {
	p, pair, path := startProvider(t, server.ClientBasicHandler), testcert.New(t, "client"), filepath.Join(t.TempDir(), "webhooks.db")
	st, err := sqlite.Open(t.Context(), path, sqlite.Config{})
	require.NoError(t, err)
	d, err := delivery.New(st, deliverytest.AllowLoopback(delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}}))
	require.NoError(t, err)
	spec := p.spec()
	spec.Description = "not encrypted"
	create(t, d.Tenant("never sent to"), delivery.EndpointSpec{
		URL: "https://acme.example", TLS: delivery.EndpointTLS{Certificate: pair.Certificate, Key: signing.Secret(pair.Key)},
	})
	create(t, d.Tenant(""), spec)
	require.Empty(t, deliver(t, d, delivery.Event{Type: "a", Data: 1}).Error)
	require.NoError(t, st.Close())

	file, err := os.ReadFile(path)
	require.NoError(t, err)
	require.True(t, bytes.Contains(file, []byte(spec.Description)))
	for _, credential := range []string{spec.OAuth2.ClientSecret.Reveal(), *p.latest.Load(), strings.Split(pair.Key, "\n")[2]} {
		assert.False(t, bytes.Contains(file, []byte(credential)))
	}
}

// startAuth0Lookalike serves tokens as Auth0 documents it: only for an audience. Its
// receiver is a gateway that answers 403 to every token but the one numbered live.
func startAuth0Lookalike(t *testing.T, live *atomic.Int64) (spec delivery.EndpointSpec, issued *atomic.Int64) {
	const audience = "https://api.acme.example/"
	issued = new(atomic.Int64)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path == "/hook":
			if req.Header.Get("Authorization") != fmt.Sprint("Bearer token-", live.Load()) {
				http.Error(w, "not a token for "+audience+".", http.StatusForbidden)
			}
		case req.PostFormValue("audience") != audience:
			http.Error(w, `{"error":"access_denied"}`, http.StatusForbidden)
		default:
			_, _ = fmt.Fprintf(w, `{"access_token":"token-%d","expires_in":86400.0,"token_type":"Bearer"}`, issued.Add(1))
		}
	}))
	t.Cleanup(s.Close)
	return delivery.EndpointSpec{URL: s.URL + "/hook", OAuth2: delivery.OAuth2{
		TokenURL: s.URL + "/oauth/token", ClientID: "id", ClientSecret: "secret", Params: map[string]string{"audience": audience},
	}}, issued
}

func TestATokenForAnAudienceIsRenewedOn403UntilThatStopsHelping(t *testing.T) {
	var live atomic.Int64
	spec, issued := startAuth0Lookalike(t, &live)
	d := newDispatcher(t, memory.New(), delivery.Contract{Probe: delivery.ProbeRule{Never: true}})
	create(t, d.Tenant(""), spec)
	for range 3 {
		live.Add(1)
		require.Empty(t, deliver(t, d, delivery.Event{Type: "a", Data: 1}).Error)
	}

	live.Store(0)
	for range 20 {
		got := deliver(t, d, delivery.Event{Type: "a", Data: 1})
		require.Equal(t, "not a token for [redacted].\n", string(got.Response))
	}
	assert.LessOrEqual(t, issued.Load(), int64(5))
}
