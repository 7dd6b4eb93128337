package sluice

import (
	"context"
	"net"
	"net/netip"

	"sluice/core"
	"sluice/protocols"
)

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
