package translate

import (
	"cmp"
	"strconv"
	"time"

	"sluice/core"
)

// ToHTTP returns the header fields and body of a request that delivers m.
// Every field is valid HTTP whatever the publisher sent, and names must go on
// the wire in the case they have here. There is always a Content-Type, and a
// Solace-Message-ID that stays the same when the delivery is retried.
//
// The caller owns the fields. The body may point into m and must not be changed.
func ToHTTP(m *core.Message, now core.Millis) (fields []HeaderField, body []byte) {
	encoding := m.Converted(core.FormatHTTP, convertToHTTP)
	fields = append(make([]HeaderField, 0, 8),
		HeaderField{headerNames[tagDeliveryMode], deliveryModeNames[m.Mode]},
		HeaderField{headerNames[tagDMQEligible], strconv.FormatBool(m.DMQEligible)})
	if left := m.TimeLeft(now, time.Millisecond); left != 0 {
		fields = append(fields, HeaderField{headerNames[tagTimeToLive], strconv.FormatInt(left, 10)})
	}
	if m.Death != nil {
		fields = appendDeathFields(fields, m.Death)
	}
	for record := range headerRecords(encoding.Header) {
		fields = append(fields, record.field())
	}
	return fields, encoding.Payload
}

func convertToHTTP(m *core.Message) core.Encoding {
	if m.Format == core.FormatHTTP {
		return core.Encoding{Header: completeHeader(m), Payload: m.Payload}
	}
	c := Content(m)
	c.CorrelationID = correlationOf(m, &c)
	var header []byte
	add := func(tag headerTag, value string) { header = headerRecord{tag: tag, value: value}.appendTo(header) }

	contentType := mediaBytes
	if c.Kind == core.BodyText {
		contentType = mediaText
	}
	add(tagContentType, cmp.Or(asciiOnly(c.ContentType), contentType))
	if encoding := asciiOnly(c.ContentEncoding); encoding != "" {
		add(tagContentEncoding, encoding)
	}
	if c.MessageID == "" {
		c.MessageID = brokerMessageID(m)
	}
	add(tagMessageID, escapeValue(c.MessageID))
	if c.CorrelationID != nil {
		add(tagCorrelationID, escapeValue(string(c.CorrelationID)))
	}
	if c.Timestamp != 0 {
		add(tagTimestamp, strconv.FormatInt(int64(c.Timestamp), 10))
	}
	if c.ReplyTo.Name != "" {
		add(tagReplyTo, formatPath(c.ReplyTo))
	}
	for _, p := range c.Properties {
		header = headerRecord{tagUserProperty, escapeName(p.Name), formatProperty(p.Value)}.appendTo(header)
	}
	return core.Encoding{Header: header, Payload: c.Body}
}

// completeHeader returns the publisher's own records, with a content type and
// a message id where it left them out or empty.
func completeHeader(m *core.Message) []byte {
	var header []byte
	var present [len(headerNames)]bool
	for record := range headerRecords(m.Header) {
		if record.value != "" || record.tag != tagContentType && record.tag != tagMessageID {
			header, present[record.tag] = record.appendTo(header), true
		}
	}
	if !present[tagContentType] {
		header = headerRecord{tag: tagContentType, value: mediaBytes}.appendTo(header)
	}
	if !present[tagMessageID] {
		header = headerRecord{tag: tagMessageID, value: brokerMessageID(m)}.appendTo(header)
	}
	return header
}
