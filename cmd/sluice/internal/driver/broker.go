package driver

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"sluice/core/config"
	"sluice/protocols/smf/client"
)

// protocol is one protocol's driver.
type protocol interface {
	// checkMessage and checkSource return a Usage error that names an option
	// which the protocol cannot express.
	checkMessage(*Message) error
	checkSource(Source) error
	dial(context.Context, *Broker) (Conn, error)
}

// Options say where and how to connect.
type Options struct {
	URL                string
	Username, Password string
	VPN                string
	// CAFile names the certificates to trust, in place of the system's.
	CAFile string
	// Token is a JWT, in place of a username and password.
	Token string
	// CertFile names the client's certificate chain, and KeyFile its key unless that is in the same file.
	CertFile, KeyFile string
}

// Broker is checked Options.
type Broker struct {
	protocol protocol
	// urls have ports, and no credentials.
	urls []*url.URL
	// listed says that urls has one of several.
	listed                  bool
	username, password, vpn string
	// token is in password too, for the protocols that have no other place for one.
	token string
	// tls is nil unless a URL's scheme has it.
	tls    *tls.Config
	notice func(format string, args ...any)
}

// NewBroker checks options, and connects to nothing. An error is of kind Usage.
// notice is told of reconnections, on any goroutine.
func NewBroker(options Options, notice func(format string, args ...any)) (*Broker, error) {
	b := &Broker{username: options.Username, password: options.Password, vpn: options.VPN, notice: notice}
	for text := range strings.SplitSeq(options.URL, ",") {
		if err := b.addURL(strings.TrimSpace(text)); err != nil {
			return nil, Usage.Errorf("--url: %w", err)
		}
	}
	if b.vpn != "" && b.protocol != (smf{}) {
		return nil, Usage.Errorf("%s:// cannot express --vpn: the port chooses the VPN", b.urls[0].Scheme)
	}
	if options.CAFile != "" {
		if err := b.trust(options.CAFile); err != nil {
			return nil, Usage.Errorf("--ca: %w", err)
		}
	}
	if options.CertFile != "" || options.KeyFile != "" {
		if err := b.present(options.CertFile, options.KeyFile); err != nil {
			return nil, Usage.Errorf("--cert: %w", err)
		}
	}
	if b.token = strings.TrimSpace(options.Token); b.token != "" {
		if b.password != "" {
			return nil, Usage.Errorf("give a password or --token, not both")
		}
		b.password = b.token
	}
	return b, nil
}

func (b *Broker) present(certFile, keyFile string) error {
	if b.tls == nil {
		return errors.New("the URL's scheme has no TLS")
	} else if certFile == "" {
		return errors.New("--key needs it")
	}
	certificate, unreadCertificate := os.ReadFile(certFile)
	key, unreadKey := os.ReadFile(cmp.Or(keyFile, os.DevNull))
	if err := cmp.Or(unreadCertificate, unreadKey); err != nil {
		return err
	}
	identity, err := config.ParseIdentity(string(certificate) + string(key))
	b.tls.Certificates = []tls.Certificate{identity}
	return err
}

func (b *Broker) trust(file string) (err error) {
	if b.tls == nil {
		return errors.New("the URL's scheme has no TLS")
	}
	b.tls.RootCAs, err = ReadAuthorities(file)
	return err
}

// ReadAuthorities returns the certificates in a PEM file.
func ReadAuthorities(file string) (*x509.CertPool, error) {
	certificates, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\uFEFF"))) {
		return nil, errors.New(file + " holds no certificate in PEM form")
	}
	return pool, nil
}

// String returns the URLs, without credentials.
func (b *Broker) String() string { return strings.Join(b.urlTexts(), ",") }

func (b *Broker) urlTexts() (texts []string) {
	for _, u := range b.urls {
		texts = append(texts, u.String())
	}
	return texts
}

// CheckMessage returns a Usage error if the protocol cannot express all of m.
func (b *Broker) CheckMessage(m *Message) error { return b.protocol.checkMessage(m) }

// CheckSource returns a Usage error if the protocol cannot receive from source.
func (b *Broker) CheckSource(source Source) error { return b.protocol.checkSource(source) }

// WildcardAdvice returns a warning if a topic filter seems to be written for
// another protocol, in which case it is valid but matches little.
func (b *Broker) WildcardAdvice(filter string) string {
	foreign, advice := []string{"+", "#"}, "+ and # are ordinary characters here; this protocol's wildcards are * and >"
	if _, isMQTT := b.protocol.(mqtt); isMQTT {
		foreign, advice = []string{"*", ">"}, "* and > are ordinary characters here; MQTT's wildcards are + and #"
	}
	for level := range strings.SplitSeq(filter, "/") {
		if slices.Contains(foreign, level) {
			return advice
		}
	}
	return ""
}

// dialCause leaves out what only repeats the address.
func (b *Broker) dialCause(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*client.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	lost, isLost := errors.AsType[lostConnection](err)
	switch single := len(b.urls) == 1; {
	case hasEnded(ctx):
		return context.Cause(ctx)
	case single && refused:
		return refusal
	case single && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)):
		return errors.New("the other side hung up; does that port serve this protocol?")
	case single && isNetwork:
		return network.Err
	case isLost:
		return lost.cause
	}
	return err
}

// dialSocket connects over TCP, and TLS if the scheme has it.
func (b *Broker) dialSocket(ctx context.Context) (net.Conn, error) {
	if b.tls != nil {
		return (&tls.Dialer{Config: b.tls}).DialContext(ctx, "tcp", b.urls[0].Host)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", b.urls[0].Host)
}

// httpClient follows no redirect and uses no proxy.
func (b *Broker) httpClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{TLSClientConfig: b.tls, DisableCompression: true},
		CheckRedirect: func(request *http.Request, _ []*http.Request) error {
			return fmt.Errorf("the server redirects to %s", request.URL.Redacted())
		},
	}
}
