package portal_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func ExampleNewHandler() {
	d, err := delivery.New(memory.New(), delivery.Config{})
	if err != nil {
		log.Fatal(err)
	}
	pages, err := portal.NewHandler(d, portal.Config{
		Name: "Ledgerly", Color: "#0f766e", HomeURL: "/",
		EventTypes: []portal.EventType{{Name: "invoice.paid", Description: "An invoice was paid in full."}},
		Authorize: func(r *http.Request) (portal.Access, error) {
			// Check here that the request's session belongs to this organisation.
			return portal.Access{Tenant: r.PathValue("org"), Level: portal.ReadWrite}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/orgs/{org}/webhooks", pages)

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/orgs/acme/webhooks", nil))
	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(w.Body.String()))
	// Output: <title>Endpoints · Ledgerly webhooks</title>
}

func ExampleNewToken() {
	d, err := delivery.New(memory.New(), delivery.Config{})
	if err != nil {
		log.Fatal(err)
	}
	key := signing.NewSecret() // in production, read it from your configuration
	pages, err := portal.NewHandler(d, portal.Config{
		TokenKeys:    []signing.Secret{key},
		FrameOrigins: []string{"https://app.example.com"},
		Texts: map[string]map[string]string{
			"en": {"endpoints.title": "Destinations"},
			"fr": {"endpoints.title": "Destinations", "count.dead.one": "{n} échec", "count.dead.other": "{n} échecs"},
		},
		Descriptions: map[string]map[string]string{
			"es": {"An invoice was paid in full.": "Se pagó una factura por completo."},
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	token, err := portal.NewToken(key, portal.Access{Tenant: "acme", Actor: "ana@acme.example", Level: portal.ReadWrite}, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	src := "https://hooks.example.com/portal?token=" + token

	w := httptest.NewRecorder()
	pages.ServeHTTP(w, httptest.NewRequest(http.MethodGet, src, nil))
	fmt.Println(regexp.MustCompile(`<title>.*</title>`).FindString(w.Body.String()))
	// Output: <title>Destinations · Webhooks</title>
}
