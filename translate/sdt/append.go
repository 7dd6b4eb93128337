package sdt

import (
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"sluice/core"
)

// WideHeaderBytes is the size of a tag and a four-byte length, with which maps,
// streams and text attachments are written.
const WideHeaderBytes = 5

// Append appends value as one item, which must be shorter than 4 GiB. After an
// error it returns b as it was.
func Append(b []byte, value any) ([]byte, error) {
	extended, err := appendValue(b, value, MaxDepth)
	if err != nil {
		return b, err
	}
	return extended, nil
}

func appendValue(b []byte, value any, depthLeft int) ([]byte, error) {
	switch v := value.(type) {
	case nil:
		return appendHeader(b, TypeNull, 0), nil
	case bool:
		if v {
			return appendNumber(b, TypeBool, 1, 1), nil
		}
		return appendNumber(b, TypeBool, 1, 0), nil
	case int8:
		return appendNumber(b, TypeInt, 1, uint64(v)), nil
	case int16:
		return appendNumber(b, TypeInt, 2, uint64(v)), nil
	case int32:
		return appendNumber(b, TypeInt, 4, uint64(v)), nil
	case int64:
		return appendNumber(b, TypeInt, 8, uint64(v)), nil
	case int:
		return appendNumber(b, TypeInt, 8, uint64(v)), nil
	case uint8:
		return appendNumber(b, TypeUint, 1, uint64(v)), nil
	case uint16:
		return appendNumber(b, TypeUint, 2, uint64(v)), nil
	case uint32:
		return appendNumber(b, TypeUint, 4, uint64(v)), nil
	case uint64:
		return appendNumber(b, TypeUint, 8, v), nil
	case uint:
		return appendNumber(b, TypeUint, 8, uint64(v)), nil
	case float32:
		return appendNumber(b, TypeFloat, 4, uint64(math.Float32bits(v))), nil
	case float64:
		return appendNumber(b, TypeFloat, 8, math.Float64bits(v)), nil
	case Char:
		return appendNumber(b, TypeChar, 2, uint64(v)), nil
	case []byte:
		return append(appendHeader(b, TypeBytes, len(v)), v...), nil
	case Message:
		return append(appendHeader(b, TypeMessage, len(v)), v...), nil
	case string:
		return AppendString(b, v), checkText(v)
	case Destination:
		if v.Kind > core.ToQueue {
			return nil, fmt.Errorf("%w: a destination of kind %d", ErrUnsupported, v.Kind)
		}
		b = append(appendHeader(b, TypeDestination, len(v.Name)+2), byte(v.Kind))
		return append(append(b, v.Name...), 0), checkText(v.Name)
	case Map:
		return appendMap(b, v, depthLeft)
	case Stream:
		return appendStream(b, v, depthLeft)
	}
	return nil, fmt.Errorf("%w: a %T", ErrUnsupported, value)
}

func checkText(s string) error {
	if !utf8.ValidString(s) {
		return fmt.Errorf("%w: the string %.40q, which is not UTF-8", ErrUnsupported, s)
	}
	return nil
}

func appendMap(b []byte, m Map, depthLeft int) (_ []byte, err error) {
	if depthLeft == 0 {
		return nil, ErrTooDeep
	}
	b, start := Begin(b, TypeMap)
	for _, e := range m {
		if err = checkText(e.Key); err != nil {
			return nil, err
		}
		if b, err = appendValue(AppendString(b, e.Key), e.Value, depthLeft-1); err != nil {
			return nil, err
		}
	}
	return End(b, start), nil
}

func appendStream(b []byte, s Stream, depthLeft int) (_ []byte, err error) {
	if depthLeft == 0 {
		return nil, ErrTooDeep
	}
	b, start := Begin(b, TypeStream)
	for _, element := range s {
		if b, err = appendValue(b, element, depthLeft-1); err != nil {
			return nil, err
		}
	}
	return End(b, start), nil
}

// AppendString appends a string. The caller sees to it that s is UTF-8.
func AppendString[T ~string | ~[]byte](b []byte, s T) []byte {
	return append(append(appendHeader(b, TypeString, len(s)+1), s...), 0)
}

// AppendText is AppendString with a four-byte length, which is what marks a
// whole attachment as text.
func AppendText[T ~string | ~[]byte](b []byte, s T) []byte {
	b, start := Begin(b, TypeString)
	return End(append(append(b, s...), 0), start)
}

// Begin opens an item with a four-byte length. The caller appends its value,
// such as a map's keys and values in turn, and passes start to End.
func Begin(b []byte, t Type) (_ []byte, start int) {
	return append(b, byte(t)<<2|3, 0, 0, 0, 0), len(b)
}

// End closes the item that Begin opened.
func End(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start))
	return b
}

// appendHeader uses the narrowest length that fits.
func appendHeader(b []byte, t Type, valueBytes int) []byte {
	width := 1
	for width < 4 && 1+width+valueBytes >= 1<<(8*width) {
		width++
	}
	return appendBigEndian(append(b, byte(t)<<2|byte(width-1)), width, uint64(1+width+valueBytes))
}

func appendNumber(b []byte, t Type, size int, bits uint64) []byte {
	return appendBigEndian(appendHeader(b, t, size), size, bits)
}

func appendBigEndian(b []byte, size int, n uint64) []byte {
	for i := size - 1; i >= 0; i-- {
		b = append(b, byte(n>>(8*i)))
	}
	return b
}
