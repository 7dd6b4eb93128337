package wire

import (
	"net"
	"sync"

	"sluice/core"
	"sluice/core/budget"
)

const (
	// ProduceBytes is about how much a producer should add in one call.
	ProduceBytes = 256 << 10
	// maxReplyBytes is the room that replies have, whatever else is waiting.
	maxReplyBytes = 4 << 20
	// blockBytes is the size at which a block of output takes no more.
	blockBytes = 64 << 10
)

// blocks are shared by all connections, so that an idle one holds no buffer.
var blocks = sync.Pool{New: func() any { return new([]byte) }}

// output is the bytes that wait for the writer.
type output struct {
	mu      sync.Mutex
	waiting []*[]byte
	// offered and replied count those two kinds of bytes, until they are written.
	offered, replied int
	// offers counts the messages among the waiting.
	offers int
	closed bool
	// charged is the capacity of the blocks, which account is charged for.
	account *budget.Account
	charged int

	// sending is held to write, and guards the rest. taken counts what is in writing,
	// of which Send has written the first skip bytes.
	sending sync.Mutex
	writing []*[]byte
	taken   struct{ offered, replied, offers int }
	skip    int
	direct  *directWriter
	vectors net.Buffers
	broken  bool
	unsent  int
}

// block returns the one to add to. The caller holds mu.
func (o *output) block() *[]byte {
	if n := len(o.waiting); n > 0 && len(*o.waiting[n-1]) < blockBytes {
		return o.waiting[n-1]
	}
	block := blocks.Get().(*[]byte)
	if !o.account.TakeSpare(cap(*block)) {
		*block = nil // it will grow to just what it needs
	}
	o.waiting, o.charged = append(o.waiting, block), o.charged+cap(*block)
	return block
}

// add returns how many bytes it added, whatever the account says. The caller holds mu.
func (o *output) add(appendTo func([]byte) []byte) int {
	block := o.block()
	before := *block
	*block = appendTo(before)
	if grown := cap(*block) - cap(before); grown != 0 {
		o.account.Spend(grown)
		o.charged += grown
	}
	return len(*block) - len(before)
}

// addIfRoom is add for about size bytes, if the account allows them.
func (o *output) addIfRoom(size int, appendTo func([]byte) []byte) (added int, ok bool) {
	if block := o.block(); cap(*block)-len(*block) < size {
		if !o.account.Take(size) {
			return 0, false
		}
		defer o.account.Add(-size)
	}
	return o.add(appendTo), true
}

// close reports whether the output was open.
func (o *output) close(last []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return false
	}
	o.closed = true
	o.add(func(b []byte) []byte { return append(b, last...) })
	return true
}

// The next three methods add whole frames to the output, in the order of the
// calls. Each runs appendTo under the output's lock, so state that must follow
// the order on the wire may change there. None wakes the writer.

// Reply adds control frames, which have room of their own and are never dropped.
// A peer that keeps asking and never reads the replies is disconnected.
func (c *Conn) Reply(appendTo func([]byte) []byte) {
	o := &c.out
	o.mu.Lock()
	before := o.charged
	if !o.closed {
		o.replied += o.add(appendTo)
	}
	overflow := o.replied > maxReplyBytes || o.replied > budget.SmallBytes && o.charged > before && o.account.Overdrawn()
	o.mu.Unlock()
	if overflow {
		c.Interrupt(core.SlowSubscriber.With("the client does not read its replies"))
	}
}

// Push adds messages from within the producer, whose pace is their bound.
func (c *Conn) Push(appendTo func([]byte) []byte) {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.closed {
		o.add(appendTo)
	}
}

// Offer adds a direct message of about size bytes, unless that would make more
// than limit of them wait, or the client's VPN has no room for it. A message larger
// than limit goes if none is waiting. It returns OK, or why the message was discarded.
func (c *Conn) Offer(size, limit int, appendTo func([]byte) []byte) core.Reason {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed:
		return core.ConsumerGone
	case o.offered > 0 && o.offered+size > limit:
		return core.SlowSubscriber
	}
	added, ok := o.addIfRoom(size, appendTo)
	if !ok {
		return core.MemoryFull
	}
	o.offered += added
	o.offers++
	return core.OK
}

