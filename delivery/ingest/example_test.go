package ingest_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/ingest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func ExampleNewHandler() {
	d, key, mux := must(delivery.New(memory.New(), delivery.Config{})), signing.NewSecret(), http.NewServeMux()
	mux.Handle("/ingest/", must(ingest.NewHandler(d, ingest.Config{Keys: []signing.Secret{key}})))

	for range 2 {
		body := strings.NewReader(`{"eventType": "invoice.paid", "eventId": "invoice-7", "payload": {"invoice": 7}}`)
		r, w := httptest.NewRequest(http.MethodPost, "/ingest/api/v1/app/acme/msg", body), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+key.Reveal())
		mux.ServeHTTP(w, r)
		fmt.Println(w.Code)
	}
	// Output:
	// 202
	// 409
}
