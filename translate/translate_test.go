package translate_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/sdt"
)

func fullMQTT() *packets.Properties {
	return &packets.Properties{
		PayloadFormat: new(byte(1)), ContentType: "text/csv", ResponseTopic: "replies/7", CorrelationData: []byte{0, 0xff},
		User: []packets.User{{Key: "site", Value: "a"}, {Key: "JMSXGroupID", Value: "g1"}, {Key: "site", Value: "b"}},
	}
}

func TestMQTTLeavesAsItArrived(t *testing.T) {
	m := sendMQTT(t, fullMQTT(), "not UTF-8, whatever it says: \xff")
	properties, payload := translate.ToMQTT(m)
	equal(t, "properties", properties, m.Header)
	equal(t, "payload", payload, m.Payload)
}

func TestMQTTToAMQP(t *testing.T) {
	equal(t, "message", receiveAMQP(t, spooled(sendMQTT(t, fullMQTT(), "1,2")), now), &amqp.Message{
		Header:      &amqp.MessageHeader{Durable: true, Priority: 4},
		Annotations: amqp.Annotations{"x-opt-jms-dest": int8(1), "x-opt-jms-reply-to": int8(1), "x-opt-jms-msg-type": int8(5)},
		Properties: &amqp.MessageProperties{
			MessageID: spooledID + ":re:AP8", To: new("topic://orders/new"), ReplyTo: new("topic://replies/7"),
			CorrelationID: []byte{0, 0xff}, ContentType: new("text/csv"), GroupID: new("g1"),
		},
		ApplicationProperties: map[string]any{"site": "a"},
		Value:                 "1,2",
	})
}

func TestAMQPToMQTT(t *testing.T) {
	properties, payload := receiveMQTT(t, sendAMQP(t, fullAMQP()))
	equal(t, "payload", payload, `{"a":1}`)
	equal(t, "properties", properties, &packets.Properties{
		PayloadFormat: new(byte(1)), ContentType: "application/json",
		ResponseTopic: "_P2P/QUE/replies", CorrelationData: []byte("ID:AMQP_ULONG:77"),
		User: []packets.User{
			{Key: "JMSXUserID", Value: "ann"}, {Key: "JMSXGroupID", Value: "g1"},
			{Key: "JMSXGroupSeq", Value: "3"}, {Key: "orderCount", Value: "-5"},
		},
	})
}

