package mqttprop

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// Limits of the primitive encodings.
const (
	// MaxVarint is the largest Variable Byte Integer (§1.5.5).
	MaxVarint = 1<<28 - 1
	// MaxDataBytes is the length of the longest string or binary data (§1.5.4, §1.5.6).
	MaxDataBytes = 1<<16 - 1

	maxVarintBytes = 4
)

// Varint decodes the Variable Byte Integer at the start of b, and returns it
// with the number of bytes it takes. That number is zero, with no error, if b
// ends before the integer does.
func Varint(b []byte) (value uint32, size int, err error) {
	for i, digit := range b {
		value |= uint32(digit&0x7f) << (7 * i)
		switch {
		case digit == 0 && i > 0: // [MQTT-1.5.5-1]
			return 0, 0, malformed("a variable byte integer is not in its shortest form")
		case digit < 0x80:
			return value, i + 1, nil
		case i == maxVarintBytes-1:
			return 0, 0, malformed("a variable byte integer is longer than four bytes")
		}
	}
	return 0, 0, nil
}

// VarintSize returns the number of bytes that AppendVarint writes.
func VarintSize(value uint32) int {
	size := 1
	for ; value >= 0x80; value >>= 7 {
		size++
	}
	return size
}

// AppendVarint appends a value of at most MaxVarint as a Variable Byte Integer.
func AppendVarint(dst []byte, value uint32) []byte {
	return binary.AppendUvarint(dst, uint64(value))
}

// AppendPrefixed appends a string or binary data after its two-byte length. If
// data is longer than MaxDataBytes, it returns dst unchanged and false.
func AppendPrefixed[T string | []byte](dst []byte, data T) ([]byte, bool) {
	if len(data) > MaxDataBytes {
		return dst, false
	}
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(data))), data...), true
}

// ValidString reports whether text can be sent as a UTF-8 Encoded String: it
// fits, is well-formed [MQTT-1.5.4-1] and has no U+0000 [MQTT-1.5.4-2].
func ValidString[T string | []byte](text T) bool {
	ascii := true
	for i := range len(text) {
		if text[i] == 0 {
			return false
		}
		ascii = ascii && text[i] < utf8.RuneSelf
	}
	return len(text) <= MaxDataBytes && (ascii || utf8.Valid([]byte(text)))
}

// plainTopic reports whether a topic is ASCII without U+0000 or a wildcard, as
// nearly all are. It looks at eight bytes at a time.
func plainTopic(topic []byte) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if len(topic) < 8 {
		return !slices.ContainsFunc(topic, func(c byte) bool { return c == 0 || c == '+' || c == '#' || c >= utf8.RuneSelf })
	}
	var found uint64
	for at := 0; at < len(topic); at += 8 {
		// Among ASCII bytes, subtracting one sets a high bit only if one of them is zero.
		w := binary.LittleEndian.Uint64(topic[min(at, len(topic)-8):])
		found |= w | (w - ones) | ((w ^ '+'*ones) - ones) | ((w ^ '#'*ones) - ones)
	}
	return found&highs == 0
}

// HasWildcard reports whether a topic name holds a character that only a
// filter may hold [MQTT-4.7.0-1].
func HasWildcard[T string | []byte](topic T) bool {
	for i := range len(topic) {
		if topic[i] == '+' || topic[i] == '#' {
			return true
		}
	}
	return false
}