// OfferAll is Offer for so many messages that are encoded already. It adds all or none.
func (c *Conn) OfferAll(encoded []byte, count, limit int) bool {
	o := &c.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.offered+len(encoded) > limit {
		return false
	}
	added, ok := o.addIfRoom(len(encoded), func(b []byte) []byte { return append(b, encoded...) })
	if ok {
		o.offered, o.offers = o.offered+added, o.offers+count
	}
	return ok
}

// Unsent returns, after Close, how many messages Offer took that were in no
// completed write.
func (c *Conn) Unsent() int { return c.out.unsent }

// Wake has the writer call the producer and send the output. It never blocks.
func (c *Conn) Wake() { c.writer.Wake() }

// sendBytes is the most that Send writes. More is worth a writer that runs beside the caller.
const sendBytes = 4 << 10

// Send is Wake without the producer. It writes a little output to a plain socket itself,
// which saves the time that another goroutine takes to start. It never blocks.
func (c *Conn) Send() {
	if !c.out.sending.TryLock() || !c.sendNow() {
		c.Wake()
	}
}

// sendNow releases sending, and reports whether all was written.
func (c *Conn) sendNow() bool {
	o := &c.out
	defer o.sending.Unlock()
	if o.direct == nil {
		if o.direct = newDirectWriter(c.socket); o.direct == nil {
			return false
		}
	}
	o.mu.Lock()
	little := !o.closed && len(o.writing) == 0 && len(o.waiting) == 1 && len(*o.waiting[0]) <= sendBytes
	if little {
		o.take()
	}
	if o.mu.Unlock(); !little {
		return false
	}
	if o.skip = o.direct.write(*o.writing[0]); o.skip < len(*o.writing[0]) {
		return false
	}
	o.release()
	return true
}

func (c *Conn) write() {
	c.out.sending.Lock() // from here on, or Send could take what shows that the producer has more
	defer c.out.sending.Unlock()
	c.producing.Lock()
	produces := c.produce != nil && !c.out.broken && c.Interrupted() == nil
	if produces {
		c.produce()
	}
	c.producing.Unlock()
	if c.flush() && produces {
		c.writer.Wake()
	}
}

// flush writes what is waiting, and reports whether there was anything. It needs sending.
func (c *Conn) flush() bool {
	o := &c.out
	o.mu.Lock()
	o.take()
	o.mu.Unlock()

	vectors := o.vectors[:0]
	for _, block := range o.writing {
		if len(*block) > o.skip {
			vectors = append(vectors, (*block)[o.skip:])
		}
		o.skip = 0
	}
	o.vectors = vectors // which WriteTo consumes
	if !o.broken {
		// The reader learns of a failure by itself, and only after it has read
		// all that the peer sent before it left.
		_, err := o.vectors.WriteTo(c.socket)
		o.broken = err != nil
	}
	if o.broken {
		o.unsent += o.taken.offers
	}
	clear(vectors)
	o.vectors = vectors
	o.release()
	return len(vectors) > 0
}

// take adds what is waiting to writing. The caller holds both locks.
func (o *output) take() {
	o.writing = append(o.writing, o.waiting...)
	o.taken.offered, o.taken.replied, o.taken.offers = o.offered, o.replied, o.taken.offers+o.offers
	clear(o.waiting)
	o.waiting, o.offers = o.waiting[:0], 0
}

// release follows the writing of all that was taken.
func (o *output) release() {
	freed := 0
	for _, block := range o.writing {
		freed += cap(*block)
		if *block = (*block)[:0]; cap(*block) <= 4*blockBytes {
			blocks.Put(block)
		}
	}
	clear(o.writing)
	o.writing, o.skip, o.taken.offers = o.writing[:0], 0, 0

	o.mu.Lock()
	defer o.mu.Unlock()
	o.offered -= o.taken.offered
	o.replied -= o.taken.replied
	o.charged -= freed
	o.account.Give(freed)
}
