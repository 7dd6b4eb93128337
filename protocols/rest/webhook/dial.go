package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"strings"
	"time"

	"sluice/core/config"
)

// connectTimeout bounds a dial, and likewise a TLS handshake.
const connectTimeout = 5 * time.Second

// dial opens every connection that this package makes.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
}

// newTransport returns one for use without a Client, so that no redirect is
// followed, and with no proxy: requests go only where the operator said.
func newTransport() *http.Transport {
	t := &http.Transport{
		DialContext: dial, TLSHandshakeTimeout: connectTimeout, Protocols: new(http.Protocols),
		MaxResponseHeaderBytes: maxResponseBytes, DisableCompression: true,
	}
	t.Protocols.SetHTTP1(true) // HTTP/2 would put the names of user properties in lower case
	return t
}

// trustOf returns what verifies the servers that a REST consumer talks to.
func trustOf(consumer *config.Object) *tls.Config {
	authorities, _ := config.ParseAuthorities(config.ConsumerAuthorities.Of(consumer)) // checked when it was set
	if len(authorities) == 0 {
		return &tls.Config{}
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, authority := range authorities {
		roots.AddCert(authority)
	}
	return &tls.Config{RootCAs: roots}
}

// secure makes a TLS client of c, or closes it.
func secure(ctx context.Context, c net.Conn, settings *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	secured := tls.Client(c, settings)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return secured, nil
}

// unquoted returns a Transport's error without what it quotes of a malformed
// response, which may be a token or an echo of the credentials.
func unquoted(err error) string {
	text, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(text, ": ")
}
