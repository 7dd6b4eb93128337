package rest_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// serveTLS starts a server with a certificate from authority, and returns its port.
func serveTLS(t *testing.T, authority *harness.Identity, clients tls.ClientAuthType, h http.HandlerFunc) int {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{harness.Issue(t, "server", authority).Certificate}, ClientAuth: clients, ClientCAs: x509.NewCertPool()}
	server.TLS.ClientCAs.AddCert(authority.Leaf)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

// asSaved is a file from an editor that adds a byte-order mark and CRs, and no last newline.
func asSaved(text string) string {
	return "\ufeff" + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\r\n")
}

func TestClientCertificateAndPrivateAuthority(t *testing.T) {
	t.Parallel()
	authority, other := harness.Issue(t, "authority", nil), harness.Issue(t, "other", nil)
	port := serveTLS(t, authority, tls.RequireAndVerifyClientCert, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header()["Solace-User-Property-commonName"] = []string{r.TLS.PeerCertificates[0].Subject.CommonName}
	})
	b := startWithBacklog(t, object{"redeliveryEnabled": false})
	// In TLS 1.3, the refusal comes while this is being written.
	caller := dial(t, b).send(request("/QUEUE/q", strings.Repeat("?", 1<<20), waitHeader+"FOREVER"))
	deliver(b, "q", port, object{"tlsEnabled": true, "tlsTrustedCaContent": other.CertificatePEM})
	awaitDown(t, b, consumer, "unknown authority")

	b.Configure(http.MethodPatch, consumer, object{"tlsTrustedCaContent": asSaved(other.CertificatePEM) + asSaved(authority.CertificatePEM)})
	awaitFailure(t, b, "certificate required")

	client := harness.Issue(t, "sluice", authority)
	b.Configure(http.MethodPatch, consumer, object{
		"authenticationScheme": "client-certificate", "authenticationClientCertContent": asSaved(client.KeyPEM) + asSaved(client.CertificatePEM),
	})
	caller.expectReply("", "Solace-User-Property-commonName: sluice")

	keyText := strings.Split(client.KeyPEM, "\n")[1]
	for _, bad := range []struct{ attribute, value, cause string }{
		{"authenticationClientCertContent", client.CertificatePEM, "private key"},
		{"authenticationClientCertContent", other.CertificatePEM + client.KeyPEM, "does not match"},
		{"authenticationClientCertContent", client.CertificatePEM + strings.ReplaceAll(client.KeyPEM, "PRIVATE", "ENCRYPTED PRIVATE"), "encrypted"},
		{"tlsTrustedCaContent", client.CertificatePEM + client.KeyPEM, "only certificates"},
		{"tlsTrustedCaContent", client.CertificatePEM + other.CertificatePEM[:100], "whole PEM"},
		{"tlsTrustedCaContent", "ca.pem", "whole PEM"},
	} {
		status, response := b.SEMP(http.MethodPatch, "/config"+consumer, object{bad.attribute: bad.value})
		if text := fmt.Sprint(response); status != http.StatusBadRequest || !strings.Contains(text, bad.cause) || strings.Contains(text, keyText) {
			t.Errorf("want a refusal with %q, got %s", bad.cause, text)
		}
	}
	expectHidden(t, b, keyText, consumer)
}

func TestTokenEndpointIsVerifiedToo(t *testing.T) {
	t.Parallel()
	authority := harness.Issue(t, "authority", nil)
	port := serveTLS(t, authority, tls.NoClientCert, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"access_token": "t"}`) })
	b, endpoint := startWithBacklog(t, nil, "1"), newScript(t)
	deliver(b, "q", endpoint.port, oauth("https://"+harness.Address(port)))
	awaitDown(t, b, consumer, "unknown authority")
	b.Configure(http.MethodPatch, consumer, object{"tlsTrustedCaContent": authority.CertificatePEM})
	endpoint.expectWith("1", "Bearer t")
}
