package amqp_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/core/selector"
	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

func TestRefusedAttachHasANullTerminusAndTheSessionLives(t *testing.T) {
	b := start(t, "q")
	b.CreateQueue("private", harness.JSON{"permission": "no-access"})
	b.CreateQueue("off", harness.JSON{"egressEnabled": false})
	b.CreateQueue("crowded", harness.JSON{"maxBindCount": 0})
	from := func(source *frame.Source) *frame.Attach {
		return &frame.Attach{Name: "link", Role: frame.Receiver, Source: source, Target: &frame.Target{}}
	}
	filtered := func(address string, set frame.Fields) *frame.Attach {
		return from(&frame.Source{Terminus: at(address), Filter: set})
	}
	valid := described(selectorCode, "a = 1")
	shared := frame.Terminus{Address: "t", Capabilities: []string{"topic", "shared"}}
	noLocal := frame.Fields{"f": described(noLocalCode, "")}

	p := open(t, b)
	for name, c := range map[string]struct {
		attach *frame.Attach
		want   frame.Condition
	}{
		"to a missing queue":       {sending(0, "missing"), frame.NotFound},
		"from a missing queue":     {receiving(0, "queue://missing"), frame.NotFound},
		"from no source":           {from(nil), frame.NotFound},
		"to an empty topic":        {sending(0, "topic://"), frame.InvalidField},
		"from a bad filter":        {receiving(0, "topic://a//b"), frame.InvalidField},
		"without permission":       {receiving(0, "private"), frame.UnauthorizedAccess},
		"from a disabled queue":    {receiving(0, "off"), frame.NotAllowed},
		"one consumer too many":    {receiving(0, "crowded"), frame.ResourceLimitExceeded},
		"shared and no-local":      {from(&frame.Source{Terminus: shared, Filter: noLocal}), frame.InvalidField},
		"unknown distribution":     {from(&frame.Source{Terminus: at("q"), DistributionMode: "deal"}), frame.NotImplemented},
		"unknown filter":           {filtered("q", frame.Fields{"jms-selector": described(0x468C00000001, "a")}), frame.NotImplemented},
		"undescribed filter":       {filtered("q", frame.Fields{"f": amqptype.AppendString(nil, "a = 1")}), frame.NotImplemented},
		"invalid selector":         {filtered("q", frame.Fields{"f": described(selectorCode, "a =")}), frame.InvalidField},
		"selector of a number":     {filtered("q", frame.Fields{"f": amqptype.AppendInt(amqptype.AppendDescriptor(nil, selectorCode), 1)}), frame.InvalidField},
		"two selectors":            {filtered("q", frame.Fields{"f": valid, "g": valid}), frame.InvalidField},
		"selector in a group":      {filtered("topic://#share/g/t", frame.Fields{"f": valid}), frame.InvalidField},
		"browsing a private queue": {from(&frame.Source{Terminus: at("private"), DistributionMode: frame.Copy}), frame.UnauthorizedAccess},
		"durable with no name":     {&frame.Attach{Role: frame.Receiver, Source: &frame.Source{Terminus: at("dsub://t")}, Target: &frame.Target{}}, frame.InvalidField},
		"durable in a group":       {from(&frame.Source{Terminus: at("dsub://#share/g/t")}), frame.InvalidField},
	} {
		t.Log(name)
		// A client may use the link before it hears of the refusal.
		var eager frame.Body = p.credit(0, 0, 10)
		if c.attach.Role == frame.Sender {
			eager = p.message(0, "m")
		}
		p.send(c.attach, eager)
		answer := expect[*frame.Attach](p)
		equal(t, "the name", answer.Name, c.attach.Name)
		equal(t, "the role", answer.Role, !c.attach.Role)
		equal(t, "a null source", answer.Source == nil, c.attach.Role == frame.Receiver)
		equal(t, "a null target", answer.Target == nil, c.attach.Role == frame.Sender)
		d := expect[*frame.Detach](p)
		equal(t, "closed", d.Closed, true)
		p.wantError(d.Error, c.want)
		p.send(&frame.Detach{Closed: true})
		p.expectAlive()
	}
}

func TestClientLibraryReportsARefusedAttach(t *testing.T) {
	c := connect(t, start(t, "q"))
	_, err := c.session.NewSender(patient(t), "missing", nil)
	wantCondition(t, err, amqp.ErrCondNotFound)
	_, err = c.session.NewReceiver(patient(t), "missing", nil)
	wantCondition(t, err, amqp.ErrCondNotFound)
	_, err = c.session.NewReceiver(patient(t), "q", &amqp.ReceiverOptions{Filters: where("a = = 1")})
	wantCondition(t, err, amqp.ErrCondInvalidField)
	if _, want := selector.Parse("a = = 1"); !strings.Contains(err.Error(), want.Error()) {
		t.Fatalf("the error is %v, want it to say %q", err, want)
	}
	c.send("q", "the session lives")
}

func TestDetachIsAnsweredInKindAfterItsDispositions(t *testing.T) {
	p := open(t, start(t, "q"))
	for _, closed := range []bool{true, false} {
		p.attach(sending(0, "q"))
		p.attach(receiving(1, "q"))
		id := p.nextDeliveryID
		p.send(p.message(0, "m"), &frame.Detach{Handle: 0, Closed: closed}, &frame.Detach{Handle: 1, Closed: closed})
		equal(t, "the disposition", *expect[*frame.Disposition](p), *settle(id, id, accepted))
		for handle := range uint32(2) {
			equal(t, "the answer", *expect[*frame.Detach](p), frame.Detach{Handle: handle, Closed: closed})
		}
	}
}

func TestBrokerDetachesAReceiverWhoseQueueGoes(t *testing.T) {
	b := start(t, "deleted", "disabled")
	c := connect(t, b)
	c.send("disabled", "held")
	deleted, disabled := c.receiver("deleted", &amqp.ReceiverOptions{Credit: -1}), c.receiver("disabled", nil)
	receive(t, disabled, "held")
	orphan := c.sender("deleted", nil)

	b.Configure(http.MethodDelete, harness.QueuePath("deleted"), nil)
	_, err := deleted.Receive(patient(t), nil)
	wantCondition(t, err, amqp.ErrCondResourceDeleted)
	wantCondition(t, orphan.Send(patient(t), durable("m"), nil), amqp.ErrCondNotFound)

	b.Configure(http.MethodPatch, harness.QueuePath("disabled"), harness.JSON{"egressEnabled": false})
	_, err = disabled.Receive(patient(t), nil)
	wantCondition(t, err, amqp.ErrCondNotAllowed)
	b.Configure(http.MethodPatch, harness.QueuePath("disabled"), harness.JSON{"egressEnabled": true})
	wantHistory(t, receive(t, c.receiver("disabled", nil), "held"), false, 0)
}
