package delivery_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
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

func TestADeliveryIsFoundAcrossTenantsByItsID(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a", "b")
		found := must(r.wrapped().FindDeliveries(r.ctx, " "+r.delivery("a").ID, delivery.PageQuery{}))
		assert.Equal(t, []delivery.Delivery{r.delivery("a")}, found.Items)
		requireInvalid(t, errorOf(r.FindDeliveries(r.ctx, " ", delivery.PageQuery{})), "ID", "")
	})
}
