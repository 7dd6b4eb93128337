package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"sluice/cmd/sluice/internal/bench"
)

const (
	// ReadBytes is the room in a read buffer beyond one message's payload. It
	// holds the longest topic too.
	ReadBytes = 128 << 10
	// farewellTime is the most that a protocol's goodbye is given.
	farewellTime = time.Second
)

// ErrHungUp is the end of a connection's input.
var ErrHungUp = errors.New("the broker closed the connection")

// Framing returns the size of the frame that b starts with, or zero if more of it is needed to tell.
type Framing func(b []byte) (int, error)

// Conn is a connection to the broker. One goroutine may read while another writes.
type Conn struct {
	// Out is what Flush sends.
	Out []byte

	socket  net.Conn
	framing Framing
	// unread is the part of in that Next has yet to return.
	in, unread []byte
	// release detaches the socket from the run's context.
	release func()
}

// Adopt returns a Conn whose calls fail once ctx has ended.
func Adopt(ctx context.Context, socket net.Conn, w bench.Workload, framing Framing) *Conn {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = socket.SetDeadline(time.Now())
		close(interrupted)
	})
	return &Conn{socket: socket, framing: framing, in: make([]byte, ReadBytes+w.PayloadBytes), release: func() {
		if !stop() {
			<-interrupted
		}
	}}
}

// Dial connects and calls setUp, all within the workload's timeout.
func Dial(ctx context.Context, o Options, w bench.Workload, framing Framing, setUp func(*Conn) error) error {
	dialer := net.Dialer{Deadline: time.Now().Add(w.Timeout)}
	socket, err := dialer.DialContext(ctx, "tcp", o.Address)
	if err != nil {
		return err
	}
	c := Adopt(ctx, socket, w, framing)
	timeout := time.AfterFunc(time.Until(dialer.Deadline), func() { _ = socket.SetDeadline(time.Now()) })
	defer timeout.Stop()
	if err = c.Secure(o.TLS); err == nil {
		err = setUp(c)
	}
	if err != nil {
		c.release()
		return errors.Join(err, socket.Close())
	}
	return nil
}

// Secure goes over to TLS, unless config is nil.
func (c *Conn) Secure(config *tls.Config) error {
	if config == nil {
		return nil
	}
	secure := tls.Client(c.socket, config)
	c.socket = secure
	return secure.Handshake()
}

// Flush sends Out.
func (c *Conn) Flush() error {
	if len(c.Out) == 0 {
		return nil
	}
	err := c.Send(c.Out)
	c.Out = c.Out[:0]
	return err
}

// Send writes whole frames at once. Any goroutine may call it.
func (c *Conn) Send(frames []byte) error {
	_, err := c.socket.Write(frames)
	return err
}

// Next returns the next frame. If none has been read in full, it either waits
// for one, which overwrites those returned before, or returns nil.
func (c *Conn) Next(wait bool) ([]byte, error) {
	for {
		size, err := c.framing(c.unread)
		switch {
		case err != nil:
			return nil, err
		case size > 0 && size <= len(c.unread):
			frame := c.unread[:size]
			c.unread = c.unread[size:]
			return frame, nil
		case size > len(c.in) || len(c.unread) == len(c.in):
			return nil, fmt.Errorf("the broker sent a frame of over %d bytes, far more than was published", len(c.in))
		case !wait:
			return nil, nil
		}
		if err := c.fill(); err != nil {
			return nil, err
		}
	}
}

func (c *Conn) fill() error {
	kept := len(c.unread)
	if cap(c.unread) != len(c.in) { // It does not already start the buffer.
		copy(c.in, c.unread)
	}
	n, err := c.socket.Read(c.in[kept:])
	c.unread = c.in[:kept+n]
	switch {
	case n > 0: // TLS may return its last bytes together with the end, which it then repeats.
		return nil
	case errors.Is(err, io.EOF):
		return ErrHungUp
	}
	return err
}

// Leave closes the connection after farewell, if that is not nil, even if the
// run was interrupted. The connection may be broken by now, so that is only attempted.
func (c *Conn) Leave(farewell func()) error {
	c.release()
	_ = c.socket.SetDeadline(time.Now().Add(farewellTime))
	if farewell != nil {
		farewell()
	}
	socket := c.socket
	if secure, ok := socket.(*tls.Conn); ok { // Its own goodbye fails if the broker has hung up.
		socket = secure.NetConn()
	}
	return socket.Close()
}
