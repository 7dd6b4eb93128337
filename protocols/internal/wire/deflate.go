package wire

import (
	"compress/flate"
	"io"
	"net"
)

// Deflated returns a listener whose connections are one raw DEFLATE stream
// (RFC 1951) in each direction, with a sync flush after every write. Input is
// inflated only as it is read, so a frame's own limit bounds what it takes.
func Deflated(ln net.Listener) net.Listener { return deflatedListener{ln} }

type deflatedListener struct{ net.Listener }

func (l deflatedListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &deflated{Conn: socket, from: flate.NewReader(socket)}, nil
}

type deflated struct {
	net.Conn
	from io.Reader
	// to takes about a megabyte, so it waits for the first output.
	to *flate.Writer
}

func (d *deflated) NetConn() net.Conn          { return d.Conn }
func (d *deflated) Read(p []byte) (int, error) { return d.from.Read(p) }

func (d *deflated) Write(p []byte) (int, error) {
	if d.to == nil {
		d.to, _ = flate.NewWriter(d.Conn, flate.BestSpeed) // only an invalid level fails
	}
	n, err := d.to.Write(p)
	if err == nil {
		err = d.to.Flush()
	}
	return n, err
}
