package client_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"sluice"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

func TestMessagesAfterAGapAreSentAgain(t *testing.T) {
	s := begin(t)
	observer, p := s.withQueue(client.EndpointOptions{}), s.proxy(shared)
	c := s.dial(client.Options{KeepAlive: time.Hour, ReconnectFor: -1}, p.url())
	s.enqueue(c, "a")
	var only *link
	p.each(func(l *link) {
		only, l.mute = l, true
		<-l.sent
	})
	dropped, err := c.PublishAsync(s.ctx, s.queued("b"))
	s.ok(err)
	next(s, only.sent)
	p.each(func(l *link) { l.mute = false })
	s.enqueue(c, "c")
	s.ok(dropped.Wait(s.ctx))
	s.holds(observer, s.name, "a b c")
}

// overtaken has the broker hear a reconnection's requests only after those of the
// next one, as when the first connection was slow and was given up.
func (s scene) overtaken(p *proxy, changes states) {
	s.Helper()
	var late []byte
	for range 2 {
		p.each(func(l *link) { late = slices.Clone(l.said) })
		p.cut()
		s.passes(changes, client.Reconnecting, client.Connected)
	}
	conn, err := net.Dial("tcp", shared.Address(sluice.SMF).String())
	s.ok(err)
	defer conn.Close()
	s.ok(errors.Join(conn.SetDeadline(time.Now().Add(patience)), errorOf(conn.Write(late)), conn.(*net.TCPConn).CloseWrite()))
	s.ok(errorOf(io.ReadAll(conn)))
}

func TestPublisherTakesBackAFlowThatALateResumeTook(t *testing.T) {
	s := begin(t)
	p, opts := s.proxy(shared), client.Options{}
	observer, changes := s.withQueue(client.EndpointOptions{}), watch(&opts)
	c := s.dial(opts, p.url())
	s.enqueue(c, "a")
	s.overtaken(p, changes)
	s.enqueue(c, "b c")
	s.holds(observer, s.name, "a b c")
}

func TestSessionRecoversFromALateResume(t *testing.T) {
	s := begin(t)
	p, opts := s.proxy(shared), client.Options{}
	observer, changes := s.withQueue(client.EndpointOptions{}), watch(&opts)
	session := s.session(s.dial(opts, p.url()))
	s.overtaken(p, changes)
	s.enqueue(session, "fenced")
	s.fails(session.Commit(s.ctx), client.ErrRolledBack)
	s.enqueue(session, "a")
	s.ok(session.Commit(s.ctx))
	s.holds(observer, s.name, "a")
}

func TestClientGivesUpWhenItsPasswordIsRefused(t *testing.T) {
	s := begin(t)
	p, refuser := s.proxy(shared), s.listen()
	c := s.dial(client.Options{}, p.url())
	p.change(func() { p.target = refuser.Addr().String() })
	p.cut()
	conn, err := refuser.Accept()
	s.ok(err)
	defer conn.Close()
	s.ok(errorOf(conn.Write(frame.AppendEmpty(nil, frame.ProtocolClientCtrl, frame.Request(1).Answer(frame.Unauthorized)))))
	next(s, c.Done())
	s.fails(c.Err(), client.ErrUnauthorized)
}
