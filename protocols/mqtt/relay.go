package mqtt

import (
	"context"
	"errors"
	"net"

	"sluice/protocols/internal/wire"
	"sluice/router"
)

// errRelayed ends a connection whose conversation another member has held.
var errRelayed = errors.New("the connection was relayed")

// relay passes the connection, from its CONNECT on, to the member that has its session.
func (c *conn) relay(to *router.Elsewhere, connect []byte) error {
	far, err := c.client.Relay(to, c.wire.Certificates())
	if err != nil {
		return err
	}
	c.wire.Splice(far, connect)
	return errRelayed
}

// ServeRelayed serves the far end of that, until it or ctx ends.
func (s *Server) ServeRelayed(ctx context.Context, vpn string, socket net.Conn) {
	wire.Run(ctx, socket, &s.Log, func(w *wire.Conn) { (&conn{server: s, vpn: vpn, wire: w, relayed: true}).serve() })
}
