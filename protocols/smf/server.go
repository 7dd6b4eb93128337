// Package smf is the adapter for SMF, the native protocol, as docs/smf.md
// describes it.
//
// It holds a connection's conversation: the login, which flow and session an id
// stands for, and the acknowledgements owed. Queueing, matching, authorization
// and the detection of duplicates are the router's. A guaranteed message is
// acknowledged only once the router has confirmed it, and an Unbind is answered
// only once the settlements before it are durable.
package smf

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols"
	"sluice/protocols/internal/wire"
	"sluice/router"
)

// Limits of a frame's body.
const (
	maxLoginBytes   = 8 << 10
	maxControlBytes = 1 << 20
	maxMessageBytes = core.MaxDirectMessageBytes
)

// Server serves SMF clients of every VPN.
type Server struct {
	Router *router.Router
	// Standby, in place of Router, has every client refused.
	Standby protocols.Standby
	Log     zerolog.Logger
	// Compression says that there is a compressed port, for clients to be told.
	Compression bool
}

// Serve serves plain TCP on ln until ctx ends, and returns once its connections
// are closed.
func (s *Server) Serve(ctx context.Context, ln net.Listener) {
	wire.Serve(ctx, ln, s.Log, s.handler(router.Login{Service: &config.VPNSMF}))
}

// ServeCompressed is Serve for DEFLATE streams.
func (s *Server) ServeCompressed(ctx context.Context, ln net.Listener) {
	wire.Serve(ctx, wire.Deflated(ln), s.Log, s.handler(router.Login{Service: &config.VPNSMF, Compressed: true}))
}

// ServeWebSocket is Serve for WebSocket connections.
func (s *Server) ServeWebSocket(ctx context.Context, ln net.Listener) {
	wire.ServeWebSocket(ctx, ln, s.Log, nil, s.handler(router.Login{Service: &config.VPNSMFWebSocket}))
}

// ServeTLS is Serve for a listener that has TLS.
func (s *Server) ServeTLS(ctx context.Context, ln net.Listener) {
	wire.Serve(ctx, ln, s.Log, s.handler(router.Login{Service: &config.VPNSMFTLS}))
}

// ServeWebSocketTLS is ServeWebSocket for a listener that has TLS.
func (s *Server) ServeWebSocketTLS(ctx context.Context, ln net.Listener) {
	wire.ServeWebSocket(ctx, ln, s.Log, nil, s.handler(router.Login{Service: &config.VPNSMFWebSocketTLS}))
}

// handler takes the part of the login that the port decides.
func (s *Server) handler(transport router.Login) func(*wire.Conn) {
	return func(w *wire.Conn) { newConn(s, w).serve(transport) }
}
