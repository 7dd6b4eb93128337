// Package smfbody reads and writes the body of an SMF application message: the
// content summary that divides it into sections, the attachment that is its
// payload, and the binary metadata that holds its header fields and user
// properties. It knows nothing of frames.
//
// Encode and Decode are all that a client needs. Layouts follow Solace's public
// Wireshark dissector; the keys of the metadata are Sluice's choice.
package smfbody

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"sluice/translate/sdt"
)

// Kind says how an attachment is to be read.
type Kind uint8

// Kinds. Each is one more than its value on the wire.
const (
	// Unstated leaves it to the attachment: it is text, a map or a stream if it
	// is exactly one such item with a four-byte length, and otherwise bytes.
	Unstated Kind = iota
	Bytes
	Text
	Map
	Stream
)

var itemTypes = [...]sdt.Type{Text: sdt.TypeString, Map: sdt.TypeMap, Stream: sdt.TypeStream}

// Structured returns the string, map or stream that an attachment is, and a
// null item if it is plain bytes, as one that is not of its stated kind is. It
// does not allocate. The only error is sdt.ErrTooDeep.
func Structured(attachment []byte, stated Kind) (sdt.Item, error) {
	if stated == Unstated {
		stated = apparentKind(attachment)
	}
	if stated == Bytes {
		return sdt.Item{}, nil
	}
	item, err := sdt.Parse(attachment)
	if errors.Is(err, sdt.ErrTooDeep) {
		return sdt.Item{}, err
	} else if item.Type() != itemTypes[stated] {
		return sdt.Item{}, nil
	}
	return item, nil
}

func apparentKind(attachment []byte) Kind {
	if len(attachment) >= sdt.WideHeaderBytes && uint64(binary.BigEndian.Uint32(attachment[1:])) == uint64(len(attachment)) {
		for kind := Text; kind <= Stream; kind++ {
			if attachment[0] == byte(itemTypes[kind])<<2|3 {
				return kind
			}
		}
	}
	return Bytes
}

// LooksStructured reports whether plain bytes need the kind Bytes stated, lest
// they be read as text, a map or a stream.
func LooksStructured(payload []byte) bool { return apparentKind(payload) != Bytes }

// Check returns the error that Decode would, and does not allocate.
func Check(summary, body []byte) error {
	if summary == nil && !LooksStructured(body) {
		return nil
	}
	sections, err := Split(summary, body)
	if err != nil {
		return err
	}
	block, err := findFields(sections.Metadata)
	if err != nil {
		return err
	}
	stated := Unstated
	for key, value := range block.fields.Entries() {
		if string(key) == keyKind {
			stated = kindOf(value)
		}
	}
	_, err = Structured(sections.Attachment, stated)
	return err
}

// Decode returns a body's payload, which is a []byte, string, sdt.Map or
// sdt.Stream, and its metadata. Byte slices in both point into body. If there is
// no attachment, an XML section is the payload, as bytes. The error wraps
// ErrSummary or sdt.ErrTooDeep.
func Decode(summary, body []byte) (payload any, metadata Metadata, err error) {
	sections, err := Split(summary, body)
	if err != nil {
		return nil, Metadata{}, err
	}
	if metadata, err = ParseMetadata(sections.Metadata); err != nil {
		return nil, Metadata{}, err
	}
	switch item, err := Structured(sections.Attachment, metadata.Kind); {
	case err != nil:
		return nil, Metadata{}, err
	case item.Type() != sdt.TypeNull:
		return item.Value(), metadata, nil
	case len(sections.Attachment) == 0 && len(sections.XML) > 0:
		return sections.XML, metadata, nil
	}
	return sections.Attachment, metadata, nil
}

// Encode is the inverse of Decode; a nil payload is no bytes. The payload's type
// decides the kind, which is written if it is needed or metadata states any. For
// bytes without metadata, summary is nil and body is the payload, not a copy.
func Encode(payload any, metadata Metadata) (summary, body []byte, err error) {
	var sections Sections
	kind := Bytes
	switch v := payload.(type) {
	case nil:
	case []byte:
		sections.Attachment = v
	case string:
		if !utf8.ValidString(v) {
			return nil, nil, fmt.Errorf("%w: text that is not UTF-8", sdt.ErrUnsupported)
		}
		kind, sections.Attachment = Text, sdt.AppendText(make([]byte, 0, sdt.WideHeaderBytes+len(v)+1), v)
	case sdt.Map:
		kind = Map
		sections.Attachment, err = sdt.Append(nil, v)
	case sdt.Stream:
		kind = Stream
		sections.Attachment, err = sdt.Append(nil, v)
	default:
		err = fmt.Errorf("%w: a payload is bytes, a string, a map or a stream, not a %T", sdt.ErrUnsupported, payload)
	}
	if err != nil {
		return nil, nil, err
	}
	if metadata.Kind != Unstated || kind != apparentKind(sections.Attachment) {
		metadata.Kind = kind
	}
	if sections.Metadata, err = metadata.Append(nil); err != nil {
		return nil, nil, err
	}
	summary, body = sections.Join()
	return summary, body, nil
}
