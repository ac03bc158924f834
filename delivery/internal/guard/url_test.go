package guard

import (
	"bytes"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var acceptedURLs = []string{
	"https://example.com",
	"HTTPS://My_App.example",
	"https://example.com.",
	"https://example.com:/",
	"https://example.com:65535?",
	"https://receiver",
	"https://bücher.example/",
	"https://उदाहरण.example/",
	"https://localhost.example/",
	"https://notlocalhost/",
	"https://10.0.0.1.example/",
	"https://0xample/",
	"https://user:p%40ss@example.com/",
	"https://8.8.8.8:8443/",
	"https://[2600::1]:8443/",
	"https://[64:ff9b::8.8.8.8]/",
	"https://example.com//a/../b%2fc%2F%7e;v=1/[x]@y?z=1&a=%zz+%2B&a={|}&next=http://localhost/?",
}

var refusedURLs = map[string][]string{
	"empty":            {"", " \r\n"},
	"scheme":           {"marker.example/hook", "//marker.example", "marker.example:443", "ftp://marker.example", "https:/marker.example", "marker.example/?to=https://a.example"},
	"no host":          {"https://", "https:///marker", "https://:443/marker", "https://marker@/", "https://?marker"},
	"port must":        {"https://marker.example:99999", "https://marker.example:0", "https://marker.example:-1", "https://a.example:marker", "https://[2600::1]:marker"},
	"fragment":         {"https://a.example/#marker", "https://marker.example#"},
	"space":            {"https://a.example/mar ker", "https://a.example/?marker=a b", "https:// marker.example"},
	"control":          {"https://a.example/\r\nmarker: 1", "https://a.example/?marker\x00", "https://marker\t.example", "https://a.example/marker\x7f"},
	"outside ASCII":    {"https://a.example/markerñ", "https://a.example/?marker=\xff", "https://a.example/marker\u200b"},
	"path has one of":  {"https://a.example/%2F{marker}", `https://a.example/marker\x`, "https://a.example/marker|1"},
	"starts no escape": {"https://a.example/marker100%", "https://a.example/%marker"},
	"password":         {"https://u:marker%zz@a.example", "https://u:märker@a.example", `https://marker.example\@a.example`},
	"not a valid name": {
		"https://marker..example", "https://.marker", "https://.", "https://marker.example..", "https://*.marker.example",
		"https://marker.example,b.example", "https://2600::1/marker", "https://[2600::1/marker", "https://[marker]",
		"https://[8.8.8.8]/marker", "https://%6cocalhost/marker", "https://ｌｏｃａｌｈｏｓｔ/marker", "https://127。0。0。1/marker",
		"https://marker\xff.example", "https://marker" + strings.Repeat("a", 58) + ".example", "https://" + strings.Repeat("marker.", 36) + "ab",
	},
	"numeric": {
		"https://2130706433/marker", "https://0x7f.1/marker", "https://0X7F000001/marker", "https://0177.0.0.1/marker",
		"https://127.1/marker", "https://127.0.0.1./marker", "https://0/marker", "https://256.1.1.1/marker", "https://marker.1",
	},
	"zone":      {"https://[2600::1%25marker]/"},
	"AllowHTTP": {"http://marker.example", "HTTP://marker.example"},
	"AllowNetworks": {
		"https://localhost/marker", "https://LocalHost.:8443/marker", "https://marker.localhost", "https://a.b.LOCALHOST./marker",
		"https://127.0.0.1/marker", "https://marker.example@10.0.0.1/", "https://0.0.0.0/marker", "https://[::]/marker",
		"https://[::ffff:127.0.0.1]/marker", "https://[64:ff9b::a00:1]/marker", "https://[2002:a00:1::]/marker", "https://[fe80::1%25marker]/",
	},
}

func TestURLsAsPeopleTypeThemAreStoredTrimmedAndOtherwiseUntouched(t *testing.T) {
	for _, want := range acceptedURLs {
		for _, typed := range []string{want, " \t" + want + "\u00a0\r\n"} {
			got, err := Guard{}.CheckURL(typed)
			require.NoError(t, err, typed)
			assert.Equal(t, want, got)
			checkVerdict(t, typed)
		}
	}
}

func TestARefusalNamesTheCauseAndNotTheInput(t *testing.T) {
	for cause, urls := range refusedURLs {
		for _, raw := range urls {
			got, err := Guard{}.CheckURL(raw)
			if assert.ErrorContains(t, err, cause, raw) {
				assert.NotContains(t, err.Error(), "rker", raw)
			}
			assert.Empty(t, got)
		}
	}
}

func TestTheLengthLimitCountsTheTrimmedURL(t *testing.T) {
	longest := "https://a.example/" + strings.Repeat("a", 4096-len("https://a.example/"))
	_, err := Guard{}.CheckURL(longest + "\n")
	require.NoError(t, err)
	_, err = Guard{}.CheckURL(longest + "a")
	assert.ErrorContains(t, err, "4 KiB")
}

func TestEachOptionOpensOnlyItsOwnDoor(t *testing.T) {
	for _, c := range []struct {
		guard        Guard
		raw, refusal string
	}{
		{Guard{AllowHTTP: true}, "http://a.example", ""},
		{Guard{AllowHTTP: true}, "http://localhost", "AllowNetworks"},
		{allowing("127.0.0.0/8"), "http://localhost", "AllowHTTP"},
		{allowing("127.0.0.1/32"), "https://app.localhost.", ""},
		{allowing("::1/128"), "https://localhost", ""},
		{allowing("::1/128"), "https://127.0.0.1", "AllowNetworks"},
		{allowing("10.0.0.0/8"), "https://localhost", "AllowNetworks"},
		{allowing("fe80::/10"), "https://[fe80::1%25eth0]", ""},
		{allowing("0.0.0.0/0"), "https://2130706433", "numeric"},
	} {
		if _, err := c.guard.CheckURL(c.raw); c.refusal == "" {
			assert.NoError(t, err, c.raw)
		} else {
			assert.ErrorContains(t, err, c.refusal, c.raw)
		}
	}
}

func TestAnOriginIsSchemeHostAndPort(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"https://a.example/x", "HTTPS://u:p@A.Example:443?y", true},
		{"http://a.example", "http://a.example:080", true},
		{"https://a.example:", "https://a.example", true},
		{"https://[2600::a]", "https://[2600:0::A]:443", true},
		{"https://a.example", "http://a.example:443", false},
		{"https://a.example", "https://a.example:8443", false},
		{"https://a.example", "https://b.a.example", false},
		{"https://a.example", "https://a.example.", false},
		{"https://a.example", "https://a.example@b.example", false},
		{"https://i.example", "https://İ.example", false},
		{"https://[fe80::1%25a]", "https://[fe80::1%25b]", false},
		{"", "", false},
	} {
		assert.Equal(t, c.same, SameOrigin(c.a, c.b), "%s %s", c.a, c.b)
		assert.Equal(t, c.same, SameOrigin(c.b, c.a), "%s %s", c.b, c.a)
	}
}

