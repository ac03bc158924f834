package web

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/outhook/outhook/delivery/internal/locale"
)

var originForm = regexp.MustCompile(`^https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?$`)

// CleanOrigins spells origins as a browser does. Field names them in an error.
func CleanOrigins(field string, typed []string) ([]string, error) {
	var origins []string
	for _, t := range typed {
		origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(t)), "/")
		if origin == "" {
			continue
		}
		if !originForm.MatchString(origin) {
			return nil, fmt.Errorf(`%s has %q; write an origin in ASCII, without a path or a wildcard, as in "https://app.example.com"`, field, t)
		}
		defaultPort := ":80"
		if strings.HasPrefix(origin, "https:") {
			defaultPort = ":443"
		}
		origins = append(origins, strings.TrimSuffix(origin, defaultPort))
	}
	return origins, nil
}

// ErrCrossOrigin refuses a write that a page on another origin caused.
var ErrCrossOrigin = &Refusal{Status: http.StatusForbidden, Code: "cross_origin", Message: locale.Say("refusal.cross_origin")}

// SetHeaders keeps a response out of caches, and a browser from doing more with
// it than policy allows.
func SetHeaders(h http.Header, policy string) {
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	// A Referer gets the origin and never the query, which may hold a token.
	// With no-referrer, a browser would send "Origin: null" with our own forms.
	h.Set("Referrer-Policy", "strict-origin")
}
