// Package amqp is the adapter for AMQP 1.0, in the role of a server.
//
// It holds a connection's conversation: SASL, sessions and their windows, links
// and their credit, and which ids stand for which messages and transactions.
// Queueing,
// matching and authorization are the router's. A publish is accepted only once
// the router has confirmed it, and a detach, end or close is answered only once
// the settlements before it are durable. No link state outlives its connection.
// Clause numbers refer to the OASIS AMQP 1.0 standard.
package amqp

import (
	"context"
	"math"
	"net"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/protocols"
	"sluice/protocols/internal/wire"
	"sluice/router"
)

// Limits of a connection.
const (
	// maxLoginFrameBytes holds until the client's open. The standard's 512 bytes
	// are tight for an open with a few properties, and a password may be a token.
	maxLoginFrameBytes = 20 << 10
	maxFrameBytes      = 256 << 10
	maxMessageBytes    = core.MaxDirectMessageBytes
	maxSessions        = 1024
	// maxLinks counts those of all sessions, until the client has detached them.
	maxLinks = 4096

	// idleTimeout is how long a client may be silent. It is told half (§2.4.5).
	idleTimeout = time.Minute
	// minPeerIdleTimeout bounds the rate of heartbeats that a client can ask for.
	minPeerIdleTimeout = 100 * time.Millisecond

	// incomingWindow, in frames, and incomingCredit, in messages, are renewed when
	// half used. What slows a publisher is that the reader waits for the disk.
	incomingWindow = 16 << 10
	incomingCredit = 4 << 10
	outgoingWindow = math.MaxInt32

	// maxPartialBytes bounds the messages that have arrived only in part. The
	// link that would exceed it is detached.
	maxPartialBytes = maxMessageBytes
	// maxHeldBytes bounds the messages that were taken from the router and wait
	// for a session's window, and maxUnsettled those that wait for an outcome.
	// At either bound no more are taken.
	maxHeldBytes = 64 << 20
	maxUnsettled = 1 << 20
)

// Server serves AMQP clients. A broker has one for all its ports, since a link
// can be stolen from one port's connection by another's.
type Server struct {
	Router *router.Router
	// Standby, in place of Router, has every client refused.
	Standby protocols.Standby
	Log     zerolog.Logger

	containers containers
}

// Serve is a protocols.Serve for TCP.
func (s *Server) Serve(ctx context.Context, ln net.Listener, vpn string) {
	wire.Serve(ctx, ln, s.Log, s.handler(vpn))
}

// ServeWebSocket is a protocols.Serve for WebSocket. Clients that predate the
// standard's binding offer only the subprotocols after the first.
func (s *Server) ServeWebSocket(ctx context.Context, ln net.Listener, vpn string) {
	wire.ServeWebSocket(ctx, ln, s.Log, []string{"amqp", "AMQPWSB10", "binary"}, s.handler(vpn))
}

func (s *Server) handler(vpn string) func(*wire.Conn) {
	return func(w *wire.Conn) { newConn(s, vpn, w).serve() }
}
