// Package oauth gets and keeps the access tokens of endpoints that use the
// client credentials grant of OAuth 2.0.
package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/oauth2"
)

const (
	// A token is renewed this long before it expires, or after three quarters
	// of its life if that is later.
	renewalMargin = 30 * time.Second

	// longestLife bounds how long a token is kept, whatever its server says.
	longestLife = 24 * time.Hour
)

// A Client is one endpoint's registration with a token server.
type Client struct {
	// Owner is unique to the endpoint, so that no two share a token.
	Owner                string
	TokenURL, ID, Secret string
	Scopes               []string
}

// fingerprint lets the cache tell clients apart without holding their secrets.
func (c Client) fingerprint() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q", c))
}

// A Token is the result of one fetch.
type Token struct {
	// Value is the access token.
	Value string

	// done is closed once the other fields are final.
	done    chan struct{}
	err     error
	renewAt time.Time
	style   oauth2.AuthStyle
	// abandoned means that the fetch ended with its caller's context, and so
	// says nothing to the others that waited for it.
	abandoned bool
}

// spent reports whether the fetch is over and has left nothing to use.
func (t *Token) spent(now time.Time) bool {
	select {
	case <-t.done:
		return t.err != nil || !now.Before(t.renewAt)
	default:
		return false
	}
}

// A Cache keeps each client's latest token. The zero value is ready to use, and
// it is safe for concurrent use.
type Cache struct {
	mu     sync.Mutex
	tokens map[[sha256.Size]byte]*Token
	// sweepAt is the size at which spent tokens are next dropped.
	sweepAt int
}

// Get returns a live token other than rejected, which may be nil. If it has to
// fetch one, that fetch serves all who ask for the same client meanwhile, and
// holds up nobody else. Its own errors never quote a secret or a URL.
func (c *Cache) Get(ctx context.Context, client Client, rejected *Token, post PostFunc) (*Token, error) {
	for {
		t, mine := c.join(client, rejected)
		if mine {
			t.fetch(ctx, client, post)
		} else {
			select {
			case <-t.done:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if t.err == nil {
			return t, nil
		}
		if mine || !t.abandoned {
			return nil, t.err
		}
	}
}

// join returns the client's token, and whether the caller must fetch it.
func (c *Cache) join(client Client, rejected *Token) (t *Token, mine bool) {
	key, now := client.fingerprint(), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := c.tokens[key]
	if latest != nil && latest != rejected && !latest.spent(now) {
		return latest, false
	}
	t = &Token{done: make(chan struct{}), style: oauth2.AuthStyleInHeader}
	if latest != nil {
		t.style = latest.style
	}
	if c.tokens == nil {
		c.tokens = map[[sha256.Size]byte]*Token{}
	}
	if len(c.tokens) >= c.sweepAt {
		maps.DeleteFunc(c.tokens, func(_ [sha256.Size]byte, t *Token) bool { return t.spent(now) })
		c.sweepAt = 2*len(c.tokens) + 64
	}
	c.tokens[key] = t
	return t, true
}

func (t *Token) fetch(ctx context.Context, client Client, post PostFunc) {
	defer close(t.done)
	t.err, t.abandoned = errors.New("the fetch did not finish"), true // in case post panics

	var token *oauth2.Token
	token, t.style, t.err = fetchInEitherStyle(ctx, client, post, t.style)
	if t.abandoned = ctx.Err() != nil; t.err != nil {
		return
	}
	life := longestLife
	if !token.Expiry.IsZero() {
		life = min(time.Until(token.Expiry), life)
	}
	t.Value, t.renewAt = token.AccessToken, time.Now().Add(life-min(renewalMargin, life/4))
}
