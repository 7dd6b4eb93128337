package rest_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
)

// identity is a certificate for 127.0.0.1 with its key.
type identity struct {
	tls.Certificate
	certificatePEM, keyPEM string
}

// issue returns one that parent has signed, or an authority if parent is nil.
func issue(t *testing.T, name string, parent *identity) *identity {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
		IsCA: parent == nil, BasicConstraintsValid: true,
	}
	if parent == nil {
		parent = &identity{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, public, parent.PrivateKey)
	harness.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Check(t, err)
	certificatePEM, keyPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	pair, err := tls.X509KeyPair(certificatePEM, keyPEM)
	harness.Check(t, err)
	return &identity{pair, string(certificatePEM), string(keyPEM)}
}

// serveTLS starts a server with a certificate from authority, and returns its port.
func serveTLS(t *testing.T, authority *identity, clients tls.ClientAuthType, h http.HandlerFunc) int {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{issue(t, "server", authority).Certificate}, ClientAuth: clients, ClientCAs: x509.NewCertPool()}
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
	authority, other := issue(t, "authority", nil), issue(t, "other", nil)
	port := serveTLS(t, authority, tls.RequireAndVerifyClientCert, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header()["Solace-User-Property-commonName"] = []string{r.TLS.PeerCertificates[0].Subject.CommonName}
	})
	b := startWithBacklog(t, object{"redeliveryEnabled": false})
	// In TLS 1.3, the refusal comes while this is being written.
	caller := dial(t, b).send(request("/QUEUE/q", strings.Repeat("?", 1<<20), waitHeader+"FOREVER"))
	deliver(b, "q", port, object{"tlsEnabled": true, "tlsTrustedCaContent": other.certificatePEM})
	awaitDown(t, b, consumer, "unknown authority")

	b.Configure(http.MethodPatch, consumer, object{"tlsTrustedCaContent": asSaved(other.certificatePEM) + asSaved(authority.certificatePEM)})
	awaitFailure(t, b, "certificate required")

	client := issue(t, "sluice", authority)
	b.Configure(http.MethodPatch, consumer, object{
		"authenticationScheme": "client-certificate", "authenticationClientCertContent": asSaved(client.keyPEM) + asSaved(client.certificatePEM),
	})
	caller.expectReply("", "Solace-User-Property-commonName: sluice")

	keyText := strings.Split(client.keyPEM, "\n")[1]
	for _, bad := range []struct{ attribute, value, cause string }{
		{"authenticationClientCertContent", client.certificatePEM, "private key"},
		{"authenticationClientCertContent", other.certificatePEM + client.keyPEM, "does not match"},
		{"authenticationClientCertContent", client.certificatePEM + strings.ReplaceAll(client.keyPEM, "PRIVATE", "ENCRYPTED PRIVATE"), "encrypted"},
		{"tlsTrustedCaContent", client.certificatePEM + client.keyPEM, "only certificates"},
		{"tlsTrustedCaContent", client.certificatePEM + other.certificatePEM[:100], "whole PEM"},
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
	authority := issue(t, "authority", nil)
	port := serveTLS(t, authority, tls.NoClientCert, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"access_token": "t"}`) })
	b, endpoint := startWithBacklog(t, nil, "1"), newScript(t)
	deliver(b, "q", endpoint.port, oauth("https://"+harness.Address(port)))
	awaitDown(t, b, consumer, "unknown authority")
	b.Configure(http.MethodPatch, consumer, object{"tlsTrustedCaContent": authority.certificatePEM})
	endpoint.expectWith("1", "Bearer t")
}
