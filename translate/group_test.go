package translate_test

import (
	"testing"

	"github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/mqttprop"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

func TestAGroupIDIsNeverOverlooked(t *testing.T) {
	fromAMQP := func(in *amqp.Message) (m core.Message) {
		in.Annotations, in.Value = amqp.Annotations{"x-opt-a": 1}, "body"
		sections, err := in.MarshalBinary()
		if err == nil {
			_, err = translate.FromAMQP(&m, sections, false, 0)
		}
		if err != nil {
			t.Fatal(err)
		}
		return m
	}
	fromHTTP := func(name string) (m core.Message) {
		if err := translate.FromHTTP(&m, []translate.HeaderField{{Name: "Solace-User-Property-" + name, Value: "k"}}, nil, 0); err != nil {
			t.Fatal(err)
		}
		return m
	}
	fromMQTT := func(name string) core.Message {
		block, _ := mqttprop.AppendUser(nil, name, "k")
		return core.Message{Header: block}
	}
	for want, messages := range map[bool][]core.Message{
		true: {
			fromAMQP(&amqp.Message{Properties: &amqp.MessageProperties{GroupID: new("k")}}),
			fromAMQP(&amqp.Message{ApplicationProperties: map[string]any{"JMSXGroupID": "k"}}),
			fromHTTP("JMSXGroupID"), fromHTTP("JMSX%47roupID"), fromMQTT("JMSXGroupID"),
			*sendSMF(t, nil, smfbody.Metadata{PartitionKey: "k"}),
			*sendSMF(t, nil, smfbody.Metadata{Properties: sdt.Map{{Key: "JMSXGroupID", Value: "k"}}}),
		},
		false: {
			fromAMQP(&amqp.Message{Properties: &amqp.MessageProperties{Subject: new("s")}}), fromHTTP("other"), fromMQTT("other"), {},
			*sendSMF(t, "pkey", smfbody.Metadata{Type: "other"}),
		},
	} {
		for i, m := range messages {
			if translate.MayHaveGroupID(&m) != want {
				t.Errorf("message %d: want %v", i, want)
			}
		}
	}
}
