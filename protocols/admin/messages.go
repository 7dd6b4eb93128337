package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/translate"
)

// How much of a payload is shown for one message, and for each of many.
const (
	wholePayloadBytes  = core.MaxDirectMessageBytes
	listedPayloadBytes = 16 << 10
)

var (
	messages = &liveKind{
		collection: "msgs", nameAttribute: "msgId", noun: "message", parents: ofHolder, sample: describeStored(0, &router.StoredMessage{}),
		rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
			return c.messageRows(from, describeStored)
		},
	}
	// messageContents is not in SEMP. Reading what tenants send takes more than the right to watch.
	messageContents = &liveKind{
		collection: "msgContents", nameAttribute: "msgId", noun: "message", parents: ofHolder, level: config.LevelReadWrite,
		sample: describeWhole(0, &router.StoredMessage{}, 0),
		rows: func(c *call, from string) (iter.Seq2[row, error], int, error) {
			limit := listedPayloadBytes
			if len(c.target.rest) > 1 {
				limit = wholePayloadBytes
			}
			return c.messageRows(from, func(id uint64, m *router.StoredMessage) attributes { return describeWhole(id, m, limit) })
		},
	}
)

// endpoint returns the one that the path names.
func (c *call) endpoint() (router.Endpoint, error) {
	return c.endpointNamed(c.target.kind, c.target.name)
}

func (c *call) endpointNamed(kind *config.Kind, name string) (router.Endpoint, error) {
	endpoint, err := c.broker.Router.Endpoint(c.vpn(), kind, name)
	if err != nil {
		return endpoint, notFound.with("%s %.250q does not exist", kind.Noun, name)
	}
	return endpoint, nil
}

// holder returns the endpoint or the session's queue that the path names. One that has
// just gone is empty, and so is a session that has had no need of a queue.
func (c *call) holder() (_ router.Endpoint, depth int, _ error) {
	r := c.broker.Router
	if c.target.kind != config.MQTTSession {
		endpoint, err := c.endpoint()
		status, _ := r.EndpointStatus(c.vpn(), c.target.kind, c.target.name)
		return endpoint, status.Messages, err
	}
	queue, found := r.SessionQueue(c.vpn(), c.target.name)
	if !found {
		return queue, 0, nil
	}
	status, _ := r.SessionStatus(c.vpn(), c.target.name)
	return queue, status.Messages, nil
}

// messageRows reads one run of messages for a page, which may therefore be short.
func (c *call) messageRows(from string, describe func(endpoint uint64, m *router.StoredMessage) attributes) (iter.Seq2[row, error], int, error) {
	endpoint, depth, err := c.holder()
	if err != nil || depth == 0 {
		return func(func(row, error) bool) {}, 0, err
	}
	count := c.query.count
	if c.query.conditions != nil {
		count = maxPageSize
	}
	found, next, err := endpoint.Messages(numberIn(from), count)
	return func(yield func(row, error) bool) {
		for i := range found {
			if !yield(row{strconv.FormatUint(found[i].Tag, 10), func() attributes { return describe(endpoint.ID(), &found[i]) }}, nil) {
				return
			}
		}
		if next != 0 && len(c.target.rest) == 1 {
			yield(row{name: strconv.FormatUint(next, 10)}, errPageEnds)
		}
	}, depth, err
}

// A replication group message id is the endpoint's id and the message's position there.
var groupMessageID = regexp.MustCompile(`^rmid1:([0-9a-f]{5})-([0-9a-f]{11})-([0-9a-f]{8})-([0-9a-f]{8})$`)

func formatGroupMessageID(endpoint, position uint64) string {
	digits := fmt.Sprintf("%016x%016x", endpoint, position)
	return "rmid1:" + digits[:5] + "-" + digits[5:16] + "-" + digits[16:24] + "-" + digits[24:]
}

