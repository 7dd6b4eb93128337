package translate

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nuid"

	"sluice/core"
)

// Media types that conversion supplies or recognizes.
const (
	mediaText       = "text/plain"
	mediaBytes      = "application/octet-stream"
	mediaJSON       = "application/json"
	mediaAMQP       = "message/x-amqp"
	mediaXML        = "application/xml"
	mediaJavaObject = "application/x-java-serialized-object"
)

// Content decodes what is inside m, whatever its format. The result's slices
// may point into m and must not be changed. A body of kind core.BodyText is
// always UTF-8.
func Content(m *core.Message) core.Content {
	c := decode(m)
	switch {
	case c.Kind != core.BodyMap && c.Kind != core.BodyStream:
	case m.Format == core.FormatSMF:
		setJSONBody(&c, c.Kind, sdtJSON(c.Body))
	default:
		setJSONBody(&c, c.Kind, amqpBodyAsJSON(c.Body))
	}
	return c
}

// decode is Content, except that a map or stream body stays in m's encoding: an
// SDT item, or AMQP's body sections.
func decode(m *core.Message) core.Content {
	switch m.Format {
	case core.FormatSMF:
		return smfContent(m)
	case core.FormatAMQP:
		return amqpContent(m)
	case core.FormatHTTP:
		return httpContent(m)
	default:
		return mqttContent(m)
	}
}

const brokerIDPrefix = "ID:Sluice-"

// brokerMessageID is the id of a message whose publisher gave none. For a
// spooled message it is the same on every delivery and in every protocol; the
// time tells apart data folders, whose ids all start at 1. JMS requires the
// "ID:" prefix.
func brokerMessageID(m *core.Message) string {
	if m.ID == 0 {
		return brokerIDPrefix + nuid.Next()
	}
	id := strconv.AppendInt(append(make([]byte, 0, 64), brokerIDPrefix...), int64(m.Spooled), 16)
	return string(strconv.AppendUint(append(id, '-'), uint64(m.ID), 16))
}

// mediaType returns a content type in lower case, without its parameters.
func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

// isEncoded reports whether the body is compressed or otherwise transformed,
// in which case its bytes are not text, whatever they stand for.
func isEncoded(c *core.Content) bool {
	return c.ContentEncoding != "" && !strings.EqualFold(c.ContentEncoding, "identity")
}

func isTextual(contentType string) bool {
	kind, subtype, _ := strings.Cut(mediaType(contentType), "/")
	if kind != "application" {
		return kind == "text"
	}
	switch subtype {
	case "xml", "xml-dtd", "json", "javascript", "ecmascript":
		return true
	}
	return strings.HasSuffix(subtype, "+xml") || strings.HasSuffix(subtype, "+json")
}

// asciiOnly returns s without surrounding spaces if it is printable ASCII, and
// otherwise nothing. AMQP symbols and HTTP's own headers have no escapes.
func asciiOnly(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return ""
	}
	return strings.TrimSpace(s)
}

// propertyText spells a property's value for a protocol that carries text.
func propertyText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	default:
		return fmt.Sprint(v)
	}
}
