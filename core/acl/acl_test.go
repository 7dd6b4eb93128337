package acl

import (
	"net/netip"
	"testing"

	"sluice/core"
	"sluice/core/config"
)

func compile(t *testing.T, rule config.ACLRule, action string, exceptions ...string) *Profile {
	t.Helper()
	edit, path := config.NewEdit(config.Empty()), config.At(config.ACLProfile, "v", "p")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(edit.Create(path.Parent(), nil))
	must(edit.Create(path, config.Values{rule.Default.Name: action}))
	for _, exception := range exceptions {
		must(edit.Create(path.Child(rule.Exceptions, exception), nil))
	}
	o, err := edit.Root().Find(path)
	must(err)
	return Compile(o)
}

func TestASubscriptionIsJudgedWhole(t *testing.T) {
	for _, c := range []struct {
		action, exception, filter string
		want                      bool
	}{
		{config.Allow, "smf,a/b", "a/>", false},
		{config.Allow, "smf,a/b", "a/c*", true},
		{config.Allow, "mqtt,a/#", "a", false},
		{config.Allow, "smf,a/>", "a", true},
		{config.Allow, "smf,a/b", "#share/g/*/b", false},
		{config.Allow, "smf,a/b", "#noexport/a/b", false},
		{config.Disallow, "smf,a/>", "a/*/c", true},
		{config.Disallow, "smf,a/*", "a/>", false},
		{config.Disallow, "mqtt,a/*", "a/*", false},
		{config.Disallow, "smf,>", "#P2P/x", false},
		{config.Disallow, "smf,u/$client-username/>", "u/ann/*", true},
		{config.Disallow, "smf,u/$client-username/>", "u/*/x", false},
		{config.Allow, "smf,u/$client-username", "u/*", false},
	} {
		filter, err := core.ParseFilter(core.SMF, c.filter)
		got := compile(t, config.ACLSubscribe, c.action, c.exception).Subscribe.AllowsAll(filter, &Names{Username: "ann"})
		if err != nil || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestAClientsNameNeverWidensARule(t *testing.T) {
	rule := &compile(t, config.ACLPublish, config.Disallow, "mqtt,u/$client-username/#", "smf,$client-id/>").Publish
	for _, c := range []struct {
		names Names
		topic string
		want  bool
	}{
		{Names{Username: "ann"}, "u/ann/x", true},
		{Names{Username: "ann"}, "u/bob/x", false},
		{Names{Username: "ann"}, "u/$client-username/x", false},
		{Names{Username: "+"}, "u/bob/x", false},
		{Names{Username: "+"}, "u/+/x", true},
		{Names{Username: "#"}, "u/bob", false},
		{Names{Username: "bob/x"}, "u/bob/x", false},
		{Names{Username: "$client-id", ClientID: "bob"}, "u/bob/x", false},
		{Names{}, "u//x", false},
		{Names{ClientID: "dev"}, "dev/x", true},
		{Names{ClientID: "*"}, "dev/x", false},
		{Names{ClientID: "#P2P"}, "#P2P/QUE/q", false},
		{Names{ClientID: "$SYS"}, "$SYS/x", false},
		{Names{UsernameLost: true}, "u/bob/x", true},
		{Names{UsernameLost: true}, "v/bob/x", false},
	} {
		if got := rule.Allows(c.topic, &c.names); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAddressesMatchInAnySpelling(t *testing.T) {
	for action, excepted := range map[string]bool{config.Allow: false, config.Disallow: true} {
		p := compile(t, config.ACLConnect, action, "10.1.0.0/16", "fe80::/10")
		for address, inside := range map[string]bool{"10.1.2.3": true, "::ffff:10.1.2.3": true, "fe80::1%eth0": true, "10.2.0.1": false, "::1": false} {
			if got := p.AllowsAddress(netip.MustParseAddr(address)); got != (inside == excepted) {
				t.Errorf("%s by default, %s: got %v", action, address, got)
			}
		}
	}
}
