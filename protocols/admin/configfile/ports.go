package configfile

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"sluice/core/config"
	"sluice/core/declare"
)

// portsKey is a VPN's short form of the two attributes that each of its ports has.
const portsKey = "ports"

// Port is one of a VPN's, named as in the flags of sluice serve.
type Port struct {
	Name    string
	Service *config.Service
}

// Ports has one for each of config.Services.
var Ports = []Port{
	{"mqtt", config.MQTT}, {"mqtt-ws", config.MQTTWebSocket}, {"amqp", config.AMQP}, {"amqp-ws", config.AMQPWebSocket}, {"rest", config.REST},
	{"mqtt-tls", config.MQTTTLS}, {"mqtt-wss", config.MQTTWebSocketTLS}, {"amqp-tls", config.AMQPTLS}, {"amqp-wss", config.AMQPWebSocketTLS},
	{"rest-tls", config.RESTTLS},
}

// ParsePort reads a port's number, which is 0 for "off".
func ParsePort(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if on, isWord := parseBool(text); isWord && !on {
		return 0, nil
	} else if port, err := strconv.ParseUint(text, 10, 16); err == nil && port != 0 {
		return int64(port), nil
	}
	return 0, errors.New("must be a number from 1 to 65535, or off")
}

func (p *parser) ports(vpn *declare.Object, node *yaml.Node) {
	var names []string
	for _, port := range Ports {
		names = append(names, port.Name)
	}
	for _, e := range p.section(node, portsKey) {
		at := slices.Index(names, e.key)
		if at < 0 {
			hint := didYouMean(e.key, names...)
			if hint == "" || strings.HasPrefix(e.key, "smf") {
				hint = "; it has " + strings.Join(names, ", ") + ", and the shared ports are flags of sluice serve"
			}
			p.fail(e.at.Line, "a message VPN has no port %.80q%s", e.key, hint)
			continue
		}
		a := Ports[at].Service.Port.Attribute
		source, ok := p.source(e, a)
		port, err := ParsePort(source.text)
		switch {
		case !ok:
		case err != nil:
			p.fail(e.at.Line, "the %s port %v", e.key, err)
		case vpn.Attributes[a.Name] != nil:
			p.fail(e.at.Line, "the %s port is given twice, also as %s", e.key, a.Name)
		default:
			vpn.Attributes[a.Name] = port
		}
	}
}
