package failover_test

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

// A legacy leaves something on one leader, and returns the check of the next.
type legacy func(t *testing.T, old *harness.Broker) check

type check func(t *testing.T, next *harness.Broker)

func TestEverythingDurableFailsOver(t *testing.T) {
	t.Parallel()
	g := harness.StartGroup(t, harness.GroupOptions{})
	old, checks := g.Leader(), map[string]check{}
	for name, leave := range map[string]legacy{
		"configuration": configuration, "a queue": queue, "messages that a consumer held": heldMessages,
		"a temporary queue": temporaryQueue, "an SMF publisher's flow": publisherFlow, "an MQTT session": mqttSession,
		"QoS 2 from a client": inboundQoS2, "QoS 2 to a client": outboundQoS2, "retained messages": retained,
	} {
		checks[name] = leave(t, old)
	}
	checks["timers"] = timers(t, old) // last, so that they run out after the kill
	_, next := g.Failover()
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(t, next.For(t)) })
	}
}

func configuration(_ *testing.T, old *harness.Broker) check {
	old.CreateQueue("configured", harness.JSON{"maxMsgSize": 1234}, "configured/>")
	old.CreateQueue("deleted", nil)
	old.Configure(http.MethodDelete, harness.QueuePath("deleted"), nil)
	return func(t *testing.T, next *harness.Broker) {
		if size := next.Monitor(harness.QueuePath("configured"))["data"].(harness.JSON)["maxMsgSize"]; size != 1234.0 {
			t.Errorf("maxMsgSize is %v", size)
		}
		if status, _ := next.SEMP(http.MethodGet, "/config"+harness.QueuePath("deleted"), nil); status == http.StatusOK {
			t.Error("a deleted queue is back")
		}
		publish(t, next, client.Topic("configured/x"), "subscribed")
		holds(t, next, "configured", "subscribed")
	}
}

func queue(t *testing.T, old *harness.Broker) check {
	old.CreateQueue("queue", nil)
	publish(t, old, client.Queue("queue"), "a", "b", "c")
	consumer := consume(t, old, "queue", client.ConsumeOptions{})
	before := receive(t, consumer, "a", "b", "c")
	harness.Check(t, before[1].Ack())
	harness.Check(t, consumer.Close(patient(t)))
	return func(t *testing.T, next *harness.Broker) {
		publish(t, next, client.Queue("queue"), "d")
		if after := holds(t, next, "queue", "a", "c", "d"); after[1].SpoolID != before[2].SpoolID || after[2].SpoolID <= after[1].SpoolID {
			t.Errorf("c had the id %d and has %d, and d has %d", before[2].SpoolID, after[1].SpoolID, after[2].SpoolID)
		}
	}
}

// heldMessages go to another consumer, in order and marked.
func heldMessages(t *testing.T, old *harness.Broker) check {
	old.CreateQueue("held", harness.JSON{"accessType": "non-exclusive", "maxDeliveredUnackedMsgsPerFlow": 2})
	publish(t, old, client.Queue("held"), "a", "b", "c", "d")
	receive(t, consume(t, old, "held", client.ConsumeOptions{}), "a", "b")
	receive(t, consume(t, old, "held", client.ConsumeOptions{}), "c", "d")
	return func(t *testing.T, next *harness.Broker) {
		consumer := consume(t, next, "held", client.ConsumeOptions{})
		for _, body := range []string{"a", "b", "c", "d"} {
			d := receive(t, consumer, body)[0]
			if harness.Check(t, d.Ack()); !d.Redelivered {
				t.Errorf("%s is not marked as redelivered", body)
			}
		}
		harness.Eventually(t, "the queue is empty", func() bool { return next.Depth("held") == 0 })
	}
}

func temporaryQueue(t *testing.T, old *harness.Broker) check {
	temporary := client.ConsumeOptions{Temporary: true, Paused: true}
	name := consume(t, old, "temporary", temporary).Name()
	publish(t, old, client.Queue(name), "before")
	return func(t *testing.T, next *harness.Broker) {
		publish(t, next, client.Queue(name), "while it lingers")
		consumer := consume(t, next, name, temporary)
		consumer.Resume()
		receive(t, consumer, "before", "while it lingers")
	}
}

func publisherFlow(t *testing.T, old *harness.Broker) check {
	open := func(t *testing.T, b *harness.Broker, request frame.AssuredCtrl, bodies ...string) *frame.AssuredCtrl {
		socket, err := net.Dial("tcp", b.SMF)
		harness.Check(t, err)
		peer := harness.NewSMFPeer(t, socket)
		harness.Check(t, peer.Login(frame.ClientCtrl{}, "").Err())
		request.Type = frame.OpenFlow
		flow := peer.Must(request)
		for i, body := range bodies {
			m := frame.TrMsg{Flags: frame.Assured, FlowID: flow.FlowID, MsgID: frame.Some(uint64(i + 1)), TopicString: "flow"}
			peer.Send(m.Append(nil, []byte(body)))
		}
		for acked := uint64(0); acked < uint64(len(bodies)); {
			acked = peer.Next().Control.LastMsgIDAcked.Value
		}
		return flow
	}
	old.CreateQueue("flow", nil, "flow")
	flow := open(t, old, frame.AssuredCtrl{}, "a", "b")
	return func(t *testing.T, next *harness.Broker) {
		// As a publisher does that has missed both acknowledgements.
		open(t, next, frame.AssuredCtrl{FlowName: flow.FlowName, LastMsgIDAcked: frame.Some[uint64](0), LastMsgIDSent: frame.Some[uint64](2)}, "a", "b", "c")
		holds(t, next, "flow", "a", "b", "c")
	}
}

