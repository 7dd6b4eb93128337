// Package mqtt is the adapter for MQTT 3.1, 3.1.1 and 5, over TCP and WebSocket.
//
// It holds a connection's conversation: the order of packets, keep-alive, topic
// aliases and negotiated limits. Sessions, subscriptions, wills, retained
// messages and all queueing are the router's. Clause numbers refer to MQTT 5.0.
package mqtt

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/protocols"
	"sluice/protocols/internal/wire"
	"sluice/router"
)

// Limits of a connection.
const (
	maxPacketBytes = core.MaxDirectMessageBytes
	// maxConnectBytes has room for the longest will, username and password together.
	maxConnectBytes  = 512 << 10
	maxClientIDBytes = 512
	// maxFilters bounds one SUBSCRIBE or UNSUBSCRIBE.
	maxFilters = 10_000
	// receiveMaximum is how many publishes an MQTT 5 client may have unanswered.
	receiveMaximum = 1024
	// legacyWindow is how many deliveries an MQTT 3 client, which cannot say, may have unanswered.
	legacyWindow = 1024
	// maxAliases is the number of topic aliases in each direction.
	maxAliases = 128
)

// Server serves MQTT clients.
type Server struct {
	Router *router.Router
	// Standby, in place of Router, has every client refused.
	Standby protocols.Standby
	Log     zerolog.Logger
	// KeepAliveSeconds, unless zero, is the longest keep-alive that an MQTT 5
	// client may have. Older versions cannot be told, and keep their own.
	KeepAliveSeconds uint16
}

// Serve is a protocols.Serve for TCP.
func (s *Server) Serve(ctx context.Context, ln net.Listener, vpn string) {
	wire.Serve(ctx, ln, s.Log, s.handler(vpn))
}

// ServeWebSocket is a protocols.Serve for WebSocket.
func (s *Server) ServeWebSocket(ctx context.Context, ln net.Listener, vpn string) {
	wire.ServeWebSocket(ctx, ln, s.Log, []string{"mqtt", "mqttv3.1"}, s.handler(vpn))
}

func (s *Server) handler(vpn string) func(*wire.Conn) {
	return func(w *wire.Conn) { (&conn{server: s, vpn: vpn, wire: w}).serve() }
}