// Each case starts from everything that its first protocol can say, and
// changes exactly what the trip through the second changes.
func TestRoundTripsLoseOnlyWhatIsListed(t *testing.T) {
	t.Run("MQTT through AMQP", func(t *testing.T) {
		want := fullMQTT()
		want.User = []packets.User{want.User[1], want.User[0]} // a repeated name, and the order
		got, payload := receiveMQTT(t, relays["AMQP"](t, sendMQTT(t, fullMQTT(), "1,2")))
		equal(t, "message", []any{got, payload}, []any{want, "1,2"})
	})
	t.Run("MQTT through HTTP", func(t *testing.T) {
		got, payload := receiveMQTT(t, relays["HTTP"](t, sendMQTT(t, fullMQTT(), "1,2")))
		equal(t, "message", []any{got, payload}, []any{fullMQTT(), "1,2"})
	})

	amqpAfterAnyTrip := func() *amqp.Message {
		want := fullAMQP()
		want.Header.Priority, want.Header.DeliveryCount = 4, 0
		want.DeliveryAnnotations, want.Footer = nil, nil
		want.Annotations = amqp.Annotations{"x-opt-jms-dest": int8(1), "x-opt-jms-reply-to": int8(0), "x-opt-jms-msg-type": int8(5)}
		p := want.Properties
		p.Subject, p.AbsoluteExpiryTime, p.ReplyToGroupID = nil, nil, nil
		p.To, p.ReplyTo = new("topic://orders/new"), new("queue://replies")
		want.Data, want.Value = nil, `{"a":1}`
		return want
	}
	t.Run("AMQP through HTTP", func(t *testing.T) {
		got, want := receiveAMQP(t, relays["HTTP"](t, sendAMQP(t, fullAMQP())), now), amqpAfterAnyTrip()
		equal(t, "creation time", got.Properties.CreationTime.UnixMilli(), 5000)
		got.Properties.CreationTime = want.Properties.CreationTime // the same instant, in another zone
		equal(t, "expiry time", got.Properties.AbsoluteExpiryTime.UnixMilli(), int64(now+60_000))
		got.Properties.AbsoluteExpiryTime = nil // It now tells of the lifetime.
		equal(t, "message", got, want)
	})
	t.Run("AMQP through MQTT", func(t *testing.T) {
		want := amqpAfterAnyTrip()
		want.Header.TTL = 0 // The adapter, not ToMQTT, writes the expiry.
		want.Properties.MessageID, want.Properties.ContentEncoding, want.Properties.CreationTime = spooledID+":re:SUQ6QU1RUF9VTE9ORzo3Nw", nil, nil
		want.ApplicationProperties["orderCount"] = "-5"
		equal(t, "message", receiveAMQP(t, spooled(relays["MQTT"](t, sendAMQP(t, fullAMQP()))), now), want)
	})

	t.Run("HTTP through AMQP", func(t *testing.T) {
		got, body := receiveHTTP(t, relays["AMQP"](t, sendHTTP(t, "{}", fullHTTP...)), now)
		equal(t, "message", []any{got, body}, []any{fullHTTP[:len(fullHTTP)-1], "{}"}) // a repeated name
	})
	t.Run("HTTP through MQTT", func(t *testing.T) {
		got, body := receiveHTTP(t, spooled(relays["MQTT"](t, sendHTTP(t, "{}", fullHTTP...))), now)
		equal(t, "body", body, "{}")
		equal(t, "header", got, []string{
			"Solace-Delivery-Mode: Persistent", // QoS 1 has one label
			"Solace-DMQ-Eligible: true",
			"Content-Type: application/json", // no Content-Encoding
			"Solace-Message-ID: " + spooledID,
			"Solace-Correlation-ID: c%FF", // no Solace-Timestamp
			"Solace-Reply-To-Destination: /QUEUE/replies",
			"Solace-User-Property-JMSXGroupID: g1",
			"Solace-User-Property-orderCount: -5", // no type
			"Solace-User-Property-orderCount: again",
		})
	})
}

