package bench

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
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

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// pattern makes and checks the payloads of one run. Those of a run with
// another seed do not pass. It is safe for concurrent use.
type pattern struct {
	size  int
	seed  uint32
	noise []byte
}

// newPattern picks a seed if it is given zero.
func newPattern(size int, seed uint64) *pattern {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], cmp.Or(seed, rand.Uint64()))
	noise := make([]byte, size+fillerVariants)
	_, _ = rand.NewChaCha8(key).Read(noise) // It never fails.
	return &pattern{size, binary.LittleEndian.Uint32(noise), noise}
}

func (p *pattern) filler(s stamp) []byte {
	return p.noise[(s.sequence+uint64(s.publisher)*251)%fillerVariants:][:p.size-stampBytes]
}

func (p *pattern) write(payload []byte, s stamp) {
	binary.BigEndian.PutUint32(payload, s.publisher) // With a zero first, SMF never takes it for structured data.
	binary.LittleEndian.PutUint64(payload[4:], s.sequence)
	binary.LittleEndian.PutUint64(payload[12:], uint64(s.sent))
	binary.LittleEndian.PutUint32(payload[checksumOffset:], crc32.Update(p.seed, castagnoli, payload[:checksumOffset]))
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
	checksum := crc32.Update(p.seed, castagnoli, payload[:checksumOffset])
	return s, checksum == binary.LittleEndian.Uint32(payload[checksumOffset:]) && bytes.Equal(payload[stampBytes:], p.filler(s))
}
