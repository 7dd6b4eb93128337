package sluice

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols"
	"sluice/protocols/amqp"
	"sluice/protocols/mqtt"
	"sluice/protocols/rest"
	"sluice/protocols/smf"
	"sluice/router"
)

// vpnServers returns what serves each of a VPN's own ports.
func (b *Broker) vpnServers(mqttServer *mqtt.Server, amqpServer *amqp.Server, restServer *rest.Server, wantsCertificates func(vpn string) bool) map[*config.Service]protocols.Serve {
	servers := map[*config.Service]protocols.Serve{}
	add := func(plain, secure *config.Service, serve protocols.Serve) {
		servers[plain], servers[secure] = b.transport.Plain(serve), b.transport.Secure(serve, wantsCertificates)
	}
	add(config.MQTT, config.MQTTTLS, mqttServer.Serve)
	add(config.MQTTWebSocket, config.MQTTWebSocketTLS, mqttServer.ServeWebSocket)
	add(config.AMQP, config.AMQPTLS, amqpServer.Serve)
	add(config.AMQPWebSocket, config.AMQPWebSocketTLS, amqpServer.ServeWebSocket)
	add(config.REST, config.RESTTLS, restServer.Serve)
	return servers
}

func (b *Broker) mqttServer(r *router.Router) *mqtt.Server {
	return &mqtt.Server{Router: r, Log: b.opts.Log, KeepAliveSeconds: uint16(b.opts.MQTTKeepAlive / time.Second)}
}

// listenFor has a router serve the VPNs' ports, none of which is open yet.
func (b *Broker) listenFor(r *router.Router) {
	log := b.opts.Log
	b.listen(b.vpnServers(b.mqttServer(r), &amqp.Server{Router: r, Log: log}, &rest.Server{Router: r, Log: log}, r.AcceptsCertificates), log)
}

func (b *Broker) listen(servers map[*config.Service]protocols.Serve, log zerolog.Logger) *protocols.Listeners {
	b.portsMu.Lock()
	defer b.portsMu.Unlock()
	b.listeners = protocols.NewListeners(b.opts.Listen, servers, log)
	b.onStop(b.listeners.Close)
	return b.listeners
}

func noCertificates(string) bool { return false }

// sharedServer serves a port that belongs to no VPN.
type sharedServer func(context.Context, net.Listener)

var smfServers = []struct {
	service Service
	serve   func(*smf.Server, context.Context, net.Listener)
}{
	{SMF, (*smf.Server).Serve}, {SMFCompressed, (*smf.Server).ServeCompressed}, {SMFWebSocket, (*smf.Server).ServeWebSocket},
	{SMFTLS, (*smf.Server).ServeTLS}, {SMFWebSocketTLS, (*smf.Server).ServeWebSocketTLS},
}

// serveSMF opens the SMF ports.
func (b *Broker) serveSMF(r *router.Router) error {
	server := &smf.Server{Router: r, Log: b.opts.Log, Compression: b.opts.opens(SMFCompressed)}
	for _, each := range smfServers {
		serve := func(ctx context.Context, ln net.Listener) { each.serve(server, ctx, ln) }
		if err := b.serveShared(each.service, serve, r.AcceptsCertificates, b.opts.Log); err != nil {
			return err
		}
	}
	return nil
}

// serveShared opens a port that all VPNs share, unless it is off, and serves it
// until the broker stops. With TLS, wantsCertificates says whether to ask clients for one.
func (b *Broker) serveShared(service Service, server sharedServer, wantsCertificates func(vpn string) bool, log zerolog.Logger) error {
	if !b.opts.opens(service) {
		return nil
	}
	bare := func(ctx context.Context, ln net.Listener, _ string) { server(ctx, ln) }
	serve := b.transport.Plain(bare)
	if services[service].tls {
		serve = b.transport.Secure(bare, wantsCertificates)
	}
	port, _ := b.opts.port(service)
	ln, number, err := protocols.Listen(string(service), netip.AddrPortFrom(b.opts.Listen, uint16(port)))
	if err != nil {
		return &PortError{service, err}
	}
	address := netip.AddrPortFrom(b.opts.Listen, number)
	b.portsMu.Lock()
	b.shared[service] = address
	b.portsMu.Unlock()

	ctx, stop := context.WithCancelCause(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		serve(ctx, ln, "")
		_ = ln.Close() // so that the port is free
	}()
	b.onStop(func() {
		stop(core.ShuttingDown)
		<-stopped
	})
	log.Info().Str("service", string(service)).Stringer("address", address).Msg("listening")
	return nil
}
