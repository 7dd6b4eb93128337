// Package wire is the transport that the adapters share: accepting, buffered
// reading, bounded writing and orderly closing, over TCP or WebSocket. It knows
// no protocol's frames.
package wire

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/core/budget"
	"sluice/internal/pump"
)

// LoginTimeout is how long a new connection has to log in.
const LoginTimeout = 10 * time.Second

// closeTimeout is how long a closing connection has to take its last bytes.
const closeTimeout = 2 * time.Second

// ErrTimeout is returned by Fill when the peer has been silent for too long.
var ErrTimeout = errors.New("timed out waiting for the peer")

// Conn is one client's connection.
//
// One goroutine, the reader, reads and in the end closes. Any goroutine may add
// output, which never blocks; the writer, which runs only after Wake, sends it.
type Conn struct {
	socket net.Conn
	// client is set by Admit.
	client Client
	in     input
	out    output
	writer *pump.Pump

	// interrupting orders the setting of cause and of the read deadline.
	interrupting sync.Mutex
	cause        atomic.Pointer[error]
	// drains says that the reader is to finish the input first.
	drains bool

	producing sync.Mutex
	produce   func()
}

// NewConn wraps a socket, whose peer then has LoginTimeout to log in.
func NewConn(socket net.Conn) *Conn {
	c := &Conn{socket: socket}
	c.in.deadline = time.Now().Add(LoginTimeout)
	c.writer = pump.New(c.write)
	return c
}

// Client is the router's side of a connection that has logged in.
type Client interface {
	Buffers() (inbound, outbound *budget.Account)
	CountDiscard(core.Reason)
}

// Admit takes the connection out of the lobby, and has its buffers count as the
// client's from now on. It is for the reader.
func (c *Conn) Admit(client Client) {
	inbound, outbound := client.Buffers()
	c.client, c.in.account = client, inbound
	inbound.Add(len(c.in.buf))
	c.out.mu.Lock()
	c.out.account = outbound
	outbound.Add(c.out.charged)
	c.out.mu.Unlock()
	guestOf(c.socket).leave()
}

// RemoteAddr is the peer's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// Interrupt makes Fill return cause, now or when it is next called, so that the
// reader ends the connection. The first cause wins. It never blocks.
func (c *Conn) Interrupt(cause error) { c.interrupt(cause, false) }

// InterruptWhenDrained is Interrupt, but Fill first returns what the peer has
// already sent, for a limited time. It suits a peer that has moved on to another
// connection, and may have said goodbye on this one.
func (c *Conn) InterruptWhenDrained(cause error) { c.interrupt(cause, true) }

func (c *Conn) interrupt(cause error, drain bool) {
	c.interrupting.Lock()
	defer c.interrupting.Unlock()
	if c.cause.CompareAndSwap(nil, &cause) {
		c.drains = drain
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
}

// Interrupted returns the cause that Interrupt was given, or nil.
func (c *Conn) Interrupted() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// SetProducer has the writer call produce before each write, and again after it
// for as long as there is output. That is where an adapter pulls messages from
// the router and Pushes up to about ProduceBytes of them, so that it goes at the
// peer's pace. SetProducer waits for a call in progress; nil stops the calls.
func (c *Conn) SetProducer(produce func()) {
	c.producing.Lock()
	defer c.producing.Unlock()
	c.produce = produce
}

// WithoutProducer runs f while the producer does not run.
func (c *Conn) WithoutProducer(f func()) {
	c.producing.Lock()
	defer c.producing.Unlock()
	f()
}

// Close sends the output so far and then last, if the peer takes them soon
// enough, and closes the socket. Calls after the first do nothing.
func (c *Conn) Close(last []byte) {
	c.SetProducer(nil)
	if !c.out.close(last) {
		return
	}
	c.in.release()
	deadline := time.Now().Add(closeTimeout)
	_ = c.socket.SetWriteDeadline(deadline)
	c.writer.Stop()
	c.out.sending.Lock()
	c.flush()
	c.out.sending.Unlock()
	// Closing with input unread resets the connection, which can destroy those
	// last bytes before the peer has read them.
	raw := c.socket
	if secured, ok := raw.(*tls.Conn); ok && !c.out.broken {
		_ = secured.CloseWrite()
	}
	if layered, ok := raw.(interface{ NetConn() net.Conn }); ok {
		raw = layered.NetConn()
	}
	if g, ok := raw.(*guest); ok {
		raw = g.TCPConn
	}
	if tcp, ok := raw.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		c.Interrupt(net.ErrClosed) // so that no later one cuts this short
		_ = tcp.SetReadDeadline(deadline)
		_, _ = io.Copy(io.Discard, tcp)
	}
	_ = c.socket.Close()
}
