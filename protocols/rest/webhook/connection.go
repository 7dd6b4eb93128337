package webhook

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/protocols/rest/internal/rawheader"
)

// alertWait bounds how long a failed write waits for the reader to learn why.
const alertWait = time.Second

// connection is one to an endpoint. It remembers how it ended, because a TLS 1.3
// server refuses a client's certificate only after the client's handshake is over,
// and the Transport may report that as any failure of the request's write.
type connection struct {
	rawheader.ClientConn
	open *atomic.Int64

	endOnce sync.Once
	ended   chan struct{}
	cause   error // set before ended is closed
}

// newConnection counts c in open until it ends.
func newConnection(c net.Conn, open *atomic.Int64) *connection {
	open.Add(1)
	return &connection{ClientConn: rawheader.ClientConn{Conn: c}, open: open, ended: make(chan struct{})}
}

func (c *connection) end(cause error) {
	c.endOnce.Do(func() {
		c.open.Add(-1)
		c.cause = cause
		close(c.ended)
	})
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.ClientConn.Read(p)
	if err != nil {
		c.end(err)
	}
	return n, err
}

func (c *connection) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.ended:
		case <-time.After(alertWait):
		}
	}
	return n, err
}

func (c *connection) Close() error {
	c.end(nil)
	return c.Conn.Close()
}

// alert returns the error with which the server's TLS layer has ended the connection, if it has.
func (c *connection) alert() error {
	select {
	case <-c.ended:
		if failure, ok := errors.AsType[*net.OpError](c.cause); ok && failure.Op == "remote error" {
			return failure
		}
	default:
	}
	return nil
}
