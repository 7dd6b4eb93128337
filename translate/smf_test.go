package translate_test

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"

	amqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/amqptype"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

func fullSMF() smfbody.Metadata {
	return smfbody.Metadata{
		CorrelationID: "c", MessageID: "m", ReplyTo: core.Queue("replies"), Type: "order", ContentType: "text/csv",
		SenderID: "app", Sent: 5000, Expires: 6000, Sequence: 9, HasSequence: true, PartitionKey: "g1",
		Properties: sdt.Map{{Key: "orderCount", Value: int32(-5)}, {Key: "JMSXGroupID", Value: "overruled"}},
	}
}

var (
	// lookalike starts as a text attachment does, but is not UTF-8.
	lookalike = translate.SMFContent{Body: []byte("\x1f\x00\x00\x00\x07\xff\x00")}
	onlyInSMF = sdt.Stream{sdt.Char('é'), sdt.Char(0xd800), core.Topic("a/b"), core.Queue("q"), sdt.Message{3, 13}}
)

func TestSMFLeavesAsItArrived(t *testing.T) {
	full := encodeSMF(t, "text", fullSMF())
	full.ElidingEligible, full.UserData, full.TraceContext = true, make([]byte, 36), bytes.Repeat([]byte{7}, 300)
	for _, content := range []*translate.SMFContent{
		full, &lookalike, {UserData: []byte{}, Summary: []byte{}, Body: []byte{}}, {Summary: []byte{0x42, 3}, Body: []byte("odd")},
	} {
		equal(t, "content", translate.ToSMF(spooled(sendSMFContent(t, content))), *content)
	}
	equal(t, "bytes in a plain message's Header", len(sendSMF(t, []byte("plain"), smfbody.Metadata{}).Header), 0)
}

func nestedStreams(depth int) (item []byte) {
	for range depth {
		b, start := sdt.Begin(nil, sdt.TypeStream)
		item = sdt.End(append(b, item...), start)
	}
	return item
}

func TestMalformedSMFIsRefusedWithItsCause(t *testing.T) {
	tooDeep := nestedStreams(sdt.MaxDepth + 1)
	for cause, content := range map[string]translate.SMFContent{
		"user data":       {UserData: make([]byte, 37)},
		"content summary": {Summary: []byte{0x22, 5}, Body: []byte("body")},
		"nested":          {Body: tooDeep},
		"32 deep":         {Summary: []byte{0x42, byte(5 + len(tooDeep))}, Body: append([]byte{1, 0, 0, 0, byte(len(tooDeep))}, tooDeep...)},
	} {
		var m core.Message
		if err := translate.FromSMF(&m, &content, nil); !errors.Is(err, core.MalformedMessage) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", cause, err)
		}
		equal(t, "the message", m, core.Message{})
	}
}

func TestTheDeepestNestingCrossesBothWays(t *testing.T) {
	deepest := nestedStreams(sdt.MaxDepth)
	sections := translate.AppendAMQP(nil, sendSMFContent(t, &translate.SMFContent{Body: deepest}), translate.AMQPDelivery{}, now)
	payload, _ := receiveSMF(t, sendSections(t, sections))
	got, err := sdt.Append(nil, payload)
	equal(t, "stream", []any{got, err}, []any{deepest, nil})
}

func TestBytesThatLookStructuredCrossUnchanged(t *testing.T) {
	_, payload := receiveMQTT(t, sendSMFContent(t, &lookalike))
	equal(t, "from SMF", payload, string(lookalike.Body))
	for _, body := range [][]byte{sdt.AppendText(nil, "hi"), nestedStreams(1), nestedStreams(sdt.MaxDepth + 1)} {
		for _, m := range []*core.Message{
			sendMQTT(t, &packets.Properties{}, string(body)), sendHTTP(t, string(body)), sendAMQP(t, amqp.NewMessage(body)),
		} {
			got, _ := receiveSMF(t, m)
			equal(t, "to SMF", got, any(body))
			_, payload := receiveMQTT(t, relays["SMF"](t, m))
			equal(t, "through SMF", payload, string(body))
		}
	}
}

func TestSMFToJMS(t *testing.T) {
	m := sendSMF(t, "1,2", fullSMF())
	m.Deadline = now + 60_000
	got := receiveAMQP(t, m, now+1000)
	p := got.Properties
	equal(t, "times", []int64{p.CreationTime.UnixMilli(), p.AbsoluteExpiryTime.UnixMilli()}, []int64{5000, int64(m.Deadline)})
	p.CreationTime, p.AbsoluteExpiryTime = nil, nil
	equal(t, "properties", p, &amqp.MessageProperties{
		MessageID: "m", To: new("topic://orders/new"), Subject: new("order"), ReplyTo: new("queue://replies"),
		CorrelationID: "c", ContentType: new("text/csv"), GroupID: new("g1"),
	})
	equal(t, "application properties", got.ApplicationProperties, map[string]any{"orderCount": int32(-5)})

	for messageType, payload := range map[int8]any{2: sdt.Map{}, 3: []byte("a"), 4: sdt.Stream{}, 5: "a"} {
		got := receiveAMQP(t, sendSMF(t, payload, smfbody.Metadata{}), now)
		equal(t, "x-opt-jms-msg-type", got.Annotations["x-opt-jms-msg-type"], any(messageType))
	}
}

