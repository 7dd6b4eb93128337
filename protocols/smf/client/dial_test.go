package client_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sluice"
	"sluice/protocols/smf/client"
)

func TestEverySchemeCarriesSmallAndLargeMessages(t *testing.T) {
	// The broker's side of TLS is a proxy, with the certificate of package httptest.
	issuer := httptest.NewTLSServer(http.NotFoundHandler())
	issuer.Close()
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(issuer.Certificate())

	for scheme, service := range map[string]sluice.Service{
		"smf": sluice.SMF, "smfz": sluice.SMFCompressed, "smf+ws": sluice.SMFWebSocket, "smfs": sluice.SMF, "smf+wss": sluice.SMFWebSocket,
	} {
		t.Run(scheme, func(t *testing.T) {
			s := begin(t)
			ln, secure := s.listen(), scheme == "smfs" || scheme == "smf+wss"
			if secure {
				ln = tls.NewListener(ln, issuer.TLS)
			}
			p, opts := s.proxyOn(ln, shared, service), client.Options{TLS: trusting}
			url, changes := scheme+"://"+p.address, watch(&opts)
			if secure {
				_, err := client.Dial(s.ctx, client.Options{}, url)
				if _, is := errors.AsType[*tls.CertificateVerificationError](err); !is {
					t.Fatalf("an unknown authority gave %v", err)
				}
			}
			c := s.dial(opts, url)
			sub := s.subscribe(c, client.SubscribeOptions{}, s.name)
			p.cut()
			s.passes(changes, client.Reconnecting, client.Connected)
			for _, size := range []int{0, 1, 64<<10 - 30, 64 << 10, 600_000} {
				body := bytes.Repeat([]byte{byte(size)}, size)
				s.ok(c.Publish(s.ctx, s.direct("", body)))
				if got := s.receive(sub).Bytes(); !bytes.Equal(got, body) {
					t.Fatalf("%d bytes came back as %d others", size, len(got))
				}
			}
			s.ok(c.Close(s.ctx))
			s.passes(changes, client.Closed)
		})
	}
}

func TestBadURLsAndOptionsAreRefusedWithoutShowingThePassword(t *testing.T) {
	s := begin(t)
	address := shared.Address(sluice.SMF).String()
	for _, url := range []string{
		"", address, "mqtt://me:secret@" + address, "smf://", "smf:me:secret", "smf://me:secret@" + address + "x", "smf://me:secret%@" + address,
		"smf://" + address + "?password=secret", "smf://" + address + "/secret@x",
	} {
		_, err := client.Dial(s.ctx, client.Options{}, brokerURL, url)
		if s.fails(err, client.ErrInvalid); strings.Contains(err.Error(), "secret") || !strings.Contains(err.Error(), "URL 2") {
			t.Errorf("%q gave %v", url, err)
		}
	}
	s.fails(errorOf(client.Dial(s.ctx, client.Options{})), client.ErrInvalid)
	for _, opts := range []client.Options{
		{PublishWindow: 256}, {PublishWindow: -1}, {KeepAlive: 49 * time.Millisecond}, {DeliverToOnePriority: 5}, {MaxReconnectDelay: -1},
		{Password: strings.Repeat("x", 100_000)},
	} {
		s.fails(errorOf(client.Dial(s.ctx, opts, brokerURL)), client.ErrInvalid)
	}
}

func TestRefusedLoginsAreTyped(t *testing.T) {
	s := begin(t)
	first := s.dial(client.Options{Name: s.name, VPN: "elsewhere"}, brokerURL+"/default")
	if first.Name() != s.name {
		t.Errorf("the name is %q", first.Name())
	}
	_, err := client.Dial(s.ctx, client.Options{Name: s.name}, brokerURL)
	s.fails(err, client.ErrNameInUse)
	if e, is := errors.AsType[*client.Error](err); !is || e.Code != 403 || e.Text != "Client Name Already In Use" || e.Detail == "" {
		t.Errorf("the error is %#v", e)
	}
	s.fails(errorOf(client.Dial(s.ctx, client.Options{VPN: "elsewhere"}, brokerURL)), client.ErrForbidden)
}

func TestDialPassesOverHostsThatAreSilentOrSpeakSomethingElse(t *testing.T) {
	s := begin(t)
	silent := "smf://" + s.listen().Addr().String()
	mqtt := "smf://" + shared.Address(sluice.MQTT).String()
	web := httptest.NewServer(http.RedirectHandler("/again", http.StatusFound))
	defer web.Close()

	_, err := client.Dial(s.ctx, client.Options{ConnectTimeout: 50 * time.Millisecond}, silent)
	s.fails(err, context.DeadlineExceeded)
	c := s.dial(client.Options{ConnectTimeout: time.Second}, silent, mqtt, "smf+ws://"+web.Listener.Addr().String(), brokerURL)
	s.ok(c.Flush(s.ctx))
}

func TestCloseDrainsAndThenRefuses(t *testing.T) {
	s := begin(t)
	observer, c := s.withQueue(client.EndpointOptions{}), s.dial(client.Options{})
	sub, own := s.subscribe(observer, client.SubscribeOptions{}, s.name), s.subscribe(c, client.SubscribeOptions{}, s.name+"/never")
	s.enqueue(c, "acked")
	consumer := s.consume(c, s.name, client.ConsumeOptions{})
	s.ok(s.receive(consumer).Ack())
	var last *client.Receipt
	for word := range strings.FieldsSeq(numbers(300)) {
		s.ok(c.Publish(s.ctx, s.direct("", word)))
		receipt, err := c.PublishAsync(s.ctx, s.queued(word))
		s.ok(err)
		last = receipt
	}
	s.ok(c.Err())
	s.ok(c.Close(s.ctx))
	s.ok(last.Wait(s.ctx))
	s.expect(sub, numbers(300))
	s.holds(observer, s.name, numbers(300))

	next(s, c.Done())
	for _, err := range []error{
		c.Err(), c.Publish(s.ctx, s.direct("", nil)), c.Publish(s.ctx, s.queued(nil)), c.Flush(s.ctx), c.DeleteQueue(s.ctx, s.name),
		errorOf(own.Receive(s.ctx)), errorOf(consumer.Receive(s.ctx)), errorOf(c.OpenSession(s.ctx)), errorOf(c.Request(s.ctx, s.direct("", nil))),
	} {
		s.fails(err, client.ErrClosed)
	}
	s.ok(errors.Join(c.Close(s.ctx), own.Close(s.ctx), consumer.Close(s.ctx)))
}
