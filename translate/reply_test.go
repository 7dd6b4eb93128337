package translate_test

import (
	"testing"

	amqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"sluice/core"
	"sluice/translate/smfbody"
)

func TestEveryRequesterRecognizesEveryRespondersReply(t *testing.T) {
	inbox := core.Topic("#P2P/v:b/inbox")
	for name, request := range map[string]facts{
		"a correlation id": {CorrelationID: "\x00\xff", ReplyTo: inbox, Body: "?"},
		"a message id":     {MessageID: "ID:7", ReplyTo: inbox, Body: "?"},
	} {
		for _, requester := range protocols {
			if request.MessageID != "" && requester.name == "MQTT" {
				continue
			}
			for _, responder := range protocols {
				got := responder.receive(t, requester.send(t, request))
				var echoes []string
				if responder.name != "HTTP" && responder.name != requester.name || request.CorrelationID != "" {
					echoes = append(echoes, got.CorrelationID)
				}
				if responder.name == "AMQP" && (requester.name == "SMF" || requester.name == "MQTT") || request.MessageID != "" && responder.name != "MQTT" {
					echoes = append(echoes, got.MessageID)
				}
				for _, echo := range echoes {
					reply := requester.receive(t, responder.send(t, facts{CorrelationID: echo, Body: "!"}))
					equal(t, requester.name+" asks "+responder.name+" with "+name,
						[]any{got.ReplyTo, reply.CorrelationID}, []any{inbox, request.CorrelationID + request.MessageID})
				}
			}
		}
	}
}

func TestAJMSServiceMayPassOnTheBrokersMessageID(t *testing.T) {
	id := receiveAMQP(t, sendMQTT(t, fullMQTT(), ""), now).Properties.MessageID
	onward := sendAMQP(t, &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: id, ReplyTo: new("replies")}})
	properties, _ := receiveMQTT(t, onward)
	reply := sendMQTT(t, &packets.Properties{CorrelationData: properties.CorrelationData}, "")
	equal(t, "correlation id", receiveAMQP(t, reply, now).Properties.CorrelationID, id)
}

func TestOnlyRepliesAreMarkedForSMF(t *testing.T) {
	inbox, temporary := core.Topic("#P2P/v:b/inbox"), core.Queue(core.TemporaryPrefix+"v:b/r")
	correlated := packets.Properties{CorrelationData: []byte("c")}
	for name, c := range map[string]struct {
		to         core.Destination
		properties packets.Properties
		want       bool
	}{
		"to an inbox":           {inbox, correlated, true},
		"to a temporary queue":  {temporary, correlated, true},
		"to a topic":            {orders, correlated, false},
		"without correlation":   {inbox, packets.Properties{ContentType: "a/b"}, false},
		"a request to an inbox": {inbox, *fullMQTT(), false},
	} {
		m := sendMQTT(t, &c.properties, "")
		m.Destination = c.to
		_, metadata := receiveSMF(t, m)
		equal(t, name, metadata.IsReply, c.want)
	}
	_, metadata := receiveSMF(t, sendSMF(t, nil, smfbody.Metadata{IsReply: true}))
	equal(t, "as an SMF publisher says", metadata.IsReply, true)
}
