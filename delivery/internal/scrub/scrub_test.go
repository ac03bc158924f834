package scrub

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachRune(format string) func(string) string {
	return func(s string) (out string) {
		for _, r := range s {
			out += fmt.Sprintf(format, r)
		}
		return out
	}
}

func inJSON(s string) string {
	quoted, _ := json.Marshal(s)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
}

var encodings = map[string]func(string) string{
	"as it is":     func(s string) string { return s },
	"upper case":   func(s string) string { return strings.ReplaceAll(strings.ToUpper(s), "Ñ", "ñ") },
	"JSON":         inJSON,
	"JSON in JSON": func(s string) string { return inJSON(inJSON(s)) },
	"all in \\u":   eachRune(`\u%04X`),
	"Go": func(s string) string {
		return strings.Trim(strconv.QuoteToASCII(strings.ReplaceAll(s, "ñ", "\xc3")), `"`)
	},
	"query":           url.QueryEscape,
	"path":            url.PathEscape,
	"query in query":  func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
	"HTML":            html.EscapeString,
	"all in &#":       eachRune("&#x%x;"),
	"JSON in HTML":    func(s string) string { return html.EscapeString(inJSON(s)) },
	"hex":             func(s string) string { return hex.EncodeToString([]byte(s)) },
	"Latin-1":         asLatin1,
	"Latin-1 in JSON": func(s string) string { return eachRune(`\u%04x`)(asLatin1(s)) },
}

var secrets = []string{"sk/live+4eC39HqLyjWDarjtT1zdp7dc/x==", `p<a>s"s&w'o rd%41\n0123`}

func scrubberOf(secrets ...string) *Scrubber {
	var s Scrubber
	s.Add(secrets...)
	return &s
}

func TestASecretIsRemovedInEachUsualEncoding(t *testing.T) {
	for name, encode := range encodings {
		for _, secret := range secrets {
			assert.Equal(t, "got [redacted], [redacted].", scrubberOf(secret).Text("got "+encode(secret)+", "+encode(secret)+".", false), name)
		}
		if name != "Go" {
			assert.Equal(t, "([redacted])", scrubberOf("contraseña-123").Text("("+encode("contraseña-123")+")", false), name)
		}
	}
}

func TestASecretIsRemovedFromTheBase64OfALongerText(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "a", "ab"} {
			encoded := encoding.EncodeToString([]byte(before + secrets[0] + "?"))
			wrapped := encoded[:20] + "\r\n" + encoded[20:]
			assert.Regexp(t, `^.{0,3}\[redacted\].{0,5}$`, scrubberOf(secrets[0]).Text(wrapped, false))
		}
	}
}

func TestWhereverATextIsCutAtMostThreeCharactersOfASecretRemain(t *testing.T) {
	for name, encode := range encodings {
		s, encoded := scrubberOf(secrets[0]), encode(secrets[0])
		for cut := len(encode(secrets[0][:4])); cut <= len(encoded); cut++ {
			require.Equal(t, "got [redacted]", s.Text("got "+encoded[:cut], true), "%s: %s", name, encoded[:cut])
		}
	}
}

func TestOverlappingSecretsLeaveNothingBetweenThem(t *testing.T) {
	assert.Equal(t, "<[redacted]>", scrubberOf("0123456789", "56789abcdef").Text("<0123456789abcdef>", false))
}

func TestOnlyWhatReadOnlyUsersCannotSeeIsRemoved(t *testing.T) {
	for _, c := range []struct{ url, header, text, want string }{
		{"https://a.example/webhooks", "", "Cannot POST /webhooks", "Cannot POST /webhooks"},
		{"https://a.example/api/v2/order-events-incoming", "", "no /api/v2/order-events-incoming", "no /api/v2/order-events-incoming"},
		{"https://a.example/webhooks/T0K3nT0K3n?signature=s3cr3ts3cr3t", "", "/webhooks/T0K3nT0K3n?signature=s3cr3ts3cr3t", "/webhooks/[redacted]?signature=[redacted]"},
		{"https://a.example/hooks/a1B2", "", "no /hooks/a1B2 here", "no [redacted] here"},
		{"https://a.example/hooks?k=a1B2", "", "no /hooks?k=a1B2 here", "no [redacted] here"},
		{"https://u:pw@a.example/?as=application%2Fjson", "application/json", "expected application/json", "expected application/json"},
		{"https://name:pass@a.example", "", "Basic bmFtZTpwYXNz", "Basic [redacted]"},
		{"https://a.example", "Basic dXNlcjpodW50ZXIyaHVudGVyMg==", "wrong password hunter2hunter2", "wrong password [redacted]"},
		{"https://a.example", "a=1; session=0123456789", "no session 0123456789", "no session [redacted]"},
		{"https://a.example", "k3Y9zQ", `{"key":"k3Y9zQ"}`, `{"key":"[redacted]"}`},
		{"https://a.example", "qwerty", "bad key:\nQWERTY, not qwertyuiop", "bad key:\n[redacted], not qwertyuiop"},
		{"https://a.example", "123456", "key%3D123456&at=1712345678", "key%3D[redacted]&at=1712345678"},
		{"https://a.example", "Bearer x7Kq", "Bearer realm: x7Kq is unknown", "Bearer realm: [redacted] is unknown"},
		{"https://a.example", "k3Y9zQ", "azNZOXpR 6b3359397a51", "[redacted] [redacted]"},
		{"https://u:pass@a.example?key=abc123&debug=true", "", "pass abc123 true", "[redacted] [redacted] true"},
		{"https://a.example", "true", `{"ok":true}`, `{"ok":true}`},
		{"https://a.example", "FALSE", `{"ok":false}`, `{"ok":false}`},
		{"https://a.example", "env=staging; v=2024; mode=test", "staging test 2024-01-02", "staging test 2024-01-02"},
		{"https://a.example", "Token 0123456789", "Invalid token", "Invalid token"},
	} {
		var s Scrubber
		s.Allow("application/json")
		s.AllowURL(c.url)
		s.AddURL(c.url)
		s.AddHeader(c.header)
		assert.Equal(t, c.want, s.Text(c.text, false))
	}
}

func FuzzText(f *testing.F) {
	for _, encode := range encodings {
		f.Add(encode(secrets[1]), "&amp")
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		require.NotContains(t, scrubberOf(secrets[0]).Text(before+secrets[0]+after, true), secrets[0])
		require.Equal(t, before, new(Scrubber).Text(before, true))
	})
}

func BenchmarkAnOrdinaryResponse(b *testing.B) {
	for b.Loop() {
		var s Scrubber
		s.AllowURL("https://a.example/webhooks")
		s.AddURL("https://a.example/webhooks")
		s.Add(secrets[0])
		s.Text(`{"received":true}`, false)
	}
}
