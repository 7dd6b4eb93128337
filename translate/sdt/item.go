package sdt

import (
	"bytes"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"

	"sluice/core"
)

// Type is the type of an item, as numbered on the wire.
type Type uint8

// Types.
const (
	TypeNull Type = iota
	TypeBool
	TypeInt
	TypeUint
	TypeFloat
	TypeChar
	TypeBytes
	TypeString
	TypeDestination
	TypeMessage
	TypeMap
	TypeStream
)

// These are made once, so that finding a payload to be plain bytes allocates nothing.
var (
	errLength   = fmt.Errorf("%w: an item's length does not fit", ErrMalformed)
	errTrailing = fmt.Errorf("%w: bytes follow the item", ErrMalformed)
	errType     = fmt.Errorf("%w: an item has an unknown type", ErrMalformed)
	errValue    = fmt.Errorf("%w: a value has the wrong size or range for its type", ErrMalformed)
	errText     = fmt.Errorf("%w: a string is not UTF-8", ErrMalformed)
	errEntry    = fmt.Errorf("%w: a map is not pairs of a string and a value", ErrMalformed)
)

// Item is one encoded value that Parse has checked. It points into the input.
// The zero Item is null.
type Item struct {
	typ        Type
	raw, value []byte
}

// Parse checks that data is exactly one item, with all that is inside it. It
// does not allocate.
func Parse(data []byte) (Item, error) {
	item, rest, ok := cut(data)
	if !ok {
		return Item{}, errLength
	} else if len(rest) > 0 {
		return Item{}, errTrailing
	}
	if err := item.check(MaxDepth); err != nil {
		return Item{}, err
	}
	return item, nil
}

// Decode returns the value of the one item that data is. Its []byte and Message
// values point into data.
func Decode(data []byte) (any, error) {
	item, err := Parse(data)
	return item.Value(), err
}

// cut splits off the first item, and checks only its length.
func cut(data []byte) (item Item, rest []byte, ok bool) {
	if len(data) == 0 {
		return Item{}, nil, false
	}
	header := 2 + int(data[0]&3)
	if len(data) < header {
		return Item{}, nil, false
	}
	size := bigEndian(data[1:header])
	if size < uint64(header) || size > uint64(len(data)) {
		return Item{}, nil, false
	}
	return Item{Type(data[0] >> 2), data[:size:size], data[header:size:size]}, data[size:], true
}

func bigEndian(b []byte) (n uint64) {
	for _, c := range b {
		n = n<<8 | uint64(c)
	}
	return n
}

// valueSizes has bit n set if the type's value may be n bytes long.
var valueSizes = [...]uint16{
	TypeNull:  1 << 0,
	TypeBool:  1 << 1,
	TypeInt:   1<<1 | 1<<2 | 1<<4 | 1<<8,
	TypeUint:  1<<1 | 1<<2 | 1<<4 | 1<<8,
	TypeFloat: 1<<4 | 1<<8,
	TypeChar:  1<<1 | 1<<2,
}

func (it Item) check(depthLeft int) error {
	switch it.typ {
	case TypeNull, TypeBool, TypeInt, TypeUint, TypeFloat, TypeChar:
		if valueSizes[it.typ]>>len(it.value)&1 == 0 {
			return errValue
		}
	case TypeBytes, TypeMessage:
	case TypeDestination:
		if len(it.value) == 0 || core.DestinationKind(it.value[0]) > core.ToQueue {
			return errValue
		}
		fallthrough
	case TypeString:
		if !utf8.Valid(it.value) {
			return errText
		}
	case TypeMap, TypeStream:
		return it.checkElements(depthLeft)
	default:
		return errType
	}
	return nil
}

func (it Item) checkElements(depthLeft int) error {
	if depthLeft == 0 {
		return ErrTooDeep
	}
	count := 0
	for rest := it.value; len(rest) > 0; count++ {
		element, after, ok := cut(rest)
		if !ok {
			return errLength
		} else if it.typ == TypeMap && count%2 == 0 && element.typ != TypeString {
			return errEntry
		}
		if err := element.check(depthLeft - 1); err != nil {
			return err
		}
		rest = after
	}
	if it.typ == TypeMap && count%2 != 0 {
		return errEntry
	}
	return nil
}

// Type returns the item's type.
func (it Item) Type() Type { return it.typ }

// Raw returns the whole item as it was encoded.
func (it Item) Raw() []byte { return it.raw }

// Bytes returns the encoded value: for a string, its text without the NUL.
func (it Item) Bytes() []byte {
	if it.typ == TypeString {
		return withoutNUL(it.value)
	}
	return it.value
}

func withoutNUL(text []byte) []byte { return bytes.TrimSuffix(text, []byte{0}) }

// Elements yields the items of a stream, and nothing for another type.
func (it Item) Elements() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		for element, rest, ok := cut(it.value); ok && it.typ == TypeStream && yield(element); {
			element, rest, ok = cut(rest)
		}
	}
}

// Entries yields the keys and values of a map, and nothing for another type.
func (it Item) Entries() iter.Seq2[[]byte, Item] {
	return func(yield func([]byte, Item) bool) {
		for rest := it.value; it.typ == TypeMap && len(rest) > 0; {
			var key, value Item
			key, rest, _ = cut(rest)
			value, rest, _ = cut(rest)
			if !yield(key.Bytes(), value) {
				return
			}
		}
	}
}

// Value returns the item as a Go value. Its []byte and Message values point
// into the input.
func (it Item) Value() any {
	switch it.typ {
	case TypeBool:
		return it.value[0] != 0
	case TypeInt:
		return sized[int8, int16, int32, int64](it.value)
	case TypeUint:
		return sized[uint8, uint16, uint32, uint64](it.value)
	case TypeFloat:
		if len(it.value) == 4 {
			return math.Float32frombits(uint32(bigEndian(it.value)))
		}
		return math.Float64frombits(bigEndian(it.value))
	case TypeChar:
		return Char(bigEndian(it.value))
	case TypeBytes:
		return it.value
	case TypeString:
		return string(it.Bytes())
	case TypeDestination:
		return Destination{Kind: core.DestinationKind(it.value[0]), Name: string(withoutNUL(it.value[1:]))}
	case TypeMessage:
		return Message(it.value)
	case TypeMap:
		m := Map{}
		for key, value := range it.Entries() {
			m = append(m, Entry{string(key), value.Value()})
		}
		return m
	case TypeStream:
		s := Stream{}
		for element := range it.Elements() {
			s = append(s, element.Value())
		}
		return s
	}
	return nil
}

func sized[T1 int8 | uint8, T2 int16 | uint16, T4 int32 | uint32, T8 int64 | uint64](value []byte) any {
	switch n := bigEndian(value); len(value) {
	case 1:
		return T1(n)
	case 2:
		return T2(n)
	case 4:
		return T4(n)
	default:
		return T8(n)
	}
}
