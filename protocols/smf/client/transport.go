package client

import (
	"compress/flate"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/coder/websocket"
)

// A socket is a TCP connection that counts its progress, below any other layer.
type socket struct {
	net.Conn
	reads, writes atomic.Uint64
}

func (s *socket) Read(p []byte) (int, error) {
	defer s.reads.Add(1)
	return s.Conn.Read(p)
}

func (s *socket) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, outputBytes) {
		n, err := s.Conn.Write(part)
		if written += n; err != nil {
			return written, err
		}
		s.writes.Add(1)
	}
	return written, nil
}

// A stream carries frames over a socket. Each Write is sent at once.
type stream struct {
	io.Reader
	io.Writer
	// release frees what closing the socket does not.
	release func() error
}

func (h *host) layer(ctx context.Context, conn net.Conn, config *tls.Config) (stream, error) {
	if h.secure {
		if config = config.Clone(); config == nil {
			config = new(tls.Config)
		}
		if config.ServerName == "" {
			config.ServerName = h.name
		}
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			return stream{}, err
		}
		conn = secure
	}
	switch {
	case h.webSocket:
		return upgrade(ctx, conn, h.address)
	case h.compressed:
		to, err := flate.NewWriter(conn, flate.BestSpeed)
		return stream{flate.NewReader(conn), flushing{to}, conn.Close}, err
	}
	return stream{conn, conn, conn.Close}, nil
}

type flushing struct{ *flate.Writer }

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.Writer.Write(p)
	if err == nil {
		err = f.Flush()
	}
	return n, err
}

// upgrade makes a WebSocket of conn, which has its TLS already.
func upgrade(ctx context.Context, conn net.Conn, address string) (stream, error) {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport, CheckRedirect: stay}}
	ws, _, err := websocket.Dial(ctx, "ws://"+address+"/", options) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return stream{}, err
	}
	messages := websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
	return stream{messages, messages, ws.CloseNow}, nil
}
