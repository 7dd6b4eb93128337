// Package smf_test checks the real binary against docs/smf.md, frame by frame and
// through the Go client.
package smf_test

import (
	"cmp"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

func TestMain(m *testing.M) { harness.Main(m) }

const profilePath = harness.DefaultVPN + "/clientProfiles/default"

// A scene is a test and its broker.
type scene struct {
	*testing.T
	broker *harness.Broker
	ctx    context.Context
}

func begin(t *testing.T) scene {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	return scene{t, harness.Start(t), ctx}
}

// run has a subtest share the broker.
func (s scene) run(name string, test func(scene)) {
	s.Run(name, func(t *testing.T) { test(scene{t, s.broker, s.ctx}) })
}

func (s scene) ok(err error) {
	s.Helper()
	harness.Check(s, err)
}

func expect[T comparable](s scene, what string, got, want T) {
	s.Helper()
	if got != want {
		s.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (s scene) client(opts client.Options, address string) *client.Client {
	s.Helper()
	c, err := client.Dial(s.ctx, opts, "smf://"+address)
	s.ok(err)
	s.Cleanup(func() { _ = c.Close(s.ctx) })
	return c
}

// A peer is one connection, and how to check what comes on it.
type peer struct {
	*harness.SMFPeer
	s       scene
	welcome frame.ClientCtrl
}

func (s scene) socket(address string) net.Conn {
	s.Helper()
	conn, err := net.Dial("tcp", address)
	s.ok(err)
	return conn
}

func (s scene) over(conn net.Conn) *peer { return &peer{SMFPeer: harness.NewSMFPeer(s, conn), s: s} }

func (s scene) tcp() *peer { return s.over(s.socket(s.broker.SMF)) }

func (s scene) compressed() *peer {
	conn := s.socket(s.broker.SMFCompressed)
	to, err := flate.NewWriter(conn, flate.BestSpeed)
	s.ok(err)
	return s.over(&deflated{conn, flate.NewReader(conn), to})
}

type deflated struct {
	net.Conn
	from io.Reader
	to   *flate.Writer
}

func (d *deflated) Read(p []byte) (int, error) { return d.from.Read(p) }

func (d *deflated) Write(p []byte) (int, error) {
	n, err := d.to.Write(p)
	return n, cmp.Or(err, d.to.Flush())
}

func (s scene) dialWebSocket(subprotocols ...string) *websocket.Conn {
	s.Helper()
	options := &websocket.DialOptions{Subprotocols: subprotocols, HTTPClient: &http.Client{Transport: &http.Transport{}}}
	ws, _, err := websocket.Dial(s.ctx, "ws://"+s.broker.SMFWebSocket+"/any/path", options) //nolint:bodyclose // Dial owns the body.
	s.ok(err)
	return ws
}

func (s scene) webSocket() *peer {
	return s.over(websocket.NetConn(s.ctx, s.dialWebSocket(), websocket.MessageBinary))
}

var transports = map[string]func(scene) *peer{"TCP": scene.tcp, "compressed": scene.compressed, "WebSocket": scene.webSocket}

func (p *peer) as(login frame.ClientCtrl, username string) *peer {
	p.s.Helper()
	response := p.Login(login, username)
	p.s.ok(cmp.Or(response.Err(), p.welcome.Decode(response.Body)))
	return p
}

func (p *peer) loggedIn() *peer {
	p.s.Helper()
	return p.as(frame.ClientCtrl{}, "")
}

func (s scene) connect() *peer {
	s.Helper()
	return s.tcp().loggedIn()
}

func (p *peer) smp(request frame.SMP) frame.Response {
	p.s.Helper()
	request.Flags |= frame.SMPTopic | frame.SMPResponseRequired
	return p.Request(func(e frame.Envelope) ([]byte, error) { return request.Append(nil, e) }).Response
}

func (p *peer) subscribe(filter string) *peer {
	p.s.Helper()
	expect(p.s, "subscribing to "+filter, p.smp(frame.SMP{Subscription: filter}), frame.OK)
	return p
}

func (p *peer) refused(request frame.AssuredCtrl, want frame.Response) {
	p.s.Helper()
	expect(p.s, "the response", p.Ask(request).Response, want)
}

func direct(topic, body string) []byte {
	return (&frame.TrMsg{TopicString: topic}).Append(nil, []byte(body))
}

// describe puts a frame from the broker in a few words.
func describe(f *harness.SMFFrame) (words string) {
	switch c := &f.Control; {
	case f.Protocol == frame.ProtocolTrMsg && f.Response.Failed():
		words = "refusal of " + string(f.Message.Topic)
	case f.Protocol == frame.ProtocolTrMsg && f.Message.Redelivered:
		words = fmt.Sprintf("%s again after %d", f.Body, f.Message.RedeliveryCount.Value)
	case f.Protocol == frame.ProtocolTrMsg:
		words = string(f.Body)
	case f.Protocol == frame.ProtocolClientCtrl:
		words = "goodbye"
	case c.RetransmitRequest:
		words = fmt.Sprint("resend after ", c.LastMsgIDAcked.Value)
	case c.Type == frame.ClientAck:
		words = fmt.Sprint("ack ", c.LastMsgIDAcked.Value)
	case c.Type == frame.FlowChangeUpdate:
		words = fmt.Sprint("active ", c.ActiveFlow.Value)
	case c.Type == frame.CloseFlow || c.Type == frame.Unbind:
		words = "end"
	}
	if f.Response.Failed() {
		words += ": " + f.Response.Text
	}
	return words
}

// hears checks the next frames, as describe puts them.
func (p *peer) hears(want ...string) {
	p.s.Helper()
	for _, words := range want {
		expect(p.s, "the next frame", describe(p.Next()), words)
	}
}

// hearsOnly is hears, with nothing more by the time that the broker has acted on all that was sent.
func (p *peer) hearsOnly(want ...string) {
	p.s.Helper()
	p.hears(want...)
	for _, f := range p.Settled() {
		p.s.Fatalf("then came %q", describe(f))
	}
}

func (p *peer) isClosed() {
	p.s.Helper()
	if f, err := p.ReadFrame(); err == nil {
		p.s.Fatalf("got %q in place of the connection's end", describe(f))
	} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) { // as a DEFLATE stream ends
		p.s.Fatal(err)
	}
}

// holds checks all of a queue's messages.
func (s scene) holds(queue, bodies string) {
	s.Helper()
	want := strings.Fields(bodies)
	p := s.connect()
	bound := p.Must(frame.AssuredCtrl{Type: frame.Bind, QueueName: queue, FlowType: frame.Browser})
	expect(s, "the messages in "+queue, int(bound.MessagesSpooled.Value), len(want))
	for _, body := range want {
		expect(s, "the next message in "+queue, string(p.Next().Body), body)
	}
	s.ok(p.Close())
}
