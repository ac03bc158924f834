package admin

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
)

func on(pattern string, h http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(pattern, h)
	return mux
}

func TestTheAPIWorksHoweverItIsMounted(t *testing.T) {
	a := newAPI(t, Config{})
	for i, c := range []struct {
		prefix string
		h      http.Handler
	}{
		{"", on("/", a)},
		{"", on("/v1/", a)},
		{"/a/b", http.StripPrefix("/a/b", a)},
		{"/a/b", on("/a/b/", http.StripPrefix("/a/b/", a))},
		{"/a/b", on("/a/b/", a)},
		{"/a", on("/a/v1/", a)},
		{"/v1", on("/v1/", a)},
		{"/v1", on("/v1/", http.StripPrefix("/v1", a))},
		{"/orgs/a%2Fb/hooks", on("GET example.com/orgs/{org}/hooks/{rest...}", a)},
		{"/x/y", on("/x/", http.StripPrefix("/x", on("/y/", a)))},
	} {
		assert.Equal(t, a.Endpoint.ID, parse(t, rig.Do(c.h, rig.Owner, "GET", c.prefix+a.hook, ""), http.StatusOK)["id"], "mount %d", i)
		assert.Equal(t, "no_route", parse(t, rig.Do(c.h, rig.Owner, "GET", c.prefix+"/v1/x/v1/stats", ""), http.StatusNotFound)["code"], "mount %d", i)
	}
}

func TestOddPathsAndMethodsGetProblemsAndNoRedirects(t *testing.T) {
	a := newAPI(t, Config{})
	for _, path := range []string{"/", "/v1", "/v2/webhooks", "/v1/../v1/stats", "/v1/webhooks//deliveries", "/v1/deliveries/%20/attempts", "/v1/events/%00%ff"} {
		a.must(http.StatusNotFound, "GET", path, "")
	}
	a.must(http.StatusOK, "GET", "/v1/webhooks/", "")
	assert.Equal(t, http.StatusOK, rig.Do(a, rig.Reader, "HEAD", a.hook, "").Code)
	rec := rig.Do(a, rig.Owner, "PUT", a.hook, "")
	parse(t, rec, http.StatusMethodNotAllowed)
	assert.Equal(t, "GET, PATCH, DELETE", rec.Header().Get("Allow"))
}

// Access is an alias, whose fields the check of the API cannot see.
var _ = Access{Tenant: string(""), Level: Level(0), Limits: delivery.Limits{}}
