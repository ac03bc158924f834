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
	requests   atomic.Int64
	retryAfter string
	answer     func(*httpsend.Request) (status int, body string)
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
	return &httpsend.Response{Status: status, Header: http.Header{"Location": {"https://id.example/next"}, "Retry-After": {s.retryAfter}}, Body: []byte(body)}, nil
}

func (s *server) get(t *testing.T, c *Cache, client Client, rejected *Token) *Token {
	if rejected != nil {
		rejected.Report("d", http.StatusUnauthorized, nil)
	}
	token, err := c.Get(t.Context(), client, s.post)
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
			_, err := c.Get(hasty, client, s.post)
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

func TestEveryWayToPresentASecretIsTriedAndRemembered(t *testing.T) {
	awkward := Client{TokenURL: client.TokenURL, ID: "a@b", Secret: "c+d/e="}
	for want, requests := range map[string]int64{
		basic("a%40b", "c%2Bd%2Fe%3D") + "grant_type=client_credentials":           1,
		"client_id=a%40b&client_secret=c%2Bd%2Fe%3D&grant_type=client_credentials": 2,
		basic("a@b", "c+d/e=") + "grant_type=client_credentials":                   3,
	} {
		synctest.Test(t, func(t *testing.T) {
			var c Cache
			s := server{answer: func(req *httpsend.Request) (int, string) {
				switch authorization := req.Header.Get("Authorization"); {
				case authorization+string(req.Body) == want:
					return 200, `{"access_token":"t","expires_in":60}`
				case authorization == "":
					return 500, "a crash"
				}
				return 401, `{"error":"invalid_client"}`
			}}
			s.get(t, &c, awkward, nil)
			assert.Equal(t, requests, s.requests.Load())
			time.Sleep(time.Hour)
			s.get(t, &c, awkward, nil)
			assert.Equal(t, requests+1, s.requests.Load())
		})
	}
}

func TestParamsGoInTheForm(t *testing.T) {
	req := newRequest(Client{Params: map[string]string{"audience": "https://api.example/?a&b", "grant_type": "account_credentials"}}, basicEscaped)
	assert.Equal(t, "audience=https%3A%2F%2Fapi.example%2F%3Fa%26b&grant_type=account_credentials", string(req.Body))
}

func TestATokenIsUsedHoweverTheRestOfItsReplyIsWritten(t *testing.T) {
	for rest, life := range map[string]time.Duration{
		`"expires_in":3599.0`: 3599 * time.Second, `"expires_in":"3599.5"`: 3599500 * time.Millisecond, `"expires_in":3.6e3`: time.Hour,
		`"expires_in":null`: longestLife, `"expires_in":"soon"`: longestLife, `"expires_in":"NaN"`: longestLife, `"expires_in":1e99`: longestLife,
		`"expires_in":60,"scope":["a"],"token_type":1,"error":null`: time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := server{answer: func(*httpsend.Request) (int, string) { return 200, "\ufeff{" + rest + `,"access_token":"t"}` }}
			assert.Equal(t, life, time.Until(s.get(t, new(Cache), client, nil).expiresAt), rest)
		})
	}
}

func TestAnyAnswerThatMayMeanARefusedTokenLeadsToANewOne(t *testing.T) {
	challenge := http.Header{"Www-Authenticate": {`Bearer error="invalid_token"`}}
	for _, c := range []struct {
		status int
		header http.Header
		next   string
		again  bool
	}{
		{401, nil, "t2", true}, {403, nil, "t2", true}, {302, nil, "t2", false}, {400, nil, "t2", false}, {498, nil, "t2", false},
		{500, challenge, "t2", false}, {500, nil, "t1", false}, {404, nil, "t1", false}, {429, nil, "t1", false}, {200, challenge, "t1", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var cache Cache
			var s server
			assert.Equal(t, c.again, s.get(t, &cache, client, nil).Report("d", c.status, c.header), c.status)
			assert.Equal(t, c.next, s.get(t, &cache, client, nil).Value, c.status)
		})
	}
}

// attempt does what a sender does, to a receiver that answers as receive says.
func (s *server) attempt(t *testing.T, c *Cache, id string, receive func(token string) int) int {
	token := s.get(t, c, client, nil)
	status := receive(token.Value)
	if !token.Report(id, status, nil) {
		return status
	}
	if fresh := s.get(t, c, client, nil); fresh != token {
		status = receive(fresh.Value)
		fresh.Report(id, status, nil)
	}
	return status
}

func TestRenewalsSlowDownWhileTheyDoNotHelp(t *testing.T) {
	for _, c := range []struct {
		status int
		gap    time.Duration
		mixed  bool
		most   int64
	}{{401, 0, false, 2}, {403, time.Minute, false, 9}, {400, time.Minute, false, 9}, {401, time.Minute, true, 9}, {400, time.Minute, true, 9}} {
		synctest.Test(t, func(t *testing.T) {
			var cache Cache
			s := server{answer: func(*httpsend.Request) (int, string) { return 200, `{"access_token":"t"}` }}
			for i := range 100 {
				s.attempt(t, &cache, fmt.Sprint("bad", i), func(string) int { return c.status })
				if c.mixed {
					s.attempt(t, &cache, fmt.Sprint("good", i), func(string) int { return 200 })
				}
				time.Sleep(c.gap)
			}
			assert.LessOrEqual(t, s.requests.Load(), c.most, c)
		})
	}
}

func TestRenewalsThatHelpNeverSlowDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		for i := 1; i <= 20; i++ {
			assert.Equal(t, 200, s.attempt(t, &c, fmt.Sprint(i), func(token string) int {
				if token == fmt.Sprint("t", i) {
					return 200
				}
				return 403
			}))
		}
	})
}

func TestATokenServersRetryAfterIsObeyedAndTheOldTokenUsedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c Cache
		var s server
		s.get(t, &c, client, nil)
		s.answer, s.retryAfter = func(*httpsend.Request) (int, string) { return 429, "" }, "120"
		time.Sleep(580 * time.Second)
		assert.Equal(t, "t1", s.get(t, &c, client, nil).Value)

		s.answer = nil
		time.Sleep(119 * time.Second)
		_, err := c.Get(t.Context(), client, s.post)
		require.ErrorContains(t, err, "429")
		time.Sleep(time.Second)
		assert.Equal(t, "t3", s.get(t, &c, client, nil).Value)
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
		{200, `{"access_token":"` + strings.Repeat("x", maxReplyBytes) + `"}`, "64 KiB", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := server{answer: func(*httpsend.Request) (int, string) { return c.status, c.body }}
			_, err := new(Cache).Get(t.Context(), client, s.post)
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
		assert.Less(t, len(c.accounts), 100)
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
		token, err := new(Cache).Get(t.Context(), client, func(context.Context, *httpsend.Request) (*httpsend.Response, error) {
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
