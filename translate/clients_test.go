package translate_test

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	amqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"sluice/core"
	"sluice/translate"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

// These are what an application on each protocol does to send and read facts.

const groupID = "JMSXGroupID"

func factsToSMF(t testing.TB, f facts) *core.Message {
	metadata := smfbody.Metadata{
		MessageID: f.MessageID, CorrelationID: f.CorrelationID, Type: f.Type, ReplyTo: f.ReplyTo,
		Sent: core.Millis(f.Timestamp), ContentType: f.ContentType, ContentEncoding: f.ContentEncoding,
	}
	for name, value := range f.Properties {
		if name == groupID {
			metadata.PartitionKey = value.(string)
		} else {
			metadata.Properties.Set(name, value)
		}
	}
	return sendSMF(t, toSDT(f.Body), metadata)
}

func factsFromSMF(t testing.TB, m *core.Message) facts {
	payload, got := receiveSMF(t, m)
	if got.PartitionKey != "" {
		got.Properties.Set(groupID, got.PartitionKey)
	}
	return facts{
		got.MessageID, got.CorrelationID, got.Type, got.ReplyTo, int64(got.Sent), got.ContentType, got.ContentEncoding,
		fromSDT(got.Properties).(map[string]any), fromSDT(payload),
	}
}

func toSDT(value any) any {
	switch v := value.(type) {
	case map[string]any:
		var m sdt.Map
		for key, element := range v {
			m.Set(key, toSDT(element))
		}
		return m
	case []any:
		return sdt.Stream(each(v, toSDT))
	}
	return value
}

func fromSDT(value any) any {
	switch v := value.(type) {
	case sdt.Map:
		m := map[string]any{}
		for _, e := range v {
			m[e.Key] = fromSDT(e.Value)
		}
		return m
	case sdt.Stream:
		return each(v, fromSDT)
	}
	return value
}

