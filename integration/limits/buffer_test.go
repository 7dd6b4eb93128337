package limits_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

const buffersFull = "|buffers full: the message VPN may buffer|maxBufferUsage"

var subscribing = []protocol{mqtt, amqp, smf}

// flood publishes count messages of that size to the topic "t".
func (v *tenant) flood(t *testing.T, count, bytes int) {
	t.Helper()
	c := v.smfClient(t)
	defer c.Close(patient(t))
	m := message{topic: "t", payload: make([]byte, bytes)}.forSMF()
	for range count {
		harness.Check(t, c.Publish(patient(t), m))
	}
}

func (v *tenant) stall(t *testing.T, p protocol, topic string, guaranteed bool) *peer {
	t.Helper()
	c := v.connect(t, p)
	expect(t, "subscribing", c.subscribe(topic, guaranteed), "")
	return c
}

func TestAFrameThatTheVPNHasNoRoomFor(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxBufferUsage": 2}, nil)
	each(t, answers{
		mqtt: "DISCONNECT 0x97", amqp: "detach|resource-limit-exceeded", smf: "Limit Exceeded", rest: "503",
	}, func(t *testing.T, p protocol, want string) {
		c := v.connect(t, p)
		c.sendPart(2 * mib)
		expect(t, "a large message", c.answer(), want+buffersFull)
		c.close()
	})
	if got := v.discarded("buffers full"); got != len(allProtocols) {
		t.Errorf("%d discards were counted", got)
	}
	v.expectAllGivenBack(t)
}

func TestALoginThatTheVPNHasNoRoomFor(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxBufferUsage": 1}, nil)
	admitted := 0
	for v.dial(t, mqtt).login() == "" && admitted < 1000 {
		admitted++
	}
	if admitted < 80 || admitted > 128 {
		t.Errorf("1 MB has room for %d connections", admitted)
	}
	each(t, answers{
		mqtt: "CONNACK 0x97", amqp: "close|resource-limit-exceeded", smf: "Limit Exceeded", rest: "503",
	}, func(t *testing.T, p protocol, want string) {
		expect(t, "one more", v.dial(t, p).login(), want+buffersFull)
	})
}

func TestDirectMessagesForOneStalledClient(t *testing.T) {
	t.Parallel()
	for _, p := range subscribing {
		v := start(t, nil, harness.JSON{"queueDirect1MaxDepth": 100})
		c := v.stall(t, p, "t", false)
		v.flood(t, 30, 100*kib)
		if held, lost := v.buffered(), v.discarded("slow subscriber"); held > 2*mib || lost < 10 {
			t.Errorf("%s: %d bytes are buffered, and %d messages were discarded", p, held, lost)
		}
		c.close()
		v.expectAllGivenBack(t)
	}
}

func TestStalledSubscribersShareTheBudgetAndAreDisconnected(t *testing.T) {
	t.Parallel()
	const budget = 4 * mib
	v := start(t, harness.JSON{"maxBufferUsage": budget / mib}, nil)
	exchange := v.exchange(t)
	for i := range 30 {
		v.stall(t, subscribing[i%len(subscribing)], "t", false)
	}
	for range 5 { // the sockets may yet take what one flood has left waiting
		v.flood(t, 100, 16*kib)
	}
	if held, lost := v.buffered(), v.discarded("buffers full"); held > budget || lost == 0 {
		t.Errorf("%d bytes are buffered, and %d messages were discarded", held, lost)
	}
	harness.Check(t, exchange([]byte("small messages still pass, in the same VPN")))

	harness.Eventually(t, "stalled clients have made room", func() bool { return v.buffered() <= budget/2 })
	if log := v.broker.Output(); !strings.Contains(log, "buffers full") {
		t.Errorf("the log does not say why they were disconnected")
	}
	harness.Check(t, exchange(make([]byte, 64*kib)))
}

func TestABacklogWaitsOnDiskForStalledConsumers(t *testing.T) {
	t.Parallel()
	const budget, count, size = 4 * mib, 40, 100 * kib
	v := start(t, harness.JSON{"maxBufferUsage": 64}, nil)
	v.broker.CreateQueue("t", harness.JSON{"accessType": "non-exclusive"}, "t")
	v.flood(t, count, size)
	v.configure(http.MethodPatch, "", harness.JSON{"maxBufferUsage": budget / mib})
	var stalled []*peer
	for range 30 {
		stalled = append(stalled, v.stall(t, smf, "t", true))
	}
	harness.Eventually(t, "the consumers have been sent some", func() bool { return v.buffered() > budget/4 })
	if held := v.buffered(); held > budget {
		t.Errorf("%d bytes are buffered", held)
	}
	consumer, err := v.smfClient(t).Consume(patient(t), "t", client.ConsumeOptions{})
	harness.Check(t, err)
	for _, c := range stalled {
		c.close()
	}
	for range count {
		d, err := consumer.Receive(patient(t))
		harness.Check(t, err)
		harness.Check(t, d.Ack())
	}
	if lost := v.discarded("buffers full"); lost != 0 {
		t.Errorf("%d messages were discarded", lost)
	}
}

func TestAStoredMessageLargerThanTheBudgetIsDelivered(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	v.broker.CreateQueue("t", nil, "t")
	v.flood(t, 2, 2*mib)
	v.configure(http.MethodPatch, "", harness.JSON{"maxBufferUsage": 1})
	receiver, err := v.amqpSession(t).NewReceiver(patient(t), "t", nil)
	harness.Check(t, err)
	for range 2 {
		m, err := receiver.Receive(patient(t), nil)
		harness.Check(t, err)
		harness.Check(t, receiver.AcceptMessage(patient(t), m))
	}
}

func TestARetainedMessageThatCanNeverFitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	publish, received := v.publisher(t, mqtt), make(chan []byte, 1)
	expect(t, "retaining", publish(patient(t), message{topic: "t/large", payload: make([]byte, mib), retain: true}), "")
	expect(t, "retaining", publish(patient(t), message{topic: "t/small", payload: []byte("small"), retain: true}), "")
	v.configure(http.MethodPatch, "", harness.JSON{"maxBufferUsage": 1})
	_, err := v.mqttClient(t, received).Subscribe(patient(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "t/+"}}})
	harness.Check(t, err)
	if got := harness.Receive(t, "a message", received); len(got) != len("small") || v.discarded("undeliverable to consumer") != 1 {
		t.Errorf("got %d bytes, and the discards are %v", len(got), v.status()["discardedMsgCountByReason"])
	}
}

func TestAReplyThatItsRESTCallerDoesNotReadIsCounted(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	responder, caller := v.smfClient(t), v.dial(t, rest)
	requests, err := responder.Subscribe(patient(t), client.SubscribeOptions{}, "t")
	harness.Check(t, err)
	caller.write([]byte("POST /t HTTP/1.1\r\nHost: localhost\r\nSolace-Reply-Wait-Time-In-ms: 30000\r\n\r\n"))
	request, err := requests.Receive(patient(t))
	harness.Check(t, err)
	harness.Check(t, responder.Reply(patient(t), request, &client.Message{Body: make([]byte, 2*mib)}))
	harness.Check(t, responder.Flush(patient(t)))
	harness.Check(t, responder.Close(patient(t)))
	if got := v.buffered(); got < 2*mib {
		t.Errorf("%d bytes are buffered", got)
	}
	expect(t, "reading it after all", caller.answer(), "")
	v.expectAllGivenBack(t)
}
