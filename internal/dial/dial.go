// Package dial opens the connections that configuration asks for, such as to
// a webhook, within the addresses that the operator allows.
package dial

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"
)

// ConnectTimeout bounds a dial, and likewise a TLS handshake.
const ConnectTimeout = 5 * time.Second

// Policy says which addresses may be dialled. The longest prefix that holds an
// address decides, and of two equal ones, Deny. The zero value allows all but
// link-local addresses and those of clouds' metadata services.
type Policy struct{ Allow, Deny []netip.Prefix }

var (
	deniedByDefault = []netip.Prefix{
		netip.MustParsePrefix("169.254.0.0/16"), netip.MustParsePrefix("fe80::/10"),
		netip.MustParsePrefix("fd00:ec2::254/128"), netip.MustParsePrefix("100.100.100.200/32"),
	}
	// nat64 carries an IPv4 address in its last four bytes (RFC 6052).
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// Check returns an error if the policy forbids an address, in any of its spellings.
func (p Policy) Check(address netip.Addr) error {
	reached := address.Unmap().WithZone("")
	switch {
	case nat64.Contains(reached):
		reached = netip.AddrFrom4([4]byte(reached.AsSlice()[12:]))
	case reached == netip.IPv4Unspecified():
		reached = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case reached == netip.IPv6Unspecified():
		reached = netip.IPv6Loopback()
	}
	allowed, denied := longest(p.Allow, reached), longest(p.Deny, reached)
	if denied >= max(allowed, 0) || longest(deniedByDefault, reached) > allowed {
		return fmt.Errorf("the broker's address policy forbids connecting to %s; see --outbound-allow", address)
	}
	return nil
}

// longest returns the length of the longest prefix that holds an address, or -1.
func longest(prefixes []netip.Prefix, address netip.Addr) int {
	bits := -1
	for _, prefix := range prefixes {
		if prefix.Contains(address) {
			bits = max(bits, prefix.Bits())
		}
	}
	return bits
}

// Dial checks each address that a name resolves to just before connecting to it,
// so a name that changes its answer gains nothing.
func (p Policy) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: ConnectTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return p.Check(to.Addr())
	}}
	return dialer.DialContext(ctx, network, address)
}

// Transport returns one for use without a Client, so that no redirect is
// followed, and with no proxy: requests go only where the operator said.
func (p Policy) Transport() *http.Transport {
	t := &http.Transport{
		DialContext: p.Dial, TLSHandshakeTimeout: ConnectTimeout, Protocols: new(http.Protocols),
		MaxResponseHeaderBytes: 64 << 10, DisableCompression: true,
	}
	t.Protocols.SetHTTP1(true) // HTTP/2 would put the names of user properties in lower case
	return t
}
