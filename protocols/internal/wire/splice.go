package wire

import (
	"io"
	"net"
	"time"
)

// Splice is for the reader, before any output. It copies first and then all input to far,
// and far's bytes to the peer, until either side ends. Keeping time is left to far.
func (c *Conn) Splice(far net.Conn, first []byte) {
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.CopyBuffer(struct{ io.Writer }{c.socket}, struct{ io.Reader }{far}, make([]byte, 4<<10))
		c.Interrupt(io.EOF)
		_ = far.Close()
	}()
	c.SetIdleTimeout(0)
	for _, err := far.Write(first); err == nil && c.Fill(1) == nil; {
		_, err = far.Write(c.Buffered())
		c.Discard(len(c.Buffered()))
	}
	_ = far.Close()
	_ = c.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
	<-copied
}
