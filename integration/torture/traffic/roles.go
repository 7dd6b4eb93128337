package traffic

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"sluice/integration/torture/history"
)

const burst = 3 * window

// A message's payload is a line with its id, its filler, and a line with the checksum of both.
type message struct {
	history.ID
	payload []byte
}

func seal(content []byte) []byte {
	return fmt.Appendf(bytes.Clone(content), "\n%08x", crc32.ChecksumIEEE(content))
}

func unseal(payload []byte) (id history.ID, intact bool) {
	_, err := fmt.Fscanln(bytes.NewReader(payload), &id.Publisher, &id.Number)
	return id, err == nil && bytes.Equal(payload, seal(payload[:max(0, len(payload)-len(seal(nil)))]))
}

// A publisher makes one client's messages, and records what becomes of them.
type publisher struct {
	*Run
	name   string
	rng    *rand.Rand
	last   int
	tokens chan struct{}
}

// publish starts a publisher. Its client returns nil once next has no more.
func (r *Run) publish(name string, at port, client func(*publisher, *hosts) func() error) {
	p := &publisher{Run: r, name: name, rng: r.Random(name), tokens: make(chan struct{}, burst)}
	r.publishers = append(r.publishers, p)
	r.keep(&r.publishing, name, client(p, r.reach(name, at)))
	r.background.Go(func() {
		for ; r.ctx.Err() == nil; r.sleep(r.opts.Pace) {
			if !r.held.Load() {
				p.allow(1)
			}
		}
	})
}

func (p *publisher) allow(messages int) {
	for range messages {
		select {
		case p.tokens <- struct{}{}:
		default:
		}
	}
}

// next waits for the turn of a new message, of up to 8 KiB or now and then 256 KiB.
func (p *publisher) next() (m message, more bool) {
	select {
	case <-p.tokens:
	case <-p.stopping:
		return m, false
	case <-p.ctx.Done():
		return m, false
	}
	p.last++
	limit := 1 << p.rng.IntN(14)
	if p.rng.IntN(200) == 0 {
		limit = 256 << 10
	}
	content := fmt.Appendln(nil, p.name, p.last)
	for range p.rng.IntN(limit) {
		content = append(content, byte(p.rng.Uint32()))
	}
	return message{history.ID{Publisher: p.name, Number: p.last}, seal(content)}, true
}

func (m message) event(kind history.Kind) history.Event {
	return history.Event{Kind: kind, ID: m.ID, Sum: crc32.ChecksumIEEE(m.payload)}
}

// pipeline sends with a window, until an error or the last message. What is then
// under way is given up, and has no verdict.
func (p *publisher) pipeline(send func(message) (wait func() error, err error)) error {
	for {
		var sent []message
		var waits []func() error
		for len(sent) == 0 || len(sent) < window && len(p.tokens) > 0 {
			m, more := p.next()
			if !more {
				break
			}
			p.Record(m.event(history.Send))
			wait, err := send(m)
			if err != nil {
				return err
			}
			sent, waits = append(sent, m), append(waits, wait)
		}
		if len(sent) == 0 {
			return nil
		}
		for i, wait := range waits {
			if err := wait(); err != nil {
				return err
			}
			p.Record(sent[i].event(history.Ack))
		}
	}
}

// A consumer records one client's deliveries.
type consumer struct {
	*Run
	name string

	choosing sync.Mutex // a webhook's requests can overlap
	rng      *rand.Rand
	// moves says that its messages may go from member to member, and so change their ids and order.
	moves bool
}

func (r *Run) join(name string) *consumer {
	moves := r.opts.Cluster && slices.Contains(moving, name)
	r.Record(history.Event{Kind: history.Join, Consumer: name, Unordered: moves})
	r.consumers = append(r.consumers, name)
	return &consumer{Run: r, name: name, rng: r.Random(name), moves: moves}
}

// saw records a delivery, and now and then stalls before the client acknowledges it.
func (c *consumer) saw(payload []byte, storedAs string, mayRepeat bool) {
	if c.moves {
		storedAs = ""
	}
	id, intact := unseal(payload)
	e := message{id, payload}.event(history.Deliver)
	e.Consumer, e.Damaged, e.Copy, e.MayRepeat = c.name, !intact, storedAs, mayRepeat
	c.Record(e)

	c.choosing.Lock()
	stalls, duration := c.rng.IntN(500) == 0, time.Duration(c.rng.IntN(1<<(5+c.rng.IntN(7))))*time.Millisecond
	c.choosing.Unlock()
	if stalls && !c.calm.Load() {
		c.Record(history.Event{Kind: history.Stall})
		c.sleep(duration)
	}
}
