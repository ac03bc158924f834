package web

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	// TokenPrefix tells our tokens from the application's own.
	TokenPrefix = "whpt_"

	minTokenKey   = 32
	maxTokenBytes = 4 << 10
	maxActorBytes = 256
)

// claims are what a token says. A token is its prefix, the claims as JSON in
// base64url, a full stop, and an HMAC-SHA256 of all before that.
type claims struct {
	Tenant       string  `json:"sub"`
	Actor        string  `json:"actor,omitempty"`
	Level        Level   `json:"level"`
	MaxEndpoints int     `json:"endpoints,omitempty"`
	MaxInFlight  int     `json:"in_flight,omitempty"`
	RateLimit    float64 `json:"rate,omitempty"`
	Contract     string  `json:"contract,omitempty"`
	Language     string  `json:"lang,omitempty"`
	TimeZone     string  `json:"zone,omitempty"`
	// Issued is in Unix microseconds, and Expires in milliseconds.
	Issued  int64 `json:"iat"`
	Expires int64 `json:"exp"`
}

func checkTokenKey(key signing.Secret) error {
	if len(strings.TrimSpace(key.Reveal())) < minTokenKey {
		return fmt.Errorf("a token key needs at least %d characters; make one with `openssl rand -base64 32`", minTokenKey)
	}
	return nil
}

func tokenMAC(key signing.Secret, signed string) string {
	mac := hmac.New(sha256.New, []byte(strings.TrimSpace(key.Reveal())))
	mac.Write([]byte(signed))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// NewToken returns a token that grants a for the given time.
func NewToken(key signing.Secret, a Access, lifetime time.Duration) (string, error) {
	if err := errors.Join(checkTokenKey(key), a.Limits.Validate()); err != nil {
		return "", err
	}
	switch {
	case lifetime < time.Second || lifetime > record.MaxTokenLifetime:
		return "", fmt.Errorf("the lifetime is %v; it must be at least a second, and 24 hours at most", lifetime)
	case a.Level != ReadOnly && a.Level != ReadWrite:
		return "", errors.New("Access.Level must be ReadOnly or ReadWrite")
	case strings.ToValidUTF8(a.Tenant, "") != a.Tenant: // JSON would turn it into another tenant's id
		return "", errors.New("Access.Tenant is not valid UTF-8")
	case len(a.Actor) > maxActorBytes || !utf8.ValidString(a.Actor) || strings.ContainsFunc(strings.TrimSpace(a.Actor), unicode.IsControl):
		return "", fmt.Errorf("Access.Actor must be one line of UTF-8, of up to %d bytes", maxActorBytes)
	}
	now := time.Now()
	payload, err := json.Marshal(claims{
		Tenant: a.Tenant, Actor: a.Actor, Level: a.Level, MaxEndpoints: a.Limits.MaxEndpoints, MaxInFlight: a.Limits.MaxInFlight, RateLimit: a.Limits.RateLimit,
		Contract: a.Contract, Language: a.Language, TimeZone: a.TimeZone, Issued: now.UnixMicro(), Expires: now.Add(lifetime).UnixMilli(),
	})
	if err != nil {
		return "", err
	}
	signed := TokenPrefix + base64.RawURLEncoding.EncodeToString(payload)
	token := signed + "." + tokenMAC(key, signed)
	if len(token) > maxTokenBytes {
		return "", fmt.Errorf("the Access makes a token of %d bytes; the limit is 4 KiB", len(token))
	}
	return token, nil
}

var (
	errTokenInvalid = Refuse(http.StatusUnauthorized, "token_invalid")
	errTokenExpired = Refuse(http.StatusUnauthorized, "token_expired")
)

// tokenAccess returns the Access that a token grants. With an error it returns
// only the language that the token asks for, in which to refuse it.
func (g *Gate) tokenAccess(ctx context.Context, token string) (Access, error) {
	c, err := readToken(g.cfg.TokenKeys, token)
	refused := Access{Language: c.Language}
	if err != nil {
		return refused, err
	}
	revokedAt, err := tokensRevokedAt(ctx, g.d.Store(), c.Tenant)
	if err != nil {
		return refused, err
	}
	if !time.UnixMicro(c.Issued).After(revokedAt) {
		return refused, errTokenInvalid
	}
	return Access{
		Tenant: c.Tenant, Actor: c.Actor, Level: c.Level, Limits: delivery.Limits{MaxEndpoints: c.MaxEndpoints, MaxInFlight: c.MaxInFlight, RateLimit: c.RateLimit},
		Contract: c.Contract, Language: c.Language, TimeZone: c.TimeZone,
	}, nil
}

// readToken returns a token's claims. With an error, they are not to be trusted.
func readToken(keys []signing.Secret, token string) (c claims, err error) {
	if len(token) > maxTokenBytes {
		return c, errTokenInvalid
	}
	signed, mac, _ := strings.Cut(token, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(signed, TokenPrefix)) // what is malformed has no valid MAC
	malformed := json.Unmarshal(payload, &c)
	signedBy := func(key signing.Secret) bool { return hmac.Equal([]byte(mac), []byte(tokenMAC(key, signed))) }
	switch {
	case malformed != nil || !strings.HasPrefix(signed, TokenPrefix) || !slices.ContainsFunc(keys, signedBy):
		return c, errTokenInvalid
	case !time.Now().Before(time.UnixMilli(c.Expires)):
		return c, errTokenExpired
	}
	return c, nil
}

// tokensRevokedAt returns the time of a tenant's latest RevokeTokens or recent Erase, or zero.
func tokensRevokedAt(ctx context.Context, s store.Store, tenant string) (time.Time, error) {
	settings, err := s.Settings(ctx, store.SettingsRequest{Tenant: tenant})
	if err != nil {
		return time.Time{}, err
	}
	erasure, err := record.ErasureOf(tenant).Read(ctx, s)
	return queue.Later(record.TenantOf(settings).TokensRevokedAt, erasure.At), err
}
