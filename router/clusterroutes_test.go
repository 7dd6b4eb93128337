package router

import (
	"errors"
	"io"
	"strings"
	"testing"

	"sluice/core"
	"sluice/core/config"
)

func (p *peer) cast(topic, payloads string) {
	p.t.Helper()
	for payload := range strings.FieldsSeq(payloads) {
		p.send(message(topic, payload, core.AtMostOnce))
	}
}

func passing(clientID string) SessionOptions { return SessionOptions{ClientID: clientID} }

func TestDirectMessagesCrossOnceAndOnlyToInterest(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		one := b.open(passing("one")).subscribe("t/#", 0).subscribe("t/+", 0)
		two, private := b.open(passing("two")).subscribe("t/1", 0), n.nodes[2].open(passing("private")).subscribe("$noexport/t/1", 0)
		p := a.connect()
		p.cast("t/1", "1 2")
		p.cast("u", "nobody")
		n.rest()
		expect(t, "overlapping filters", one.received(), "1 2")
		expect(t, "a second subscriber", two.received(), "1 2")
		expect(t, "not exported", private.received(), "")
		expect(t, "sent to interest", a.linkTo(b).DirectSent, 2)
		expect(t, "sent to none", a.linkTo(n.nodes[2]).DirectSent, 0)
		n.nodes[2].connect().cast("t/1", "local")
		expect(t, "on its own member", private.received(), "local")

		one.session.Close(Farewell{})
		two.session.Close(Farewell{})
		n.rest()
		p.cast("t/1", "3")
		n.rest()
		expect(t, "sent after the last has gone", a.linkTo(b).DirectSent, 2)
	})
}

func TestVPNsAndACLsHoldAcrossMembers(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.openVPN("w")
		a.set(config.At(config.ACLProfile, "v", "default"), config.Values{"subscribeTopicDefaultAction": "allow"})
		direct, stored := b.open(passing("direct")).subscribe("t/#", 0), b.open(lasting("stored")).subscribe("t/#", 1)
		stranger, err := a.login(Login{VPN: "w"})
		check(t, err)
		stranger.publish("t/1", "foreign")
		a.connect().publish("t/1", "own")
		expect(t, "stored", n.await(stored).String(), "own")
		expect(t, "direct", direct.received(), "own")

		b.set(config.At(config.ACLProfile, "v", "default"), config.Values{"publishTopicDefaultAction": "disallow"})
		expectReason(t, "publishing", a.connect().PublishAndWait(message("t/1", "denied", 1)).Err, core.PublishDenied)
	})
}

func TestDeliverToOneChoosesOneInTheCluster(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		here, there, low, always := a.worker(1, false), b.worker(1, false), n.nodes[2].worker(2, false), n.nodes[2].worker(1, true)
		p := a.connect()
		for payload := range strings.FieldsSeq("1 2 3 4") {
			p.send(toOne("work/x", payload))
		}
		mine, theirs := n.consume(here), n.consume(there)
		expect(t, "together", sorted(mine.String()+" "+theirs.String()), "1 2 3 4")
		expect(t, "balanced", len(mine), 2)
		expect(t, "of lower priority", n.consume(low).String(), "")
		expect(t, "always", n.consume(always).String(), "1 2 3 4")
	})
}

func TestASharedGroupSpansTheCluster(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		p := n.nodes[2].connect()
		x, y := a.open(passing("x")).subscribe("$share/g/d", 0), b.open(passing("y")).subscribe("$share/g/d", 0)
		p.cast("d", "1 2 3 4")
		n.rest()
		mine := x.received()
		expect(t, "direct", sorted(mine+" "+y.received()), "1 2 3 4")
		expect(t, "balanced", len(mine), len("1 3"))

		x, y = a.open(lasting("p")).subscribe("$share/g/s", 1), b.open(lasting("q")).subscribe("$share/g/s", 1)
		x.take()
		y.take()
		p.publish("s", "1 2 3 4")
		expect(t, "stored", sorted(n.await(x).String()+" "+n.await(y).String()), "1 2 3 4")
		x.session.Close(Farewell{})
		y.session.Close(Farewell{})
		n.rest()
		p.publish("s", "5 6")
		a.connect().publish("s", "7")
		n.nodes[2].restart()
		expect(t, "backlog", sorted(n.await(b.open(lasting("q"))).String()), "5 6 7")
	})
}

