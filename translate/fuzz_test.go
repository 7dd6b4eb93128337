package translate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	amqp "github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/mqttprop"
	"sluice/translate/sdt"
)

// checkDeliverable holds conversion to its promise: whatever ingress accepted
// leaves by every protocol, well formed and with the same body.
func checkDeliverable(t *testing.T, m *core.Message) {
	before := m.Clone()
	c := translate.Content(m)
	switch c.Kind {
	case core.BodyText:
		equal(t, "text is UTF-8", utf8.Valid(c.Body), true)
	case core.BodyMap, core.BodyStream:
		equal(t, "the body is JSON", json.Valid(c.Body), true)
	}

	properties, payload := translate.ToMQTT(m)
	check(t, mqttprop.Validate(mqttprop.InPublish, properties))
	equal(t, "MQTT payload", string(payload), string(c.Body))

	_, body := receiveHTTP(t, m, now)
	equal(t, "HTTP body", body, string(c.Body))

	back := translate.Content(sendSections(t, translate.AppendAMQP(nil, m, translate.AMQPDelivery{}, now)))
	checkSameBody(t, "AMQP", back, c)
	if c.CorrelationID != nil && !bytes.HasPrefix(c.CorrelationID, []byte("ID:Sluice-")) {
		equal(t, "AMQP correlation id", back.CorrelationID, c.CorrelationID)
	}
	equal(t, "AMQP reply-to", back.ReplyTo.Topic(), c.ReplyTo.Topic())
	if m.Format != core.FormatAMQP && c.Kind != core.BodyMap && c.Kind != core.BodyStream { // go-amqp has no char
		receiveAMQP(t, m, now)
	}

	for _, m := range []*core.Message{m, dead(m, "q")} {
		content := translate.ToSMF(m)
		checkSameBody(t, "SMF", translate.Content(sendSMFContent(t, &content)), c)
	}

	if !bytes.Equal(m.Header, before.Header) || !bytes.Equal(m.Payload, before.Payload) {
		t.Error("conversion changed the message")
	}
}

// checkSameBody compares maps and streams by kind alone, since a repeated key is dropped.
func checkSameBody(t *testing.T, protocol string, got, want core.Content) {
	if want.Kind == core.BodyMap || want.Kind == core.BodyStream {
		equal(t, protocol+" kind of body", got.Kind, want.Kind)
	} else {
		equal(t, protocol+" body", string(got.Body), string(want.Body))
	}
}

func checkIngress(t *testing.T, m *core.Message, err error) {
	if err == nil {
		checkDeliverable(t, m)
	} else if !errors.Is(err, core.MalformedMessage) {
		t.Errorf("%v does not wrap core.MalformedMessage", err)
	}
}

func FuzzAMQP(f *testing.F) {
	f.Add(marshal(f, fullAMQP()))
	f.Add(marshal(f, &amqp.Message{Value: map[string]any{"a": []any{1.5, []int32{1}, amqp.UUID{}}}}))
	f.Add(marshal(f, &amqp.Message{Sequence: [][]any{{"a"}, {nil}}}))
	for input := range malformedSections {
		f.Add(unhex(f, input))
	}
	f.Fuzz(func(t *testing.T, sections []byte) {
		m := &core.Message{Destination: orders}
		_, err := translate.FromAMQP(m, sections, false, now)
		checkIngress(t, m, err)
	})
}

func FuzzHTTP(f *testing.F) {
	f.Add(strings.Join(fullHTTP, "\n"), []byte("{}"))
	for _, line := range fullHTTP {
		f.Add(line, []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, header string, body []byte) {
		m := &core.Message{Destination: orders}
		checkIngress(t, m, translate.FromHTTP(m, fieldsOf(strings.Split(header, "\n")...), body, now))
	})
}

func FuzzMQTT(f *testing.F) {
	f.Add(sendMQTT(f, fullMQTT(), "").Header, []byte("1,2"))
	f.Fuzz(func(t *testing.T, block, payload []byte) {
		if mqttprop.Validate(mqttprop.InPublish, block) == nil {
			checkDeliverable(t, &core.Message{Destination: orders, Format: core.FormatMQTT, Header: block, Payload: payload})
		}
	})
}

func FuzzSMF(f *testing.F) {
	for _, payload := range []any{"text", lookalike.Body, sdt.Map{{Key: "a", Value: onlyInSMF}}, onlyInSMF} {
		content := encodeSMF(f, payload, fullSMF())
		f.Add(content.Summary, content.Body)
	}
	f.Add([]byte{}, lookalike.Body)
	f.Fuzz(func(t *testing.T, summary, body []byte) {
		if len(summary) == 0 {
			summary = nil
		}
		m := &core.Message{Destination: orders}
		checkIngress(t, m, translate.FromSMF(m, &translate.SMFContent{Summary: summary, Body: body}, nil))
	})
}