func TestBodiesCrossBareAsTextOrBytes(t *testing.T) {
	data := func(body, contentType string, messageType int8) *core.Message {
		message := amqp.NewMessage([]byte(body))
		message.Properties = &amqp.MessageProperties{ContentType: &contentType}
		message.Annotations = amqp.Annotations{"x-opt-jms-msg-type": messageType}
		return sendAMQP(t, message)
	}
	const object, octets = "\xac\xed\x00\x05t\x00\x01a", "application/octet-stream"
	long, utf8 := strings.Repeat("é", 300), &packets.Properties{PayloadFormat: new(byte(1))}
	for name, c := range map[string]struct {
		m           *core.Message
		body        string
		text        bool
		contentType string // as a webhook sees it
	}{
		"JMS text":           {sendAMQP(t, &amqp.Message{Value: long}), long, true, "text/plain"},
		"JMS text as data":   {data("hi", "", 5), "hi", true, "text/plain"},
		"JMS bytes":          {data("hi", "", 3), "hi", false, octets},
		"JMS object":         {data(object, "", 1), object, false, "application/x-java-serialized-object"},
		"AMQP binary value":  {sendAMQP(t, &amqp.Message{Value: []byte("hi")}), "hi", false, octets},
		"AMQP textual data":  {data("<a/>", "Application/Atom+XML; v=1", 0), "<a/>", true, "Application/Atom+XML; v=1"},
		"AMQP Latin-1":       {data("\xe9", "text/plain", 5), "\xe9", false, "text/plain"},
		"AMQP without body":  {sendSections(t, nil), "", false, octets},
		"MQTT text":          {sendMQTT(t, utf8, long), long, true, "text/plain"},
		"MQTT false claim":   {sendMQTT(t, utf8, "\xff"), "\xff", false, octets},
		"MQTT 3.1.1":         {sendMQTT(t, &packets.Properties{}, "hi"), "hi", false, octets},
		"HTTP JSON":          {sendHTTP(t, "{}", "Content-Type: application/json"), "{}", true, "application/json"},
		"HTTP without type":  {sendHTTP(t, long), long, false, octets},
		"HTTP gzipped text":  {sendHTTP(t, "\x1f\x8b", "Content-Type: text/plain", "Content-Encoding: gzip"), "\x1f\x8b", false, "text/plain"},
		"HTTP empty text":    {sendHTTP(t, "", "Content-Type: text/plain"), "", true, "text/plain"},
		"HTTP object's type": {sendHTTP(t, object, "Content-Type: application/x-java-serialized-object"), object, false, "application/x-java-serialized-object"},
	} {
		t.Run(name, func(t *testing.T) {
			lines, body := receiveHTTP(t, c.m, now)
			equal(t, "HTTP", []string{body, headerValue(lines, "Content-Type")}, []string{c.body, c.contentType})
			if c.m.Format != core.FormatMQTT {
				properties, payload := receiveMQTT(t, c.m)
				equal(t, "MQTT", []any{payload, properties.PayloadFormat != nil}, []any{c.body, c.text})
			}
			if c.m.Format != core.FormatAMQP {
				message := receiveAMQP(t, c.m, now)
				want := []any{nil, c.body, int8(3)}
				if c.text {
					want = []any{c.body, "", int8(5)}
				}
				equal(t, "AMQP", []any{message.Value, string(message.GetData()), message.Annotations["x-opt-jms-msg-type"]}, want)
			}
		})
	}
}

func TestCorrelationIDComesBackUnchanged(t *testing.T) {
	long := strings.Repeat("\xfe\x00%", 100)
	for name, relay := range relays {
		for _, id := range []string{
			"plain", " é ", "\x00\x01", long, strings.Repeat("x", 300),
			"ID:AMQP_ULONG:7", "ID:AMQP_ULONG:07", "ID:AMQP_UUID:AB000000-0000-0000-0000-000000000001",
		} {
			reply, _ := receiveMQTT(t, relay(t, sendMQTT(t, &packets.Properties{CorrelationData: []byte(id)}, "")))
			equal(t, "MQTT through "+name, string(reply.CorrelationData), id)
		}
		for _, id := range []any{"plain", []byte(long), []byte{1, 2}, uint64(0), amqp.UUID{0xab, 15: 1}} {
			request := sendAMQP(t, &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: id}})
			equal(t, "AMQP through "+name, receiveAMQP(t, relay(t, request), now).Properties.CorrelationID, id)
		}
		lines, _ := receiveHTTP(t, relay(t, sendHTTP(t, "", "Solace-Correlation-ID: %00%FF%25")), now)
		equal(t, "HTTP through "+name, headerValue(lines, "Solace-Correlation-ID"), "%00%FF%25")
	}
}

func TestRequestWithOnlyAMessageIDCanBeAnsweredOverMQTT(t *testing.T) {
	id := amqp.UUID{9}
	request := sendAMQP(t, &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id, ReplyTo: new("replies")}})
	equal(t, "correlation id", receiveAMQP(t, relays["MQTT"](t, request), now).Properties.CorrelationID, any(id))
}

