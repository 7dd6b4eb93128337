package amqp_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
)

func TestWhatQpidJMSLeavesAtADetachWasOnlyPrefetched(t *testing.T) {
	b := start(t, "q")
	connect(t, b).send("q", "m")
	dialQpid := func() *client {
		return connectWith(t, b, &amqp.ConnOptions{Properties: map[string]any{"product": "QpidJMS"}})
	}
	c := dialQpid()
	r := c.receiver("q", nil)
	receive(t, r, "m")
	harness.Check(t, r.Close(patient(t)))
	wantHistory(t, receive(t, c.receiver("q", nil), "m"), false, 0)
	harness.Check(t, c.conn.Close()) // which promises nothing
	wantHistory(t, receive(t, dialQpid().receiver("q", nil), "m"), false, 1)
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
