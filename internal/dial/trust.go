package dial

import (
	"crypto/tls"
	"crypto/x509"
)

// Trusting returns the settings that verify a server by the system's authorities and these.
func Trusting(authorities []*x509.Certificate) *tls.Config {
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
