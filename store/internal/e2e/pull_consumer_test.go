package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
)

// consumerVariable holds a poller's URL and its token, and makes the test binary its consumer.
const consumerVariable = "OUTHOOK_E2E_CONSUMER"

func init() {
	if poller, token, ok := strings.Cut(os.Getenv(consumerVariable), " "); ok {
		log.Fatal(consume(poller, token))
	}
}

// consume prints the id of each message before it acknowledges it, and an empty line after
// each page. It remembers nothing.
func consume(poller, token string) error {
	var page struct {
		Data     []struct{ ID string }
		Iterator string
	}
	for {
		req, err := http.NewRequest(http.MethodGet, poller+"?limit=4&iterator="+url.QueryEscape(page.Iterator), nil)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		if err := errors.Join(json.NewDecoder(response.Body).Decode(&page), response.Body.Close()); err != nil || response.StatusCode != http.StatusOK {
			return errors.Join(err, errors.New(response.Status))
		}
		for _, m := range page.Data {
			fmt.Println(m.ID)
		}
		fmt.Println()
	}
}

// consumeUntilKilled returns the ids that one life of a consumer dealt with.
func consumeUntilKilled(t *testing.T, spec string, lines int, delay time.Duration) (ids []string) {
	consumer := exec.CommandContext(t.Context(), os.Args[0])
	consumer.Env, consumer.Stderr = append(os.Environ(), consumerVariable+"="+spec), os.Stderr
	stdout, err := consumer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, consumer.Start())
	for printed := bufio.NewScanner(stdout); printed.Scan(); lines-- {
		ids = append(ids, strings.Fields(printed.Text())...)
		if lines == 0 {
			time.Sleep(delay)
			require.NoError(t, consumer.Process.Kill())
		}
	}
	require.Error(t, consumer.Wait())
	require.Negative(t, lines, "the consumer failed by itself")
	return ids
}

func TestAPullConsumerThatIsKilledAmidLateCommitsMissesNothingAndKeepsOrder(t *testing.T) {
	onHosts(t, []hostKind{sqliteHosts[0], postgresHosts[0], mysqlHosts[0]}, func(t *testing.T, h *host) {
		const writers, each = 4, 25
		tenant := h.d.Tenant("poller")
		endpoint, err := tenant.CreateEndpoint(t.Context(), delivery.EndpointSpec{Pull: true})
		require.NoError(t, err)
		api, err := admin.NewHandler(h.d, admin.Config{Authorize: func(*http.Request) (admin.Access, error) { return admin.Access{}, nil }})
		require.NoError(t, err)
		server := httptest.NewServer(api)
		defer server.Close()

		// Each writer has an ordering key of its own, and holds its transactions open so that others overtake it.
		want := map[string][]string{}
		var writing sync.WaitGroup
		defer writing.Wait()
		for writer := range writers {
			key := fmt.Sprint("w", writer)
			ids := numbered(key+"-", each)
			want[key] = ids
			writing.Go(func() {
				for i, id := range ids {
					tx, err := h.start(t.Context())
					if !assert.NoError(t, err) {
						return
					}
					e := event(tenant.ID(), id)
					e.OrderingKey = key
					_, err = h.d.EnqueueTx(t.Context(), tx, e)
					time.Sleep(time.Duration(i*(writer+1)%7) * 5 * time.Millisecond)
					assert.NoError(t, errors.Join(err, tx.commit()))
				}
			})
		}

		spec := server.URL + "/api/v1/app/poller/poller/" + endpoint.ID + "/consumer/main " + endpoint.Secret.Reveal()
		random, seen, got := rand.New(rand.NewPCG(1, 2)), map[string]bool{}, map[string][]string{}
		await(t, "every message is acknowledged", func() bool {
			for _, id := range consumeUntilKilled(t, spec, random.IntN(30), time.Duration(random.IntN(3000))*time.Microsecond) {
				if key, _, _ := strings.Cut(id, "-"); !seen[id] {
					seen[id], got[key] = true, append(got[key], id)
				}
			}
			return stats(t, h.d).Succeeded == writers*each || t.Failed()
		})
		assert.Equal(t, want, got)
	})
}
