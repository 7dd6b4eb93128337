package cluster_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

func TestTwoMembersRouteAsOneBroker(t *testing.T) {
	t.Parallel()
	s := scenes{t, harness.StartCluster(t, 2)}
	s.play("nothing crosses without interest", onlyInterestCrosses)
	s.play("topics and queues are clustered each on their own", fourCombinations)
	s.play("latecomers on another member miss nothing", latecomers)
	s.play("a webhook gets each message once", webhooks)
	s.play("a group shares", sharedGroups)
	s.play("noexport stays on its member", noExport)
	s.play("20 MB cross whole", largeMessages)
}

func subscribe(t *testing.T, b *harness.Broker, filters ...string) *smf.Subscription {
	t.Helper()
	sub, err := dial(t, b).Subscribe(patient(t), smf.SubscribeOptions{}, filters...)
	harness.Check(t, err)
	return sub
}

func onlyInterestCrosses(t *testing.T, a, b *harness.Broker) {
	near, far := subscribe(t, a, "near/>"), subscribe(t, b, "far/>")
	subscribe(t, b, "far/*")
	session := harness.DialMQTT(t, a, "near")
	session.Subscribe("near/#", 1)
	send(t, a, smf.Direct, "near/1", "n1 n2")
	publish(t, a, "near/1", "n3")
	publish(t, a, "nobody", "x")
	send(t, a, smf.Direct, "far/1", "f1")
	expect(t, "near", sorted(receive(t, near, 3)), "n1 n2 n3")
	expect(t, "far", receive(t, far, 1), "f1")
	direct, guaranteed := 0, 0
	for _, m := range a.ClusterStatus().Members {
		direct, guaranteed = direct+m.DirectSent, guaranteed+m.ForwardedSent+m.OutboxMessages
	}
	expect(t, "direct messages that crossed, for two subscribers", direct, 1)
	expect(t, "guaranteed ones", guaranteed, 0)
}

func fourCombinations(t *testing.T, a, b *harness.Broker) {
	for _, row := range []struct {
		topic, queue bool
		onA, onB     string
	}{
		{false, true, "m1 m3", "m2"},
		{false, false, "m1 m2 m3", ""},
		{true, false, "m1 m2 m3", "m1 m2 m3"},
		{true, true, "", ""}, // two of each, however they are split
	} {
		name := fmt.Sprint(row.topic, "-", row.queue)
		a.CreateQueue(name, harness.JSON{"accessType": "non-exclusive", "clusteredEnabled": row.queue}, name+"/>")
		if row.topic {
			b.Configure(http.MethodPost, harness.DefaultVPN+"/clusteredTopics", harness.JSON{"clusteredTopic": name + "/*"})
		}
		publish(t, a, name+"/1", "m1 m2 m3")
		awaitForwarding(t, a)
		awaitForwarding(t, b)
		onA, onB, doubled := holds(t, a, name), holds(t, b, name), row.topic && row.queue
		if doubled {
			expect(t, name, sorted(onA, onB), "m1 m1 m2 m2 m3 m3")
			expect(t, name+" reaches both", onA != "" && onB != "", true)
		} else {
			expect(t, name+" on A", onA, row.onA)
			expect(t, name+" on B", onB, row.onB)
		}
		expect(t, name+" is warned of", strings.Contains(fmt.Sprint(a.Monitor("/cluster")), "one copy for each member"), doubled)
	}
}

func latecomers(t *testing.T, a, b *harness.Broker) {
	a.CreateQueue("ordered", nil, "late")
	a.CreateQueue("spread", shared, "late")
	publish(t, a, "late", "1 2 3 4 5")
	expect(t, "exclusive", receive(t, consume(t, b, "ordered"), 5), "1 2 3 4 5")
	expect(t, "non-exclusive", sorted(receive(t, consume(t, b, "spread"), 5)), "1 2 3 4 5")
	awaitForwarding(t, a)
	expect(t, "left behind", a.Depth("ordered")+a.Depth("spread"), 0)

	device := harness.DialMQTT(t, a, "device")
	device.Publish(1, 1, true, "state/door", "open")
	harness.ExpectMQTT[*packets.PubackPacket](device)
	awaitForwarding(t, a)
	panel := harness.DialMQTT(t, b, "panel")
	panel.Subscribe("state/#", 1)
	expect(t, "retained", panel.Receive("open").Retain, true)
}

