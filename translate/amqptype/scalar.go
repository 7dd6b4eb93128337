package amqptype

import (
	"math"
	"unicode/utf8"
)

func (r *Reader) unsigned(t Type) uint64 {
	_, body := r.next(t)
	return bigEndian(body)
}

func (r *Reader) signed(t Type) int64 {
	_, body := r.next(t)
	unused := 64 - 8*len(body)
	return int64(bigEndian(body)) << unused >> unused
}

// Bool reads a boolean.
func (r *Reader) Bool() bool {
	code, body := r.next(Bool)
	v := bigEndian(body)
	if v > 1 {
		r.Fail("a boolean is 0x%02x", v)
	}
	return code == codeTrue || v == 1
}

// Ubyte reads a ubyte.
func (r *Reader) Ubyte() uint8 { return uint8(r.unsigned(Ubyte)) }

// Ushort reads a ushort.
func (r *Reader) Ushort() uint16 { return uint16(r.unsigned(Ushort)) }

// Uint reads a uint.
func (r *Reader) Uint() uint32 { return uint32(r.unsigned(Uint)) }

// UintOr reads a uint field that has a default.
func (r *Reader) UintOr(unset uint32) uint32 {
	if r.Null() {
		return unset
	}
	return r.Uint()
}

// Ulong reads a ulong.
func (r *Reader) Ulong() uint64 { return r.unsigned(Ulong) }

// Byte reads a byte, which in AMQP is signed.
func (r *Reader) Byte() int8 { return int8(r.signed(Byte)) }

// Short reads a short.
func (r *Reader) Short() int16 { return int16(r.signed(Short)) }

// Int reads an int.
func (r *Reader) Int() int32 { return int32(r.signed(Int)) }

// Long reads a long.
func (r *Reader) Long() int64 { return r.signed(Long) }

// Float reads a float.
func (r *Reader) Float() float32 { return math.Float32frombits(uint32(r.unsigned(Float))) }

// Double reads a double.
func (r *Reader) Double() float64 { return math.Float64frombits(r.unsigned(Double)) }

// Number reads an integer, float or timestamp of any width. It checks any other
// value, and gives zero for it.
func (r *Reader) Number() float64 {
	switch t := r.Type(); t {
	case Ubyte, Ushort, Uint, Ulong:
		return float64(r.unsigned(t))
	case Byte, Short, Int, Long, Timestamp:
		return float64(r.signed(t))
	case Float:
		return float64(r.Float())
	case Double:
		return r.Double()
	}
	r.Check()
	return 0
}

// Decimal reads a decimal32, decimal64 or decimal128 as its 4, 8 or 16 bytes.
func (r *Reader) Decimal() []byte {
	t := r.Type()
	if t != Decimal32 && t != Decimal64 {
		t = Decimal128
	}
	_, body := r.next(t)
	return body
}

// Char reads a char.
func (r *Reader) Char() rune {
	v := r.unsigned(Char)
	if v > utf8.MaxRune {
		r.Fail("char 0x%x is outside Unicode", v)
		return 0
	}
	return rune(v)
}

// Timestamp reads a timestamp, in milliseconds since the Unix epoch.
func (r *Reader) Timestamp() int64 { return r.signed(Timestamp) }

// UUID reads a uuid.
func (r *Reader) UUID() (id [16]byte) {
	_, body := r.next(UUID)
	copy(id[:], body)
	return id
}

// Binary reads a binary. The result is nil only for null.
func (r *Reader) Binary() []byte {
	_, body := r.next(Binary)
	return body
}

// Text reads a string, which must be UTF-8. The result is nil only for null.
func (r *Reader) Text() []byte {
	_, body := r.next(String)
	if !utf8.Valid(body) {
		r.Fail("a string is not UTF-8")
		return nil
	}
	return body
}

// Symbol reads a symbol. The result is nil only for null.
func (r *Reader) Symbol() []byte {
	_, body := r.next(Symbol)
	return body
}

// Symbols reads a field that may hold several symbols (AMQP 1.0 §1.4): null,
// one symbol, or an array of them. It calls each for every one.
func (r *Reader) Symbols(each func(symbol []byte)) {
	if r.Type() != Array {
		if symbol := r.Symbol(); symbol != nil {
			each(symbol)
		}
		return
	}
	outer := r.EnterArray()
	for r.More() {
		if symbol := r.Symbol(); symbol != nil {
			each(symbol)
		}
	}
	r.Leave(outer)
}
