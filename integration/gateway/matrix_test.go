package gateway_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
)

type way[T any] struct {
	protocol string
	qos      int
	open     T
}

func (w way[T]) String() string { return fmt.Sprintf("%s at QoS %d", w.protocol, w.qos) }

var ingresses = []way[ingress]{
	{"MQTT 3", 0, fromMQTT3}, {"MQTT 3", 1, fromMQTT3}, {"MQTT 3", 2, fromMQTT3}, {"MQTT 3 over WebSocket", 1, fromWebSocket},
	{"MQTT 5", 0, fromMQTT5}, {"MQTT 5", 1, fromMQTT5}, {"MQTT 5", 2, fromMQTT5},
	{"SMF", 0, fromSMF}, {"SMF", 1, fromSMF},
	{"AMQP", 0, fromAMQP}, {"AMQP", 1, fromAMQP},
	{"REST", 0, fromREST}, {"REST", 1, fromREST},
}

var egresses = []way[egress]{
	{"MQTT 3", 0, toMQTT3}, {"MQTT 3", 1, toMQTT3}, {"MQTT 3", 2, toMQTT3},
	{"MQTT 5", 0, toMQTT5}, {"MQTT 5", 1, toMQTT5}, {"MQTT 5", 2, toMQTT5},
	{"AMQP topic", 0, toAMQPTopic}, {"AMQP topic", 1, toAMQPTopic}, {"AMQP queue", 1, toAMQPQueue},
	{"SMF topic", 0, toSMFTopic}, {"SMF queue", 1, toSMFQueue},
	{"webhook", 1, toWebhook},
}

// expected is what an egress shows of a message that came by an ingress.
func expected(sent message, in way[ingress], out way[egress]) message {
	if sent.qos = min(in.qos, out.qos); strings.HasPrefix(in.protocol, "MQTT 3") || out.protocol == "MQTT 3" {
		sent = message{topic: sent.topic, payload: sent.payload, qos: sent.qos}
	}
	if out.protocol == "webhook" {
		sent.topic, sent.contentType = "", cmp.Or(sent.contentType, "application/octet-stream")
	}
	return sent
}

func TestEveryIngressReachesEveryEgressAtEveryQoS(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	everyIngressToEveryEgress(t, b, b, 12)
}

func TestEveryIngressReachesEveryEgressOnAnotherMember(t *testing.T) {
	t.Parallel()
	members := harness.StartCluster(t, 2).Nodes
	everyIngressToEveryEgress(t, members[0], members[1], 4)
}

func everyIngressToEveryEgress(t *testing.T, from, to *harness.Broker, messages int) {
	arrivals := make([]<-chan message, len(egresses))
	for i, out := range egresses {
		arrivals[i] = out.open(t, to, out.qos, "plant/")
	}
	for _, in := range ingresses {
		publish := in.open(t, from, in.qos)
		var sent []message
		for n := range messages {
			sent = append(sent, message{
				topic: fmt.Sprintf("plant/%d/temp", n), payload: fmt.Sprint(in, n, "\x00\xff", strings.Repeat("x", n*n*n*200)),
				contentType: "application/x-reading", correlation: fmt.Sprint("c", n), property: "Zürich 1",
			})
			harness.Check(t, publish(sent[n]))
		}
		for i, out := range egresses {
			t.Run(fmt.Sprint(in, " to ", out), func(t *testing.T) {
				for _, m := range sent {
					got, want := harness.Receive(t, "a message", arrivals[i]), expected(m, in, out)
					if got.id = ""; got != want {
						got.payload, want.payload = fmt.Sprintf("%.30q", got.payload), fmt.Sprintf("%.30q", want.payload)
						t.Fatalf("got  %+v\nwant %+v", got, want)
					}
				}
			})
		}
	}
	awaitEmptySpool(t, from)
	awaitEmptySpool(t, to)
}

func awaitEmptySpool(t *testing.T, b *harness.Broker) {
	t.Helper()
	harness.Eventually(t, "every stored copy has been acknowledged", func() bool {
		return b.Monitor(harness.DefaultVPN)["data"].(harness.JSON)["msgSpoolMsgCount"] == 0.0
	})
}

// dialect is a protocol that can carry all of a message.
type dialect struct {
	name string
	from ingress
	to   egress
	// queue is how it addresses the queue "q".
	queue func(q string) string
}

var dialects = []dialect{
	{"MQTT", fromMQTT5, toMQTT5, func(q string) string { return "_P2P/QUE/" + q }},
	{"SMF", fromSMF, toSMFQueue, func(q string) string { return smfQueuePrefix + q }},
	{"AMQP", fromAMQP, toAMQPQueue, func(q string) string { return "queue://" + q }},
	{"REST", fromREST, toWebhook, func(q string) string { return "/QUEUE/" + q }},
}

// eachPair runs a scenario for all sixteen pairs, each on a topic of its own.
func eachPair(t *testing.T, scenario func(t *testing.T, b *harness.Broker, in, out dialect, topic string)) {
	t.Parallel()
	b := harness.Start(t)
	for _, in := range dialects {
		for _, out := range dialects {
			t.Run(in.name+" to "+out.name, func(t *testing.T) { scenario(t, b, in, out, uniqueName()) })
		}
	}
}

func TestTextAndBytesCrossBare(t *testing.T) {
	eachPair(t, func(t *testing.T, b *harness.Broker, in, out dialect, topic string) {
		arrivals, publish := out.to(t, b, 1, topic), in.from(t, b, 1)
		for _, sent := range []message{
			{topic: topic, payload: "grüße", text: true, contentType: "text/plain"},
			{topic: topic, payload: "\xa1\x05bytes", contentType: "application/octet-stream"},
			{topic: topic, payload: "", contentType: "application/octet-stream"},
		} {
			harness.Check(t, publish(sent))
			got := harness.Receive(t, "the message", arrivals)
			if got.payload != sent.payload || got.contentType != sent.contentType || out.name != "REST" && got.text != sent.text {
				t.Errorf("got %+v, sent %+v", got, sent)
			}
		}
	})
}

