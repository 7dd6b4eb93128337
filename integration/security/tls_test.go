package security_test

import (
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// presents requires the name in the certificate of every TLS port.
func (b *broker) presents(t *testing.T, name string) {
	t.Helper()
	for _, p := range append(b.secure(), port{address: b.tls.Admin}) {
		c, err := tls.Dial("tcp", p.address, b.tls.Authority.Trusted())
		check(t, err)
		equal(t, "the certificate at "+p.address, c.ConnectionState().PeerCertificates[0].Subject.CommonName, name)
		check(t, c.Close())
	}
}

func TestReplacingTheCertificateDropsNoClient(t *testing.T) {
	b := start(t)
	s := b.scene(t, port{})
	var clients []conn
	var arrivals []<-chan string
	for _, s.port = range b.secure() {
		c := s.connect(login{})
		if clients = append(clients, c); s.port.protocol != rest {
			arrivals = append(arrivals, s.listen(c, s.topic(">"), direct))
		}
	}
	serves := func(name string) {
		t.Helper()
		b.presents(t, name)
		for _, c := range clients {
			s.stays(c)
			for _, seen := range arrivals {
				s.next(seen, s.topic("still-here"))
			}
		}
	}
	serves("broker")
	certificate, key := harness.Issue(t, "renewed", b.tls.Authority).Save(t, b.tls.Dir)
	serves("renewed")

	next := harness.Issue(t, "saved by an editor", b.tls.Authority)
	write := func(file, text string) { check(t, os.WriteFile(file, []byte(text), 0o600)) }
	for _, unusable := range []string{"", "nonsense", next.CertificatePEM[:300], next.CertificatePEM} {
		write(certificate, unusable)
		b.presents(t, "renewed")
	}
	check(t, os.Remove(key))
	serves("renewed")
	b.logs(t, "the certificate stays as it was")
	write(key, "\ufeff"+strings.ReplaceAll(strings.TrimSpace(next.KeyPEM), "\n", "\r\n"))
	serves("saved by an editor")
}

func TestTLSPortsRefuseOldVersionsAndPlainText(t *testing.T) {
	b := start(t)
	b.onEach(t, "Port", b.secure(), func(s *scene) {
		s.port.tls = s.port.tls.Clone()
		s.port.tls.MinVersion, s.port.tls.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
		if _, err := s.dial(login{}); err == nil || !strings.Contains(err.Error(), "protocol version") {
			s.Errorf("with TLS 1.1: got %v", err)
		}
		s.port.tls.MaxVersion = tls.VersionTLS12
		s.connect(login{})
		s.port.tls = nil
		if _, err := s.dial(login{}); err == nil {
			s.Error("a client without TLS was admitted")
		}
	})
	s := b.scene(t, port{})
	status, body := s.request(b.tls.Authority.Trusted(), http.MethodGet, "https://"+b.tls.Admin+"/SEMP/v2/config"+vpn, "", as(admin))
	if status != http.StatusOK || !strings.Contains(body, `"https://`+b.tls.Admin) {
		t.Errorf("management over TLS: got %d, %s", status, body)
	}
}

func TestTLSOnlyClosesThePlainPortsThatAFolderHad(t *testing.T) {
	b := start(t)
	b.Stop()
	cmd := harness.Command(append([]string{"serve", "--data", b.DataDir, "--tls-only"}, b.Args...)...)
	log, err := os.Create(t.TempDir() + "/log")
	check(t, err)
	defer log.Close()
	cmd.Stderr = log
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	var text []byte
	harness.Eventually(t, "the broker is ready", func() bool {
		text, _ = os.ReadFile(log.Name())
		return strings.Contains(string(text), "Sluice is ready")
	})
	equal(t, "open ports", strings.Count(string(text), "listening"), len(b.secure())+1)
	b.presents(t, "broker")
	for _, p := range b.plain() {
		if c, err := net.Dial("tcp", p.address); err == nil {
			t.Errorf("%v is open: %v", p, c.Close())
		}
	}
}

func TestTheCommandLineLogsInByCertificateOrToken(t *testing.T) {
	b := start(t)
	authority, i := b.acceptCertificates(t), b.acceptTokens(t)
	b.patch(vpn, object{"authenticationBasicEnabled": false})
	trusted, _ := b.tls.Authority.Save(t, t.TempDir())
	for scheme, address := range map[string]string{"smfs": b.tls.SMF, "mqtts": b.tls.MQTT, "wss": b.tls.WebSocket, "amqps": b.tls.AMQP, "https": b.tls.REST} {
		publish := func(want int, args ...string) {
			t.Helper()
			cmd := harness.Command(append([]string{"pub", "a", "b", "--url", scheme + "://" + address, "--ca", trusted, "--timeout", "30"}, args...)...)
			if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != want {
				t.Errorf("%v: got %v, want code %d: %s", cmd.Args, cmd.ProcessState, want, output)
			}
		}
		certificate, key := harness.Issue(t, "ann", authority).Save(t, t.TempDir())
		publish(0, "--cert", certificate, "--key", key)
		publish(0, "--token", i.sign(t, "ann", nil).token+"\r\n")
		publish(4, "--token", i.sign(t, "ann", object{"aud": "other"}).token)
		if scheme == "smfs" {
			publish(4)
			publish(2, "--cert", certificate)
			publish(2, "--key", key)
			publish(2, "--token", "a", "--password", "b")
		}
	}
}
