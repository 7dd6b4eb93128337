package config

import (
	"errors"
	"net/netip"
	"strings"

	"sluice/core"
)

// The actions of an ACL profile.
const (
	Allow    = "allow"
	Disallow = "disallow"
)

// ACLRule is one question that an ACL profile answers: a default action, and the
// kind of the exceptions that invert it.
type ACLRule struct {
	Default    Setting[string]
	Exceptions *Kind
}

// The rules of an ACL profile.
var (
	ACLConnect = ACLRule{
		aclAction("clientConnect", Disallow, "Whether a client may connect from its address."),
		newKind(ACLProfile, "connect exception", "clientConnectExceptions", "clientConnectExceptionAddress",
			rule{"an IPv4 or IPv6 network, such as `10.0.0.0/8`", checkNetwork}),
	}
	ACLPublish   = filterRule("publishTopic", "publish exception", Disallow, "Whether a client may publish to a topic. Queue `q` counts as `#P2P/QUE/q`.")
	ACLSubscribe = filterRule("subscribeTopic", "subscribe exception", Disallow, "Whether a client may subscribe to a filter.")
	ACLShare     = filterRule("subscribeShareName", "share name exception", Allow, "Whether a client may join a shared subscription of that name.")
)

func aclAction(id, byDefault, doc string) Setting[string] {
	return ACLProfile.choice(id+"DefaultAction", byDefault, []string{Allow, Disallow}, doc+" An exception inverts it.")
}

func filterRule(id, noun, byDefault, doc string) ACLRule {
	exceptions := newKind(ACLProfile, noun, id+"Exceptions", id+"Exception", rule{
		"the syntax, `smf` or `mqtt`, and a filter in it; a level `$client-username` or `$client-id` stands for the client's own",
		func(name string) error {
			_, err := ParseException(name)
			return err
		},
	})
	exceptions.QualifierAttribute, exceptions.Qualifiers = id+"ExceptionSyntax", []string{"smf", "mqtt"}
	return ACLRule{aclAction(id, byDefault, doc), exceptions}
}

// ParseException reads the name of an exception that is a filter.
func ParseException(name string) (core.Filter, error) {
	dialect, text, _ := strings.Cut(name, ",")
	syntax, known := map[string]core.Syntax{"smf": core.SMF, "mqtt": core.MQTT}[dialect]
	if !known {
		return core.Filter{}, errors.New("the syntax must be smf or mqtt")
	}
	f, err := core.ParseFilter(syntax, text)
	if err == nil && f.Share() != "" {
		err = errors.New("must not be a shared subscription: the group's name has exceptions of its own")
	}
	return f, err
}

func checkNetwork(text string) error {
	if network, err := netip.ParsePrefix(text); err != nil || network.Addr().Is4In6() {
		return errors.New("must be a network in CIDR form, such as 10.0.0.0/8, 192.0.2.7/32 or 2001:db8::/32")
	}
	return nil
}

// allowAll are the attributes of a new VPN's default ACL profile.
func allowAll() Values {
	return Values{ACLConnect.Default.Name: Allow, ACLPublish.Default.Name: Allow, ACLSubscribe.Default.Name: Allow}
}
