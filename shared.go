package sluice

import (
	"context"
	"net"
	"net/netip"

	"sluice/core"
	"sluice/protocols"
	"sluice/protocols/smf"
	"sluice/router"
)

// serveSMF opens the SMF ports.
func (b *Broker) serveSMF(r *router.Router) error {
	compressedPort, _ := b.opts.port(SMFCompressed)
	server := &smf.Server{Router: r, Log: b.opts.Log, Compression: compressedPort != PortOff}
	for _, each := range []struct {
		service Service
		serve   func(context.Context, net.Listener)
	}{{SMF, server.Serve}, {SMFCompressed, server.ServeCompressed}, {SMFWebSocket, server.ServeWebSocket}} {
		if opened, err := b.serveShared(each.service, each.serve); err != nil {
			return err
		} else if opened {
			b.opts.Log.Info().Str("service", string(each.service)).Stringer("address", b.shared[each.service]).Msg("listening")
		}
	}
	return nil
}

// serveShared opens a port that all VPNs share, unless it is off, and serves it
// until the broker stops. It reports whether it did.
func (b *Broker) serveShared(service Service, serve func(context.Context, net.Listener)) (opened bool, _ error) {
	port, _ := b.opts.port(service)
	if port == PortOff {
		return false, nil
	}
	ln, number, err := protocols.Listen(string(service), netip.AddrPortFrom(b.opts.Listen, uint16(port)))
	if err != nil {
		return false, &PortError{service, err}
	}
	b.shared[service] = netip.AddrPortFrom(b.opts.Listen, number)

	ctx, stop := context.WithCancelCause(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		serve(ctx, ln)
	}()
	b.onStop(func() {
		stop(core.ShuttingDown)
		<-stopped
	})
	return true, nil
}
