package ingest_test

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery"
)

// BenchmarkSending has 32 callers for each CPU send events of 1 KiB to one endpoint, on
// SQLite. The HTTP clients run in the same process, and share its CPUs.
func BenchmarkSending(b *testing.B) {
	payload := `{"text":"` + strings.Repeat("x", 1013) + `"}`
	measure := func(b *testing.B, a api, send func()) {
		must(a.d.Tenant("acme").CreateEndpoint(b.Context(), delivery.EndpointSpec{URL: "https://acme.example/hooks"}))
		b.SetParallelism(32)
		b.ReportAllocs()
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				send()
			}
		})
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
	}
	b.Run("Enqueue", func(b *testing.B) {
		a := newAPI(openSQLite(b))
		measure(b, a, func() {
			must(a.d.Enqueue(b.Context(), delivery.Event{Tenant: "acme", Type: "a.b", Data: json.RawMessage(payload), IdempotencyKey: rand.Text()}))
		})
	})
	b.Run("ingest", func(b *testing.B) {
		a := newAPI(openSQLite(b))
		server := httptest.NewServer(a)
		defer server.Close()
		server.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 1024
		measure(b, a, func() {
			r := must(http.NewRequest(http.MethodPost, server.URL+messages+"?with_content=false", strings.NewReader(`{"eventType":"a.b","payload":`+payload+`}`)))
			r.Header = http.Header{"Authorization": {"Bearer " + key}, "Idempotency-Key": {rand.Text()}}
			response, err := server.Client().Do(r)
			if assert.NoError(b, err) {
				must(io.Copy(io.Discard, response.Body))
				assert.NoError(b, response.Body.Close())
				assert.Equal(b, http.StatusAccepted, response.StatusCode)
			}
		})
	})
}
