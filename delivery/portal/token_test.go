package portal

import (
	"bytes"
	"html"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

const (
	oldKey = signing.Secret("the old key, which has 32 bytes..")
	newKey = signing.Secret("the new key, which has 32 bytes..")
)

func issue(t *testing.T, key signing.Secret, access Access) string {
	t.Helper()
	token, err := NewToken(key, access, time.Hour)
	require.NoError(t, err)
	return token
}

func TestATokenOpensThePortalUntilItExpiresOrItsKeyIsRetired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		s := newSite(t, Config{TokenKeys: []signing.Secret{newKey, oldKey}, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		retired := newSite(t, Config{TokenKeys: []signing.Secret{newKey}})
		token := issue(t, oldKey, Access{Tenant: "acme", Level: ReadWrite})
		open := func(s site, status int, token string) string {
			return s.shown(status, s.send("", "GET", s.at("endpoint", "")+"&token="+url.QueryEscape(token), nil))
		}

		for _, m := range references.FindAllStringSubmatch(open(s, http.StatusOK, " "+token+"\n"), -1) {
			if to := html.UnescapeString(m[1]); !strings.HasPrefix(to, "#") {
				assert.Equal(t, 1, strings.Count(to, token), to)
			}
		}
		rec := s.send("", "POST", s.at("endpoint", "pause")+"&token="+token, nil)
		assert.Contains(t, s.shown(http.StatusOK, s.send("", "GET", rec.Header().Get("Location"), nil)), "Endpoint paused.")
		assert.Equal(t, "strict-origin", rec.Header().Get("Referrer-Policy"))
		assert.Empty(t, rec.Header().Get("Set-Cookie"))

		claims, _, _ := strings.Cut(issue(t, oldKey, Access{Tenant: "globex", Level: ReadWrite}), ".")
		_, mac, _ := strings.Cut(token, ".")
		assert.Contains(t, open(s, http.StatusUnauthorized, claims+"."+mac), "This link is not valid")
		assert.Contains(t, open(retired, http.StatusUnauthorized, token), "This link is not valid")
		assert.NotContains(t, open(s, http.StatusOK, issue(t, newKey, Access{Tenant: "acme", Level: ReadOnly})), `method="post"`)
		time.Sleep(time.Hour)
		assert.Contains(t, open(s, http.StatusUnauthorized, token), "This link has expired")
		assert.NotContains(t, log.String(), token)
	})
}

func TestATokenThatShouldNotExistIsRefused(t *testing.T) {
	access := Access{Tenant: "acme", Level: ReadOnly}
	_, err := NewToken(newKey, access, 25*time.Hour)
	assert.ErrorContains(t, err, "24 hours at most")
	_, err = NewToken(newKey, access, 3600)
	assert.ErrorContains(t, err, "the lifetime is 3.6µs")
	_, err = NewToken(newKey, Access{Level: ReadOnly, Actor: "two\nlines"}, time.Hour)
	assert.ErrorContains(t, err, "Access.Actor")
	_, err = NewToken("short", access, time.Hour)
	assert.ErrorContains(t, err, "at least 32 characters")
	_, err = NewToken(newKey, Access{Tenant: "acme"}, time.Hour)
	assert.ErrorContains(t, err, "Access.Level")
}

func TestATokenCarriesItsViewersLanguageAndZone(t *testing.T) {
	s := newSite(t, Config{TokenKeys: []signing.Secret{newKey}, Texts: map[string]map[string]string{"es": {"endpoint.health": "Pulso"}}})
	token := issue(t, newKey, Access{Tenant: "acme", Level: ReadOnly, Language: "es-MX", TimeZone: "Asia/Tokyo"})
	assert.Regexp(t, `(?s)Pulso.* JST`, s.shown(http.StatusOK, s.send("", "GET", s.at("endpoint", "")+"&token="+token, nil)))
}
