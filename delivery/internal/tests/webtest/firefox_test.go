package webtest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// firefox is driven by its own protocol, Marionette: JSON after its length and a colon.
type firefox struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

// firefoxPrefs put two names on loopback, and send whatever else it asks for to a proxy at a port.
const firefoxPrefs = `user_pref("marionette.port", 0);
user_pref("network.dns.localDomains", "app.test,hooks.test");
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 1);
user_pref("network.proxy.no_proxies_on", "app.test,hooks.test");
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.proxy.http", "127.0.0.1");
user_pref("network.proxy.ssl", "127.0.0.1");
user_pref("network.proxy.http_port", %[1]s);
user_pref("network.proxy.ssl_port", %[1]s);
`

func newFirefox(t *testing.T) *firefox {
	program := findProgram(t, "firefox-esr", "firefox")
	profile := t.TempDir()
	deadEnd, err := url.Parse(serve(t, http.NotFoundHandler()))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(profile, "user.js"), fmt.Appendf(nil, firefoxPrefs, deadEnd.Port()), 0o600))
	cmd := exec.Command(program, "--headless", "--marionette", "--no-remote", "--profile", profile)
	cmd.Env = append(os.Environ(), "HOME="+profile)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has quit, unless the test failed to reach it
		_ = cmd.Wait()
	})

	var port []byte
	require.Eventually(t, func() bool {
		port, _ = os.ReadFile(filepath.Join(profile, "MarionetteActivePort")) // it is not there at first
		return len(port) > 0
	}, 2*patience, 50*time.Millisecond)
	conn, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	require.NoError(t, err)
	f := &firefox{t, conn, bufio.NewReader(conn)}
	f.read() // its greeting
	f.call("WebDriver:NewSession", `{"acceptInsecureCerts": true, "timeouts": {"implicit": %d}}`, patience.Milliseconds())
	t.Cleanup(func() {
		f.call("Marionette:Quit", `{}`)
		assert.NoError(t, conn.Close())
		assert.NoError(t, cmd.Wait())
	})
	return f
}

func (f *firefox) read() []byte {
	require.NoError(f.t, f.conn.SetReadDeadline(time.Now().Add(2*patience)))
	var size int
	_, err := fmt.Fscanf(f.in, "%d:", &size)
	require.NoError(f.t, err)
	message := make([]byte, size)
	_, err = io.ReadFull(f.in, message)
	require.NoError(f.t, err)
	return message
}

// call sends a command with parameters in JSON, and returns the value of its result.
func (f *firefox) call(command, format string, args ...any) json.RawMessage {
	f.t.Helper()
	message := fmt.Sprintf(`[0, 1, %q, %s]`, command, fmt.Sprintf(format, args...))
	_, err := fmt.Fprintf(f.conn, "%d:%s", len(message), message)
	require.NoError(f.t, err)
	var answer [4]json.RawMessage
	require.NoError(f.t, json.Unmarshal(f.read(), &answer))
	require.Equal(f.t, "null", string(answer[2]), message)
	var result struct{ Value json.RawMessage }
	require.NoError(f.t, json.Unmarshal(answer[3], &result))
	return result.Value
}

// find waits for an element, and returns its id.
func (f *firefox) find(selector string) string {
	f.t.Helper()
	var reference map[string]string
	require.NoError(f.t, json.Unmarshal(f.call("WebDriver:FindElement", `{"using": "css selector", "value": %q}`, selector), &reference))
	return reference["element-6066-11e4-a52e-4f735466cecf"] // a constant of WebDriver
}

func (f *firefox) click(selector string) {
	f.t.Helper()
	f.call("WebDriver:ElementClick", `{"id": %q}`, f.find(selector))
}

func (f *firefox) eval(expression string) (text string) {
	f.t.Helper()
	require.NoError(f.t, json.Unmarshal(f.call("WebDriver:ExecuteScript", `{"script": %q, "args": []}`, "return String("+expression+")"), &text))
	return text
}

func TestInFirefoxTheEmbeddedPortalWorksOverHTTPS(t *testing.T) {
	const key = signing.Secret("a key that is 32 characters long")
	r, mux := rig.New(t, memory.New()), http.NewServeMux()
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	origin := func(name string) string { return strings.Replace(server.URL, "127.0.0.1", name+".test", 1) }
	pages, err := portal.NewHandler(r.D, portal.Config{TokenKeys: []signing.Secret{key}, FrameOrigins: []string{origin("app")}})
	require.NoError(t, err)
	token, err := portal.NewToken(key, portal.Access{Tenant: "acme", Level: portal.ReadWrite}, time.Hour)
	require.NoError(t, err)
	mux.Handle("hooks.test/portal", pages)
	mux.HandleFunc("app.test/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe src="%s/portal?token=%s" width="800" height="2400"></iframe>`, origin("hooks"), token)
	})

	f := newFirefox(t)
	f.call("WebDriver:Navigate", `{"url": %q}`, origin("app"))
	f.call("WebDriver:SwitchToFrame", `{"id": 0}`)
	f.click(".whole")
	f.click("[action*='do=pause'] button")
	f.find("[role=status]")
	assert.Equal(t, "Endpoint paused.", f.eval(`document.querySelector("[role=status]").innerText`))
	assert.True(t, r.Stored().Paused)
	assert.Equal(t, "rgb(246, 247, 249)", f.eval(`getComputedStyle(document.body).backgroundColor`), "the policy lets the style through")

	f.click("#rotation summary")
	f.click("[action*='do=rotate'] button")
	f.find(".secret")
	bottom := f.eval(`document.querySelector(".secret").getBoundingClientRect().bottom`)
	f.call("WebDriver:SwitchToParentFrame", `{}`)
	assert.Eventually(t, func() bool {
		return f.eval(fmt.Sprintf(`%[1]s > scrollY && %[1]s < scrollY + innerHeight`, bottom)) == "true"
	}, patience/6, 50*time.Millisecond, "the secret is in view")
	f.call("WebDriver:SwitchToFrame", `{"id": 0}`)
	f.click(".secret")
	assert.Equal(t, r.Stored().Secret.Reveal(), f.eval(`getSelection()`))
}
