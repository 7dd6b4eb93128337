package bench

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// stamp identifies a message. A payload is its stamp, a checksum of that, and
// filler that depends on the stamp, so that bytes from another message show.
type stamp struct {
	publisher uint32
	sequence  uint64
	// sent is the time since the start of the run. At a fixed rate it is when the message was due.
	sent time.Duration
}

const (
	checksumOffset = 4 + 8 + 8
	stampBytes     = checksumOffset + 4
	// fillerVariants is prime, so that it does not divide a broker's ring buffer.
	fillerVariants = 4093
)

// pattern makes and checks the payloads of one run. Those of a run with
// another seed do not pass. It is safe for concurrent use.
type pattern struct {
	size  int
	seed  uint64
	noise []byte
}

// newPattern picks a seed if it is given zero.
func newPattern(size int, seed uint64) *pattern {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], cmp.Or(seed, rand.Uint64()))
	noise := make([]byte, size+fillerVariants)
	_, _ = rand.NewChaCha8(key).Read(noise) // It never fails.
	return &pattern{size, binary.LittleEndian.Uint64(noise), noise}
}

func (p *pattern) filler(s stamp) []byte {
	return p.noise[(s.sequence+uint64(s.publisher)*251)%fillerVariants:][:p.size-stampBytes]
}

// checksum is a multiplicative hash. A call for a CRC of so few bytes costs more than the rest of their check.
func (p *pattern) checksum(s stamp) uint32 {
	const odd = 0x9e3779b97f4a7c15
	h := (p.seed ^ uint64(s.publisher)) * odd
	h = (h ^ h>>32 ^ s.sequence) * odd
	return uint32((h ^ h>>32 ^ uint64(s.sent)) * odd >> 32)
}

func (p *pattern) write(payload []byte, s stamp) {
	binary.BigEndian.PutUint32(payload, s.publisher) // With a zero first, SMF never takes it for structured data.
	binary.LittleEndian.PutUint64(payload[4:], s.sequence)
	binary.LittleEndian.PutUint64(payload[12:], uint64(s.sent))
	binary.LittleEndian.PutUint32(payload[checksumOffset:], p.checksum(s))
	copy(payload[stampBytes:], p.filler(s))
}

// read returns a payload's stamp, or false unless write made exactly that payload.
func (p *pattern) read(payload []byte) (stamp, bool) {
	if len(payload) != p.size {
		return stamp{}, false
	}
	s := stamp{
		publisher: binary.BigEndian.Uint32(payload),
		sequence:  binary.LittleEndian.Uint64(payload[4:]),
		sent:      time.Duration(binary.LittleEndian.Uint64(payload[12:])),
	}
	return s, p.checksum(s) == binary.LittleEndian.Uint32(payload[checksumOffset:]) && bytes.Equal(payload[stampBytes:], p.filler(s))
}
