package delivery_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

func TestEndpointsAreFoundAcrossTenantsByIDOrOrigin(t *testing.T) {
	cfg := delivery.Config{AllowHTTP: true, EncryptionKeys: []signing.Secret{signing.NewSecret()}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		for tenant, url := range map[string]string{
			"": "https://u:p@Shop.example/a?b", "b": "https://shop.example:8443", "c": "http://eu.shop.example",
			"d": "https://workshop.example/shop.example", "e": "https://bücher.example",
		} {
			must(r.Tenant(tenant).CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "ep" + tenant, URL: url}))
		}
		for q, want := range map[delivery.EndpointQuery][]string{
			{}:                                      {"ep", "epb", "epc", "epd", "epe"},
			{ID: " epc\n"}:                          {"epc"},
			{Origin: " SHOP.example "}:              {"ep", "epb", "epc"},
			{Origin: "shop.example:8443"}:           {"epb"},
			{Origin: "https://shop.example:443/x"}:  {"ep"},
			{Origin: "xn--bcher-kva.example"}:       {"epe"},
			{Origin: "shop.example", ID: "epb"}:     {"epb"},
			{Origin: "https://eu.shop.example"}:     nil,
			{Origin: "shop.example", ID: "unknown"}: nil,
		} {
			var got []string
			for more := true; more; {
				q.Limit = 2
				page := must(r.FindEndpoints(r.ctx, q))
				got = append(got, each(page.Items, func(e delivery.Endpoint) string { return e.ID })...)
				q.After, more = page.Next, page.More
			}
			assert.Equal(t, want, got, "%+v", q)
		}

		requireInvalid(t, errorOf(r.FindEndpoints(r.ctx, delivery.EndpointQuery{Origin: "ftp://shop.example"})), "Origin", "scheme")
		keyless := r.node(delivery.Config{})
		require.ErrorIs(t, errorOf(keyless.FindEndpoints(r.ctx, delivery.EndpointQuery{Origin: "shop.example"})), delivery.ErrKeyMissing)
		assert.Len(t, must(keyless.FindEndpoints(r.ctx, delivery.EndpointQuery{ID: "epb"})).Items, 1)
	})
}

// unindexed is a store without the optional interfaces, which counts the deliveries read.
type unindexed struct {
	store.Store
	t    *testing.T
	read int
}

func (s *unindexed) Deliveries(ctx context.Context, q store.DeliveryQuery) ([]store.Delivery, error) {
	assert.False(s.t, q.AllTenants && q.ID != "", "only a Finder may be asked this")
	found, err := s.Store.Deliveries(ctx, q)
	s.read += len(found)
	return found, err
}

func TestADeliveryIsFoundWithoutAnIndexInBoundedPages(t *testing.T) {
	st, made := &unindexed{Store: memory.New(), t: t}, 0
	d := must(delivery.New(st, delivery.Config{Contract: delivery.Contract{NewDeliveryID: func() string {
		made++
		return fmt.Sprint("whd_", made)
	}}}))
	for range 50 {
		must(d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example"}))
	}
	for range 210 {
		must(d.Enqueue(t.Context(), delivery.Event{Tenant: "acme", Type: "test"}))
	}

	first := must(d.FindDeliveries(t.Context(), "whd_7", delivery.PageQuery{}))
	assert.Equal(t, 10_000, st.read)
	assert.Empty(t, first.Items)
	require.True(t, first.More)
	second := must(d.FindDeliveries(t.Context(), " whd_7 ", delivery.PageQuery{After: first.Next}))
	assert.Equal(t, []delivery.Delivery{must(d.Tenant("acme").Delivery(t.Context(), "whd_7"))}, second.Items)
	assert.False(t, second.More)
	requireInvalid(t, errorOf(d.FindDeliveries(t.Context(), " ", delivery.PageQuery{})), "ID", "")
}