func parseGroupMessageID(text string) (endpoint, position uint64, _ error) {
	parts := groupMessageID.FindStringSubmatch(text)
	if parts == nil {
		return 0, 0, invalidParameter.with("replicationGroupMsgId must be as the monitor API gives it, starting rmid1:")
	}
	endpoint, _ = strconv.ParseUint(parts[1]+parts[2], 16, 64)
	position, _ = strconv.ParseUint(parts[3]+parts[4], 16, 64)
	return endpoint, position, nil
}

func describeStored(endpoint uint64, stored *router.StoredMessage) attributes {
	m := &stored.Message
	content, death := translate.Content(m), cmp.Or(m.Death, &core.Death{})
	data := attributes{
		"msgId": int64(stored.Tag), "replicationGroupMsgId": formatGroupMessageID(endpoint, stored.Tag), "destination": m.Destination.Topic(),
		"spooledTime": seconds(m.Spooled), "expiryTime": seconds(m.Deadline), "deliveryEligibleTime": seconds(stored.NotBefore),
		"attachmentSize": int64(len(content.Body)), "contentSize": int64(0), "priority": int64(m.EffectivePriority()), "dmqEligible": m.DMQEligible,
		"redeliveryCount": int64(stored.Failures), "undelivered": !stored.Redelivered, "awaitingAck": stored.Out,
		"publisherId": int64(m.Publisher), "publisherName": stored.Publisher, "partitionKey": "", "deadReason": "", "deadFrom": death.Endpoint,
	}
	if death.Reason != core.OK {
		data["deadReason"] = death.Reason.Error()
	}
	for _, p := range content.Properties {
		if p.Name == "JMSXGroupID" && p.Value != nil && data["partitionKey"] == "" {
			data["partitionKey"] = fmt.Sprint(p.Value)
		}
	}
	return data
}

func describeWhole(endpoint uint64, stored *router.StoredMessage, payloadBytes int) attributes {
	data := describeStored(endpoint, stored)
	maps.Copy(data, describeContent(&stored.Message, payloadBytes))
	return data
}

var (
	modeNames   = [...]string{core.Direct: "direct", core.NonPersistent: "non-persistent", core.Persistent: "persistent"}
	formatNames = [...]string{core.FormatMQTT: "mqtt", core.FormatAMQP: "amqp", core.FormatHTTP: "rest", core.FormatSMF: "smf"}
	bodyNames   = [...]string{core.BodyBytes: "bytes", core.BodyText: "text", core.BodyMap: "map", core.BodyStream: "stream", core.BodyObject: "object"}
)

type userProperty struct {
	Name  string          `json:"name"`
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// describeContent gives a payload that people can read as text, and any other in Base64.
func describeContent(m *core.Message, payloadBytes int) attributes {
	content := translate.Content(m)
	shown := content.Body[:min(len(content.Body), payloadBytes)]
	payload, encoding := base64.StdEncoding.EncodeToString(shown), "base64"
	if utf8.Valid(content.Body) && !strings.ContainsFunc(string(shown), func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		payload, encoding = strings.ToValidUTF8(string(shown), ""), "text" // but for a character that the cut has split
	}
	properties := make([]userProperty, 0, len(content.Properties))
	for _, p := range content.Properties {
		kind := strings.NewReplacer("<nil>", "null", "[]uint8", "bytes").Replace(fmt.Sprintf("%T", p.Value))
		properties = append(properties, userProperty{p.Name, kind, translate.AppendJSONValue(nil, p.Value)})
	}
	return attributes{
		"destination": m.Destination.Topic(), "deliveryMode": modeNames[m.Mode], "protocol": formatNames[m.Format],
		"applicationMsgId": content.MessageID, "correlationId": string(content.CorrelationID), "replyTo": content.ReplyTo.Topic(),
		"applicationMsgType": content.Type, "contentType": content.ContentType, "contentEncoding": content.ContentEncoding,
		"userProperties": properties, "bodyKind": bodyNames[content.Kind], "attachmentSize": int64(len(content.Body)),
		"payload": payload, "payloadEncoding": encoding, "payloadTruncated": len(shown) < len(content.Body),
	}
}
