package router

import (
	"testing"

	"sluice/core"
	"sluice/core/config"
)

func TestVPNsShareNothing(t *testing.T) {
	b := newBroker(t)
	b.openVPN("w")
	b.queue("q", nil, ">")
	home := b.open(lasting("same")).subscribe("#", 0)
	other, err := b.login(Login{VPN: "w"})
	check(t, err)
	session, err := other.OpenSession(SessionOptions{ClientID: "same", Sink: other})
	check(t, err)
	retained := message("t", "theirs", core.AtLeastOnce)
	retained.Retain = true
	other.send(retained)

	expect(t, "resumed another VPN's session", session.Resumed, false)
	expect(t, "takeovers", len(home.dropped), 0)
	expectReason(t, "another VPN's queue", other.CheckQueue("q"), core.QueueNotFound)
	home.subscribe("t", 0).take()
	expect(t, "live or retained", home.received(), "")
	expect(t, "stored", b.vpnStatus().Messages, 0)
}

func TestWhoMayLogIn(t *testing.T) {
	b := newBroker(t)
	b.set(config.At(config.ClientUsername, "v", "ann"), config.Values{"enabled": true, "password": "secret"})
	b.set(config.At(config.ClientUsername, "v", "off"), nil)
	try := func(what, username, password string, want core.Reason) {
		t.Helper()
		expectReason(t, what, second(b.login(Login{VPN: "v", Username: username, Password: password})), want)
	}
	try("no name", "", "", core.OK)
	try("an unknown name", "zed", "anything", core.OK)
	try("a disabled name", "off", "", core.BadCredentials)
	try("the password", "ann", "secret", core.OK)
	try("a wrong one, after the right one was remembered", "ann", "secret ", core.BadCredentials)

	b.anonymous = false
	b.crash()
	try("no name, on the network", "", "", core.BadCredentials)
	try("an unknown name, on the network", "zed", "anything", core.BadCredentials)
	b.set(config.At(config.VPN, "v"), config.Values{"authenticationBasicType": "none"})
	try("anyone, by the operator's choice", "zed", "", core.OK)
	b.set(config.At(config.VPN, "v"), config.Values{"maxConnectionCount": 1})
	try("one too many", "", "", core.TooManyConnections)
	b.set(config.At(config.VPN, "v"), config.Values{"authenticationBasicEnabled": false})
	try("no scheme", "", "", core.NotAuthorized)
	expectReason(t, "no VPN", second(b.login(Login{VPN: "w"})), core.VPNUnavailable)
}

func TestWithdrawingAccessDisconnects(t *testing.T) {
	b := newBroker(t)
	b.set(config.At(config.ClientUsername, "v", "ann"), config.Values{"enabled": true})
	ann, err := b.login(Login{VPN: "v", Username: "ann"})
	check(t, err)
	bystander := b.connect()
	b.set(config.At(config.ClientUsername, "v", "ann"), config.Values{"enabled": false})
	expectReason(t, "the username's client", <-ann.dropped, core.NotAuthorized)
	expect(t, "others dropped", len(bystander.dropped), 0)
	b.set(config.At(config.VPN, "v"), config.Values{"enabled": false})
	expectReason(t, "the VPN's client", <-bystander.dropped, core.VPNUnavailable)
}

func TestADeletedVPNLeavesNothingToItsSuccessor(t *testing.T) {
	b := newBroker(t)
	old := b.open(lasting("c")).subscribe("t", 1)
	old.publish("t", "1")
	b.remove(config.At(config.VPN, "v"))
	expectReason(t, "its client", <-old.dropped, core.VPNUnavailable)
	b.openVPN("v")
	expectReason(t, "a late publish", old.PublishAndWait(message("t", "2", core.AtLeastOnce)).Err, core.VPNUnavailable)
	old.session.Close(Farewell{})
	expect(t, "resumed", b.open(lasting("c")).session.Resumed, false)
	expect(t, "stored", b.vpnStatus().Messages, 0)
}

func TestTheProfileGatesGuaranteedMessaging(t *testing.T) {
	subscribe := func(text string, qos core.QoS) func(*broker) error {
		return func(b *broker) error {
			requests := []SubscribeRequest{{Subscription: Subscription{Filter: filter(t, core.MQTT, text), QoS: qos}}}
			b.open(SessionOptions{ClientID: "c"}).session.Subscribe(requests)
			return requests[0].Err
		}
	}
	bindQueue := func(b *broker) error { return second(b.connect().BindQueue("q", noWake)) }
	for i, c := range []struct {
		attribute string
		value     any
		try       func(*broker) error
		want      core.Reason
	}{
		{config.ProfileSend.Name, false, func(b *broker) error { return b.connect().Publish(message("t", "", 1)) }, core.NotAuthorized},
		{config.ProfileSend.Name, false, func(b *broker) error { return b.connect().Publish(message("t", "", 0)) }, core.OK},
		{config.ProfileSend.Name, false, func(b *broker) error {
			return second(b.connect().OpenSession(SessionOptions{ClientID: "c", Will: &Will{Message: message("t", "", 1)}}))
		}, core.NotAuthorized},
		{config.ProfileReceive.Name, false, bindQueue, core.NotAuthorized},
		{config.ProfileReceive.Name, false, subscribe("t", 1), core.NotAuthorized},
		{config.ProfileReceive.Name, false, subscribe("t", 0), core.OK},
		{config.ProfileCreate.Name, false, func(b *broker) error { return second(b.connect().OpenSession(lasting("c"))) }, core.NotAuthorized},
		{config.ProfileCreate.Name, false, func(b *broker) error {
			return second(b.connect().BindTopic(filter(t, core.SMF, "t"), noWake))
		}, core.NotAuthorized},
		{config.ProfileShare.Name, false, subscribe("$share/g/t", 0), core.SharedSubscriptionsDenied},
		{config.ProfileMaxSubscriptions.Name, 0, subscribe("t", 0), core.TooManySubscriptions},
		{config.ProfileMaxFlows.Name, 0, bindQueue, core.TooManyFlows},
	} {
		b := newBroker(t)
		b.queue("q", nil)
		b.set(config.At(config.ClientProfile, "v", "default"), config.Values{c.attribute: c.value})
		if err := c.try(b); core.ReasonOf(err) != c.want {
			t.Errorf("case %d, %s: got %v, want %v", i, c.attribute, err, c.want)
		}
	}
}

func TestOnlyTheOwnerConsumesWithoutPermission(t *testing.T) {
	b := newBroker(t)
	b.queue("q", config.Values{"permission": "read-only", "owner": "ann"})
	b.set(config.At(config.ClientUsername, "v", "ann"), config.Values{"enabled": true})
	b.set(config.At(config.ClientUsername, "v", "root"), config.Values{"enabled": true, config.UsernameOwnsEndpoints.Name: true})
	for username, want := range map[string]core.Reason{"ann": core.OK, "root": core.OK, "bob": core.NotAuthorized} {
		p, err := b.login(Login{VPN: "v", Username: username})
		check(t, err)
		expectReason(t, username, second(p.BindQueue("q", noWake)), want)
	}
}

func TestASessionBelongsToItsUsername(t *testing.T) {
	b := newBroker(t)
	b.set(config.At(config.ClientUsername, "v", "eve"), config.Values{"enabled": true})
	owner := b.open(lasting("c"))
	eve, err := b.login(Login{VPN: "v", Username: "eve"})
	check(t, err)
	expectReason(t, "another username", second(eve.OpenSession(SessionOptions{ClientID: "c", CleanStart: true})), core.NotAuthorized)
	expect(t, "takeovers", len(owner.dropped), 0)
}
