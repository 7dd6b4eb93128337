// Package sdt reads and writes SMF's structured data types. It knows nothing of
// frames or of the broker.
//
// An item is a tag byte, which holds its type and the width of its length; the
// length of the whole item, in one to four bytes; and the value. The layout
// follows Solace's public Wireshark dissector. In Go, values are:
//
//	null         nil
//	bool         bool
//	int          int8, int16, int32, int64; an int is written as an int64
//	uint         uint8, uint16, uint32, uint64; a uint is written as a uint64
//	float        float32, float64
//	char         Char
//	bytes        []byte
//	string       string, which must be UTF-8
//	destination  Destination
//	message      Message
//	map          Map
//	stream       Stream
//
// Decode and Append work with those. Item walks encoded data without allocating.
package sdt

import (
	"errors"
	"fmt"
	"slices"

	"sluice/core"
)

// MaxDepth is how many maps and streams may be inside one another.
const MaxDepth = 32

// Every error of this package wraps one of these.
var (
	// ErrMalformed is for bytes that are not an item.
	ErrMalformed = errors.New("malformed structured data")
	// ErrTooDeep is for nesting past MaxDepth, in either direction.
	ErrTooDeep = fmt.Errorf("maps and streams are nested more than %d deep", MaxDepth)
	// ErrUnsupported is for a Go value that has no encoding.
	ErrUnsupported = errors.New("not a structured data value")
)

// Char is one UTF-16 code unit, like Java's char.
type Char uint16

// Destination is a topic or a queue.
type Destination = core.Destination

// Message is a complete SMF frame inside another message. It is not looked into.
type Message []byte

// Stream is a sequence of values.
type Stream []any

// Map is a sequence of named values. It keeps their order, and a key may repeat.
type Map []Entry

// Entry is one named value of a Map.
type Entry struct {
	Key   string
	Value any
}

// Get returns the value of the first entry with this key.
func (m Map) Get(key string) (value any, found bool) {
	if i := m.index(key); i >= 0 {
		return m[i].Value, true
	}
	return nil, false
}

// Set replaces the value of the first entry with this key, or adds an entry.
func (m *Map) Set(key string, value any) {
	if i := m.index(key); i >= 0 {
		(*m)[i].Value = value
	} else {
		*m = append(*m, Entry{key, value})
	}
}

func (m Map) index(key string) int {
	return slices.IndexFunc(m, func(e Entry) bool { return e.Key == key })
}