// checkVerdict holds for every input, and reports whether it was accepted. An
// accepted URL is stable, is no private literal, and net/http writes its path
// and query as they were typed.
func checkVerdict(t *testing.T, raw string) bool {
	t.Helper()
	stored, err := Guard{}.CheckURL(raw)
	if err != nil {
		require.NotContains(t, err.Error(), "marker")
		return false
	}
	require.Equal(t, strings.TrimSpace(raw), stored)
	require.True(t, SameOrigin(raw, stored))

	req, err := http.NewRequest(http.MethodPost, stored, nil)
	require.NoError(t, err)
	require.Equal(t, "https", req.URL.Scheme)
	if a, err := netip.ParseAddr(req.URL.Hostname()); err == nil {
		require.NoError(t, Guard{}.CheckAddr(a))
	}

	target := ""
	if i := strings.IndexAny(stored[len("https://"):], "/?"); i >= 0 {
		target = stored[len("https://")+i:]
	}
	req.Host = "a.example"
	var wire bytes.Buffer
	require.NoError(t, req.Write(&wire))
	line, _, _ := strings.Cut(wire.String(), "\r\n")
	require.Equal(t, "POST /"+strings.TrimPrefix(target, "/")+" HTTP/1.1", line)
	return true
}

func TestRandomURLsAreRefusedOrGoOnTheWireAsTyped(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	starts := []string{"https://", "https://a.example", "https://a.example/", " HTTPS://u:p@a.example:8443/"}
	pieces := strings.Fields("/ // ? & %2F %2f %41 % . .. @ : [ ] ::1 127.0.0.1 localhost marker ñ")
	accepted := 0
	for range 10000 {
		raw := starts[random.IntN(len(starts))]
		for range random.IntN(7) {
			if random.IntN(3) == 0 {
				raw += string(rune(random.IntN(128)))
			} else {
				raw += pieces[random.IntN(len(pieces))]
			}
		}
		if checkVerdict(t, raw) {
			accepted++
		}
	}
	assert.InDelta(t, 5000, accepted, 3000, "both verdicts are well exercised")
}

func FuzzCheckURL(f *testing.F) {
	for _, raw := range acceptedURLs {
		f.Add(raw)
	}
	for _, urls := range refusedURLs {
		f.Add(urls[0])
	}
	f.Fuzz(func(t *testing.T, raw string) { checkVerdict(t, raw) })
}

func TestAnInternationalNameBecomesTheOneThatABrowserLooksUp(t *testing.T) {
	// The expected names are those of the URL class in Node.js.
	for typed, want := range map[string]string{
		"İzmir.test":           "xn--izmir-7fd.test",
		"BÜCHER.example:8443":  "xn--bcher-kva.example:8443",
		"mu\u0308ller.example": "xn--mller-kva.example",
		"faß.example":          "xn--fa-hia.example",
		"my_app.bücher.test.":  "my_app.xn--bcher-kva.test.",
	} {
		u, err := Guard{}.ParseURL("https://" + typed + "/")
		require.NoError(t, err, typed)
		assert.Equal(t, want, u.Host)
		assert.True(t, SameOrigin("https://"+typed, "https://"+want), typed)
	}
}

func TestANameIsJudgedAfterItIsMapped(t *testing.T) {
	for host, cause := range map[string]string{
		"𝐥ocalhost": "loopback", "𝟏𝟎.0.0.𝟏": "private", "𝟐130706433": "numeric", "\u0308a.example": "not a valid name",
	} {
		_, err := Guard{}.CheckURL("https://" + host)
		assert.ErrorContains(t, err, cause, host)
	}
}

func TestAzuresPlatformAddressIsRefusedInEveryForm(t *testing.T) {
	for _, host := range []string{"168.63.129.16", "[::ffff:168.63.129.16]", "[64:ff9b::168.63.129.16]"} {
		_, err := Guard{}.CheckURL("https://" + host)
		assert.ErrorContains(t, err, "cloud platform", host)
	}
	assert.NoError(t, Guard{}.CheckAddr(netip.MustParseAddr("168.63.129.17")))
}
