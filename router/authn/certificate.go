package authn

import (
	"crypto/sha1" //nolint:gosec // a thumbprint names a certificate that has been verified by other means
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"sluice/core"
	"sluice/core/config"
)

// Trust is what a VPN believes about client certificates. It never changes.
type Trust struct {
	from    trustSettings
	roots   *x509.CertPool
	revoked map[issued]bool
}

type trustSettings struct{ authorities, revocations, usernameSource string }

// issued identifies a certificate, as a revocation list does.
type issued struct{ issuer, serial string }

// TrustOf returns a VPN's. That is previous, which may be nil, if nothing has changed.
func TrustOf(vpn *config.Object, previous *Trust) *Trust {
	from := trustSettings{config.VPNCertAuthorities.Of(vpn), config.VPNCertRevocations.Of(vpn), config.VPNCertUsername.Of(vpn)}
	if previous != nil && previous.from == from {
		return previous
	}
	t := &Trust{from: from, roots: x509.NewCertPool(), revoked: map[issued]bool{}}
	authorities, _ := config.ParseAuthorities(from.authorities) // both were checked before they were stored
	for _, authority := range authorities {
		t.roots.AddCert(authority)
	}
	// A list's signature and dates are not checked: it comes from the operator, and can only keep clients out.
	lists, _ := config.ParseRevocations(from.revocations)
	for _, list := range lists {
		for _, entry := range list.RevokedCertificateEntries {
			t.revoked[issued{list.Issuer.String(), entry.SerialNumber.String()}] = true
		}
	}
	return t
}

// Verify checks the chain of a TLS client, whose own certificate comes first.
func (t *Trust) Verify(presented []*x509.Certificate, now time.Time) (Identity, error) {
	if len(presented) == 0 {
		return Identity{}, core.BadCredentials.With("the client presented no certificate")
	}
	own, intermediates := presented[0], x509.NewCertPool()
	for _, certificate := range presented[1:] {
		intermediates.AddCert(certificate)
	}
	chains, err := own.Verify(x509.VerifyOptions{
		Roots: t.roots, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Identity{}, core.BadCredentials.With("%v", err)
	}
	chains = slices.DeleteFunc(chains, func(chain []*x509.Certificate) bool { return slices.ContainsFunc(chain, t.isRevoked) })
	if len(chains) == 0 {
		return Identity{}, core.BadCredentials.With("the certificate, or an issuer's, is revoked")
	}
	until := slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }).NotAfter
	if t.from.usernameSource == config.Thumbprint {
		return Identity{fmt.Sprintf("%x", sha1.Sum(own.Raw)), until}, nil //nolint:gosec // as above
	}
	return identity(own.Subject.CommonName, "the certificate's common name", until)
}

func (t *Trust) isRevoked(c *x509.Certificate) bool {
	return len(t.revoked) > 0 && t.revoked[issued{c.Issuer.String(), c.SerialNumber.String()}]
}