// serveWebhook returns the bodies that are posted from a queue.
func serveWebhook(t *testing.T, b *harness.Broker, queue string) <-chan string {
	bodies := make(chan string, 10_000)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			bodies <- string(body)
			w.WriteHeader(http.StatusAccepted)
		}
	}))
	t.Cleanup(server.Close)
	point := harness.DefaultVPN + "/restDeliveryPoints/" + queue
	b.Configure(http.MethodPut, point, harness.JSON{"enabled": true})
	b.Configure(http.MethodPut, point+"/queueBindings/"+queue, nil)
	b.Configure(http.MethodPut, point+"/restConsumers/c", harness.JSON{
		"enabled": true, "remoteHost": "127.0.0.1", "remotePort": server.Listener.Addr().(*net.TCPAddr).Port, "outgoingConnectionCount": 1,
	})
	return bodies
}

func next(t *testing.T, from <-chan string, count int) string {
	t.Helper()
	var words []string
	for range count {
		words = append(words, harness.Receive(t, fmt.Sprintf("what follows %.60q", words), from))
	}
	return strings.Join(words, " ")
}

func webhooks(t *testing.T, a, b *harness.Broker) {
	for _, access := range []string{"exclusive", "non-exclusive"} {
		a.CreateQueue(access, harness.JSON{"accessType": access}, access)
		bodies := serveWebhook(t, b, access)
		publish(t, a, access, "a1 a2 a3")
		publish(t, b, access, "b1 b2 b3")
		expect(t, access, sorted(next(t, bodies, 6)), "a1 a2 a3 b1 b2 b3")
		awaitForwarding(t, a, b)
		harness.Eventually(t, "all are acknowledged", func() bool { return a.Depth(access)+b.Depth(access) == 0 })
		expect(t, access+" repeats", len(bodies), 0)
	}
}

func sharedGroups(t *testing.T, a, b *harness.Broker) {
	for qos := range byte(2) {
		topic, arrivals := fmt.Sprint("work", qos), make(chan string, 100)
		for _, member := range []*harness.Broker{a, b} {
			dialMQTT5(t, plain(t, member), member.Host()+topic, nil, func(payload string) {
				arrivals <- payload + "@" + member.Host()
			}).subscribe("$share/g/"+topic, qos)
		}
		// A group with a queue follows its consumers as any queue does, a moment after they come.
		for served := ""; qos == 1 && (!strings.Contains(served, a.Host()) || !strings.Contains(served, b.Host())); {
			publish(t, a, topic, "early")
			if served += next(t, arrivals, 1); strings.Count(served, "early") > 1000 {
				t.Fatalf("one member gets everything: %.60s", served)
			}
		}
		send(t, a, []smf.DeliveryMode{smf.Direct, smf.Persistent}[qos], topic, "1 2 3 4 5 6 7 8")
		got := sorted(next(t, arrivals, 8))
		expect(t, topic, strings.NewReplacer("@"+a.Host(), "", "@"+b.Host(), "").Replace(got), "1 2 3 4 5 6 7 8")
		expect(t, "both have a share of "+got, strings.Contains(got, a.Host()) && strings.Contains(got, b.Host()), true)
	}
}

func noExport(t *testing.T, a, b *harness.Broker) {
	sub := subscribe(t, b, "#noexport/local", "marker")
	session := harness.DialMQTT(t, b, "local")
	session.Subscribe("$noexport/local", 1)
	publish(t, a, "local", "far")
	publish(t, a, "marker", "marker")
	expect(t, "first", receive(t, sub, 1), "marker")
	awaitForwarding(t, a)
	publish(t, b, "local", "near")
	expect(t, "second", receive(t, sub, 1), "near")
	session.Receive("near")
}

func largeMessages(t *testing.T, a, b *harness.Broker) {
	body := make([]byte, 20_000_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	a.CreateQueue("large", harness.JSON{"maxMsgSize": 30_000_000}, "large")
	sources := map[string]source{"the queue": consume(t, b, "large"), "the subscriber": subscribe(t, b, "large")}
	harness.Check(t, dial(t, a).Publish(patient(t), &smf.Message{Destination: smf.Topic("large"), Mode: smf.Persistent, Body: body}))
	for name, from := range sources {
		d, err := from.Receive(patient(t))
		harness.Check(t, err)
		expect(t, name+" has it whole", bytes.Equal(d.Bytes(), body), true)
	}
}
