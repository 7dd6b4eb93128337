package cli_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"sluice/integration/harness"
)

// terminateTLS returns an address that relays TLS connections to a plain one.
func terminateTLS(t *testing.T, certificates []tls.Certificate, plain string) string {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: certificates})
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			if inner, err := net.Dial("tcp", plain); err == nil {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	return listener.Addr().String()
}

func TestTLSTrustsOnlyTheGivenAuthority(t *testing.T) {
	b := start(t)
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which names 127.0.0.1
	issuer.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	harness.Check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}), 0o600))
	run(t, b.over("smf", "sub", "ping", "--reply", "pong")).subscribed()

	forEach(t, []string{"smf", "smf+ws", "mqtt", "ws", "amqp", "http"}, func(t *testing.T, scheme string) {
		request := []string{"request", "ping", "?", "--url", scheme + "s://" + terminateTLS(t, issuer.TLS.Certificates, b.address(scheme))}
		run(t, request).ends(3, "certificate")
		equal(t, "reply", run(t, append(request, "--ca", authority)).ends(0), "pong\n")
	})
}
