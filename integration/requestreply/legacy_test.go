package requestreply_test

import (
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"sluice/integration/harness"
)

func await(t *testing.T, token paho3.Token) {
	t.Helper()
	harness.Receive(t, "Paho", token.Done())
	harness.Check(t, token.Error())
}

// dialMQTT311 returns a client, and the payloads that it is sent.
func dialMQTT311(t *testing.T, b *harness.Broker) (paho3.Client, <-chan string) {
	payloads := make(chan string, 10)
	client := paho3.NewClient(paho3.NewClientOptions().AddBroker("tcp://" + b.MQTT).SetClientID(uniqueName()).SetProtocolVersion(4).
		SetAutoReconnect(false).SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) { payloads <- string(m.Payload()) }))
	await(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client, payloads
}

func TestMQTT311RequesterIsAnsweredInItsInbox(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	client, payloads := dialMQTT311(t, b)
	await(t, client.Subscribe("$SYS/client/reply-to", 0, nil))
	inbox := harness.Receive(t, "the inbox's name", payloads)
	for by, respond := range responders {
		r := newRoute(t, b, true)
		respond(r)
		await(t, client.Publish(r.name, 1, false, inbox+"/"+by))
		if got, want := harness.Receive(t, "a reply from "+by, payloads), "re: "+inbox+"/"+by; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// A 3.1.1 client sees no reply address, so here an MQTT 5 client passes it on.
func TestMQTT311ReplyArrivesWithoutAnID(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	legacy, _ := dialMQTT311(t, b)
	r := newRoute(t, b, true)
	subscribeMQTT(r, func(_ *paho.Client, m *paho.Publish) { legacy.Publish(m.Properties.ResponseTopic, 1, false, "no id") })
	if got, err := askOverREST(r)(question{correlation: "c1"}); err != nil || got != (answer{body: "no id"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
