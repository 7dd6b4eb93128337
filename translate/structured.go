package translate

import (
	"math"

	"sluice/translate/amqptype"
	"sluice/translate/sdt"
)

// Maps and streams go between SMF and AMQP value by value, so that they keep
// their types. Both sides allow the same depth of nesting.

// amqpBodyAsSDT converts body sections that are a map, a list or sequences.
func amqpBodyAsSDT(sections []byte) []byte {
	r := amqptype.NewReader(sections)
	b := make([]byte, 0, len(sections))
	if nextSection(&r) == amqptype.AMQPValue {
		return appendAMQPAsSDT(b, &r)
	}
	b, start := sdt.Begin(b, sdt.TypeStream)
	for more := true; more; more = nextSection(&r) == amqptype.AMQPSequence {
		b = appendElementsAsSDT(b, &r, r.EnterList())
	}
	return sdt.End(b, start)
}

func appendAMQPAsSDT(b []byte, r *amqptype.Reader) []byte {
	var value any
	switch skipDescriptors(r) {
	case amqptype.List:
		b, start := sdt.Begin(b, sdt.TypeStream)
		return sdt.End(appendElementsAsSDT(b, r, r.EnterList()), start)
	case amqptype.Array:
		b, start := sdt.Begin(b, sdt.TypeStream)
		return sdt.End(appendElementsAsSDT(b, r, r.EnterArray()), start)
	case amqptype.Map:
		b, start := sdt.Begin(b, sdt.TypeMap)
		for key := range textKeys(r) {
			b = appendAMQPAsSDT(sdt.AppendString(b, validText(key)), r)
		}
		return sdt.End(b, start)
	case amqptype.Symbol:
		value = validText(string(r.Symbol()))
	case amqptype.Char:
		char := r.Char()
		if value = sdt.Char(char); char < 0 || char > math.MaxUint16 {
			value = string(char)
		}
	default:
		value = readPropertyValue(r)
	}
	b, _ = sdt.Append(b, value) // A property's value always has an encoding.
	return b
}

func appendElementsAsSDT(b []byte, r *amqptype.Reader, outer amqptype.Scope) []byte {
	for r.More() {
		b = appendAMQPAsSDT(b, r)
	}
	r.Leave(outer)
	return b
}

// appendSDTAsAMQP appends a stream as a list. A map's keys are distinct (AMQP
// 1.0 §1.6.23), so only the first entry with each is kept.
func appendSDTAsAMQP(b []byte, item sdt.Item) []byte {
	start := len(b)
	switch item.Type() {
	case sdt.TypeMap:
		seen := make(map[string]bool)
		for key, value := range item.Entries() {
			if !seen[string(key)] {
				seen[string(key)] = true
				b = appendSDTAsAMQP(amqptype.AppendString(b, key), value)
			}
		}
		return amqptype.EndMap(b, start)
	case sdt.TypeStream:
		for element := range item.Elements() {
			b = appendSDTAsAMQP(b, element)
		}
		return amqptype.EndList(b, start)
	case sdt.TypeChar:
		// By way of a string, half of a surrogate pair becomes U+FFFD.
		return amqptype.AppendChar(b, []rune(sdtPropertyValue(item.Value()).(string))[0])
	}
	return appendPropertyValue(b, sdtPropertyValue(item.Value()))
}
