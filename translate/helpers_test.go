package translate_test

import (
	"bufio"
	"bytes"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/mqttprop"
	"sluice/translate/smfbody"
)

// These helpers stand in for the adapters, with independent implementations as
// the clients: go-amqp, Paho's packets, and net/http. SMF has none, so
// package smfbody, which is tested against fixed bytes, is its client.

const now core.Millis = 1_700_000_000_000

var orders = core.Topic("orders/new")

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func marshal(t testing.TB, message *amqp.Message) []byte {
	t.Helper()
	sections, err := message.MarshalBinary()
	check(t, err)
	return sections
}

func sendSections(t testing.TB, sections []byte) *core.Message {
	t.Helper()
	m := &core.Message{Destination: orders}
	_, err := translate.FromAMQP(m, sections, false, now)
	check(t, err)
	return m
}

func sendAMQP(t testing.TB, message *amqp.Message) *core.Message {
	t.Helper()
	return sendSections(t, marshal(t, message))
}

func receiveAMQP(t testing.TB, m *core.Message, at core.Millis) *amqp.Message {
	t.Helper()
	var message amqp.Message
	check(t, message.UnmarshalBinary(translate.AppendAMQP(nil, m, translate.AMQPDelivery{}, at)))
	return &message
}

func sendMQTT(t testing.TB, properties *packets.Properties, payload string) *core.Message {
	t.Helper()
	header, err := properties.Pack(packets.PUBLISH)
	check(t, err)
	return &core.Message{
		Destination: orders, Mode: core.Persistent, DMQEligible: true,
		Format: core.FormatMQTT, Header: header, Payload: []byte(payload),
	}
}

func receiveMQTT(t testing.TB, m *core.Message) (*packets.Properties, string) {
	t.Helper()
	header, payload := translate.ToMQTT(m)
	check(t, mqttprop.Validate(mqttprop.InPublish, header))
	block := append(mqttprop.AppendVarint(nil, uint32(len(header))), header...)
	var properties packets.Properties
	check(t, properties.Unpack(bytes.NewBuffer(block), packets.PUBLISH))
	return &properties, string(payload)
}

func encodeSMF(t testing.TB, payload any, metadata smfbody.Metadata) *translate.SMFContent {
	t.Helper()
	summary, body, err := smfbody.Encode(payload, metadata)
	check(t, err)
	return &translate.SMFContent{Summary: summary, Body: body}
}

func sendSMFContent(t testing.TB, content *translate.SMFContent) *core.Message {
	t.Helper()
	m := &core.Message{Destination: orders, Mode: core.Persistent, DMQEligible: true}
	check(t, translate.FromSMF(m, content, nil))
	return m
}

func sendSMF(t testing.TB, payload any, metadata smfbody.Metadata) *core.Message {
	t.Helper()
	return sendSMFContent(t, encodeSMF(t, payload, metadata))
}

func receiveSMF(t testing.TB, m *core.Message) (any, smfbody.Metadata) {
	t.Helper()
	content := translate.ToSMF(m)
	payload, metadata, err := smfbody.Decode(content.Summary, content.Body)
	check(t, err)
	return payload, metadata
}

func fieldsOf(lines ...string) (fields []translate.HeaderField) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		fields = append(fields, translate.HeaderField{Name: name, Value: value})
	}
	return fields
}

func sendHTTP(t testing.TB, body string, lines ...string) *core.Message {
	t.Helper()
	m := &core.Message{Destination: orders}
	check(t, translate.FromHTTP(m, fieldsOf(lines...), []byte(body), now))
	return m
}

// receiveHTTP returns a webhook request's header lines, having checked that
// net/http reads the same fields from them, and no others.
func receiveHTTP(t testing.TB, m *core.Message, at core.Millis) (lines []string, body string) {
	t.Helper()
	fields, payload := translate.ToHTTP(m, at)
	want := http.Header{}
	for _, field := range fields {
		lines = append(lines, field.Name+": "+field.Value)
		want.Add(field.Name, field.Value)
	}
	wire := "POST / HTTP/1.1\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n"
	request, err := http.ReadRequest(bufio.NewReader(strings.NewReader(wire)))
	check(t, err)
	equal(t, "the header that a server reads", request.Header, want)
	return lines, string(payload)
}

func headerValue(lines []string, name string) string {
	i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, name+": ") })
	if i < 0 {
		return "(absent)"
	}
	return lines[i][len(name)+2:]
}

func spooled(m *core.Message) *core.Message {
	m = m.Clone()
	m.ID, m.Spooled = 42, now
	return m
}

const spooledID = "ID:Sluice-18bcfe56800-2a"

// relays deliver a message to a client of one protocol, which publishes what
// it received.
var relays = map[string]func(testing.TB, *core.Message) *core.Message{
	"AMQP": func(t testing.TB, m *core.Message) *core.Message { return sendAMQP(t, receiveAMQP(t, m, now)) },
	"MQTT": func(t testing.TB, m *core.Message) *core.Message {
		properties, payload := receiveMQTT(t, m)
		return sendMQTT(t, properties, payload)
	},
	"SMF": func(t testing.TB, m *core.Message) *core.Message {
		payload, metadata := receiveSMF(t, m)
		return sendSMF(t, payload, metadata)
	},
	"HTTP": func(t testing.TB, m *core.Message) *core.Message {
		lines, body := receiveHTTP(t, m, now)
		return sendHTTP(t, body, lines...)
	},
}
