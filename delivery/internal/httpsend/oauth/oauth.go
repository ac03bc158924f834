// Package oauth gets and keeps the access tokens of endpoints that use the
// client credentials grant of OAuth 2.0.
//
// A sender asks [Cache.Get] for a token, and tells [Token.Report] how the receiver
// answered. A refused token is replaced, but ever more slowly while new ones do
// not help, since some token servers charge for each.
package oauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// A token is renewed this long before it expires, or after three quarters
	// of its life if that is later.
	renewalMargin = 30 * time.Second

	// longestLife bounds how long a token is kept and how long a Retry-After
	// lasts, whatever the server says.
	longestLife = 24 * time.Hour
)

// A Client is one endpoint's registration with a token server.
type Client struct {
	// Owner is unique to the endpoint, so that no two share a token.
	Owner                string
	TokenURL, ID, Secret string
	Scopes               []string
	Params               map[string]string
}

// fingerprint lets the cache tell clients apart without holding their secrets.
func (c Client) fingerprint() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q", c))
}

// A Token is the result of one fetch.
type Token struct {
	// Value is the access token.
	Value string

	renewAt, expiresAt time.Time
	account            *account
}

// A Cache keeps each client's latest token. The zero value is ready to use, and
// it is safe for concurrent use.
type Cache struct {
	mu       sync.Mutex
	accounts map[[sha256.Size]byte]*account
	// sweepAt is the size at which idle accounts are next dropped.
	sweepAt int
}

// Get returns the token to send. If it has to fetch one, that fetch serves all
// who ask for the same client meanwhile, and holds up nobody else. Its own errors
// never quote a secret or a URL.
func (c *Cache) Get(ctx context.Context, client Client, post PostFunc) (*Token, error) {
	a := c.accountOf(client)
	for {
		f, mine := a.join()
		if mine {
			a.run(ctx, f, client, post)
		} else if err := f.await(ctx); err != nil {
			return nil, err
		}
		if mine || !f.abandoned {
			return f.token, f.err
		}
	}
}

func (c *Cache) accountOf(client Client) *account {
	key := client.fingerprint()
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.accounts[key]; a != nil {
		return a
	}
	if c.accounts == nil {
		c.accounts = map[[sha256.Size]byte]*account{}
	}
	if len(c.accounts) >= c.sweepAt {
		maps.DeleteFunc(c.accounts, func(_ [sha256.Size]byte, a *account) bool { return a.idle() })
		c.sweepAt = 2*len(c.accounts) + 64
	}
	c.accounts[key] = &account{keepUntil: time.Now().Add(time.Minute)} // time to begin its first fetch
	return c.accounts[key]
}

// An account is what this node knows of one client.
type account struct {
	mu    sync.Mutex
	token *Token // nil until a fetch succeeds
	style style
	// fetching is the fetch that is under way, or nil.
	fetching *fetch
	// deferred is the refusal whose Retry-After the account last obeyed, or nil.
	deferred  *refusal
	renewals  renewals
	keepUntil time.Time
}

// A fetch is one trip to the token server, or the stored result that stands for one.
type fetch struct {
	// done is closed once the other fields are final. It is nil for a stored result.
	done  chan struct{}
	token *Token
	err   error
	// abandoned means that the fetch ended with its caller's context, and so
	// says nothing to the others that waited for it.
	abandoned bool
}

func (f *fetch) await(ctx context.Context) error {
	if f.done == nil {
		return nil
	}
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// join returns the fetch that answers a caller, and whether the caller must run it.
func (a *account) join() (f *fetch, mine bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	switch {
	case a.fetching != nil:
		return a.fetching, false
	case a.token != nil && now.Before(a.token.renewAt) && !a.renewals.due(now):
		return &fetch{token: a.token}, false
	case a.deferred != nil && now.Before(a.deferred.retryAt):
		token, err := a.whileDeferred(now)
		return &fetch{token: token, err: err}, false
	}
	a.fetching = &fetch{done: make(chan struct{}), err: errors.New("the fetch did not finish"), abandoned: true}
	return a.fetching, true
}

// whileDeferred makes do with the old token for as long as it may work.
func (a *account) whileDeferred(now time.Time) (*Token, error) {
	if a.token != nil && now.Before(a.token.expiresAt) && !a.renewals.refused {
		return a.token, nil
	}
	return nil, a.deferred
}

func (a *account) run(ctx context.Context, f *fetch, client Client, post PostFunc) {
	defer a.end(f) // even if post panics
	g, err := requestInAnyStyle(ctx, client, post, a.style)

	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	f.abandoned = err != nil && ctx.Err() != nil
	switch r, _ := errors.AsType[*refusal](err); {
	case err == nil:
		a.keep(g, now)
		f.token, f.err = a.token, nil
	case r != nil && r.retryAt.After(now):
		a.deferred = r
		f.token, f.err = a.whileDeferred(now)
	default:
		f.err = err
	}
}

func (a *account) end(f *fetch) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fetching = nil
	close(f.done)
}

func (a *account) keep(g grant, now time.Time) {
	expiresAt := now.Add(g.life)
	a.token = &Token{Value: g.token, renewAt: expiresAt.Add(-min(renewalMargin, g.life/4)), expiresAt: expiresAt, account: a}
	a.renewals.renewed(now)
	a.style = g.style
	a.keepUntil = expiresAt
	if g.style != basicEscaped { // it took refused requests to learn this
		a.keepUntil = expiresAt.Add(longestLife)
	}
}

// idle reports whether forgetting the account would lose nothing.
func (a *account) idle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	return a.fetching == nil && now.After(a.keepUntil) && (a.deferred == nil || now.After(a.deferred.retryAt))
}
