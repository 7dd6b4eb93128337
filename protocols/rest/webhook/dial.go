package webhook

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	"sluice/core/config"
	"sluice/internal/dial"
)

// trustOf returns what verifies the servers that a REST consumer talks to.
func trustOf(consumer *config.Object) *tls.Config {
	authorities, _ := config.ParseAuthorities(config.ConsumerAuthorities.Of(consumer)) // checked when it was set
	return dial.Trusting(authorities)
}

// secure makes a TLS client of c, or closes it.
func secure(ctx context.Context, c net.Conn, settings *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dial.ConnectTimeout)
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
