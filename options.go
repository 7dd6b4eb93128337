package sluice

import (
	"net/netip"
	"time"

	"github.com/rs/zerolog"
)

// DefaultDataDir is where a broker keeps its data unless told otherwise.
const DefaultDataDir = "sluice-data"

// Service names something that a broker listens for.
type Service string

// Services. All message VPNs share the SMF ones and Management, and have their own
// of the others.
const (
	SMF           Service = "SMF"
	SMFCompressed Service = "compressed SMF"
	SMFWebSocket  Service = "SMF over WebSocket"
	MQTT          Service = "MQTT"
	MQTTWebSocket Service = "MQTT over WebSocket"
	AMQP          Service = "AMQP"
	AMQPWebSocket Service = "AMQP over WebSocket"
	REST          Service = "REST"
	Management    Service = "management"
)

// DefaultPort returns the port that a service has on first boot.
func (s Service) DefaultPort() Port {
	return map[Service]Port{
		SMF: 55555, SMFCompressed: 55003, SMFWebSocket: 8008, MQTT: 1883, MQTTWebSocket: 8000,
		AMQP: 5672, AMQPWebSocket: 8672, REST: 9000, Management: 8080,
	}[s]
}

// Port is a TCP port from 1 to 65535, or AnyPort or PortOff.
type Port int

const (
	// AnyPort picks a free port, which Broker.Address then tells.
	AnyPort Port = 0
	// PortOff turns a service off.
	PortOff Port = -1
)

// Options configure a broker. The zero value is what `sluice serve` runs with no
// flags, but silent.
type Options struct {
	// DataDir is the folder for messages and configuration, made if missing.
	DataDir string
	// Listen is the address of every listener, by default 127.0.0.1.
	Listen netip.Addr
	// Ports changes the shared ports and those of the VPN "default". The VPN's
	// are part of its stored configuration, so they stay changed.
	Ports map[Service]Port
	// OnlyListedPorts turns off every service that is not in Ports.
	OnlyListedPorts bool
	// AllowAnonymous admits clients without a password even though Listen is not
	// a loopback address.
	AllowAnonymous bool
	// AdminPassword is that of the management user "admin". If it is empty, one
	// is generated into the file admin-password in DataDir.
	AdminPassword string
	// OutboundAllow and OutboundDeny say which addresses webhooks, token endpoints and
	// key sets may have. The longest prefix decides. Link-local addresses are denied
	// unless allowed, and all others allowed unless denied.
	OutboundAllow, OutboundDeny []netip.Prefix
	// MQTTKeepAlive, if set, is the Server Keep Alive: MQTT 5 clients that ask
	// for a longer one, or none, are held to it. It is in whole seconds.
	MQTTKeepAlive time.Duration
	// Log receives the broker's log.
	Log zerolog.Logger
}

// port returns a service's, and whether the options chose it or it is the default.
func (o *Options) port(service Service) (port Port, chosen bool) {
	if port, listed := o.Ports[service]; listed {
		return port, true
	} else if o.OnlyListedPorts {
		return PortOff, true
	}
	return service.DefaultPort(), false
}
