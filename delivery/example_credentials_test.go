package delivery_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func ExampleOAuth2() {
	ctx := context.Background()
	tenant := printing(ctx).Tenant("acme")
	endpoint, err := tenant.CreateEndpoint(ctx, delivery.EndpointSpec{
		URL: "https://api.acme.example/hooks",
		OAuth2: delivery.OAuth2{
			TokenURL:     "https://login.acme.example/oauth/token",
			ClientID:     "outhook",
			ClientSecret: "their client secret",
			Scopes:       []string{"hooks:write"},
			Params:       map[string]string{"audience": "https://api.acme.example"},
		},
	})
	fmt.Println(endpoint.OAuth2, err)
	// Output: {https://login.acme.example outhook [redacted] [hooks:write] map[audience:[redacted]]} <nil>
}

func ExampleEndpointTLS() {
	ctx := context.Background()
	tenant := printing(ctx).Tenant("acme")
	endpoint, err := tenant.CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://api.acme.example/hooks"})
	if err != nil {
		log.Fatal(err)
	}
	certificatePEM, keyPEM, theirCAPEM := "not PEM", "", ""
	endpoint, err = tenant.UpdateEndpoint(ctx, endpoint.ID, delivery.EndpointUpdate{
		TLS: &delivery.EndpointTLS{Certificate: certificatePEM, Key: signing.Secret(keyPEM), RootCAs: theirCAPEM},
	})
	fmt.Println(endpoint.CertificateExpiresAt.IsZero(), err)
	// Output: true invalid TLS.Certificate: has no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----
}

func ExampleTenant_VerifyEndpoint() {
	ctx, secret := context.Background(), signing.NewSecret()
	verified, err := signing.Middleware(signing.Standard(), signing.MiddlewareConfig{Secrets: []signing.Secret{secret}})
	if err != nil {
		log.Fatal(err)
	}
	receiver := httptest.NewServer(verified(http.NotFoundHandler()))

	d := must(delivery.New(memory.New(), delivery.Config{
		Contract:  delivery.Contract{RequireVerification: true},
		AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	}))
	tenant := d.Tenant("acme")
	endpoint, err := tenant.CreateEndpoint(ctx, delivery.EndpointSpec{URL: receiver.URL, Secret: secret})
	fmt.Println(endpoint.Unverified, err)

	check, err := tenant.VerifyEndpoint(ctx, endpoint.ID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(check.Error) // empty if the endpoint passed
	receiver.Close()
	// Output: true <nil>
}
