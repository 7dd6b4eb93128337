package smfbody

import (
	"errors"
	"fmt"
	"math/bits"
)

// ErrSummary is wrapped by the error for a content summary that does not
// describe its body.
var ErrSummary = errors.New("the content summary does not fit the body")

// The kinds of section, as a content summary numbers them.
const (
	sectionXMLMetadata = iota
	sectionXML
	sectionAttachment
	sectionConsumerIDs
	sectionMetadata
)

// Sections are the parts of a body. One that is absent is nil.
type Sections struct {
	XMLMetadata []byte
	XML         []byte
	// Attachment is the application's payload.
	Attachment  []byte
	ConsumerIDs []byte
	// Metadata is the binary metadata.
	Metadata []byte
}

// Split finds the sections of body, and does not allocate. summary is the
// value of the ContentSummary parameter; if it is nil, all of body is the
// attachment. Sections of an unknown or repeated kind are passed over.
func Split(summary, body []byte) (Sections, error) {
	if summary == nil {
		return Sections{Attachment: body}, nil
	}
	var found [16][]byte
	err := walk(summary, body, func(kind byte, section []byte) {
		if found[kind] == nil {
			found[kind] = section
		}
	})
	if err != nil {
		return Sections{}, err
	}
	return Sections{
		XMLMetadata: found[sectionXMLMetadata], XML: found[sectionXML], Attachment: found[sectionAttachment],
		ConsumerIDs: found[sectionConsumerIDs], Metadata: found[sectionMetadata],
	}, nil
}

// walk visits the sections in order. An entry of the summary is a byte with the
// kind and the entry's own length, then the section's size.
func walk(summary, body []byte, visit func(kind byte, section []byte)) error {
	for len(summary) > 0 {
		kind, length := summary[0]>>4, int(summary[0]&15)
		if length < 2 || length > 5 || length > len(summary) {
			return fmt.Errorf("%w: an entry has the length %d", ErrSummary, length)
		}
		size := bigEndian(summary[1:length])
		if size > uint64(len(body)) {
			return fmt.Errorf("%w: a section of %d bytes starts %d bytes from the end", ErrSummary, size, len(body))
		}
		visit(kind, body[:size:size])
		summary, body = summary[length:], body[size:]
	}
	if len(body) > 0 {
		return fmt.Errorf("%w: %d bytes follow the last section", ErrSummary, len(body))
	}
	return nil
}

// Join is the inverse of Split. It leaves out empty sections. If there is only
// an attachment, summary is nil and body is that attachment, not a copy.
func (s *Sections) Join() (summary, body []byte) {
	others := len(s.XMLMetadata) + len(s.XML) + len(s.ConsumerIDs) + len(s.Metadata)
	if others == 0 {
		return nil, s.Attachment
	}
	body = make([]byte, 0, len(s.Attachment)+others)
	for kind, section := range [...][]byte{s.XMLMetadata, s.XML, s.Attachment, s.ConsumerIDs, s.Metadata} {
		if len(section) > 0 {
			summary, body = appendEntry(summary, byte(kind), len(section)), append(body, section...)
		}
	}
	return summary, body
}

// AppendLegacySummary appends to b the content summary that says the same as
// the older BinaryAttachment parameter, whose value is the size of an attachment
// that ends a body of bodyBytes and follows an XML payload.
func AppendLegacySummary(b, binaryAttachment []byte, bodyBytes int) ([]byte, error) {
	size := bigEndian(binaryAttachment)
	if len(binaryAttachment) < 1 || len(binaryAttachment) > 4 || size > uint64(bodyBytes) {
		return b, fmt.Errorf("%w: the attachment's size is %.8x, and the body has %d bytes", ErrSummary, binaryAttachment, bodyBytes)
	}
	if xmlBytes := bodyBytes - int(size); xmlBytes > 0 {
		b = appendEntry(b, sectionXML, xmlBytes)
	}
	return appendEntry(b, sectionAttachment, int(size)), nil
}

func appendEntry(summary []byte, kind byte, size int) []byte {
	width := max(1, (bits.Len32(uint32(size))+7)/8)
	summary = append(summary, kind<<4|byte(1+width))
	for i := width - 1; i >= 0; i-- {
		summary = append(summary, byte(size>>(8*i)))
	}
	return summary
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}
