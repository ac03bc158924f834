package admin

import (
	"encoding/json"
	"net/http"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	for _, to := range []string{"/", "/v1", "/v2/webhooks", "/v1/../v1/stats", "/v1/webhooks//deliveries", "/v1/deliveries/%20/attempts", "/v1/events/%00%ff"} {
		a.must(http.StatusNotFound, "GET", to, "")
	}
	a.must(http.StatusOK, "GET", "/v1/webhooks/", "")
	assert.Equal(t, http.StatusOK, rig.Do(a, rig.Reader, "HEAD", a.hook, "").Code)
	rec := rig.Do(a, rig.Owner, "PUT", a.hook, "")
	parse(t, rec, http.StatusMethodNotAllowed)
	assert.Equal(t, "GET, PATCH, DELETE", rec.Header().Get("Allow"))
}

func TestAParameterThatWouldBeIgnoredIsRefusedByName(t *testing.T) {
	a := newAPI(t, Config{OwnParameters: []string{"org"}})
	for _, rt := range routes {
		assert.Equal(t, "staus", a.must(http.StatusBadRequest, rt.method, a.pathOf(rt)+"?org=1&staus=dead", bodyOf(rt))["field"], rt.path)
	}
	assert.Equal(t, a.Endpoint.Secret, a.Stored().Secret)
	assert.Contains(t, a.must(http.StatusBadRequest, "GET", "/v1/deliveries?staus=dead", "")["detail"], "webhook_id, status")
	assert.Equal(t, "status", a.must(http.StatusBadRequest, "GET", "/v1/deliveries?status=dead&status=pending", "")["field"])
	assert.Len(t, a.list("/v1/events?org=1&type=a&type=invoice.paid", "id"), 1)
}

func TestEachRouteTakesTheParametersThatItsDocumentLists(t *testing.T) {
	var doc struct {
		Paths map[string]struct {
			Get struct {
				Parameters []struct {
					Ref string `json:"$ref"`
				}
			}
		}
		Components struct {
			Parameters map[string]struct{ Name string }
		}
	}
	require.NoError(t, json.Unmarshal(document, &doc))
	delete(doc.Paths, pollerRoute)
	for route, item := range doc.Paths {
		var documented []string
		for _, p := range item.Get.Parameters {
			documented = append(documented, doc.Components.Parameters[path.Base(p.Ref)].Name)
		}
		assert.ElementsMatch(t, documented, parameters[route], route)
	}
}
