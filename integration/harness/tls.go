package harness

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// Identity is a certificate for 127.0.0.1 with its key.
type Identity struct {
	tls.Certificate
	CertificatePEM, KeyPEM string
}

// Issue returns one that parent has signed, or an authority if parent is nil. It
// lasts an hour, unless a change says otherwise.
func Issue(t testing.TB, name string, parent *Identity, changes ...func(*x509.Certificate)) *Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
		BasicConstraintsValid: true,
	}
	if parent == nil {
		AsAuthority(template)
		parent = &Identity{Certificate: tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	for _, change := range changes {
		change(template)
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)
	id := &Identity{CertificatePEM: encodePEM("CERTIFICATE", certificate), KeyPEM: encodePEM("PRIVATE KEY", private)}
	id.Certificate, err = tls.X509KeyPair([]byte(id.CertificatePEM), []byte(id.KeyPEM))
	Check(t, err)
	return id
}

// AsAuthority is a change for Issue that makes an intermediate authority.
func AsAuthority(c *x509.Certificate) {
	c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
}

func encodePEM(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}

// Revoke returns an authority's revocation list, as PEM.
func (id *Identity) Revoke(t testing.TB, revoked *Identity) string {
	t.Helper()
	list, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:                    big.NewInt(1),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: revoked.Leaf.SerialNumber, RevocationTime: time.Now()}},
	}, id.Leaf, id.PrivateKey.(crypto.Signer))
	Check(t, err)
	return encodePEM("X509 CRL", list)
}

// Trusted returns a client's settings that trust only this authority.
func (id *Identity) Trusted() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(id.Leaf)
	return &tls.Config{RootCAs: roots}
}

// Save writes the certificate and the key into dir, over any that are there, and returns their paths.
func (id *Identity) Save(t testing.TB, dir string) (certificate, key string) {
	t.Helper()
	certificate, key = filepath.Join(dir, "certificate.pem"), filepath.Join(dir, "key.pem")
	Check(t, os.WriteFile(certificate, []byte(id.CertificatePEM), 0o600))
	Check(t, os.WriteFile(key, []byte(id.KeyPEM), 0o600))
	return certificate, key
}

// TLS is a broker's side of TLS.
type TLS struct {
	// Authority has signed the broker's certificate, which is saved in Dir.
	Authority *Identity
	Dir       string
	// The addresses, as in Broker.
	SMF, SMFWebSocket, MQTT, WebSocket, AMQP, AMQPWebSocket, REST, Admin string
}

// AddTLS gives the broker a certificate and every TLS port, from its next Start.
func (b *Broker) AddTLS() *TLS {
	b.t.Helper()
	s := &TLS{Authority: Issue(b.t, "brokers", nil), Dir: b.t.TempDir()}
	certificate, key := Issue(b.t, "broker", s.Authority).Save(b.t, s.Dir)
	b.Args = append(b.Args, "--tls-cert", certificate, "--tls-key", key)
	for flag, address := range map[string]*string{
		"smf-tls": &s.SMF, "smf-wss": &s.SMFWebSocket, "mqtt-tls": &s.MQTT, "mqtt-wss": &s.WebSocket,
		"amqp-tls": &s.AMQP, "amqp-wss": &s.AMQPWebSocket, "rest-tls": &s.REST, "admin-tls": &s.Admin,
	} {
		port := FreePort(b.t)
		*address, b.Args = Address(port), append(b.Args, "--"+flag+"-port", strconv.Itoa(port))
	}
	return s
}
