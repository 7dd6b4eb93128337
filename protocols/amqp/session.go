package amqp

import (
	"cmp"
	"errors"
	"sync/atomic"

	"sluice/core"
	"sluice/protocols/amqp/frame"
)

// session is one of a connection's sessions (§2.5). The broker's transfer ids,
// delivery ids and delivery counts all start at zero.
type session struct {
	conn *conn
	// channel is the broker's, and peerChannel the client's.
	channel, peerChannel uint16

	links     map[uint32]*link // by the client's handle
	handles   numbers
	handleMax uint32
	// failed says that the broker has sent its end, and awaits the client's.
	failed bool
	// windowUsed counts the transfers since the reader last renewed the window.
	windowUsed uint32
	// nextIncomingID is the reader's, and the producer reports it.
	nextIncomingID atomic.Uint32

	// conn.mu guards these.
	nextOutgoingID uint32
	nextDeliveryID uint32
	// peerWindow is how many more transfer frames the client takes.
	peerWindow uint32
	unsettled  map[uint32]delivery
	// midway is the link whose delivery is sent in part. The others wait for it,
	// so that a client with a small window never has to hold two halves.
	midway *outbound
}

func (c *conn) begin(peerChannel uint16, theirs *frame.Begin) error {
	switch {
	case c.sessions[peerChannel] != nil:
		return frame.Errorf(frame.IllegalState, "channel %d has a session already", peerChannel)
	case theirs.RemoteChannel.Set:
		return frame.Errorf(frame.IllegalState, "the broker began no session on channel %d", theirs.RemoteChannel.Value)
	}
	channel, ok := c.channels.take(uint32(c.channelMax))
	if !ok {
		return frame.Errorf(frame.ResourceLimitExceeded, "the client's channel-max leaves no channel to answer on")
	}
	s := &session{
		conn: c, channel: uint16(channel), peerChannel: peerChannel,
		links: map[uint32]*link{}, handleMax: theirs.HandleMax,
		peerWindow: theirs.IncomingWindow, unsettled: map[uint32]delivery{},
	}
	s.nextIncomingID.Store(theirs.NextOutgoingID)
	c.sessions[peerChannel] = s
	c.reply(s.channel, &frame.Begin{
		RemoteChannel: frame.Some(peerChannel), IncomingWindow: incomingWindow, OutgoingWindow: outgoingWindow, HandleMax: maxLinks - 1,
	})
	return nil
}

// handle, like every handler of a frame, returns only errors that end the
// connection. A lesser one has ended the session or link by then.
func (s *session) handle(body frame.Body) error {
	if end, ends := body.(*frame.End); ends {
		return s.end(end)
	} else if s.failed { // §2.5.4
		return nil
	}
	switch body := body.(type) {
	case *frame.Transfer:
		return s.transfer(body)
	case *frame.Disposition:
		return s.disposition(body)
	case *frame.Flow:
		return s.flow(body)
	case *frame.Attach:
		return s.attach(body)
	case *frame.Detach:
		return s.detach(body)
	}
	return nil
}

// end answers the client's end, unless that is itself an answer.
func (s *session) end(theirs *frame.End) (err error) {
	if !s.failed {
		err = s.sendEnd(s.conn.leavesOnlyPrefetched(theirs.Error), nil)
	}
	delete(s.conn.sessions, s.peerChannel)
	s.conn.channels.release(uint32(s.channel))
	return err
}

// fail ends the session for the client's mistake.
func (s *session) fail(problem error) error {
	s.failed = true
	return s.sendEnd(false, describe(problem))
}

func (s *session) failUnattached(handle uint32) error {
	return s.fail(frame.Errorf(frame.UnattachedHandle, "no link has handle %d", handle))
}

func (s *session) sendEnd(release bool, problem *frame.Error) error {
	s.stopLinks(release)
	if err := s.conn.conclude(); err != nil {
		return err
	}
	for _, l := range s.links {
		err := l.deleteEndpoints(false)
		if errors.Is(err, core.SpoolUnavailable) {
			return err
		}
		problem = cmp.Or(problem, describe(err))
	}
	s.forgetLinks()
	s.conn.reply(s.channel, &frame.End{Error: problem})
	return nil
}

// stopLinks rolls back first, so that a queue's next consumer gets the messages
// that were consumed before those that were only prefetched.
func (s *session) stopLinks(release bool) {
	s.conn.wire.WithoutProducer(func() {
		for _, l := range s.links {
			if l.in != nil {
				l.stop(release)
			}
		}
		for _, l := range s.links {
			l.stop(release)
		}
	})
}

func (s *session) forgetLinks() {
	s.conn.links -= len(s.links)
	clear(s.links)
}

func (s *session) flow(f *frame.Flow) error {
	c, l := s.conn, s.links[f.Handle.Value]
	if f.Handle.Set && l == nil {
		return s.failUnattached(f.Handle.Value)
	}
	if f.Handle.Set && l.out != nil && f.Properties["txn-id"] != nil { // §4.4.3 allows the refusal
		if err := l.fail(notImplemented("transactional acquisition")); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.peerWindow = remaining(f.IncomingWindow, f.NextIncomingID.Or(0), s.nextOutgoingID)
	c.writerDue = true
	switch {
	case !f.Handle.Set:
		if f.Echo {
			c.reply(s.channel, s.flowState())
		}
	case l.out != nil:
		l.out.flow(f)
	case l.in != nil:
		l.in.flow(f)
	}
	return nil
}

// remaining is what is left of a window or credit that the client granted when
// it had seen the count at seen, now that the count is at sent (§2.5.6, §2.6.7).
func remaining(granted, seen, sent uint32) uint32 { return granted - min(granted, sent-seen) }

// flowState returns a flow for the session alone. The caller holds conn.mu.
func (s *session) flowState() *frame.Flow {
	return &frame.Flow{
		NextIncomingID: frame.Some(s.nextIncomingID.Load()), IncomingWindow: incomingWindow,
		NextOutgoingID: s.nextOutgoingID, OutgoingWindow: outgoingWindow,
	}
}

func (s *session) transfer(t *frame.Transfer) error {
	c := s.conn
	s.nextIncomingID.Add(1)
	if s.windowUsed++; s.windowUsed >= incomingWindow/2 {
		s.windowUsed = 0
		c.mu.Lock()
		c.reply(s.channel, s.flowState())
		c.mu.Unlock()
	}
	switch l := s.links[t.Handle]; {
	case l == nil:
		return s.failUnattached(t.Handle)
	case l.role == frame.Sender:
		return s.fail(frame.Errorf(frame.IllegalState, "a transfer on handle %d, where the client is the receiver", t.Handle))
	case l.in != nil:
		return l.in.transfer(t)
	}
	// The transfer crossed the broker's detach.
	if !t.More && !t.Aborted {
		c.client.CountDiscard(core.Undeliverable)
	}
	return nil
}
