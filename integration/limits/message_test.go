package limits_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	goamqp "github.com/Azure/go-amqp"

	"sluice/integration/harness"
	"sluice/protocols/mqtt/packet"
	"sluice/protocols/smf/client"
)

// boundary publishes a message at a limit, one past it, and then the first again.
func (v *tenant) boundary(t *testing.T, within, past message, want answers) {
	t.Helper()
	each(t, want, func(t *testing.T, p protocol, want string) {
		publish := v.publisher(t, p)
		expect(t, "within the limit", publish(patient(t), within), "")
		expect(t, "past it", publish(patient(t), past), want)
		expect(t, "afterwards", publish(patient(t), within), "")
	})
}

func TestTopics(t *testing.T) {
	t.Parallel()
	v := start(t, nil, nil)
	for limit, topics := range map[string][2]string{
		"4096": {strings.Repeat("x", 4096), strings.Repeat("x", 4097)},
		"128":  {strings.Repeat("x/", 127) + "x", strings.Repeat("x/", 128) + "x"},
	} {
		v.boundary(t, message{topic: topics[0]}, message{topic: topics[1]}, answers{
			mqtt: "PUBACK 0x90|" + limit, amqp: "invalid-field|invalid topic", smf: limit, rest: "400|" + limit,
		})
		each(t, answers{mqtt: "SUBACK 0x8F", amqp: "detach|invalid-field", smf: "400|" + limit}, func(t *testing.T, p protocol, want string) {
			c := v.connect(t, p)
			expect(t, "a filter within the limit", c.subscribe(topics[0], false), "")
			expect(t, "one past it", c.subscribe(topics[1], false), want)
		})
	}
}

func TestAnAliasForATopicThatIsTooLong(t *testing.T) {
	t.Parallel()
	c := start(t, nil, nil).connect(t, mqtt)
	c.write((&packet.Publish{Topic: bytes.Repeat([]byte("x"), 4097), QoS: 1, PacketID: 1, TopicAlias: 1}).Append(nil, packet.V5))
	expect(t, "setting it", c.answer(), "DISCONNECT 0x90|4096")
}

func TestProperties(t *testing.T) {
	t.Parallel()
	v, value := start(t, nil, nil), strings.Repeat("x", 60_000)
	const why = "|the limit is 1048576"
	v.boundary(t, message{topic: "t", properties: 17, value: value}, message{topic: "t", properties: 18, value: value}, answers{
		mqtt: "PUBACK 0x97" + why, amqp: "message-size-exceeded" + why, smf: "Message Too Large",
	})
	if got := v.discarded("message too large"); got != 3 {
		t.Errorf("%d discards were counted", got)
	}
}

func TestRetainedMessages(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxRetainedMsgCount": 2}, nil)
	publish := v.publisher(t, mqtt)
	for _, step := range []struct{ topic, payload, want string }{
		{"a", "1", ""}, {"b", "1", ""},
		{"c", "1", "PUBACK 0x97|too many retained messages: the message VPN allows 2"},
		{"a", "replaced", ""}, {"b", "", ""}, {"c", "now there is room", ""},
	} {
		expect(t, step.topic+" "+step.payload, publish(patient(t), message{topic: step.topic, payload: []byte(step.payload), retain: true}), step.want)
	}
	if got := v.discarded("too many retained messages"); got != 1 {
		t.Errorf("%d discards were counted", got)
	}
}

func TestSubscriptions(t *testing.T) {
	t.Parallel()
	v := start(t, harness.JSON{"maxSubscriptionCount": 4}, harness.JSON{"maxSubscriptionCount": 1})
	refusals := answers{mqtt: "SUBACK 0x97", amqp: "detach|resource-limit-exceeded", smf: "Limit Exceeded"}
	for p, refusal := range refusals {
		c := v.connect(t, p)
		expect(t, "the first", c.subscribe("a", false), "")
		expect(t, "a second", c.subscribe("b", false), refusal+"|the client profile allows 1")
	}
	expect(t, "the VPN's last", v.connect(t, mqtt).subscribe("a", false), "")
	for p, refusal := range refusals {
		expect(t, "one more", v.connect(t, p).subscribe("a", false), refusal+"|the message VPN allows 4")
	}
}

func TestConsumersOfAClient(t *testing.T) {
	t.Parallel()
	v := start(t, nil, harness.JSON{"maxEgressFlowCount": 1})
	v.broker.CreateQueue("q", nil)
	const why = "|too many flows: the client profile allows 1"
	each(t, answers{amqp: "detach|resource-limit-exceeded" + why, smf: "503" + why}, func(t *testing.T, p protocol, want string) {
		c := v.connect(t, p)
		expect(t, "the first", c.subscribe("q", true), "")
		expect(t, "a second", c.subscribe("q", true), want)
	})
}

func TestEndpointsThatClientsCreate(t *testing.T) {
	t.Parallel()
	for path, attribute := range map[string]string{"": "maxEndpointCount", "/clientProfiles/default": "maxEndpointCountPerClientUsername"} {
		v := start(t, nil, nil)
		v.configure(http.MethodPatch, path, harness.JSON{attribute: 1})
		c := v.smfClient(t)
		expect(t, "the first", told(c.CreateQueue(patient(t), "a", client.EndpointOptions{})), "")
		expect(t, "a second over SMF", told(c.CreateQueue(patient(t), "b", client.EndpointOptions{})), "Limit Exceeded|too many endpoints")
		_, err := v.amqpSession(t).NewReceiver(patient(t), "", &goamqp.ReceiverOptions{DynamicAddress: true})
		expect(t, "a second over AMQP", told(err), "resource-limit-exceeded|too many endpoints")
	}
}
