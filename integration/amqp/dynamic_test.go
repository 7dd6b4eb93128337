package amqp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

// attachDynamic attaches handle 0 to a new node, and returns its address.
func (p *peer) attachDynamic(role frame.Role) string {
	p.t.Helper()
	node := frame.Terminus{Dynamic: true, Capabilities: []string{"temporary-queue"}}
	if role == frame.Receiver {
		p.send(&frame.Attach{Name: "node", Role: role, Source: &frame.Source{Terminus: node}})
		node = expect[*frame.Attach](p).Source.Terminus
	} else {
		p.send(&frame.Attach{Name: "node", Role: role, Target: &frame.Target{Terminus: node}})
		node = expect[*frame.Attach](p).Target.Terminus
		expect[*frame.Flow](p)
	}
	equal(p.t, "dynamic", node.Dynamic, true)
	return node.Address
}

func TestDynamicSourceIsAPrivateReplyQueue(t *testing.T) {
	b := start(t)
	b.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/other", harness.JSON{"enabled": true, "password": "secret"})
	r := connect(t, b).receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	if !strings.HasPrefix(r.Address(), "#P2P/QTMP/") {
		t.Fatalf("the address is %q", r.Address())
	}
	equal(t, "respectTtlEnabled", b.Monitor(harness.QueuePath(r.Address()))["data"].(harness.JSON)["respectTtlEnabled"], any(true))
	other := connectWith(t, b, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("other", "secret")})
	other.send(r.Address(), "reply")
	accept(t, r, "reply")

	_, err := other.session.NewReceiver(patient(t), r.Address(), nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	_, err = connect(t, b).session.NewReceiver(patient(t), r.Address(), nil)
	wantCondition(t, err, amqp.ErrCondResourceLocked)
}

func TestDynamicTargetOutlivesItsConsumers(t *testing.T) {
	b := start(t)
	c := connect(t, b)
	s := c.sender("", &amqp.SenderOptions{DynamicAddress: true})
	for _, consumer := range []*client{c, connect(t, b), c} {
		harness.Check(t, s.Send(patient(t), durable("m"), nil))
		r := consumer.receiver(s.Address(), nil)
		accept(t, r, "m")
		harness.Check(t, r.Close(patient(t)))
	}
	r := c.receiver(s.Address(), nil)
	harness.Check(t, s.Close(patient(t)))
	_, err := r.Receive(patient(t), nil)
	wantCondition(t, err, amqp.ErrCondResourceDeleted)
}

func TestGoodbyeDeletesADynamicNodeAtOnce(t *testing.T) {
	b := start(t)
	for name, leave := range map[string]func(*peer){
		"closing detach": func(p *peer) { p.closeLink(0) },
		"detach":         func(p *peer) { p.send(&frame.Detach{}); expect[*frame.Detach](p) },
		"end":            func(p *peer) { p.send(&frame.End{}); expect[*frame.End](p) },
		"close":          func(p *peer) { p.send(&frame.Close{}); expect[*frame.Close](p) },
	} {
		for _, role := range []frame.Role{frame.Sender, frame.Receiver} {
			p := open(t, b)
			path := harness.QueuePath(p.attachDynamic(role))
			equal(t, "whether it exists", exists(t, b, path), true)
			leave(p)
			equal(t, "whether it exists after "+name, exists(t, b, path), false)
		}
	}
}

func TestReceiverTakesBackADynamicNodeAfterALossOrAShutdown(t *testing.T) {
	b := start(t)
	for _, lose := range []func([]*peer){
		func(peers []*peer) { peers[0].vanish(); peers[1].vanish() },
		func([]*peer) { b.Stop(); b.Start() },
	} {
		peers := []*peer{open(t, b), open(t, b)}
		addresses := []string{peers[0].attachDynamic(frame.Sender), peers[1].attachDynamic(frame.Receiver)}
		for _, address := range addresses {
			connect(t, b).send(address, "before")
		}
		lose(peers)
		c := connect(t, b)
		for _, address := range addresses {
			c.send(address, "meanwhile")
			r := c.receiver(address, nil)
			accept(t, r, "before", "meanwhile")
			harness.Check(t, r.Close(patient(t)))
			equal(t, "whether it outlives its new link", exists(t, b, harness.QueuePath(address)), false)
		}
	}
}

func TestDynamicTopicIsANameThatAnyoneCanSendTo(t *testing.T) {
	b := start(t)
	c, other := connect(t, b), connectWith(t, b, otherUser(b, ""))
	capabilities := []string{"temporary-topic"}
	// JMS makes it with a sender, and subscribes with other links.
	made := c.sender("", &amqp.SenderOptions{DynamicAddress: true, TargetCapabilities: capabilities}).Address()
	receivers := []*amqp.Receiver{
		c.receiver(made, &amqp.ReceiverOptions{SourceCapabilities: capabilities}), c.receiver(made, nil),
		c.receiver("", &amqp.ReceiverOptions{DynamicAddress: true, SourceCapabilities: capabilities}),
	}
	if own := receivers[2].Address(); !strings.HasPrefix(made, "#P2P/TTMP/") || !strings.HasPrefix(own, "#P2P/TTMP/") || own == made {
		t.Fatalf("the addresses are %q and %q", made, own)
	}
	_, err := other.session.NewReceiver(patient(t), made, nil)
	wantCondition(t, err, amqp.ErrCondUnauthorizedAccess)
	other.send(made, "to both")
	other.send(receivers[2].Address(), "to one")
	for i, body := range []string{"to both", "to both", "to one"} {
		accept(t, receivers[i], body)
	}
}

func TestConnectionMayHaveSeveralConsumersOnItsOwnNode(t *testing.T) {
	b := start(t)
	c := connect(t, b)
	address := c.sender("", &amqp.SenderOptions{DynamicAddress: true}).Address()
	first := c.receiver(address, &amqp.ReceiverOptions{Filters: where("color = 'red'")})
	second := c.receiver(address, &amqp.ReceiverOptions{Filters: where("color = 'blue'")})
	connect(t, b).sendColors(address, "blue", "red", "blue")
	accept(t, first, "red")
	harness.Check(t, first.Close(patient(t)))
	accept(t, second, "blue", "blue")
}