func each(values []any, convert func(any) any) (converted []any) {
	for _, value := range values {
		converted = append(converted, convert(value))
	}
	return converted
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func factsToAMQP(t testing.TB, f facts) *core.Message {
	id := func(s string) any {
		if s == "" {
			return nil
		} else if utf8.ValidString(s) {
			return s
		}
		return []byte(s)
	}
	p := &amqp.MessageProperties{
		MessageID: id(f.MessageID), CorrelationID: id(f.CorrelationID), Subject: optional(f.Type),
		ContentType: optional(f.ContentType), ContentEncoding: optional(f.ContentEncoding), CreationTime: new(time.UnixMilli(f.Timestamp)),
	}
	if f.ReplyTo.Name != "" {
		p.ReplyTo = new(translate.FormatAddress(f.ReplyTo))
	}
	message := &amqp.Message{Properties: p, ApplicationProperties: map[string]any{}}
	for name, value := range f.Properties {
		if name == groupID {
			p.GroupID = new(value.(string))
		} else {
			message.ApplicationProperties[name] = value
		}
	}
	switch body := f.Body.(type) {
	case []byte:
		message.Data = [][]byte{body}
	case []any:
		message.Sequence = [][]any{body}
	default:
		message.Value = body
	}
	return sendAMQP(t, message)
}

func factsFromAMQP(t testing.TB, m *core.Message) facts {
	text := func(field any) string {
		if v := reflect.Indirect(reflect.ValueOf(field)); v.IsValid() {
			return fmt.Sprintf("%s", v.Interface())
		}
		return ""
	}
	message := receiveAMQP(t, m, now)
	p := message.Properties
	f := facts{
		MessageID: text(p.MessageID), CorrelationID: text(p.CorrelationID), Type: text(p.Subject), ContentType: text(p.ContentType),
		ContentEncoding: text(p.ContentEncoding), Properties: map[string]any{}, Body: message.Value,
	}
	if p.ReplyTo != nil {
		f.ReplyTo = translate.ParseAddress(*p.ReplyTo, translate.UnspecifiedNode, translate.UnspecifiedNode)
	}
	if p.CreationTime != nil {
		f.Timestamp = p.CreationTime.UnixMilli()
	}
	if message.ApplicationProperties != nil {
		f.Properties = message.ApplicationProperties
	}
	if p.GroupID != nil {
		f.Properties[groupID] = *p.GroupID
	}
	if message.Data != nil {
		f.Body = message.GetData()
	} else if message.Sequence != nil {
		f.Body = message.Sequence[0]
	}
	return f
}

func factsToMQTT(t testing.TB, f facts) *core.Message {
	p := &packets.Properties{ContentType: f.ContentType, ResponseTopic: core.TopicToMQTT(f.ReplyTo.Topic()), CorrelationData: []byte(f.CorrelationID)}
	if _, isText := f.Body.(string); isText {
		p.PayloadFormat = new(byte(1))
	}
	for name, value := range f.Properties {
		p.User = append(p.User, packets.User{Key: name, Value: value.(string)})
	}
	return sendMQTT(t, p, fmt.Sprintf("%s", f.Body))
}

func factsFromMQTT(t testing.TB, m *core.Message) facts {
	p, payload := receiveMQTT(t, m)
	f := facts{
		CorrelationID: string(p.CorrelationData), ReplyTo: core.Topic(core.TopicFromMQTT(p.ResponseTopic)),
		ContentType: p.ContentType, Properties: map[string]any{}, Body: []byte(payload),
	}
	if p.PayloadFormat != nil {
		f.Body = payload
	}
	for _, user := range p.User {
		f.Properties[user.Key] = user.Value
	}
	return f
}

const userProperty = "Solace-User-Property-"

// httpTypes has a value of each type that a user property's header can name.
var httpTypes = map[string]any{
	"null": nil, "bool": false, "float": float32(0), "double": 0.0,
	"int8": int8(0), "int16": int16(0), "int32": int32(0), "int64": int64(0),
	"uint8": uint8(0), "uint16": uint16(0), "uint32": uint32(0), "uint64": uint64(0),
}

func factsToHTTP(t testing.TB, f facts) *core.Message {
	escape := func(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }
	var lines []string
	add := func(present bool, line string) {
		if present {
			lines = append(lines, line)
		}
	}
	add(f.MessageID != "", "Solace-Message-ID: "+escape(f.MessageID))
	add(f.CorrelationID != "", "Solace-Correlation-ID: "+escape(f.CorrelationID))
	add(f.ReplyTo.Name != "", "Solace-Reply-To-Destination: /TOPIC/"+escape(f.ReplyTo.Topic()))
	add(f.Timestamp != 0, fmt.Sprint("Solace-Timestamp: ", f.Timestamp))
	add(f.ContentType != "", "Content-Type: "+f.ContentType)
	add(f.ContentEncoding != "", "Content-Encoding: "+f.ContentEncoding)
	for name, value := range f.Properties {
		line := userProperty + escape(name) + ": " + escape(asText(value))
		for typeName, example := range httpTypes {
			if reflect.TypeOf(example) == reflect.TypeOf(value) {
				line += "; type=" + typeName
			}
		}
		add(true, line)
	}
	return sendHTTP(t, fmt.Sprintf("%s", f.Body), lines...)
}

func factsFromHTTP(t testing.TB, m *core.Message) facts {
	unescape := func(s string) string {
		text, err := url.PathUnescape(s)
		check(t, err)
		return text
	}
	lines, body := receiveHTTP(t, m, now)
	f := facts{Properties: map[string]any{}, Body: []byte(body)}
	for _, field := range fieldsOf(lines...) {
		switch field.Name {
		case "Solace-Message-ID":
			f.MessageID = unescape(field.Value)
		case "Solace-Correlation-ID":
			f.CorrelationID = unescape(field.Value)
		case "Solace-Reply-To-Destination":
			if f.ReplyTo = core.Topic(unescape(field.Value[len("/TOPIC/"):])); strings.HasPrefix(field.Value, "/QUEUE/") {
				f.ReplyTo.Kind = core.ToQueue
			}
		case "Solace-Timestamp":
			f.Timestamp, _ = strconv.ParseInt(field.Value, 10, 64)
		case "Content-Type":
			if f.ContentType = field.Value; strings.HasPrefix(field.Value, "text/") || field.Value == "application/json" {
				f.Body = body
			}
		case "Content-Encoding":
			f.ContentEncoding = field.Value
		}
		if name, ok := strings.CutPrefix(field.Name, userProperty); ok {
			text, typeName, typed := strings.Cut(field.Value, "; type=")
			var value any = unescape(text)
			if typed {
				value = scan(t, unescape(text), httpTypes[typeName])
			}
			f.Properties[unescape(name)] = value
		}
	}
	return f
}

// scan reads text as a value of example's type.
func scan(t testing.TB, text string, example any) any {
	if example == nil {
		return nil
	}
	value := reflect.New(reflect.TypeOf(example))
	_, err := fmt.Sscan(text, value.Interface())
	check(t, err)
	return value.Elem().Interface()
}
