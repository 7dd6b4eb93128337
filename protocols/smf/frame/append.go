package frame

import "encoding/binary"

// The functions here append a parameter in the form that the header and
// AssuredCtrl share, or nothing if it is absent.

// appendHead appends the type and length of a parameter with a value of that size.
func appendHead(dst []byte, kind byte, size int) []byte {
	if size+2 <= 0xff {
		return append(dst, kind, byte(size+2))
	}
	return binary.BigEndian.AppendUint32(append(dst, kind, 0), uint32(size+6))
}

func appendFlag(dst []byte, kind byte, on bool) []byte {
	if !on {
		return dst
	}
	return append(dst, kind, 2)
}

func appendBool(dst []byte, kind byte, o Optional[bool]) []byte {
	if !o.Set {
		return dst
	}
	return append(dst, kind, 3, bit(o.Value, 1))
}

func appendU8[T ~uint8](dst []byte, kind byte, o Optional[T]) []byte {
	if !o.Set {
		return dst
	}
	return append(dst, kind, 3, byte(o.Value))
}

// appendEnum is for a type whose values start at 1.
func appendEnum[T ~uint8](dst []byte, kind byte, value T) []byte {
	return appendU8(dst, kind, Optional[T]{value, value != 0})
}

func appendU32(dst []byte, kind byte, o Optional[uint32]) []byte {
	if !o.Set {
		return dst
	}
	return binary.BigEndian.AppendUint32(append(dst, kind, 6), o.Value)
}

func appendU64(dst []byte, kind byte, o Optional[uint64]) []byte {
	if !o.Set {
		return dst
	}
	return binary.BigEndian.AppendUint64(append(dst, kind, 10), o.Value)
}

func appendBytes(dst []byte, kind byte, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	return append(appendHead(dst, kind, len(value)), value...)
}

func appendText(dst []byte, kind byte, value string) []byte {
	if value == "" {
		return dst
	}
	return terminate(appendHead(dst, kind, len(value)+1), value)
}

// terminate appends a string and its NUL.
func terminate(dst []byte, value string) []byte { return append(append(dst, value...), 0) }

func bit(on bool, mask byte) byte {
	if on {
		return mask
	}
	return 0
}

// putLength stores, at offset at of the item that begins at start, how long
// that item has grown.
func putLength(dst []byte, start, at int) []byte {
	binary.BigEndian.PutUint32(dst[start+at:], uint32(len(dst)-start))
	return dst
}
