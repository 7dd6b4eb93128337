package amqp_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

// sharing is a shared subscription to the topic t, as JMS asks for one.
func sharing(linkName string, durable bool, capabilities ...string) *frame.Attach {
	link := subscribing("t")
	link.Name, link.SenderSettleMode = linkName, frame.Unsettled
	link.Source.Capabilities = append([]string{"topic", "shared"}, capabilities...)
	if !durable {
		link.Source.Durable, link.Source.ExpiryPolicy = 0, frame.ExpireOnDetach
	}
	return link
}

func lookingUp(linkName string, desired ...string) *frame.Attach {
	return &frame.Attach{Name: linkName, Role: frame.Receiver, Target: &frame.Target{}, DesiredCapabilities: desired}
}

// subscriber is a JMS connection with that link.
func subscriber(t *testing.T, b *harness.Broker, clientID string, link *frame.Attach) *peer {
	t.Helper()
	p := openAs(t, b, clientID, soleConnection)
	p.attach(link)
	return p
}

func (p *peer) expectRefusal(link *frame.Attach, want frame.Condition) {
	p.t.Helper()
	p.send(link)
	equal(p.t, "the source", expect[*frame.Attach](p).Source, nil)
	p.wantError(expect[*frame.Detach](p).Error, want)
	p.send(&frame.Detach{Handle: link.Handle, Closed: true})
}

// expectAll drains handle 0, which has had no credit before.
func (p *peer) expectAll(bodies ...string) {
	p.t.Helper()
	p.send(drain(p.credit(0, 0, 100)))
	p.expectMessages(bodies...)
	p.expectLinkState(100, 0)
}

func (p *peer) suspend() {
	p.t.Helper()
	p.send(&frame.Detach{})
	equal(p.t, "the answer", *expect[*frame.Detach](p), frame.Detach{})
}

func TestGlobalSubscriptionGivesEachMessageToOneLink(t *testing.T) {
	b := start(t)
	c := connect(t, b)
	for _, durable := range []bool{false, true} {
		join := func(linkName string) *peer {
			link := sharing(linkName, durable, "global")
			link.Source.Filter = frame.Fields{"jms-selector": described(selectorCode, "color <> 'grey'")}
			p := open(t, b)
			p.attach(link)
			return p
		}
		first, second := join("s|global"), join("s|global2")
		open(t, b).expectRefusal(sharing("s|global", durable, "global"), frame.ResourceLocked) // it has no selector
		c.sendColors("topic://t", "red", "grey", "blue")
		first.send(first.credit(0, 0, 1))
		first.expectMessages("red")
		second.send(second.credit(0, 0, 2))
		second.expectMessages("blue")
		first.closeLink(0)
		second.expectMessages("red")
		second.closeLink(0)

		last := join("s|global")
		last.expectAll() // it ended with its last link
		last.closeLink(0)
	}
}

func TestSubscriptionOfAClientIDIsItsOwn(t *testing.T) {
	b := start(t)
	c := connect(t, b)
	for kind, link := range map[string]*frame.Attach{"unshared": subscribing("t"), "shared": sharing("s", true), "volatile": sharing("s|volatile1", false)} {
		peers := []*peer{subscriber(t, b, kind+"-a", link), subscriber(t, b, kind+"-b", link)}
		c.send("topic://t", "m")
		for _, p := range peers {
			p.expectAll("m")
			p.closeLink(0)
		}
	}
}

func TestSharedDurableSubscriptionSurvivesAKillUntilItChanges(t *testing.T) {
	b := start(t)
	const name = "#it's/*"
	p := subscriber(t, b, "app", sharing(name, true))
	second := sharing(name+"|2", true)
	second.Handle = 1
	p.attach(second)
	equal(t, "whether it exists", exists(t, b, harness.DefaultVPN+"/topicEndpoints/"+url.PathEscape("app|%23it%27s/%2A")), true)
	connect(t, b).send("topic://t", "kept")
	b.Crash()

	p = subscriber(t, b, "app", sharing(name, true))
	p.expectAll("kept")
	p.suspend()
	unshared := subscribing("t")
	unshared.Name = name
	p.expectRefusal(unshared, frame.NotAllowed)

	changed := sharing(name, true)
	changed.Source.Address = "other"
	p.attach(changed)
	connect(t, b).send("topic://other", "new")
	p.expectAll("new")
}

func TestNullSourceFindsADurableSubscriptionAndClosingItUnsubscribes(t *testing.T) {
	b := start(t)
	c := connect(t, b)
	for name, each := range map[string]struct {
		link, lookUp *frame.Attach
		capabilities string
	}{
		"unshared": {subscribing("t"), lookingUp("kept"), "topic"},
		"shared":   {sharing("s", true), lookingUp("s"), "topic shared"},
		"global":   {sharing("s|global", true, "global"), lookingUp("s|global", "shared", "global"), "topic shared global"},
	} {
		for _, desired := range [][]string{{soleConnection}, nil} {
			t.Log(name, desired)
			p := openAs(t, b, name+strings.Join(desired, ""), desired...)
			p.expectRefusal(each.lookUp, frame.NotFound)
			selector := described(selectorCode, "color = 'red'")
			each.link.Source.Filter = frame.Fields{"f": selector}
			p.attach(each.link)
			p.suspend()
			c.sendColors("topic://t", "red")

			p.send(each.lookUp)
			source := expect[*frame.Attach](p).Source
			equal(t, "the address", source.Address, "topic://t")
			equal(t, "the selector", string(source.Filter["jms-selector"]), string(selector))
			equal(t, "the capabilities", strings.Join(source.Capabilities, " "), each.capabilities)
			p.expectAll("red")
			p.closeLink(0)
			p.expectRefusal(each.lookUp, frame.NotFound)
		}
	}
}

func TestUnsubscribingFailsWhileAnotherLinkIsAttached(t *testing.T) {
	b := start(t)
	for _, link := range []*frame.Attach{sharing("s|global", true, "global"), subscribing("t")} {
		open(t, b).attach(link)
	}
	p := open(t, b)
	p.expectRefusal(lookingUp("kept"), frame.ResourceLocked)
	p.attach(lookingUp("s|global", "shared", "global"))
	p.send(&frame.Detach{Closed: true})
	p.wantError(expect[*frame.Detach](p).Error, frame.ResourceLocked)
	equal(t, "whether it exists", exists(t, b, harness.DefaultVPN+"/topicEndpoints/s"), true)
}

func TestOperatorsTopicEndpointServesAnyClientIDAndOutlivesUnsubscribing(t *testing.T) {
	b := start(t)
	b.Configure(http.MethodPut, subscriptionPath, harness.JSON{"ingressEnabled": true, "egressEnabled": true, "permission": "modify-topic"})
	subscriber(t, b, "a", subscribing("t")).suspend()
	connect(t, b).send("topic://t", "first", "second")
	p := subscriber(t, b, "b", subscribing("t"))
	p.send(p.credit(0, 0, 1))
	p.expectMessages("first")
	p.suspend()

	p.attach(lookingUp("kept"))
	p.closeLink(0)
	equal(t, "whether it exists", exists(t, b, subscriptionPath), true)
	p.expectRefusal(lookingUp("kept"), frame.NotFound)
	p.attach(subscribing("t"))
	p.expectAll()
}
