package translate

import (
	"cmp"
	"unicode/utf8"

	"sluice/core"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

// smfContent leaves a map or stream body as it was encoded.
func smfContent(m *core.Message) core.Content {
	// FromSMF has checked the nesting of the metadata and of the attachment.
	sections := smfSections(m)
	metadata, _ := smfbody.ParseMetadata(sections.Metadata)
	item, _ := smfbody.Structured(sections.Attachment, metadata.Kind)

	c := core.Content{
		MessageID: metadata.MessageID, Type: metadata.Type, Timestamp: metadata.Sent,
		ContentType: metadata.ContentType, ContentEncoding: metadata.ContentEncoding,
		Properties: smfProperties(&metadata), Body: sections.Attachment,
	}
	if metadata.CorrelationID != "" {
		c.CorrelationID = []byte(metadata.CorrelationID)
	}
	if replyTo := core.Topic(metadata.ReplyTo.Topic()); replyTo.Name != "" {
		c.ReplyTo = replyTo
	}
	switch {
	case item.Type() == sdt.TypeString:
		c.Kind, c.Body = core.BodyText, item.Bytes()
	case item.Type() == sdt.TypeMap:
		c.Kind = core.BodyMap
	case item.Type() == sdt.TypeStream:
		c.Kind = core.BodyStream
	case len(sections.Attachment) == 0 && len(sections.XML) > 0:
		c.Body, c.ContentType = sections.XML, cmp.Or(c.ContentType, mediaXML)
		if !isEncoded(&c) && utf8.Valid(c.Body) {
			c.Kind = core.BodyText
		}
	}
	return c
}

// smfProperties has the partition key in place of any user property JMSXGroupID.
func smfProperties(metadata *smfbody.Metadata) (properties []core.Property) {
	if metadata.PartitionKey != "" {
		properties = append(properties, core.Property{Name: propertyGroupID, Value: metadata.PartitionKey})
	}
	for _, e := range metadata.Properties {
		if e.Key != propertyGroupID || metadata.PartitionKey == "" {
			properties = append(properties, core.Property{Name: e.Key, Value: sdtPropertyValue(e.Value)})
		}
	}
	return properties
}

// sdtPropertyValue returns the nearest value that a core.Property holds.
func sdtPropertyValue(value any) any {
	switch v := value.(type) {
	case sdt.Char:
		return string(rune(v))
	case sdt.Destination:
		return FormatAddress(v)
	case sdt.Message:
		return []byte(v)
	case sdt.Map, sdt.Stream:
		encoded, _ := sdt.Append(nil, v) // It was decoded, so it has an encoding.
		return string(sdtJSON(encoded))
	}
	return value
}

// sdtJSON returns an encoded item as JSON.
func sdtJSON(encoded []byte) []byte {
	item, _ := sdt.Parse(encoded)
	return appendSDTAsJSON(nil, item)
}

func appendSDTAsJSON(b []byte, item sdt.Item) []byte {
	switch item.Type() {
	case sdt.TypeMap:
		b = append(b, '{')
		for key, value := range item.Entries() {
			if b[len(b)-1] != '{' {
				b = append(b, ',')
			}
			b = appendSDTAsJSON(append(appendJSONScalar(b, string(key)), ':'), value)
		}
		return append(b, '}')
	case sdt.TypeStream:
		b = append(b, '[')
		for element := range item.Elements() {
			if b[len(b)-1] != '[' {
				b = append(b, ',')
			}
			b = appendSDTAsJSON(b, element)
		}
		return append(b, ']')
	}
	return appendJSONScalar(b, sdtPropertyValue(item.Value()))
}
