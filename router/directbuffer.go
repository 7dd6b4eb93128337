package router

import (
	"sync"
	"unsafe"

	"sluice/core"
)

// directBuffer holds direct messages for a consumer that takes them on credit.
// All the buffers of a client share its limit.
type directBuffer struct {
	client *Client
	wake   func()
	limit  int64

	mu      sync.Mutex
	waiting []*core.Message
	// takenBytes is what the client is still charged for the last Take.
	takenBytes int
	closed     bool
	// revoked is set if it was the router that closed it.
	revoked error

	taken []Delivery // of the goroutine that calls Take
}

func bufferedSize(m *core.Message) int64 { return heldSize(m) + int64(unsafe.Sizeof(*m)) }

// charge counts the content twice: as it waits, and as the adapter encodes it.
func charge(m *core.Message) int { return int(bufferedSize(m)) + m.Size() }

func (b *directBuffer) Deliver(m *core.Message, _ bool, _ []uint32) core.Reason {
	size := bufferedSize(m)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return core.ConsumerGone
	}
	// An empty buffer takes a message of any size.
	if total := b.client.buffered.Add(size); total > b.limit && total > size {
		b.client.buffered.Add(-size)
		return core.SlowSubscriber
	}
	if !b.client.outbound.Take(charge(m)) {
		b.client.buffered.Add(-size)
		return core.MemoryFull
	}
	demoted := m.Clone()
	demoted.Mode = core.Direct
	b.waiting = append(b.waiting, demoted)
	return core.OK
}

func (b *directBuffer) Take(credit, maxBytes int) ([]Delivery, error) {
	clear(b.taken)
	b.taken = b.taken[:0]
	b.mu.Lock()
	defer b.mu.Unlock()
	b.client.outbound.Give(b.takenBytes)
	b.takenBytes = 0
	for len(b.waiting) > 0 && len(b.taken) < min(credit, maxAssigned) && maxBytes > 0 {
		m := b.waiting[0]
		b.waiting[0], b.waiting = nil, b.waiting[1:]
		b.client.buffered.Add(-bufferedSize(m))
		b.taken = append(b.taken, Delivery{Message: *m})
		b.takenBytes += charge(m)
		maxBytes -= m.Size()
	}
	return b.taken, b.revoked
}

func (*directBuffer) Active() bool { return true }

func (b *directBuffer) Settle(_ uint64, outcome Outcome) {
	if outcome == Undeliverable {
		b.client.vpn.discard(core.Undeliverable)
	}
}

func (b *directBuffer) revoke(why error) {
	b.end(why)
	b.wake()
}

func (b *directBuffer) Close(Outcome) { b.end(nil) }

func (b *directBuffer) end(why error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.waiting {
		b.client.buffered.Add(-bufferedSize(m))
		b.client.vpn.discard(core.ConsumerGone)
		b.takenBytes += charge(m)
	}
	b.client.outbound.Give(b.takenBytes)
	b.waiting, b.takenBytes, b.closed, b.revoked = nil, 0, true, why
}
