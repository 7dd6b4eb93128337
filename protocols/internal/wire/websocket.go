package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/rs/zerolog"
)

// ServeWebSocket is Serve for WebSocket connections, on any path, that offer one
// of the subprotocols. With none listed, the first one offered is chosen, if any
// is. Their binary frames are one stream of bytes. Web pages are admitted as by
// GuardOrigins.
func ServeWebSocket(ctx context.Context, ln net.Listener, logger zerolog.Logger, subprotocols []string, handle func(*Conn)) {
	var readers sync.WaitGroup // net/http does not wait for a connection that it has given up
	defer readers.Wait()
	upgrade := func(w http.ResponseWriter, r *http.Request) {
		readers.Add(1)
		defer readers.Done()
		accepted := subprotocols
		if first, _, _ := strings.Cut(r.Header.Get("Sec-WebSocket-Protocol"), ","); accepted == nil {
			accepted = []string{strings.TrimSpace(first)}
		}
		ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: accepted, InsecureSkipVerify: true})
		if err != nil {
			return // Accept has answered
		}
		if ws.Subprotocol() == "" && subprotocols != nil {
			_ = ws.Close(websocket.StatusProtocolError, "offer the subprotocol "+strings.Join(subprotocols, " or "))
			return
		}
		socket := newWebSocket(context.WithoutCancel(ctx), ws)
		socket.tls, socket.guest = cmp.Or(r.TLS, &tls.ConnectionState{}), guestIn(r.Context())
		socket.guest.rejoin() // until its protocol has logged in
		readers.Go(socket.receive)
		Run(ctx, socket, &logger, handle)
	}
	handler := GuardOrigins(ctx, http.HandlerFunc(upgrade), func(w http.ResponseWriter, _ *http.Request, why error) {
		http.Error(w, why.Error(), http.StatusForbidden)
	})
	ServeHTTP(ctx, ln, logger, &http.Server{Handler: handler})
}

// webSocket reads through a pipe, because the library closes a connection whose
// read deadline passes, and the protocol may still have a farewell to send.
type webSocket struct {
	net.Conn
	from, to net.Conn
	tls      *tls.ConnectionState
	guest    *guest
}

func (s *webSocket) ConnectionState() tls.ConnectionState { return *s.tls }

func newWebSocket(ctx context.Context, ws *websocket.Conn) *webSocket {
	s := &webSocket{Conn: websocket.NetConn(ctx, ws, websocket.MessageBinary)}
	s.from, s.to = net.Pipe()
	return s
}

func (s *webSocket) receive() {
	_, _ = io.CopyBuffer(s.to, s.Conn, make([]byte, 8<<10))
	_ = s.to.Close()
}

func (s *webSocket) Read(p []byte) (int, error)        { return s.from.Read(p) }
func (s *webSocket) SetReadDeadline(t time.Time) error { return s.from.SetReadDeadline(t) }

func (s *webSocket) Close() error {
	_ = s.from.Close()
	return s.Conn.Close()
}