func TestValuesThatOnlySMFHas(t *testing.T) {
	const asJSON = `["é","` + "\ufffd" + `","topic://a/b","queue://q","Aw0="]`
	properties := sdt.Map{{Key: "char", Value: onlyInSMF[0]}, {Key: "to", Value: onlyInSMF[2]}, {Key: "frame", Value: onlyInSMF[4]}, {Key: "all", Value: onlyInSMF}}
	m := sendSMF(t, onlyInSMF, smfbody.Metadata{Properties: properties})
	c := translate.Content(m)
	equal(t, "as JSON", []string{string(c.Body), c.ContentType}, []string{asJSON, "application/json"})
	equal(t, "as properties", c.Properties, []core.Property{
		{Name: "char", Value: "é"}, {Name: "to", Value: "topic://a/b"}, {Name: "frame", Value: []byte{3, 13}}, {Name: "all", Value: asJSON},
	})
	payload, _ := receiveSMF(t, sendSections(t, translate.AppendAMQP(nil, m, translate.AMQPDelivery{}, now)))
	equal(t, "through AMQP", payload, any(sdt.Stream{sdt.Char('é'), sdt.Char(0xfffd), "topic://a/b", "queue://q", []byte{3, 13}}))

	repeated := sendSMF(t, sdt.Map{{Key: "k", Value: math.Inf(1)}, {Key: "k", Value: false}}, smfbody.Metadata{})
	equal(t, "a repeated key in AMQP", receiveAMQP(t, repeated, now).Value, any(map[string]any{"k": math.Inf(1)}))
	equal(t, "a repeated key in JSON", string(translate.Content(repeated).Body), `{"k":"+Inf","k":false}`)
}

func TestValuesThatOnlyAMQPHas(t *testing.T) {
	payload, _ := receiveSMF(t, sendAMQP(t, &amqp.Message{Sequence: [][]any{
		{amqp.UUID{15: 1}, amqp.Symbol("s")}, {[]int16{1, 2}, map[any]any{int32(7): nil}},
	}}))
	equal(t, "two sequences", payload, any(sdt.Stream{
		"00000000-0000-0000-0000-000000000001", "s", sdt.Stream{int16(1), int16(2)}, sdt.Map{{Key: "7"}},
	}))
	list := amqptype.EndList(amqptype.AppendTimestamp(amqptype.AppendChar(nil, '😀'), 5000), 0)
	payload, _ = receiveSMF(t, sendSections(t, append(amqptype.AppendDescriptor(nil, amqptype.AMQPValue), list...)))
	equal(t, "a list", payload, any(sdt.Stream{"😀", int64(5000)}))
}

func TestJavaObjectsStayOpaqueInSMF(t *testing.T) {
	object := amqp.NewMessage([]byte("\xac\xed\x00\x05t\x00\x01a"))
	object.Annotations = amqp.Annotations{"x-opt-jms-msg-type": int8(1)}
	payload, metadata := receiveSMF(t, sendAMQP(t, object))
	equal(t, "in SMF", []any{payload, metadata.ContentType}, []any{object.GetData(), "application/x-java-serialized-object"})
	back := receiveAMQP(t, sendSMF(t, payload, metadata), now)
	equal(t, "from SMF, as a BytesMessage", back.Annotations["x-opt-jms-msg-type"], any(int8(3)))
}

func TestXMLSectionIsThePayloadOnlyWithoutAnAttachment(t *testing.T) {
	alone := translate.Content(sendSMFContent(t, &translate.SMFContent{Summary: []byte{0x12, 4}, Body: []byte("<a/>")}))
	equal(t, "alone", alone, core.Content{Kind: core.BodyText, Body: []byte("<a/>"), ContentType: "application/xml"})
	both := translate.Content(sendSMFContent(t, &translate.SMFContent{Summary: []byte{0x12, 4, 0x22, 1}, Body: []byte("<a/>b")}))
	equal(t, "with an attachment", both, core.Content{Body: []byte("b")})
}

func TestDeadMessagesSaySoInSMF(t *testing.T) {
	for _, m := range []*core.Message{sendSMF(t, "text", fullSMF()), sendMQTT(t, &packets.Properties{}, "plain"), sendAMQP(t, fullAMQP())} {
		wantPayload, want := receiveSMF(t, m)
		want.DeadReason, want.DeadFrom = "expired", "orders/é"
		payload, got := receiveSMF(t, dead(m, "orders/é"))
		equal(t, "message", []any{payload, got}, []any{wantPayload, want})
	}
}

func TestWhatSMFCannotCarryIsLeftOut(t *testing.T) {
	payload, metadata := receiveSMF(t, sendAMQP(t, &amqp.Message{
		Properties:            &amqp.MessageProperties{CorrelationID: "kept", Subject: new(strings.Repeat("x", 1<<20+1)), ContentType: new("\xff")},
		ApplicationProperties: map[string]any{"large": make([]byte, smfbody.MaxMetadataBytes)},
		Value:                 "body",
	}))
	equal(t, "message", []any{payload, metadata}, []any{"body", smfbody.Metadata{CorrelationID: "kept"}})
}
