package pubsub

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core"
	"sluice/translate"
)

func appendJSON(b []byte, m *driver.Message) []byte {
	object := []byte{'{'}
	if m.Destination.Kind == core.ToQueue {
		object = appendMember(object, "queue", m.Destination.Name)
	} else if m.Destination.Name != "" {
		object = appendMember(object, "topic", m.Destination.Name)
	}
	for _, f := range fields(m) {
		object = appendMember(object, f.name, f.value)
	}
	if len(m.Properties) > 0 {
		object = append(appendName(object, "properties"), '{')
		for _, p := range m.Properties {
			object = translate.AppendJSONValue(appendName(object, p.Name), p.Value)
		}
		object = append(object, '}')
	}
	if m.Kind == core.BodyMap || m.Kind == core.BodyStream {
		object = append(appendName(object, "payload"), m.Body...)
	} else {
		object = appendMember(object, "payload", string(m.Body))
	}
	return AppendHarmlessJSON(b, append(object, '}'))
}

// AppendHarmlessJSON escapes what JSON itself lets stand: DEL, the C1 controls and marks that reorder text.
func AppendHarmlessJSON(b, encoded []byte) []byte {
	for _, r := range string(encoded) {
		if r == '\n' || !isHidden(r) {
			b = utf8.AppendRune(b, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			b = fmt.Appendf(b, `\u%04x`, unit)
		}
	}
	return b
}

// appendMember writes text that is not UTF-8 in Base64, under a name that says so.
func appendMember(object []byte, name string, value any) []byte {
	if text, ok := value.(string); ok && !utf8.ValidString(text) {
		name, value = name+"Base64", []byte(text)
	}
	return translate.AppendJSONValue(appendName(object, name), value)
}

func appendName(object []byte, name string) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	return append(translate.AppendJSONValue(object, name), ':')
}