func (each *node) retains(topic string) string {
	p := each.open(passing("reader-"+each.name)).subscribe(topic, 0)
	defer p.session.Close(Farewell{})
	each.net.await(p)
	return sorted(p.received())
}

func TestRetainedMessagesAreTheSameFromEveryMember(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		live := b.open(passing("live")).subscribe("r/#", 0)
		for _, topic := range []string{"kept", "cleared", "contested"} {
			a.connect().send(retained("r/"+topic, topic))
		}
		n.rest()
		expect(t, "live", live.received(), "kept cleared contested")
		expect(t, "on the other", b.retains("r/#"), "cleared contested kept")

		n.isolate(b, true)
		b.connect().send(retained("r/contested", "earlier"))
		b.connect().send(retained("r/cleared", ""))
		n.outlast()
		a.connect().send(retained("r/contested", "later"))
		n.isolate(b, false)
		n.rest()
		n.add()
		for _, each := range n.nodes {
			expect(t, "on "+each.name, each.retains("r/#"), "kept later")
		}
	})
}

func TestASessionCollectsFromEveryMemberThroughOutagesAndRestarts(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		b.open(lasting("s")).subscribe("t", 1).session.Close(Farewell{})
		a.connect().publish("t", "1")
		b.kill()
		a.connect().publish("t", "2")
		a.restart()
		n.outlast()
		a.connect().publish("t", "3")
		b.restart()
		expect(t, "backlog", n.await(b.open(lasting("s"))).String(), "1 2 3")
		expect(t, "outbox", a.linkTo(b).OutboxMessages, 0)
	})
}

func TestASessionIsReachedThroughAnyMember(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.open(lasting("s")).subscribe("t", 1)
		p := b.connect()
		elsewhere, ok := errors.AsType[*Elsewhere](second(p.OpenSession(lasting("s"))))
		if !ok {
			t.Fatal("the session was not found on the other member")
		}
		conn, err := p.Relay(elsewhere, nil)
		check(t, err)
		long := strings.Repeat("0123456789", tunnelWindow/2)
		go func() { _, _ = io.WriteString(conn, long) }()
		echo := make([]byte, len("av")+len(long))
		check(t, second(io.ReadFull(conn, echo)))
		expect(t, "echoed by the session's member", string(echo) == "av"+long, true)

		b.set(config.At(config.ClientUsername, "v", "eve"), config.Values{"enabled": true})
		expectReason(t, "another username", second(b.as("eve").OpenSession(lasting("s"))), core.NotAuthorized)

		n.isolate(a, true)
		expect(t, "once the link is lost", second(conn.Read(echo)), io.EOF)
		expectReason(t, "resuming meanwhile", second(b.connect().OpenSession(lasting("s"))), core.Busy)
	})
}

func TestTheNewestConnectionOfAClientIDFencesTheOthers(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		fresh := lasting("s")
		fresh.CleanStart = true
		old := a.open(lasting("s")).subscribe("t", 1)
		n.isolate(a, true)
		n.outlast()
		newer := b.open(fresh).subscribe("u", 1)
		n.isolate(a, false)
		expectReason(t, "the older", <-old.dropped, core.TakenOver)
		old.session.Close(Farewell{})
		n.rest()
		expect(t, "sessions left on the older's member", len(a.SessionIDs("v")), 0)
		expect(t, "the newer dropped", len(newer.dropped), 0)

		a.open(SessionOptions{ClientID: "s", CleanStart: true})
		expectReason(t, "without a session", <-newer.dropped, core.TakenOver)
	})
}
