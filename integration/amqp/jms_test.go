package amqp_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

func openQpidJMS(t *testing.T, b *harness.Broker) *peer {
	t.Helper()
	p, ours := dial(t, b), usualOpen()
	ours.Properties = frame.Fields{"product": amqptype.AppendString(nil, "QpidJMS")}
	p.open(ours)
	p.begin()
	return p
}

func TestWhatQpidJMSLeavesInGoodOrderWasOnlyPrefetched(t *testing.T) {
	b := start(t, "q")
	c, problem := connect(t, b), &frame.Error{Condition: frame.InternalError}
	for _, each := range []struct {
		farewell frame.Body
		failures uint32
	}{
		{&frame.Detach{Handle: 1, Closed: true}, 0}, {&frame.End{}, 0}, {&frame.Close{}, 0},
		{&frame.Detach{Handle: 1, Error: problem}, 1}, {&frame.End{Error: problem}, 1}, {&frame.Close{Error: problem}, 1}, {nil, 1},
	} {
		t.Logf("%#v", each.farewell)
		c.send("q", "m")
		p := openQpidJMS(t, b)
		if p.take("q", "m"); each.farewell == nil {
			p.vanish()
		} else {
			p.send(each.farewell)
			p.next()
		}
		r := c.receiver("q", nil)
		m := receive(t, r, "m")
		wantHistory(t, m, false, each.failures)
		harness.Check(t, r.AcceptMessage(patient(t), m))
		harness.Check(t, r.Close(patient(t)))
	}
}

func TestQpidJMSHearsOfAFailedCommitInTermsThatItReportsAsARollback(t *testing.T) {
	b := start(t)
	b.CreateQueue("off", harness.JSON{"ingressEnabled": false})
	p := openQpidJMS(t, b)
	p.attach(sending(0, "off"))
	p.attach(controlling())
	id := p.declare()
	p.post(id, "m")
	p.wantError(p.outcomeOf(p.discharge(id, false)).Error, frame.PreconditionFailed)
}

func TestNoLocalOnAQueueIsNeitherAppliedNorEchoed(t *testing.T) {
	p, link := open(t, start(t, "q")), receiving(1, "q")
	link.Source.Filter = frame.Fields{"no-local": described(noLocalCode, ""), "jms-selector": described(selectorCode, "TRUE")}
	p.send(link)
	if echoed := expect[*frame.Attach](p).Source.Filter; len(echoed) != 1 || echoed["jms-selector"] == nil {
		t.Fatalf("the filters in force are %q", echoed)
	}
	p.attach(sending(0, "q"))
	equal(t, "the outcome", p.outcomeOf(p.message(0, "own")), accepted)
	p.send(p.credit(1, 0, 1))
	p.expectMessages("own")
}

func TestAttachMakesAMissingQueueIfTheProfileOptsIn(t *testing.T) {
	b := start(t)
	b.Configure(http.MethodPatch, profilePath, harness.JSON{"createQueueOnAttachEnabled": true})
	c := connect(t, b)
	c.send("by-sender", "m")
	accept(t, c.receiver("by-sender", nil), "m")
	r := c.receiver("by-receiver", nil)
	c.send("by-receiver", "m")
	accept(t, r, "m")
	_, err := c.session.NewSender(patient(t), "#P2P/QTMP/v:sluice/gone", nil)
	wantCondition(t, err, amqp.ErrCondNotFound)
}

func TestGroupIDKeepsItsMessagesWithOneConsumerOfAPartitionedQueue(t *testing.T) {
	const groups, each = 16, 3
	b := start(t)
	b.CreateQueue("q", harness.JSON{"accessType": "non-exclusive", "partitionCount": 4, "partitionRebalanceDelay": 0})
	peers := []*peer{open(t, b), open(t, b)}
	for _, p := range peers {
		p.attach(receiving(0, "q"))
	}
	s := connect(t, b).sender("q", nil)
	for i := range groups * each {
		m := durable(strconv.Itoa(i % groups))
		m.Properties = &amqp.MessageProperties{GroupID: new(string(m.GetData()))}
		harness.Check(t, s.Send(patient(t), m, nil))
	}
	for _, p := range peers {
		got := map[string]int{}
		p.send(drain(p.credit(0, 0, groups*each)))
		for m, ok := p.next().(*frame.Transfer); ok; m, ok = p.next().(*frame.Transfer) {
			got[bodyOf(t, m.Payload)]++
		}
		for group, n := range got {
			equal(t, "the number that a consumer has of group "+group, n, each)
		}
		if len(got) == 0 {
			t.Fatal("a consumer has no group")
		}
	}
}
