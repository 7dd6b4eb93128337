package translate

import (
	"encoding/json"
	"iter"
	"math"

	"sluice/translate/amqptype"
)

// amqpBodyAsJSON converts body sections that are a map, a list or sequences.
func amqpBodyAsJSON(sections []byte) []byte {
	r := amqptype.NewReader(sections)
	if nextSection(&r) == amqptype.AMQPValue {
		return appendJSON(nil, &r)
	}
	array := []byte{'['}
	for more := true; more; more = nextSection(&r) == amqptype.AMQPSequence {
		array = appendJSONElements(array, &r, r.EnterList())
	}
	return append(array, ']')
}

// appendJSON reads any value and appends it as JSON.
func appendJSON(b []byte, r *amqptype.Reader) []byte {
	switch skipDescriptors(r) {
	case amqptype.List:
		return append(appendJSONElements(append(b, '['), r, r.EnterList()), ']')
	case amqptype.Array:
		return append(appendJSONElements(append(b, '['), r, r.EnterArray()), ']')
	case amqptype.Map:
		return appendJSONObject(b, r)
	}
	return appendJSONScalar(b, readPropertyValue(r))
}

// appendJSONElements adds the elements of the list or array that r has just
// entered to the open JSON array that b ends in.
func appendJSONElements(b []byte, r *amqptype.Reader, outer amqptype.Scope) []byte {
	for r.More() {
		if b[len(b)-1] != '[' {
			b = append(b, ',')
		}
		b = appendJSON(b, r)
	}
	r.Leave(outer)
	return b
}

func appendJSONObject(b []byte, r *amqptype.Reader) []byte {
	b = append(b, '{')
	for key := range textKeys(r) {
		if b[len(b)-1] != '{' {
			b = append(b, ',')
		}
		b = appendJSON(append(appendJSONScalar(b, key), ':'), r)
	}
	return append(b, '}')
}

// textKeys reads a map and yields each key as text, with r at its value, which
// the caller reads.
func textKeys(r *amqptype.Reader) iter.Seq[string] {
	return func(yield func(string) bool) {
		defer r.Leave(r.EnterMap())
		for r.More() {
			// Quoting a key that is itself JSON would double its size at each level
			// of nesting, so such an entry is left out.
			if t := skipDescriptors(r); t == amqptype.List || t == amqptype.Map || t == amqptype.Array {
				r.Skip()
				r.Skip()
			} else if !yield(propertyText(readPropertyValue(r))) {
				return
			}
		}
	}
}

func appendJSONScalar(b []byte, value any) []byte {
	var number float64
	switch v := value.(type) {
	case float32:
		number = float64(v)
	case float64:
		number = v
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		value = propertyText(value)
	}
	// Only those numbers can make Marshal fail on a property's value.
	encoded, _ := json.Marshal(value)
	return append(b, encoded...)
}
