package client

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"sluice/protocols/smf/frame"
)

// Session is a series of transactions. What is published through it, and what is
// received from its consumers, takes effect all at once on Commit, or not at all.
// The next transaction then begins.
type Session struct {
	client    *Client
	publisher publisher
	err       error

	// name lasts from one connection to the next, and id only while it is open.
	name string
	id   uint32
	open bool
	// transaction is the number of the open one, and doomed why it cannot commit.
	transaction uint32
	doomed      error
	// outcome is that of the latest Commit or Rollback, until it has been returned
	// or new work begins.
	outcome *outcome
}

// OpenSession starts a transacted session.
func (c *Client) OpenSession(ctx context.Context) (*Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ready(ctx, nil); err != nil {
		return nil, err
	}
	s := &Session{client: c}
	s.publisher.client, s.publisher.session = c, s
	c.sessions = append(c.sessions, s)
	s.attach()
	err := c.until(ctx, &c.changed, func() bool { return s.open || s.err != nil })
	if err = cmp.Or(err, s.err); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

// Publish adds a message to the transaction, as Persistent if its mode is Direct.
// With an error it was not added. If the broker refuses it, the commit fails.
func (s *Session) Publish(ctx context.Context, m *Message) error {
	var o outgoing
	if err := o.encode(m, cmp.Or(m.Mode, Persistent)); err != nil {
		return err
	}
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	_, err := s.publisher.send(ctx, &o)
	return err
}

// Consume is [Client.Consume] for a consumer whose messages join the transaction
// as they are received.
func (s *Session) Consume(ctx context.Context, name string, opts ConsumeOptions) (*Consumer, error) {
	return s.client.consume(ctx, name, opts, frame.Consumer, s)
}

// Close rolls back the open transaction, and closes the session's consumers.
func (s *Session) Close(ctx context.Context) error {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	closing := s.end(ErrClosed)
	return c.until(ctx, &c.changed, func() bool { return !closing.pending() }) // a broken connection does as well
}

// joinID is what a flow names to join s, which may be nil.
func (s *Session) joinID() frame.Optional[uint32] {
	if s == nil {
		return frame.Optional[uint32]{}
	}
	return frame.Some(s.id)
}

func (s *Session) consumers() iter.Seq[*Consumer] {
	return slices.Values(slices.DeleteFunc(slices.Clone(s.client.consumers), func(k *Consumer) bool { return k.session != s }))
}

func (s *Session) attach() {
	if s.err != nil {
		return
	}
	request := frame.AssuredCtrl{Type: frame.TransactionCtrl, TxnOp: frame.Some(frame.TxnOpen)}
	if s.name != "" {
		request.TxnOp.Value, request.SessionName = frame.TxnResume, s.name
	}
	s.client.conn.ask(&request, s.opened)
}

func (s *Session) opened(response *frame.AssuredCtrl, err error) {
	switch {
	case err == nil:
		s.open, s.id, s.name = true, response.SessionID.Value, cmp.Or(response.SessionName, s.name)
		if s.transaction = response.TxnID.Value.B; s.err != nil { // it was closed in the meantime
			s.end(s.err)
			return
		}
		s.learnOutcome(response)
		for k := range s.consumers() {
			k.attach()
		}
	case s.name != "" && responseOf(err) == frame.UnknownSession:
		s.name = ""
		s.loseOutcome(err)
		s.attach()
	case s.transaction != 0 && passing(err):
		s.client.retry(s.attach)
	default:
		s.end(err)
	}
}

func (s *Session) detach(cause error) {
	s.open = false
	s.publisher.leaveTransaction(cause)
	if o := s.outcome; s.ending() && !o.inDoubt {
		s.conclude(o.err)
	}
}

// end returns the request to close, if one was needed.
func (s *Session) end(cause error) (closing *call) {
	c := s.client
	for k := range s.consumers() {
		k.end(cause)
	}
	if s.open {
		closing = c.conn.ask(&frame.AssuredCtrl{Type: frame.TransactionCtrl, TxnOp: frame.Some(frame.TxnClose), SessionID: s.joinID()}, nil)
	}
	s.loseOutcome(cause)
	s.detach(cause)
	s.err, c.sessions = cmp.Or(s.err, cause), without(c.sessions, s)
	c.changed.broadcast()
	return closing
}
