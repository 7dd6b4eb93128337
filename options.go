package sluice

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/protocols"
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

// GroupLinks is the Service of a PortError about GroupOptions.Port.
const GroupLinks Service = "the group's links"

// ClusterLinks is the Service of a PortError about ClusterOptions.Port.
const ClusterLinks Service = "the cluster's links"

// The same services within TLS. They listen only if Options has a certificate.
const (
	SMFTLS           Service = "SMF over TLS"
	SMFWebSocketTLS  Service = "SMF over secure WebSocket"
	MQTTTLS          Service = "MQTT over TLS"
	MQTTWebSocketTLS Service = "MQTT over secure WebSocket"
	AMQPTLS          Service = "AMQP over TLS"
	AMQPWebSocketTLS Service = "AMQP over secure WebSocket"
	RESTTLS          Service = "REST over TLS"
	ManagementTLS    Service = "management over TLS"
)

// services describes each. ofVPN is nil for one that all VPNs share.
var services = map[Service]struct {
	port  Port
	tls   bool
	ofVPN *config.Service
}{
	SMF: {55555, false, nil}, SMFTLS: {55443, true, nil}, SMFCompressed: {55003, false, nil},
	SMFWebSocket: {8008, false, nil}, SMFWebSocketTLS: {1443, true, nil},
	MQTT: {1883, false, config.MQTT}, MQTTTLS: {8883, true, config.MQTTTLS},
	MQTTWebSocket: {8000, false, config.MQTTWebSocket}, MQTTWebSocketTLS: {8443, true, config.MQTTWebSocketTLS},
	AMQP: {5672, false, config.AMQP}, AMQPTLS: {5671, true, config.AMQPTLS},
	AMQPWebSocket: {8672, false, config.AMQPWebSocket}, AMQPWebSocketTLS: {8671, true, config.AMQPWebSocketTLS},
	REST: {9000, false, config.REST}, RESTTLS: {9443, true, config.RESTTLS},
	Management: {8080, false, nil}, ManagementTLS: {1943, true, nil},
}

// DefaultPort returns the port that a service has on first boot.
func (s Service) DefaultPort() Port { return services[s].port }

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
	// ConfigFile is a YAML file, as for `sluice apply`, that is applied at each start or,
	// in an HA group or a cluster, at its first. Ports takes precedence over it.
	ConfigFile string
	// Listen is the address of every listener, by default 127.0.0.1.
	Listen netip.Addr
	// Ports changes the shared ports and those of the VPN "default". The VPN's
	// are part of its stored configuration, so they stay changed.
	Ports map[Service]Port
	// OnlyListedPorts turns off every service that is not in Ports.
	OnlyListedPorts bool
	// TLSCertificate and TLSKey are PEM files with the broker's certificate chain and
	// its private key, which may also be in the first. They are read again when they change.
	TLSCertificate, TLSKey string
	// TLSOnly turns off every service without TLS that is not in Ports.
	TLSOnly bool
	// AllowedOrigins are the web pages, such as "https://app.example", that may reach
	// REST, the WebSocket ports and management through a browser. "*" is all.
	AllowedOrigins []string
	// AllowAnonymous admits clients without a password even though Listen is not
	// a loopback address.
	AllowAnonymous bool
	// AdminPassword is that of the management user "admin". If it is empty, one
	// is generated into the file admin-password in DataDir: in a group or a cluster, the same on each node.
	AdminPassword string
	// OutboundAllow and OutboundDeny say which addresses webhooks, token endpoints and
	// key sets may have. The longest prefix decides. Link-local addresses are denied
	// unless allowed, and all others allowed unless denied.
	OutboundAllow, OutboundDeny []netip.Prefix
	// MQTTKeepAlive, if set, is the Server Keep Alive: MQTT 5 clients that ask
	// for a longer one, or none, are held to it. It is in whole seconds.
	MQTTKeepAlive time.Duration
	// MemoryLimit is how many bytes the broker may use, which sizes its buffers: see
	// Memory. The Go runtime's own limit is left to the program.
	MemoryLimit int64
	// Group, if set, makes the broker one node of a high-availability group.
	Group *GroupOptions
	// Cluster, if set, makes the broker, or its group, one member of a cluster.
	Cluster *ClusterOptions
	// Log receives the broker's log.
	Log zerolog.Logger
}

// port returns a service's, and whether the options chose it or it is the default.
func (o *Options) port(service Service) (port Port, chosen bool) {
	if port, listed := o.Ports[service]; listed {
		return port, true
	} else if o.OnlyListedPorts || o.TLSOnly && !services[service].tls {
		return PortOff, true
	}
	return service.DefaultPort(), false
}

// opens reports whether a shared service is to listen.
func (o *Options) opens(service Service) bool {
	port, _ := o.port(service)
	return port != PortOff && o.canServe(service)
}

// canServe reports whether the options have what a service needs.
func (o *Options) canServe(service Service) bool {
	return !services[service].tls || o.TLSCertificate != ""
}

func (o *Options) check() error {
	for service, port := range o.Ports {
		if service.DefaultPort() == 0 {
			return fmt.Errorf("there is no service %q", service)
		} else if port < PortOff || port > math.MaxUint16 {
			return fmt.Errorf("%d is not a port for %s", port, service)
		} else if port != PortOff && !o.canServe(service) {
			return fmt.Errorf("the port for %s needs a TLS certificate", service)
		}
	}
	if o.TLSCertificate == "" && (o.TLSKey != "" || o.TLSOnly) {
		return errors.New("TLS needs a certificate")
	}
	if o.MQTTKeepAlive < 0 || o.MQTTKeepAlive%time.Second != 0 || o.MQTTKeepAlive > math.MaxUint16*time.Second {
		return fmt.Errorf("the MQTT keep-alive must be whole seconds, at most %d, not %v", math.MaxUint16, o.MQTTKeepAlive)
	}
	return o.checkMemory()
}

func (o *Options) transport() (t protocols.Transport, err error) {
	for _, given := range o.AllowedOrigins {
		origin, err := protocols.ParseOrigin(given)
		if err != nil {
			return t, err
		}
		t.Origins = append(t.Origins, origin)
	}
	if o.TLSKey != "" {
		t.Certificate, err = protocols.LoadCertificate(o.Log, o.TLSCertificate, o.TLSKey)
	} else if o.TLSCertificate != "" {
		t.Certificate, err = protocols.LoadCertificate(o.Log, o.TLSCertificate)
	}
	return t, err
}
