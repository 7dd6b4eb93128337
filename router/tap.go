package router

import (
	"sync"

	"sluice/core"
)

// tap is a direct subscriber's part in a group. Should another member give the
// group a queue, it takes its share from there, at most once.
type tap struct {
	client *Client
	group  *group
	wake   func()
	// standing is for a Subscriber's Take.
	standing standing

	mu     sync.Mutex
	flow   *flow
	closed bool
}

func (t *tap) take(credit, maxBytes int) ([]Delivery, error) {
	t.mu.Lock()
	if q := t.group.queue.Load(); q != nil && t.flow == nil && !t.closed {
		t.flow, _ = q.bind(t.client, t.wake) // it fails only with the VPN's end
	}
	f := t.flow
	t.mu.Unlock()
	if f == nil {
		return nil, nil
	}
	deliveries, err := f.Take(credit, maxBytes)
	for i := range deliveries {
		f.Settle(deliveries[i].Tag, Accepted)
		deliveries[i].Message.Mode = core.Direct
	}
	return deliveries, err
}

func (t *tap) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed = true; t.flow != nil {
		t.flow.Close(Released)
	}
}

// directMember is a direct source in a group.
type directMember struct {
	*directBuffer
	tap tap
}

func (m *directMember) Take(credit, maxBytes int) ([]Delivery, error) {
	if deliveries, err := m.directBuffer.Take(credit, maxBytes); len(deliveries) > 0 || err != nil {
		return deliveries, err
	}
	return m.tap.take(credit, maxBytes)
}

func (m *directMember) revoke(why error) {
	m.directBuffer.revoke(why)
	m.tap.close()
}

func (m *directMember) Close(unsettled Outcome) {
	m.directBuffer.Close(unsettled)
	m.tap.close()
}
