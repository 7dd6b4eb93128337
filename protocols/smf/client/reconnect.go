package client

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// run serves one connection after another, until the client ends.
func (c *Client) run(cn *conn) {
	defer close(c.stopped)
	for cn != nil {
		lost := because(ErrDisconnected, cn.serve(c.lifetime))
		c.mu.Lock()
		c.detach(lost)
		if c.opts.ReconnectFor < 0 {
			c.terminate(lost)
		} else if c.err == nil {
			c.setState(Reconnecting, lost)
		}
		c.mu.Unlock()

		var err error
		cn, err = c.reconnect()
		c.mu.Lock()
		switch {
		case err != nil:
			c.terminate(errors.Join(lost, err))
		case c.err == nil:
			c.attach(cn)
		}
		c.mu.Unlock()
	}
}

func (c *Client) reconnect() (_ *conn, failure error) {
	ctx := c.lifetime
	if c.opts.ReconnectFor > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.opts.ReconnectFor)
		defer cancel()
	}
	for delay := firstReconnectDelay; ; delay *= 2 {
		delay = min(delay, c.opts.MaxReconnectDelay)
		select {
		case <-time.After(jitter(delay)):
		case <-ctx.Done():
			return nil, cmp.Or(failure, ctx.Err())
		}
		cn, hopeless, err := c.connect(ctx)
		if err == nil || hopeless {
			return cn, err
		} else if ctx.Err() == nil {
			failure = err
		}
	}
}

// attach asks a new connection for all that the old one had. The client is
// connected when the last of those requests, and of those they lead to, is answered.
func (c *Client) attach(cn *conn) {
	c.conn, c.welcome = cn, cn.welcome
	for _, in := range c.filters {
		in.attach()
	}
	for _, s := range c.sessions {
		s.attach()
	}
	for _, consumer := range c.consumers {
		consumer.attach()
	}
	if c.publisher.name != "" || c.publisher.unacked.len() > 0 {
		c.publisher.attach()
	}
	c.checkRestored()
}

func (c *Client) checkRestored() {
	if c.state == Reconnecting && len(c.conn.calls) == 0 {
		c.setState(Connected, nil)
	}
}

// detach ends all that belongs to the connection, if there is one.
func (c *Client) detach(cause error) {
	cn := c.conn
	if cn == nil {
		return
	}
	c.conn = nil
	cn.abandonCalls(cause)
	if cn.directSent > cn.directSeen {
		c.directFault = cmp.Or(c.directFault, because(errDirectLost, cause))
	}
	for _, r := range c.requests {
		r.finish(nil, cause)
	}
	for _, s := range c.sessions {
		s.detach(cause)
	}
	for _, consumer := range c.consumers {
		consumer.detach(cause)
	}
	c.publisher.detach()
	c.changed.broadcast()
}

// terminate ends the client. The cause is nil for Close.
func (c *Client) terminate(cause error) {
	if c.err != nil {
		return
	}
	if c.err = ErrClosed; cause != nil {
		c.err = because(ErrClosed, cause)
	}
	c.detach(c.err)
	c.publisher.abandon(c.err)
	c.setState(Closed, cause)
	c.cancel()
}

func (c *Client) setState(state State, cause error) {
	if state != c.state && c.opts.OnState != nil {
		c.notify(func() { c.opts.OnState(state, cause) })
	}
	c.state = state
	c.changed.broadcast()
}

const retryDelay = 200 * time.Millisecond

// retry calls attach again in a while, unless the connection has ended by then.
func (c *Client) retry(attach func()) {
	cn := c.conn
	time.AfterFunc(jitter(retryDelay), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.conn == cn {
			attach()
		}
	})
}
