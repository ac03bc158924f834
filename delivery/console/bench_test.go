package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

const benchTenants = 100_000

// BenchmarkPages shows the pages of a store with 100,000 tenants, each with an endpoint. Of those,
// 3,000 are turned off, 2,000 are disabled, 500 are failing, 200 are suspended and 200 have an old
// backlog. Then comes an outage, in which every tenant has one.
func BenchmarkPages(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) {
		st, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "webhooks.db"), sqlite.Config{})
		require.NoError(b, err)
		defer func() { assert.NoError(b, st.Close()) }()
		benchPages(b, st)
	})
	b.Run("postgres", func(b *testing.B) {
		url, schema := os.Getenv("OUTHOOK_TEST_POSTGRES"), "outhook_bench_"+strings.ToLower(rand.Text())
		if url == "" {
			b.Skip("set OUTHOOK_TEST_POSTGRES to a server's URL")
		}
		conn, err := pgx.Connect(b.Context(), url)
		require.NoError(b, err)
		st, err := postgres.Open(b.Context(), url, postgres.Config{Schema: schema})
		require.NoError(b, err)
		benchPages(b, st)
		assert.NoError(b, st.Close())
		_, err = conn.Exec(b.Context(), "DROP SCHEMA "+schema+" CASCADE")
		assert.NoError(b, err)
		assert.NoError(b, conn.Close(b.Context()))
	})
}

// anHourLater is a store whose backlogs are all an hour older than they are.
type anHourLater struct{ store.Store }

func (s anHourLater) Backlogs(ctx context.Context, q store.BacklogQuery) (store.BacklogsResult, error) {
	result, err := s.Store.Backlogs(ctx, store.BacklogQuery{Limit: q.Limit})
	for i := range result.Backlogs {
		result.Backlogs[i].DueAt = result.Backlogs[i].DueAt.Add(-time.Hour)
	}
	return result, err
}

func benchPages(b *testing.B, st store.Store) {
	d, err := delivery.New(anHourLater{st}, delivery.Config{
		Logger:   quiet,
		Contract: delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 1}, Disable: delivery.DisableRule{Statuses: []int{http.StatusGone}}},
		Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			status, err := strconv.Atoi(req.Type)
			return &delivery.Response{Status: status}, err
		}),
	})
	require.NoError(b, err)
	addTenants(b, d)
	// sendTo enqueues an event for every so many tenants. Its type is the receiver's answer.
	sendTo := func(first, every int, status string) {
		var events []delivery.Event
		for n := first; n < benchTenants; n += every {
			events = append(events, delivery.Event{Tenant: strconv.Itoa(n), Type: status, Labels: map[string]string{"order": strconv.Itoa(n)}})
		}
		for batch := range slices.Chunk(events, 1000) {
			_, err := d.EnqueueBatch(b.Context(), batch)
			require.NoError(b, err)
		}
	}
	sendTo(10, 50, "410")
	for range 3 {
		sendTo(11, 200, "502")
	}
	_, err = d.RunOnce(b.Context())
	require.NoError(b, err)
	sendTo(12, 500, "200")

	h, err := NewHandler(d, Config{Authorize: authorize})
	require.NoError(b, err)
	show := func(name, link, want string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.Contains(b, rig.Do(h, rig.Reader, "GET", "/"+link, "").Body.String(), want)
			}
		})
	}
	show("overview", "", "At least 2,850 tenants are in trouble")
	show("tenants", ui.Link("tenants"), "10001")
	show("failing", ui.Link("failing"), "10001")
	show("tenant", tenantLink("5011"), "3 of 3 recent attempts failed")
	show("search by id", ui.Link("search", "find", "ep99999"), "t99999.example")
	show("search by label", ui.Link("search", "find", "order=5011"), "502")
	show("search by origin", ui.Link("search", "find", "t99999.example"), "ep99999")
	sendTo(0, 1, "200")
	show("overview in an outage", "", "are overdue")
}

func addTenants(b *testing.B, d *delivery.Dispatcher) {
	const writers = 50
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for n := first; n < benchTenants; n += writers {
				tenant, id := d.Tenant(strconv.Itoa(n)), fmt.Sprint("ep", n)
				_, err := tenant.CreateEndpoint(b.Context(), delivery.EndpointSpec{ID: id, URL: fmt.Sprintf("https://t%d.example", n)})
				assert.NoError(b, err)
				switch {
				case n%100 < 3:
					assert.NoError(b, tenant.DisableEndpoint(b.Context(), id))
				case n%500 == 3:
					assert.NoError(b, tenant.Suspend(b.Context()))
				}
			}
		})
	}
	wg.Wait()
}
