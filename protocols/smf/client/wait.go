package client

import (
	"context"
	"math/rand/v2"
	"time"
)

// A signal wakes all who wait for a change to something that Client.mu guards.
// It costs nothing while nobody does.
type signal struct{ waiters chan struct{} }

func (s *signal) channel() <-chan struct{} {
	if s.waiters == nil {
		s.waiters = make(chan struct{})
	}
	return s.waiters
}

func (s *signal) broadcast() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// until waits, without c.mu, for done to hold. It looks again at each signal,
// and gives up when the context or the client ends.
func (c *Client) until(ctx context.Context, s *signal, done func() bool) error {
	for !done() {
		if c.err != nil {
			return c.err
		} else if err := ctx.Err(); err != nil {
			return err
		}
		changed := s.channel()
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		case <-c.lifetime.Done():
		}
		c.mu.Lock()
	}
	return nil
}

// ready waits until the client is connected, and able holds unless it is nil.
// Everything that starts new work passes through it.
func (c *Client) ready(ctx context.Context, able func() bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.until(ctx, &c.changed, func() bool { return c.closing || c.state == Connected && (able == nil || able()) })
	if err == nil && c.closing {
		return ErrClosed
	}
	return err
}

// jitter returns a time between half of d and d.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/2+1) }

// maxCallbacks is how many may wait behind one that blocks. Past it the oldest
// give way, so the latest state is always told.
const maxCallbacks = 1024

// notify has one of the program's callbacks run, after those before it.
func (c *Client) notify(callback func()) {
	if c.callbacks.len() == maxCallbacks {
		c.callbacks.pop()
	}
	c.callbacks.push(callback)
	if !c.notifying {
		c.notifying = true
		go c.runCallbacks()
	}
}

func (c *Client) runCallbacks() {
	c.mu.Lock()
	for c.callbacks.len() > 0 {
		callback := c.callbacks.pop()
		c.mu.Unlock()
		callback()
		c.mu.Lock()
	}
	c.notifying = false
	c.mu.Unlock()
}