func TestReplyAddressWorksInTheRespondersProtocol(t *testing.T) {
	for _, c := range []struct {
		mqtt, amqp, http string
		jmsKind          int8
	}{
		{"a.b/c d//*", "topic://a.b/c d//*", "/TOPIC/a.b/c%20d//%2A", 1},
		{"_P2P/QUE/q", "queue://q", "/QUEUE/q", 0},
		{"_P2P/v:b/inbox", "#P2P/v:b/inbox", "/TOPIC/%23P2P/v:b/inbox", 1},
		{"_P2P/TTMP/x", "#P2P/TTMP/x", "/TOPIC/%23P2P/TTMP/x", 3},
	} {
		for _, request := range []*core.Message{
			sendMQTT(t, &packets.Properties{ResponseTopic: c.mqtt}, ""),
			sendAMQP(t, &amqp.Message{Properties: &amqp.MessageProperties{ReplyTo: &c.amqp}}),
			sendHTTP(t, "", "Solace-Reply-To-Destination: "+c.http),
		} {
			properties, _ := receiveMQTT(t, request)
			lines, _ := receiveHTTP(t, request, now)
			message := receiveAMQP(t, request, now)
			equal(t, "reply addresses",
				[]string{properties.ResponseTopic, *message.Properties.ReplyTo, headerValue(lines, "Solace-Reply-To-Destination")},
				[]string{c.mqtt, c.amqp, c.http})
			if request.Format != core.FormatAMQP {
				equal(t, "x-opt-jms-reply-to", message.Annotations["x-opt-jms-reply-to"], any(c.jmsKind))
			}
		}
	}
	annotated := sendAMQP(t, &amqp.Message{
		Annotations: amqp.Annotations{"x-opt-jms-reply-to": int8(1)}, Properties: &amqp.MessageProperties{ReplyTo: new("a/b")},
	})
	equal(t, "a bare name that JMS calls a topic", translate.Content(annotated).ReplyTo, core.Topic("a/b"))
}

func TestJMSConsumersAlwaysSeeAMessageID(t *testing.T) {
	for _, m := range []*core.Message{sendMQTT(t, &packets.Properties{}, ""), sendHTTP(t, "")} {
		equal(t, "spooled", receiveAMQP(t, spooled(m), now).Properties.MessageID, spooledID)
		first, second := receiveAMQP(t, m, now).Properties.MessageID, receiveAMQP(t, m, now).Properties.MessageID
		if id, _ := first.(string); !strings.HasPrefix(id, "ID:") || first != second {
			t.Errorf("two consumers of a direct message see ids %v and %v", first, second)
		}
	}
}

func TestConsumersGetTheTimeLeftAndNeverNoExpiry(t *testing.T) {
	fromMQTT := sendMQTT(t, &packets.Properties{}, "")
	fromMQTT.Deadline = now.Plus(60_000)
	for _, m := range []*core.Message{fromMQTT, sendAMQP(t, fullAMQP()), sendHTTP(t, "", fullHTTP...)} {
		equal(t, "deadline", m.Deadline, now+60_000)
		// One message serves every delivery, so a cached lifetime would show.
		for waited, left := range map[core.Millis]string{0: "60000", 45_500: "14500", 60_000: "1", 99_000: "1"} {
			want, err := time.ParseDuration(left + "ms")
			check(t, err)
			equal(t, "AMQP ttl", receiveAMQP(t, m, now+waited).Header.TTL, want)
			lines, _ := receiveHTTP(t, m, now+waited)
			equal(t, "HTTP lifetime", headerValue(lines, "Solace-Time-To-Live-In-ms"), left)
		}
	}
	for _, ttl := range []string{"4294967296", "18446744073709551615"} {
		m := sendHTTP(t, "", "Solace-Time-To-Live-In-ms: "+ttl)
		equal(t, "a ttl too long for AMQP", receiveAMQP(t, m, now).Header.TTL, math.MaxUint32*time.Millisecond)
	}
}

func TestWhatMQTTCannotCarryIsLeftOut(t *testing.T) {
	longest := strings.Repeat("x", 65535)
	m := sendHTTP(t, "body",
		"Content-Type: "+longest+"x", "Solace-Correlation-ID: "+longest+"x", "Solace-Reply-To-Destination: /TOPIC/a/+",
		"Solace-User-Property-nul: a%00", "Solace-User-Property-%00: a", "Solace-User-Property-long: "+longest+"x",
		"Solace-User-Property-fits: "+longest)
	properties, payload := receiveMQTT(t, m)
	equal(t, "message", []any{properties, payload}, []any{&packets.Properties{User: []packets.User{{Key: "fits", Value: longest}}}, "body"})
}

