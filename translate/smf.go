package translate

import (
	"encoding/binary"

	"sluice/core"
	"sluice/translate/smfbody"
)

// MaxSMFUserDataBytes is the most that the UserData parameter holds.
const MaxSMFUserDataBytes = 36

// SMFContent is what an SMF application message holds besides the fields of
// core.Message. The slices are parameters' values as on the wire, nil if absent.
type SMFContent struct {
	ElidingEligible                       bool
	UserData, TraceContext, Summary, Body []byte
}

// The tags of core.FormatSMF's records, which are stored in the spool.
const (
	smfElidingEligible = 1
	smfUserData        = 2
	smfTraceContext    = 3
	smfSummary         = 4
)

// FromSMF checks content and sets m's Format, Header and Payload. Header is
// appended to scratch[:0] and Payload is content.Body; nothing is allocated if
// scratch has room. An error wraps core.MalformedMessage and leaves m as it was.
func FromSMF(m *core.Message, content *SMFContent, scratch []byte) error {
	if len(content.UserData) > MaxSMFUserDataBytes {
		return core.MalformedMessage.With("the user data has %d bytes, and may have %d", len(content.UserData), MaxSMFUserDataBytes)
	}
	if err := smfbody.Check(content.Summary, content.Body); err != nil {
		return core.MalformedMessage.With("%v", err)
	}
	m.Format, m.Header, m.Payload = core.FormatSMF, content.appendHeader(scratch[:0]), content.Body
	return nil
}

// FromBareSMF is a quicker FromSMF for content that is only a body. It reports false,
// and does nothing, unless that is plain bytes.
func FromBareSMF(m *core.Message, body []byte) bool {
	if smfbody.LooksStructured(body) {
		return false
	}
	m.Format, m.Header, m.Payload = core.FormatSMF, nil, body
	return true
}

// ToSMF returns m's content as its publisher sent it, or converted from another
// format. A dead message gains metadata that says so. The result may point into
// m and must not be changed.
func ToSMF(m *core.Message) SMFContent {
	var content SMFContent
	switch {
	case m.Format == core.FormatSMF:
		content = storedSMF(m.Header, m.Payload)
	case m.Format != core.FormatAMQP && len(m.Header) == 0 && !smfbody.LooksStructured(m.Payload):
		content.Body = m.Payload
	default:
		converted := m.Converted(core.FormatSMF, convertToSMF)
		content = storedSMF(converted.Header, converted.Payload)
	}
	if m.Death != nil {
		content.Summary, content.Body = smfbody.WithDeath(content.Summary, content.Body, m.Death.Reason.Error(), validText(m.Death.Endpoint))
	}
	return content
}

// BareSMF reports whether ToSMF would return m's payload and nothing else.
func BareSMF(m *core.Message) bool {
	return m.Format == core.FormatSMF && len(m.Header) == 0 && m.Death == nil
}

func (c *SMFContent) appendHeader(header []byte) []byte {
	if c.ElidingEligible {
		header = append(header, smfElidingEligible, 0)
	}
	header = appendSMFRecord(header, smfUserData, c.UserData)
	header = appendSMFRecord(header, smfTraceContext, c.TraceContext)
	return appendSMFRecord(header, smfSummary, c.Summary)
}

func appendSMFRecord(header []byte, tag byte, value []byte) []byte {
	if value == nil {
		return header
	}
	return append(binary.AppendUvarint(append(header, tag), uint64(len(value))), value...)
}

// storedSMF reads the records of a stored Header, up to any damage.
func storedSMF(header, payload []byte) SMFContent {
	c := SMFContent{Body: payload}
	for len(header) > 0 {
		size, n := binary.Uvarint(header[1:])
		if n <= 0 || size > uint64(len(header)-1-n) {
			break
		}
		end := 1 + n + int(size)
		switch value := header[1+n : end : end]; header[0] {
		case smfElidingEligible:
			c.ElidingEligible = true
		case smfUserData:
			c.UserData = value
		case smfTraceContext:
			c.TraceContext = value
		case smfSummary:
			c.Summary = value
		}
		header = header[end:]
	}
	return c
}

// smfSections returns the sections of a message of core.FormatSMF.
func smfSections(m *core.Message) smfbody.Sections {
	sections, _ := smfbody.Split(storedSMF(m.Header, nil).Summary, m.Payload) // FromSMF has checked it.
	return sections
}
