package amqp

import (
	"cmp"
	"errors"

	"sluice/core"
	"sluice/protocols/amqp/frame"
)

// link is the broker's end of a link (§2.6). It lasts until the client detaches.
type link struct {
	session *session
	// handle and role are the broker's.
	handle uint32
	role   frame.Role
	// named says that the link has the name in key, which another may steal.
	key   linkKey
	named bool
	// One of these is set, until the link is refused or stopped.
	in        *inbound
	out       *outbound
	endpoints endpoints
	// detached says that the broker has sent its detach. conn.mu guards it.
	detached bool
}

func (s *session) attach(theirs *frame.Attach) error {
	c := s.conn
	switch { // §2.7.2 and §2.7.3 have the first two close the connection
	case theirs.Handle >= maxLinks:
		return frame.Errorf(frame.FramingError, "handle %d is over the handle-max of %d", theirs.Handle, maxLinks-1)
	case s.links[theirs.Handle] != nil:
		return frame.Errorf(frame.HandleInUse, "handle %d has a link already", theirs.Handle)
	case c.links >= maxLinks:
		return frame.Errorf(frame.ResourceLimitExceeded, "a connection may have %d links", maxLinks)
	}
	handle, ok := s.handles.take(s.handleMax)
	if !ok {
		return s.fail(frame.Errorf(frame.ResourceLimitExceeded, "the client's handle-max leaves no handle to answer with"))
	}
	l := &link{session: s, handle: handle, role: !theirs.Role}
	s.links[theirs.Handle] = l
	c.links++
	l.takeName(theirs.Name)

	// The client's own terminus goes back as it came, and the broker's as it is
	// in force. A refusal leaves that one null, and a detach says why (§2.6.3).
	ours := &frame.Attach{
		Name: theirs.Name, Handle: handle, Role: l.role,
		SenderSettleMode: theirs.SenderSettleMode, ReceiverSettleMode: theirs.ReceiverSettleMode,
	}
	var refusal error
	if l.role == frame.Receiver {
		ours.Source, ours.MaxMessageSize = theirs.Source, maxMessageBytes
		ours.Target, refusal = l.openTarget(theirs)
	} else {
		ours.Target = theirs.Target
		ours.Source, refusal = l.openSource(theirs)
	}
	if refusal != nil {
		l.releaseName()
		refusal = errors.Join(refusal, l.deleteEndpoints(false))
	}
	if errors.Is(refusal, core.SpoolUnavailable) {
		return refusal
	}
	encoded := ours.Append(nil, s.channel)
	if len(encoded) > c.frameBytes {
		return frame.Errorf(frame.FrameSizeTooSmall, "the answer to an attach needs a frame of %d bytes", len(encoded))
	}
	c.replyBytes(encoded)
	switch {
	case refusal != nil:
		l.sendDetach(true, describe(refusal))
	case l.in != nil:
		l.in.renewCredit()
	default:
		c.wire.WithoutProducer(func() { c.producer.add(l.out) })
	}
	return nil
}

// detach answers in kind (§2.6.6), unless the client's detach is itself an answer.
func (s *session) detach(d *frame.Detach) error {
	l := s.links[d.Handle]
	if l == nil {
		return s.failUnattached(d.Handle)
	}
	err := l.end(d.Closed, s.conn.leavesOnlyPrefetched(d.Error), nil)
	delete(s.links, d.Handle)
	s.handles.release(l.handle)
	s.conn.links--
	return err
}

// fail closes the link from the reader.
func (l *link) fail(problem error) error { return l.end(true, false, describe(problem)) }

func (l *link) end(closed, release bool, problem *frame.Error) error {
	c := l.session.conn
	c.wire.WithoutProducer(func() { l.stop(release) })
	if err := c.conclude(); err != nil {
		return err
	}
	// A client must answer the broker's closing detach with its own, which
	// therefore does not say that it is done with its subscription.
	c.mu.Lock()
	unsubscribe := closed && problem == nil && !l.detached
	c.mu.Unlock()
	err := l.deleteEndpoints(unsubscribe)
	if errors.Is(err, core.SpoolUnavailable) {
		return err
	}
	l.sendDetach(closed, cmp.Or(problem, describe(err)))
	c.writerDue = true
	return nil
}

// stop frees what the link holds, while the producer does not run. No transfer
// or flow for it follows.
func (l *link) stop(release bool) {
	if l.in != nil {
		l.in.dropPartial()
		l.in.rollBack()
	}
	if l.out != nil {
		l.out.close(release)
		l.session.conn.producer.remove(l.out)
	}
	l.in, l.out = nil, nil
	l.releaseName()
}

// sendDetach sends the link's only detach, from the reader or the producer.
func (l *link) sendDetach(closed bool, problem *frame.Error) {
	c := l.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if !l.detached {
		l.detached = true
		d := frame.Detach{Handle: l.handle, Closed: closed, Error: problem}
		c.wire.Reply(func(b []byte) []byte { return d.Append(b, l.session.channel) })
	}
}

// flowState returns a flow for the link. The caller holds conn.mu.
func (l *link) flowState(deliveryCount, credit uint32) *frame.Flow {
	f := l.session.flowState()
	f.Handle, f.DeliveryCount, f.LinkCredit = frame.Some(l.handle), frame.Some(deliveryCount), frame.Some(credit)
	return f
}
