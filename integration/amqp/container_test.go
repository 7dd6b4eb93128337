package amqp_test

import (
	"net/http"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

const soleConnection = "sole-connection-for-container"

func openingAs(containerID string, desired ...string) *frame.Open {
	o := usualOpen()
	o.ContainerID, o.DesiredCapabilities = containerID, desired
	return o
}

func openAs(t testing.TB, b *harness.Broker, containerID string, desired ...string) *peer {
	t.Helper()
	p := dial(t, b)
	p.open(openingAs(containerID, desired...))
	p.begin()
	return p
}

func otherUser(b *harness.Broker, containerID string) *amqp.ConnOptions {
	b.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/other", harness.JSON{"enabled": true, "password": "secret"})
	return &amqp.ConnOptions{ContainerID: containerID, SASLType: amqp.SASLTypePlain("other", "secret")}
}

func TestSoleConnectionHasItsContainerIDToItself(t *testing.T) {
	b := start(t)
	refused := func(p *peer, theirs *frame.Open) {
		t.Helper()
		equal(t, "the warning", string(p.open(theirs).Properties["amqp:connection-establishment-failed"]), string(amqptype.AppendBool(nil, true)))
		problem := expect[*frame.Close](p).Error
		p.wantError(problem, frame.InvalidField)
		equal(t, "the field at fault", string(problem.Info["invalid-field"]), string(amqptype.AppendSymbol(nil, "container-id")))
	}
	first := openAs(t, b, "app", soleConnection)
	refused(dial(t, b), openingAs("app", soleConnection))
	refused(dial(t, b), openingAs("app"))
	openAs(t, b, "ordinary")
	refused(dial(t, b), openingAs("ordinary", soleConnection))

	replacing := openingAs("app", soleConnection)
	replacing.Properties = frame.Fields{"sole-connection-enforcement-policy": amqptype.AppendUint(nil, 1)}
	otherUser(b, "")
	stranger := dial(t, b)
	stranger.write((&frame.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00other\x00secret")}).Append([]byte(frame.SASLHeader), 0))
	stranger.expectHeader(frame.SASLHeader)
	skipTo[*frame.SASLOutcome](stranger)
	refused(stranger, replacing)
	first.expectAlive()

	second := dial(t, b)
	second.open(replacing)
	first.expectClose(frame.ResourceLocked)
	second.send(&frame.Close{})
	expect[*frame.Close](second)
	openAs(t, b, "app", soleConnection).vanish()
	openAs(t, b, "app", soleConnection)
}

func TestAttachStealsTheLinkOfThatName(t *testing.T) {
	b := start(t, "q")
	c := connect(t, b)
	for name, link := range map[string]*frame.Attach{"q": receiving(0, "q"), "topic://t": subscribing("t")} {
		first := openAs(t, b, name)
		first.attach(link)
		c.send(name, "m")
		first.send(first.credit(0, 0, 1))
		first.expectMessages("m")

		second := openAs(t, b, name)
		second.attach(link)
		first.wantError(expect[*frame.Detach](first).Error, frame.Stolen)
		first.send(settle(0, 0, accepted), &frame.Detach{Closed: true}) // too late, and no unsubscribe
		first.expectAlive()
		second.send(second.credit(0, 0, 1))
		second.expectMessages("m")

		second.channel = 1
		second.begin()
		second.send(link)
		second.wantError(expect[*frame.Detach](second).Error, frame.Stolen)
		expect[*frame.Attach](second)
		second.send(second.credit(0, 0, 1))
		second.expectMessages("m")
	}
}

func TestStolenLinkLeavesItsTemporaryQueueToTheThief(t *testing.T) {
	b := start(t)
	lost := openAs(t, b, "app")
	address := lost.attachDynamic(frame.Receiver)
	connect(t, b).send(address, "reply")
	back := connectWith(t, b, &amqp.ConnOptions{ContainerID: "app"})
	r := back.receiver(address, &amqp.ReceiverOptions{Name: "node"})
	lost.wantError(expect[*frame.Detach](lost).Error, frame.Stolen)
	lost.vanish()
	accept(t, r, "reply")
}

func TestLinkIsStolenOnlyWithinItsContainerUsernameAndDirection(t *testing.T) {
	b := start(t, "q")
	for _, id := range []string{"app", ""} {
		p, link := openAs(t, b, id), receiving(0, "q")
		p.attach(link)
		connectWith(t, b, otherUser(b, id)).receiver("q", &amqp.ReceiverOptions{Name: link.Name})
		connectWith(t, b, &amqp.ConnOptions{ContainerID: id}).sender("q", &amqp.SenderOptions{Name: link.Name})
		openAs(t, b, "").attach(link)
		p.expectAlive()
	}
}

func TestConnectionsThatStealFromEachOtherBothGoOn(t *testing.T) {
	b := start(t, "q")
	var both sync.WaitGroup
	for range 2 {
		p := openAs(t, b, "app")
		var attaches []frame.Body
		for handle := range uint32(200) {
			link := receiving(handle, "q")
			link.Name = string(rune('a' + handle%3))
			attaches = append(attaches, link)
		}
		both.Go(func() {
			p.send(attaches...)
			for range attaches {
				skipTo[*frame.Attach](p)
			}
		})
	}
	both.Wait()
	equal(t, "the number of consumers", b.Monitor(harness.QueuePath("q"))["collections"].(harness.JSON)["txFlows"].(harness.JSON)["count"], any(3.0))
}