func mqttSession(t *testing.T, old *harness.Broker) check {
	c := harness.DialMQTT(t, old, "session")
	c.Subscribe("session/#", 1)
	publish(t, old, client.Topic("session/a"), "unacknowledged")
	id := c.Receive("unacknowledged").MessageID
	return func(t *testing.T, next *harness.Broker) {
		publish(t, next, client.Topic("session/b"), "while away")
		c := harness.DialMQTT(t, next, "session")
		if again := c.Receive("unacknowledged"); !c.Resumed || !again.Dup || again.MessageID != id {
			t.Errorf("resumed: %v; got %v, want packet %d again", c.Resumed, again, id)
		}
		c.Receive("while away")
	}
}

func inboundQoS2(t *testing.T, old *harness.Broker) check {
	old.CreateQueue("inbound", nil, "inbound")
	c := harness.DialMQTT(t, old, "inbound")
	c.Publish(2, 7, false, "inbound", "once")
	harness.ExpectMQTT[*packets.PubrecPacket](c)
	return func(t *testing.T, next *harness.Broker) {
		c := harness.DialMQTT(t, next, "inbound")
		for _, payload := range []string{"once", "with the id released"} {
			c.Publish(2, 7, false, "inbound", payload)
			harness.ExpectMQTT[*packets.PubrecPacket](c)
			harness.SendMQTT(c, packets.Pubrel, func(p *packets.PubrelPacket) { p.MessageID = 7 })
			harness.ExpectMQTT[*packets.PubcompPacket](c)
		}
		holds(t, next, "inbound", "once", "with the id released")
	}
}

func outboundQoS2(t *testing.T, old *harness.Broker) check {
	c, from := harness.DialMQTT(t, old, "outbound"), harness.DialMQTT(t, old, "to outbound")
	c.Subscribe("outbound", 2)
	from.Publish(2, 1, false, "outbound", "received")
	from.Publish(2, 2, false, "outbound", "sent")
	received, sent := c.Receive("received").MessageID, c.Receive("sent").MessageID
	harness.SendMQTT(c, packets.Pubrec, func(p *packets.PubrecPacket) { p.MessageID = received })
	harness.ExpectMQTT[*packets.PubrelPacket](c)
	return func(t *testing.T, next *harness.Broker) {
		c := harness.DialMQTT(t, next, "outbound")
		if release := harness.ExpectMQTT[*packets.PubrelPacket](c); release.MessageID != received {
			t.Errorf("got %v, want the release of %d", release, received)
		}
		if again := c.Receive("sent"); again.MessageID != sent || !again.Dup {
			t.Errorf("got %v, want packet %d again", again, sent)
		}
	}
}

func retained(t *testing.T, old *harness.Broker) check {
	c := harness.DialMQTT(t, old, "retainer")
	for _, m := range [][2]string{{"retained/kept", "first"}, {"retained/kept", "last"}, {"retained/cleared", "gone"}, {"retained/cleared", ""}} {
		c.Publish(1, 1, true, m[0], m[1])
		harness.ExpectMQTT[*packets.PubackPacket](c)
	}
	return func(t *testing.T, next *harness.Broker) {
		c := harness.DialMQTT(t, next, "newcomer")
		c.Subscribe("retained/cleared", 0)
		c.Subscribe("retained/kept", 0)
		if !c.Receive("last").Retain {
			t.Error("it is not marked as retained")
		}
	}
}

func timers(t *testing.T, old *harness.Broker) check {
	const soon = 2 * time.Second
	old.CreateQueue("dead", nil)
	old.CreateQueue("expiring", harness.JSON{"respectTtlEnabled": true, "deadMsgQueue": "dead"})
	old.CreateQueue("delayed", harness.JSON{"deliveryDelay": 3600})
	publish(t, old, client.Queue("delayed"), "in an hour")
	old.Configure(http.MethodPatch, harness.QueuePath("delayed"), harness.JSON{"deliveryDelay": soon.Seconds()})
	c, started := dial(t, old), time.Now().Truncate(time.Millisecond)
	for _, ttl := range []time.Duration{time.Hour, soon} {
		m := persistent(client.Queue("expiring"), ttl.String())
		m.TTL, m.DMQEligible = ttl, true
		harness.Check(t, c.Publish(patient(t), m))
	}
	harness.Check(t, c.Publish(patient(t), persistent(client.Queue("delayed"), "soon")))
	return func(t *testing.T, next *harness.Broker) {
		if receive(t, consume(t, next, "delayed", client.ConsumeOptions{}), "soon"); time.Since(started) < soon {
			t.Error("a delayed message came early")
		}
		receive(t, consume(t, next, "dead", client.ConsumeOptions{}), soon.String())
		if left := holds(t, next, "expiring", time.Hour.String())[0].TTL; left <= 0 || left > time.Hour-soon {
			t.Errorf("%v is left of an hour's lifetime", left)
		}
	}
}
