package protocols

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"

	"sluice/core/budget"
	"sluice/protocols/internal/wire"
)

// Transport is what every listener has in common, whatever it serves.
type Transport struct {
	// Certificate is nil if the broker has none, and so no TLS.
	Certificate *Certificate
	// Origins are the web pages that are admitted, from ParseOrigin.
	Origins []string

	lobby *wire.Lobby
}

// Connections that have not logged in get a place for each lobbyBytesEach of the
// broker's memory, and the bytes that they send count against a part of it.
const (
	lobbyBytesEach = 512 << 10
	lobbyFraction  = 16
)

// LimitLogins bounds the connections that have not logged in, for a broker with
// that much memory. It comes before any listener is served.
func (t *Transport) LimitLogins(memoryBytes int64, buffers *budget.Pool) {
	sent := buffers.NewBudget(nil)
	sent.SetLimit(memoryBytes / lobbyFraction)
	t.lobby = wire.NewLobby(int(memoryBytes/lobbyBytesEach), sent)
}

// Plain returns serve, with the rules for web pages and for logging in.
func (t *Transport) Plain(serve Serve) Serve {
	return func(ctx context.Context, ln net.Listener, vpn string) {
		if t.lobby != nil {
			ln = t.lobby.Listener(ln)
		}
		serve(wire.WithOrigins(ctx, t.Origins), ln, vpn)
	}
}

// Secure is Plain within TLS, or nil without a certificate. Clients are asked for
// theirs while wanted says so, which is not always, as a browser would ask its
// user. It is the router that verifies them.
func (t *Transport) Secure(serve Serve, wanted func(vpn string) bool) Serve {
	if t.Certificate == nil {
		return nil
	}
	return t.Plain(func(ctx context.Context, ln net.Listener, vpn string) {
		settings := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: t.Certificate.get}
		asking := settings.Clone()
		asking.ClientAuth = tls.RequestClientCert
		settings.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
			if wanted(vpn) {
				return asking, nil
			}
			return settings, nil
		}
		serve(ctx, tls.NewListener(ln, settings), vpn)
	})
}

// ParseOrigin returns an origin as browsers spell it. "*" stands for all.
func ParseOrigin(text string) (string, error) {
	if text == wire.AnyOrigin {
		return text, nil
	}
	u, err := url.Parse(strings.TrimSuffix(strings.ToLower(text), "/"))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || *u != (url.URL{Scheme: u.Scheme, Host: u.Host}) {
		return "", fmt.Errorf("%q is not an origin: give a scheme and a host, such as https://app.example or http://localhost:3000, or * for all", text)
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}
