package oauth

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/httpsend"
)

var client = Client{Owner: "a", TokenURL: "https://id.example/marker", ID: "id", Secret: "marker", Scopes: []string{"x", "y"}}

// A server takes a second over each request. Without an answer function it
// issues the tokens t1, t2 and so on, which last ten minutes.
type server struct {
	requests atomic.Int64
	answer   func(*httpsend.Request) (status int, body string)
}

func (s *server) post(ctx context.Context, req *httpsend.Request) (*httpsend.Response, error) {
	status, body := 200, fmt.Sprintf(`{"access_token":"t%d","expires_in":600}`, s.requests.Add(1))
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.answer != nil {
		status, body = s.answer(req)
	}
	return &httpsend.Response{Status: status, Header: http.Header{"Location": {"https://id.example/next"}}, Body: []byte(body)}, nil
}

func (s *server) get(t *testing.T, c *Cache, client Client, rejected *Token) *Token {
	token, err := c.Get(t.Context(), client, rejected, s.post)
	require.NoError(t, err)
	return token
}

func TestOneFetchServesAClientUntilShortlyBeforeItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		var rejected *Token
		for _, want := range []string{"t1", "t2"} {
			var callers sync.WaitGroup
			for range 16 {
				callers.Go(func() { assert.Equal(t, want, s.get(t, &c, client, rejected).Value) })
			}
			callers.Wait()
			rejected = s.get(t, &c, client, nil)
		}
		time.Sleep(569 * time.Second)
		assert.Equal(t, "t2", s.get(t, &c, client, nil).Value)
		time.Sleep(time.Second)
		assert.Equal(t, "t3", s.get(t, &c, client, nil).Value)
	})
}

func TestAnotherEndpointOrOtherSettingsGetAnotherToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		other, rescoped := client, client
		other.Owner, rescoped.Scopes = "b", []string{"x"}
		for i, client := range []Client{client, other, rescoped} {
			assert.Equal(t, fmt.Sprint("t", i+1), s.get(t, &c, client, nil).Value)
		}
	})
}

func TestACallerThatGivesUpFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		hasty, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go func() {
			_, err := c.Get(hasty, client, nil, s.post)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		assert.Equal(t, "t2", s.get(t, &c, client, nil).Value)
	})
}

func TestAServerThatWantsCredentialsInTheFormIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		s := server{answer: func(req *httpsend.Request) (int, string) {
			if string(req.Body) != "client_id=id&client_secret=marker&grant_type=client_credentials&scope=x+y" {
				return 401, `{"error":"invalid_client"}`
			}
			return 200, `{"access_token":"t"}`
		}}
		s.get(t, &c, client, s.get(t, &c, client, nil))
		assert.EqualValues(t, 3, s.requests.Load())
	})
}

func TestAFailedFetchNamesItsCauseAndNoSecret(t *testing.T) {
	for _, c := range []struct {
		status      int
		body, cause string
		requests    int64
	}{
		{401, `{"error":"invalid_client","error_description":"marker"}`, `401 with the error "invalid_client"`, 2},
		{400, `{"error":"invalid_scope"}`, "invalid_scope", 1},
		{200, `{"error":"slow_down"}`, "slow_down", 1},
		{503, "marker", "503 Service Unavailable", 1},
		{307, "", "307", 1},
		{200, "marker", "not JSON", 1},
		{200, `{"access_token":"marker\r\nX: y"}`, "usable access_token", 1},
		{200, `{"access_token":"` + strings.Repeat("x", MaxReplyBytes) + `"}`, "64 KiB", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := server{answer: func(*httpsend.Request) (int, string) { return c.status, c.body }}
			_, err := new(Cache).Get(t.Context(), client, nil, s.post)
			require.ErrorContains(t, err, c.cause)
			assert.NotContains(t, err.Error(), "marker")
			assert.Equal(t, c.requests, s.requests.Load(), c.cause)
		})
	}
}

func TestSpentTokensDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		for i := range 1000 {
			s.get(t, &c, Client{Owner: fmt.Sprint(i), TokenURL: client.TokenURL}, nil)
			time.Sleep(time.Minute)
		}
		assert.Less(t, len(c.tokens), 100)
	})
}

func FuzzATokenServersReplyGivesAUsableTokenOrAShortError(f *testing.F) {
	f.Add(200, `{"access_token":"t","token_type":"bearer","expires_in":600}`)
	f.Add(200, `{"access_token":"t","expires_in":"9999999999999999999"}`)
	f.Add(200, `{"access_token":"a\r\nb","expires_in":-1}`)
	f.Add(200, `access_token=t`)
	f.Add(302, ``)
	f.Add(401, `{"error":"invalid_client","error_description":"marker is wrong"}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		requests := 0
		token, err := new(Cache).Get(t.Context(), client, nil, func(context.Context, *httpsend.Request) (*httpsend.Response, error) {
			requests++
			return &httpsend.Response{Status: status, Body: []byte(body)}, nil
		})
		require.LessOrEqual(t, requests, 2)
		if err != nil {
			require.Less(t, len(err.Error()), 1024)
			require.NotContains(t, err.Error(), client.TokenURL)
			return
		}
		require.Equal(t, 2, status/100)
		require.NotEmpty(t, token.Value)
		require.NotRegexp(t, "[\x00\r\n]", token.Value)
		require.LessOrEqual(t, time.Until(token.renewAt), longestLife)
	})
}
