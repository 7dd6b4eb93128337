package router

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"time"

	"sluice/core"
)

// A tunnel carries a client's connection between two members.
const (
	tunnelOpen   = iota // the bytes are a caller
	tunnelData          // the bytes are the stream's next
	tunnelCredit        // the number is how many more the sender may send
	tunnelClose

	// tunnelWindow bounds what a tunnel holds in each direction.
	tunnelWindow = 128 << 10
	tunnelChunk  = 4 << 10
)

// caller is who is at a tunnel's far end.
type caller struct {
	VPN          string     `json:"vpn"`
	Address      netip.Addr `json:"address"`
	Certificates [][]byte   `json:"certificates"`
}

type tunnel struct {
	member *member
	id     uint64
	// inner is the other end of the pipe that the adapter has.
	inner net.Conn

	mu      sync.Mutex
	changed sync.Cond
	credit  int
	arrived []byte
	closed  bool
}

// Relay returns a connection to the member that has the client's session. That member
// authenticates the client again, with its address and these certificates.
func (c *Client) Relay(to *Elsewhere, certificates []*x509.Certificate) (net.Conn, error) {
	who := caller{VPN: c.vpn.name, Address: c.address}
	for _, certificate := range certificates {
		who.Certificates = append(who.Certificates, certificate.Raw)
	}
	opening, _ := json.Marshal(who) // plain fields cannot fail
	t, conn := to.member.newTunnel(rand.Uint64())
	if t == nil {
		return nil, core.ShuttingDown
	} else if !t.send(tunnelOpen, 0, opening) {
		t.close()
		return nil, core.Busy.With("%v, which is out of reach", to)
	}
	return conn, nil
}

func (m *member) newTunnel(id uint64) (*tunnel, net.Conn) {
	outer, inner := net.Pipe()
	t := &tunnel{member: m, id: id, inner: inner, credit: tunnelWindow}
	t.changed.L = &t.mu
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped || m.tunnels[id] != nil {
		return nil, nil
	}
	m.tunnels[id] = t
	m.cluster.working.Go(t.carryOut)
	m.cluster.working.Go(t.carryIn)
	return t, outer
}

func (t *tunnel) send(event, number int, data []byte) bool {
	return t.member.send(func(b []byte) []byte {
		return appendText(appendNumbers(append(b, itemTunnel), t.id, uint64(event), uint64(number)), data)
	})
}

func (t *tunnel) carryOut() {
	buf := make([]byte, tunnelChunk)
	for t.awaitCredit() {
		n, err := t.inner.Read(buf)
		t.change(func() { t.credit -= n })
		if err != nil || !t.send(tunnelData, 0, buf[:n]) {
			t.send(tunnelClose, 0, nil)
			t.close()
		}
	}
}

func (t *tunnel) awaitCredit() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.credit < tunnelChunk && !t.closed {
		t.changed.Wait()
	}
	return !t.closed
}

// carryIn passes on all that has arrived, even after the other end has closed.
func (t *tunnel) carryIn() {
	defer t.close()
	for {
		t.mu.Lock()
		for len(t.arrived) == 0 && !t.closed {
			t.changed.Wait()
		}
		data := t.arrived
		t.arrived = nil
		t.mu.Unlock()
		if len(data) == 0 {
			return
		} else if _, err := t.inner.Write(data); err != nil {
			t.send(tunnelClose, 0, nil)
			return
		}
		t.send(tunnelCredit, len(data), nil)
	}
}

func (t *tunnel) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	t.changed.Broadcast()
}

func (t *tunnel) close() {
	t.change(func() { t.closed = true })
	_ = t.inner.Close()
	t.member.mu.Lock()
	defer t.member.mu.Unlock()
	delete(t.member.tunnels, t.id)
}

func (m *member) closeTunnels() {
	m.mu.Lock()
	tunnels := m.tunnels
	m.tunnels = map[uint64]*tunnel{}
	m.mu.Unlock()
	for _, t := range tunnels {
		t.close()
	}
}

func (m *member) receiveTunnel(in *items) {
	id, event, number, data := in.number(), in.number(), in.number(), in.bytes()
	m.mu.Lock()
	t := m.tunnels[id]
	m.mu.Unlock()
	switch {
	case in.err != nil:
	case t == nil && event == tunnelOpen:
		m.acceptTunnel(id, data)
	case t == nil && event == tunnelData:
		(&tunnel{member: m, id: id}).send(tunnelClose, 0, nil)
	case t == nil:
	case event == tunnelCredit:
		t.change(func() { t.credit += int(min(number, tunnelWindow)) })
	default:
		t.change(func() {
			if t.closed = t.closed || event != tunnelData || len(t.arrived)+len(data) > tunnelWindow; !t.closed {
				t.arrived = append(t.arrived, data...)
			} else { // the rest is not kept for a client that has stopped reading
				_ = t.inner.SetWriteDeadline(time.Now().Add(silence))
			}
		})
	}
}

func (m *member) acceptTunnel(id uint64, opening []byte) {
	var who caller
	if json.Unmarshal(opening, &who) != nil {
		return
	}
	conn := &relayedConn{address: net.TCPAddrFromAddrPort(netip.AddrPortFrom(who.Address, 0))}
	for _, raw := range who.Certificates {
		if certificate, err := x509.ParseCertificate(raw); err == nil {
			conn.state.PeerCertificates = append(conn.state.PeerCertificates, certificate)
		}
	}
	if _, conn.Conn = m.newTunnel(id); conn.Conn != nil {
		m.cluster.working.Go(func() { m.cluster.relayed(m.cluster.ctx, who.VPN, conn) })
	}
}

// relayedConn looks to an adapter like the client's own connection.
type relayedConn struct {
	net.Conn
	address net.Addr
	state   tls.ConnectionState
}

func (c *relayedConn) RemoteAddr() net.Addr                 { return c.address }
func (c *relayedConn) ConnectionState() tls.ConnectionState { return c.state }
