package ui

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"html/template"
	"math"
	"regexp"
	"strings"

	"github.com/outhook/outhook/delivery/internal/web"
)

//go:embed assets/style.css
var stylesheet string

// theme is the pages' one style element, and the policy that allows only it.
type theme struct {
	style  template.CSS
	policy string
}

func newTheme(color, ownStyle string, frameOrigins []string) (theme, error) {
	digits := strings.TrimPrefix(cmp.Or(strings.TrimSpace(color), "#4f46e5"), "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	rgb, err := hex.DecodeString(digits)
	if err != nil || len(rgb) != 3 {
		return theme{}, fmt.Errorf(`Config.Color is %q; write it in hex, as in "#0f766e"`, color)
	}
	// Browsers hash a style after dropping the CRs that a checkout may have added.
	css := fmt.Sprintf(":root{--brand:#%x;--on-brand:%s}\n%s", rgb, textOn(rgb), strings.ReplaceAll(stylesheet+ownStyle, "\r", ""))
	sum := sha256.Sum256([]byte(css))
	return theme{
		style: template.CSS(css),
		// The one image is the application's favicon.
		policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
			"'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors " +
			strings.Join(append([]string{"'self'"}, frameOrigins...), " "),
	}, nil
}

// cleanFrameOrigins refuses the hosts that a content security policy has no way to name.
func cleanFrameOrigins(typed []string) ([]string, error) {
	origins, err := web.CleanOrigins("Config.FrameOrigins", typed)
	for _, origin := range origins {
		if !policyOrigin.MatchString(origin) {
			return nil, fmt.Errorf("Config.FrameOrigins has %q, which a browser cannot match: a content security policy "+
				"names a host only by letters, digits and hyphens between its dots, so not with an underscore or as an IPv6 address", origin)
		}
	}
	return origins, err
}

// policyOrigin is a host-source of Content Security Policy Level 3, without wildcard or path.
var policyOrigin = regexp.MustCompile(`^https?://[a-z0-9-]+(\.[a-z0-9-]+)*\.?(:[0-9]+)?$`)

// textOn picks black or white, whichever has the higher WCAG contrast on rgb.
func textOn(rgb []byte) string {
	luminance := 0.0
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		c := float64(rgb[i]) / 255
		if c <= 0.04045 {
			luminance += weight * c / 12.92
		} else {
			luminance += weight * math.Pow((c+0.055)/1.055, 2.4)
		}
	}
	if (luminance+0.05)/0.05 > 1.05/(luminance+0.05) {
		return "#000"
	}
	return "#fff"
}
