package interop

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

const apache = "/usr/sbin/apache2"

// apacheConfig serves files, and wants a client certificate only under /private.
// Its arguments are the directory, the address and the protocols.
const apacheConfig = `
LoadModule mpm_event_module /usr/lib/apache2/modules/mod_mpm_event.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule ssl_module /usr/lib/apache2/modules/mod_ssl.so
LoadModule http2_module /usr/lib/apache2/modules/mod_http2.so
ServerName 127.0.0.1
ServerRoot %[1]s
DocumentRoot %[1]s
DefaultRuntimeDir %[1]s
PidFile pid
ErrorLog log
Listen %[2]s
Protocols %[3]s
SSLEngine on
SSLCertificateFile server.pem
SSLCACertificateFile client.pem
<Location /private>
	SSLVerifyClient require
</Location>
`

// startApache returns the URL of an Apache that trusts client.
func startApache(t *testing.T, protocols string, server, client testcert.Pair) string {
	needProgram(t, apache)
	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, dir := reserved.Addr().String(), t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755)) // for the user whom root's Apache becomes
	require.NoError(t, os.Mkdir(filepath.Join(dir, "private"), 0o755))
	for name, text := range map[string]string{
		"httpd.conf": fmt.Sprintf(apacheConfig, dir, address, protocols),
		"server.pem": server.Certificate + server.Key, "client.pem": client.Certificate,
		"open": "open", "private/hook": "private", "private/token": `{"access_token":"from-apache"}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	httpd := exec.Command(apache, "-X", "-f", filepath.Join(dir, "httpd.conf"))
	httpd.Stderr = os.Stderr
	require.NoError(t, reserved.Close())
	require.NoError(t, httpd.Start())
	t.Cleanup(func() {
		_ = httpd.Process.Kill()
		_ = httpd.Wait()
	})
	require.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(dir, "pid")) // it is written once the port is bound
		return err == nil
	}, time.Minute, 10*time.Millisecond, "Apache did not start")
	return "https://" + address
}

func TestApacheGetsTheCertificateThatItWantsForOnePath(t *testing.T) {
	server, client := testcert.New(t, "server"), testcert.New(t, "client")
	own := delivery.EndpointTLS{RootCAs: server.Certificate, Certificate: client.Certificate, Key: signing.Secret(client.Key)}
	for _, protocols := range []string{"http/1.1", "h2 http/1.1"} {
		t.Run(protocols, func(t *testing.T) {
			url, d := startApache(t, protocols, server, client), newDispatcher(t, memory.New(), delivery.Contract{})

			create(t, d.Tenant("nobody"), delivery.EndpointSpec{URL: url + "/private/hook", TLS: delivery.EndpointTLS{RootCAs: server.Certificate}})
			refused := deliver(t, d, delivery.Event{Tenant: "nobody", Type: "a", Data: 1})
			require.Equal(t, http.StatusForbidden, refused.Status, refused.Error)
			require.Contains(t, string(refused.Response), "Post-Handshake Authentication", "this server speaks TLS 1.3")

			create(t, d.Tenant("private"), delivery.EndpointSpec{URL: url + "/private/hook", TLS: own})
			create(t, d.Tenant("open"), delivery.EndpointSpec{URL: url + "/open", TLS: own, OAuth2: delivery.OAuth2{
				TokenURL: url + "/private/token", ClientID: "id", ClientSecret: "secret",
			}})
			for _, tenant := range []string{"private", "private", "open"} {
				got := deliver(t, d, delivery.Event{Tenant: tenant, Type: "a", Data: 1})
				assert.Empty(t, got.Error)
				assert.Equal(t, tenant, string(got.Response))
			}
		})
	}
}
