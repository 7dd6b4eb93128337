package config

// Attributes of a message VPN.
var (
	VPNEnabled  = VPN.flag("enabled", false, "Whether clients may connect. Disabling disconnects them.")
	VPNSpoolMB  = VPN.number("maxMsgSpoolUsage", 0, 0, MaxSpoolMB, "Quota in MB for all stored messages, each counted once. 0 stores none.")
	VPNBasic    = VPN.flag("authenticationBasicEnabled", true, "Whether clients may log in with a username and password.")
	VPNAuthType = VPN.choice("authenticationBasicType", "internal", []string{"internal", "none"},
		"`internal` checks the client username's password; `none` admits anyone.", "ldap", "radius")
	VPNMaxConnections   = VPN.number("maxConnectionCount", platformLimit, 0, maxCount, "Most clients at a time.")
	VPNMaxEndpoints     = VPN.number("maxEndpointCount", 1000, 0, maxCount, "Most queues and topic endpoints, temporary ones included.")
	VPNEligibleOverride = VPN.flag("allowDmqEligibleEndpointOverrideEnabled", true,
		"Whether an endpoint's `respectDmqEligibleEnabled` can be turned off. If not, only DMQ-eligible messages ever move.")
	VPNMaxSubscriptions = VPN.number("maxSubscriptionCount", 500_000, 0, maxCount, "Most subscriptions held by clients and their sessions.")
	VPNMaxSessions      = VPN.number("maxMqttSessionCount", platformLimit, 0, maxCount, "Most MQTT sessions, connected or not.")
	VPNMaxRetained      = VPN.number("maxRetainedMsgCount", 10*platformLimit, 0, maxCount, "Most topics with a retained message.")
	VPNBufferMB         = VPN.number("maxBufferUsage", 0, 0, MaxSpoolMB,
		"Most MB of memory for clients' connections, unfinished input and waiting output. 0 leaves it to the broker's memory limit, which always applies.")
	VPNSMF             = VPN.flag("serviceSmfPlainTextEnabled", true, "Whether to admit SMF clients over TCP, compressed or not. Disabling disconnects them.")
	VPNSMFWebSocket    = VPN.flag("serviceWebPlainTextEnabled", true, "Whether to admit SMF clients over WebSocket. Disabling disconnects them.")
	VPNSMFTLS          = VPN.flag("serviceSmfTlsEnabled", true, "Whether to admit SMF clients over TLS. Disabling disconnects them.")
	VPNSMFWebSocketTLS = VPN.flag("serviceWebTlsEnabled", true, "Whether to admit SMF clients over secure WebSocket. Disabling disconnects them.")
)

// Service is a protocol that a VPN serves on a port of its own.
type Service struct {
	// ID is the service's name within attribute names, such as "MqttPlainText".
	ID string
	// Label is its name for people.
	Label   string
	Enabled Setting[bool]
	Port    Setting[int64]
}

// The services of a VPN. Those with TLS listen only if the broker has a certificate.
var (
	MQTT          = newService("MqttPlainText", "MQTT")
	MQTTWebSocket = newService("MqttWebSocket", "MQTT over WebSocket")
	AMQP          = newService("AmqpPlainText", "AMQP")
	AMQPWebSocket = newService("AmqpWebSocket", "AMQP over WebSocket")
	REST          = newService("RestIncomingPlainText", "REST")

	MQTTTLS          = newService("MqttTls", "MQTT over TLS")
	MQTTWebSocketTLS = newService("MqttTlsWebSocket", "MQTT over secure WebSocket")
	AMQPTLS          = newService("AmqpTls", "AMQP over TLS")
	AMQPWebSocketTLS = newService("AmqpTlsWebSocket", "AMQP over secure WebSocket")
	RESTTLS          = newService("RestIncomingTls", "REST over TLS")

	Services = []*Service{MQTT, MQTTWebSocket, AMQP, AMQPWebSocket, REST, MQTTTLS, MQTTWebSocketTLS, AMQPTLS, AMQPWebSocketTLS, RESTTLS}
)

func newService(id, label string) *Service {
	return &Service{
		ID:      id,
		Label:   label,
		Enabled: VPN.flag("service"+id+"Enabled", false, "Whether to serve "+label+". Disabling disconnects its clients."),
		Port:    VPN.number("service"+id+"ListenPort", 0, 0, 65535, "Port for "+label+", unique on the broker. 0 is unassigned."),
	}
}

func init() {
	VPN.label("authenticationBasicProfileName", "default", "it names an LDAP or RADIUS profile, and those types are refused")
	VPN.label("jndiEnabled", false, "JMS clients look names up in the file that `sluice jndi` writes")
	VPN.fixed("internal", "authorizationType")
	VPN.fixed("messaging", "serviceRestMode")
	VPN.fixed(false, "dmrEnabled")
	VPN.fixed(-1, "mqttRetainMaxMemory")
	VPN.fixed(1000, "maxEgressFlowCount", "maxIngressFlowCount")
	VPN.fixed(platformLimit, "maxTransactedSessionCount", "maxTransactionCount")
	for _, id := range []string{"Mqtt", "Amqp", "RestIncoming", "RestOutgoing", "Smf", "Web"} {
		VPN.fixed(platformLimit, "service"+id+"MaxConnectionCount")
	}
}
