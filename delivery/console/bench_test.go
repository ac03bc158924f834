package console

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/store/sqlite"
)

// BenchmarkPages shows pages of a SQLite store in which 10,000 tenants have ten
// endpoints each, with a pending delivery for each. One endpoint in ten is disabled.
func BenchmarkPages(b *testing.B) {
	st, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "webhooks.db"), sqlite.Config{})
	require.NoError(b, err)
	defer func() { assert.NoError(b, st.Close()) }()
	d, err := delivery.New(st, delivery.Config{})
	require.NoError(b, err)
	var wg sync.WaitGroup
	for first := range 100 {
		wg.Go(func() {
			for n := first; n < 10_000; n += 100 {
				tenant := d.Tenant(strconv.Itoa(n))
				for i := range 10 {
					_, err := tenant.CreateEndpoint(b.Context(), delivery.EndpointSpec{ID: fmt.Sprint("ep", n, "-", i), URL: fmt.Sprintf("https://t%d.example/%d", n, i)})
					assert.NoError(b, err)
				}
				_, err := d.Enqueue(b.Context(), delivery.Event{Tenant: tenant.ID(), Type: "a", Labels: map[string]string{"order": tenant.ID()}})
				assert.NoError(b, err)
				assert.NoError(b, tenant.DisableEndpoint(b.Context(), fmt.Sprint("ep", n, "-0")))
			}
		})
	}
	wg.Wait()
	h, err := NewHandler(d, Config{Authorize: staff})
	require.NoError(b, err)
	for _, page := range [][2]string{
		{"overview", ""},
		{"failing", ui.Link("failing")},
		{"tenant", tenantLink("5000")},
		{"endpoint", endpointLink(delivery.Endpoint{Tenant: "5000", ID: "ep5000-1"})},
		{"search by id", ui.Link("search", "find", "ep9999-9")},
		{"search by label", ui.Link("search", "find", "order=9999")},
		{"search by origin", ui.Link("search", "find", "t9999.example")},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, http.StatusOK, rig.Do(h, rig.Reader, "GET", "/"+page[1], "").Code)
			}
		})
	}
}
