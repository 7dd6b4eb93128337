package frame

import "encoding/binary"

// The values of a two-bit UH field, which says what to do about an unknown parameter.
const (
	uhSkip = iota
	uhDrop
	uhRefuse
)

// A decoder keeps the first fault and the sternest UH it meets, so that its
// callers need not check each value.
type decoder struct {
	fault error
	uh    byte
}

func (d *decoder) fail(format string, args ...any) {
	if d.fault == nil {
		d.fault = malformed(format, args...)
	}
}

// unknown notes an item that has two UH bits at the top of first.
func (d *decoder) unknown(first byte) { d.uh = max(d.uh, first>>6) }

// unknownFlagged notes an item that has one UH bit at the top of first.
func (d *decoder) unknownFlagged(first byte) { d.unknown(first & 0x80) }

func (d *decoder) result() error {
	switch {
	case d.fault != nil:
		return d.fault
	case d.uh == uhSkip:
		return nil
	case d.uh == uhDrop:
		return ErrDrop
	default:
		return ErrRefuse
	}
}

// cut splits off the item that fills the first size bytes of b, and returns it
// without the head bytes of its type and length.
func (d *decoder) cut(b []byte, head int, size uint32) (value, rest []byte) {
	if uint64(size) < uint64(head) || uint64(size) > uint64(len(b)) {
		d.fail("an item of %d bytes, where %d to %d fit", size, head, len(b))
		return nil, nil
	}
	return b[head:size:size], b[size:]
}

// parameter splits off a header or AssuredCtrl parameter, in the short or long form.
func (d *decoder) parameter(b []byte) (value, rest []byte) {
	if len(b) >= 2 && b[1] != 0 {
		return d.cut(b, 2, uint32(b[1]))
	}
	return d.wide(b, 6)
}

// wide splits off an item whose head ends in a 32-bit length.
func (d *decoder) wide(b []byte, head int) (value, rest []byte) {
	if len(b) < head {
		d.fail("an item ends within its length")
		return nil, nil
	}
	return d.cut(b, head, binary.BigEndian.Uint32(b[head-4:]))
}

// sized reports whether value has that size, and fails if not.
func (d *decoder) sized(value []byte, size int) bool {
	if len(value) != size {
		d.fail("a value of %d bytes in place of %d", len(value), size)
	}
	return len(value) == size
}

func (d *decoder) u8(value []byte) uint8 {
	if !d.sized(value, 1) {
		return 0
	}
	return value[0]
}

func (d *decoder) u16(value []byte) uint16 {
	if !d.sized(value, 2) {
		return 0
	}
	return binary.BigEndian.Uint16(value)
}

func (d *decoder) u24(value []byte) uint32 {
	if !d.sized(value, 3) {
		return 0
	}
	return bigEndian(value)
}

func (d *decoder) u32(value []byte) uint32 {
	if !d.sized(value, 4) {
		return 0
	}
	return binary.BigEndian.Uint32(value)
}

func (d *decoder) u64(value []byte) uint64 {
	if !d.sized(value, 8) {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}

func (d *decoder) boolean(value []byte) Optional[bool] { return Some(d.u8(value) != 0) }

// bigEndian reads an integer of up to four bytes.
func bigEndian(value []byte) (n uint32) {
	for _, b := range value {
		n = n<<8 | uint32(b)
	}
	return n
}

// unterminated drops the NUL that ends a string, if there is one.
func unterminated(value []byte) []byte {
	if last := len(value) - 1; last >= 0 && value[last] == 0 {
		return value[:last:last]
	}
	return value
}

func text(value []byte) string { return string(unterminated(value)) }
