package wire

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
)

// Address is the peer's IP address, and not valid if it has none.
func (c *Conn) Address() netip.Addr { return AddressOf(c.RemoteAddr().String()) }

// AddressOf is Conn.Address for a remote address as net/http gives it.
func AddressOf(hostPort string) netip.Addr {
	address, _ := netip.ParseAddrPort(hostPort)
	return address.Addr()
}

// Certificates returns those that the peer presented over TLS, once something has been read.
func (c *Conn) Certificates() []*x509.Certificate {
	if secured, ok := c.socket.(interface{ ConnectionState() tls.ConnectionState }); ok {
		return secured.ConnectionState().PeerCertificates
	}
	return nil
}
