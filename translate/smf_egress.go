package translate

import (
	"strings"
	"unicode/utf8"

	"sluice/core"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

// maxSMFFieldBytes bounds each converted header field, so that together they
// always fit in the metadata.
const maxSMFFieldBytes = 1 << 20

func convertToSMF(m *core.Message) core.Encoding {
	c := decode(m)
	metadata := smfMetadata(m, &c)
	sections := smfbody.Sections{Attachment: c.Body}
	switch c.Kind {
	case core.BodyText:
		sections.Attachment = sdt.AppendText(make([]byte, 0, sdt.WideHeaderBytes+len(c.Body)+1), c.Body)
	case core.BodyMap, core.BodyStream:
		// An array of small values takes several times the room as a stream, and
		// a client could not read a frame past the limit.
		if sections.Attachment = amqpBodyAsSDT(c.Body); len(sections.Attachment) > core.MaxDirectMessageBytes {
			sections.Attachment, metadata.ContentType = c.Body, mediaAMQP
		}
	default:
		if smfbody.LooksStructured(c.Body) {
			metadata.Kind = smfbody.Bytes
		}
	}
	var err error
	if sections.Metadata, err = metadata.Append(nil); err != nil {
		// Only the user properties can be too large, and nothing else can fail.
		metadata.Properties = nil
		sections.Metadata, _ = metadata.Append(nil)
	}
	var content SMFContent
	content.Summary, content.Body = sections.Join()
	return core.Encoding{Header: content.appendHeader(nil), Payload: content.Body}
}

func smfMetadata(m *core.Message, c *core.Content) smfbody.Metadata {
	metadata := smfbody.Metadata{
		MessageID:       smfID(c.MessageID),
		CorrelationID:   smfID(string(correlationOf(m, c))),
		IsReply:         isReply(m.Destination, c),
		ReplyTo:         core.Destination{Kind: c.ReplyTo.Kind, Name: smfText(c.ReplyTo.Name)},
		Type:            smfText(c.Type),
		ContentType:     smfText(c.ContentType),
		ContentEncoding: smfText(c.ContentEncoding),
		Sent:            c.Timestamp,
	}
	grouped := false
	for _, p := range c.Properties {
		text, _ := p.Value.(string)
		if p.Name == propertyGroupID && !grouped {
			// Only the first of that name is the partition key.
			grouped = true
			if metadata.PartitionKey = smfText(text); metadata.PartitionKey != "" {
				continue
			}
		}
		if utf8.ValidString(p.Name) && utf8.ValidString(text) {
			metadata.Properties = append(metadata.Properties, sdt.Entry{Key: p.Name, Value: p.Value})
		}
	}
	return metadata
}

// smfID returns id, or nothing if SMF cannot carry it.
func smfID(id string) string {
	if len(id) > maxSMFFieldBytes {
		return ""
	}
	return id
}

// smfText is smfID for a field that must be text.
func smfText(s string) string {
	if !utf8.ValidString(s) {
		return ""
	}
	return smfID(s)
}

// validText replaces what is not UTF-8, for a value that cannot be left out.
func validText(s string) string { return strings.ToValidUTF8(s, string(utf8.RuneError)) }