func TestWhatAMQPCannotCarryInAFieldFollowsItsRule(t *testing.T) {
	message := receiveAMQP(t, spooled(sendHTTP(t, "", "Content-Type: x/é",
		"Solace-User-Property-JMSXGroupSeq: -1; type=int32", "Solace-User-Property-JMSXGroupID: 7; type=int8")), now)
	equal(t, "properties", message.Properties, &amqp.MessageProperties{MessageID: spooledID, To: new("topic://orders/new")})
	equal(t, "application properties", message.ApplicationProperties, map[string]any{"JMSXGroupSeq": int32(-1), "JMSXGroupID": int8(7)})
}

// hotPaths are the calls that every delivery makes, apart from the first
// conversion of a fan-out.
func hotPaths(t testing.TB) map[string]func() {
	message := fullAMQP()
	message.Data = [][]byte{slices.Repeat([]byte{'x'}, 1024)}
	sections, bare := marshal(t, message), marshal(t, &amqp.Message{Data: message.Data})
	fromAMQP, fromMQTT := sendSections(t, sections), sendMQTT(t, fullMQTT(), string(message.Data[0]))
	scratch, buffer := new(core.Message), make([]byte, 0, 4096)
	ingress := func(sections []byte) func() {
		return func() {
			if _, err := translate.FromAMQP(scratch, sections, false, now); err != nil {
				t.Fatal(err)
			}
		}
	}
	content, header := encodeSMF(t, sdt.Map{{Key: "a", Value: sdt.Stream{"b"}}}, fullSMF()), make([]byte, 0, 64)
	fromSMF, fromMQTT3 := sendSMF(t, "text", fullSMF()), sendMQTT(t, &packets.Properties{}, "/plain")
	return map[string]func(){
		"SMF in":                            func() { check(t, translate.FromSMF(scratch, content, header)) },
		"SMF in, bytes that look like text": func() { check(t, translate.FromSMF(scratch, &lookalike, header)) },
		"SMF out":                           func() { translate.ToSMF(fromSMF) },
		"SMF partition key":                 func() { translate.MayHaveGroupID(fromSMF) },
		"MQTT to SMF, again":                func() { translate.ToSMF(fromMQTT) },
		"MQTT 3.1.1 to SMF":                 func() { *scratch = *fromMQTT3; translate.ToSMF(scratch) },
		"AMQP in, body only":                ingress(bare),
		"AMQP in, every section":            ingress(sections),
		"AMQP out":                          func() { translate.AppendAMQP(buffer, fromAMQP, translate.AMQPDelivery{}, now) },
		"MQTT out":                          func() { translate.ToMQTT(fromMQTT) },
		"MQTT to AMQP, again":               func() { translate.AppendAMQP(buffer, fromMQTT, translate.AMQPDelivery{}, now) },
		"AMQP to MQTT, again":               func() { translate.ToMQTT(fromAMQP) },
	}
}

func TestHotPathsAllocateNothing(t *testing.T) {
	for name, call := range hotPaths(t) {
		equal(t, name, testing.AllocsPerRun(50, call), 0)
	}
}

func BenchmarkHotPath(b *testing.B) {
	for name, call := range hotPaths(b) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

func BenchmarkFirstConversion(b *testing.B) {
	fromMQTT, fromAMQP := spooled(sendMQTT(b, fullMQTT(), "1,2")), sendAMQP(b, fullAMQP())
	buffer := make([]byte, 0, 4096)
	for name, convert := range map[string]func(){
		"MQTT to AMQP": func() { translate.AppendAMQP(buffer, new(*fromMQTT), translate.AMQPDelivery{}, now) },
		"MQTT to HTTP": func() { translate.ToHTTP(new(*fromMQTT), now) },
		"AMQP to MQTT": func() { translate.ToMQTT(new(*fromAMQP)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				convert()
			}
		})
	}
}
