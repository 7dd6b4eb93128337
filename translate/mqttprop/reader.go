package mqttprop

import "encoding/binary"

// Reader takes primitive values from the front of a byte slice. After the
// first failure it is empty and returns zero values, so a run of reads needs
// one check of Err. The slices it returns point into its input, and have no
// spare capacity.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) Reader { return Reader{rest: b} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

var errCutShort = malformed("a field is cut short")

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

func (r *Reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errCutShort)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.take(len(r.rest)) }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Uint16 reads a Two Byte Integer.
func (r *Reader) Uint16() uint16 {
	if b := r.take(2); len(b) == 2 {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

// Uint32 reads a Four Byte Integer.
func (r *Reader) Uint32() uint32 {
	if b := r.take(4); len(b) == 4 {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

// Varint reads a Variable Byte Integer.
func (r *Reader) Varint() uint32 {
	value, size, err := Varint(r.rest)
	switch {
	case err != nil:
		r.fail(err)
	case size == 0:
		r.fail(errCutShort)
	default:
		r.rest = r.rest[size:]
	}
	return value
}

// Binary reads Binary Data. Empty data is an empty slice, not nil.
func (r *Reader) Binary() []byte { return r.take(int(r.Uint16())) }

// Text reads a UTF-8 Encoded String.
func (r *Reader) Text() []byte { return r.checked(r.Binary()) }

// Topic is Text for a topic name, and also reports whether that has a wildcard.
func (r *Reader) Topic() (topic []byte, wildcard bool) {
	if topic = r.Binary(); plainTopic(topic) {
		return topic, false
	}
	return r.checked(topic), HasWildcard(topic)
}

func (r *Reader) checked(text []byte) []byte {
	if !ValidString(text) {
		r.fail(malformed("a string is not UTF-8, or contains U+0000"))
		return nil
	}
	return text
}

// Block reads a Property Length and the block that follows it, and checks the
// block as Validate does.
func (r *Reader) Block(in Place) []byte {
	block := r.take(int(r.Varint()))
	if len(block) == 0 {
		return nil
	}
	if err := Validate(in, block); err != nil {
		r.fail(err)
		return nil
	}
	return block
}