func TestARequestCanBeAnsweredInTheRespondersProtocol(t *testing.T) {
	eachPair(t, func(t *testing.T, b *harness.Broker, in, out dialect, topic string) {
		b.CreateQueue(topic, nil)
		requests, replies := out.to(t, b, 1, topic), receiveAMQP(t, b, topic, nil)
		ask, answer := in.from(t, b, 1), out.from(t, b, 1)
		for _, correlation := range []string{"\x00\xfe binary\r\n", strings.Repeat("c", 300)} {
			harness.Check(t, ask(message{topic: topic, payload: "ping", correlation: correlation, replyTo: in.queue(topic)}))
			request := harness.Receive(t, "the request", requests)
			if request.id == "" && out.name != "MQTT" && out.name != "SMF" && in.name != out.name {
				t.Error("the request has no message id")
			}
			harness.Check(t, answer(message{topic: request.replyTo, payload: "pong", correlation: request.correlation}))
			if reply := harness.Receive(t, "the reply", replies); reply.payload != "pong" || reply.correlation != correlation {
				t.Errorf("got %+v", reply)
			}
		}
	})
}

func TestALifetimeRunsFromArrivalInEveryProtocol(t *testing.T) {
	t.Parallel()
	const lifetime, waited = time.Hour, 1100 * time.Millisecond
	b := harness.Start(t)
	queues := []string{"smf", "amqp", "hook"}
	for _, queue := range queues {
		b.CreateQueue(queue, harness.JSON{"respectTtlEnabled": true}, "t")
	}
	resume := parkMQTT5(t, b, "t")
	started := time.Now()
	for _, in := range dialects {
		publish := in.from(t, b, 1)
		harness.Check(t, publish(message{topic: "t", payload: "brief", lifetime: time.Second}))
		harness.Check(t, publish(message{topic: "t", payload: in.name, lifetime: lifetime}))
	}
	b.Kill()
	time.Sleep(waited) // the time that is to be deducted
	b.Start()

	posted := make(chan message, 10)
	serveWebhook(t, b, "hook", func(m message) { posted <- m })
	for name, arrivals := range map[string]<-chan message{
		"SMF": consumeSMF(t, b, "smf"), "AMQP": receiveAMQP(t, b, "amqp", nil), "REST": posted, "MQTT": resume(),
	} {
		for _, in := range dialects {
			got := harness.Receive(t, "a message", arrivals)
			if got.payload != in.name || got.lifetime > lifetime-time.Second || got.lifetime < lifetime-time.Since(started)-time.Second {
				t.Errorf("%s to %s: got %q with %v left", in.name, name, got.payload, got.lifetime)
			}
		}
	}
}

func TestTopicsAreNeverRewrittenAndFiltersKeepTheirDialect(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	topics := []string{"a", "a/b.c", "a/b c", "a//b", "a/", "a/*", "a/>", "a/../b", "a/%2F", "a/end"}
	subscribers := []struct {
		arrivals <-chan message
		want     []string
	}{
		{toMQTT5(t, b, 1, "a/#"), topics},
		{toMQTT5(t, b, 1, "a/*"), []string{"a/*"}},
		{toMQTT5(t, b, 1, "a/>"), []string{"a/>"}},
		{toAMQPQueue(t, b, 1, "a/>"), topics[1:]},
		{toSMFTopic(t, b, 0, "a/>"), topics[1:]},
		{toAMQPTopic(t, b, 1, "a/b*"), []string{"a/b.c", "a/b c"}},
	}
	for _, in := range dialects {
		publish := in.from(t, b, 1)
		for _, topic := range topics {
			harness.Check(t, publish(message{topic: topic, payload: in.name}))
		}
		for i, s := range subscribers {
			for _, want := range s.want {
				if got := harness.Receive(t, want, s.arrivals); got.topic != want || got.payload != in.name {
					t.Fatalf("subscriber %d: got %q from %s, want %q from %s", i, got.topic, got.payload, want, in.name)
				}
			}
		}
	}
}

func TestATopicThatMQTTForbidsIsCountedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	subscribers, publish := []<-chan message{toMQTT5(t, b, 0, "a/"), toMQTT5(t, b, 1, "a/")}, fromREST(t, b, 1)
	for _, topic := range []string{"a/c++", "a/c"} {
		harness.Check(t, publish(message{topic: topic}))
	}
	for _, arrivals := range subscribers {
		if got := harness.Receive(t, "a message", arrivals); got.topic != "a/c" {
			t.Errorf("got %q", got.topic)
		}
	}
	counts := fmt.Sprint(b.Monitor(harness.DefaultVPN)["data"].(harness.JSON)["discardedMsgCountByReason"])
	if counts != "map[undeliverable to consumer:2]" {
		t.Errorf("got %s", counts)
	}
}

func TestAFullQueueRefusesInEveryProtocolAndStoresNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("roomy", nil, "t")
	b.CreateQueue("full", harness.JSON{"maxMsgSpoolUsage": 1}, "t")
	big := message{topic: "t", payload: strings.Repeat("x", 600_000)}
	harness.Check(t, fromREST(t, b, 1)(big))
	for _, in := range ingresses {
		if in.qos > 0 && in.open(t, b, in.qos)(big) == nil {
			t.Errorf("%v: acknowledged", in)
		}
	}
	if depths := [2]int{b.Depth("roomy"), b.Depth("full")}; depths != [2]int{1, 1} {
		t.Errorf("depths: %v", depths)
	}
}
