package amqp_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/nats-io/nuid"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

var (
	accepted = frame.State{Code: amqptype.Accepted}
	released = frame.State{Code: amqptype.Released}
)

// peer is a client that says exactly what a test tells it to, on channel 0
// unless the test changes that.
type peer struct {
	t       testing.TB
	socket  net.Conn
	in      *bufio.Reader
	channel uint16
	// maxFrameBytes is enforced on what the broker sends.
	maxFrameBytes int
	// window is what flows announce, and transfers how many frames have come.
	window, transfers uint32
	nextOutgoingID    uint32
	nextDeliveryID    uint32
}

// dial connects and says nothing.
func dial(t testing.TB, b *harness.Broker) *peer {
	t.Helper()
	socket, err := net.Dial("tcp", b.AMQP)
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &peer{t: t, socket: socket, in: bufio.NewReader(socket), maxFrameBytes: math.MaxInt32, window: math.MaxInt32}
}

func usualOpen() *frame.Open {
	return &frame.Open{ContainerID: nuid.Next(), MaxFrameSize: math.MaxInt32, ChannelMax: math.MaxUint16}
}

// open connects without SASL and begins a session.
func open(t testing.TB, b *harness.Broker) *peer {
	t.Helper()
	p := dial(t, b)
	p.open(usualOpen())
	p.begin()
	return p
}

func (p *peer) open(ours *frame.Open) *frame.Open {
	p.t.Helper()
	p.maxFrameBytes = int(ours.MaxFrameSize)
	p.write(ours.Append([]byte(frame.AMQPHeader), 0))
	p.expectHeader(frame.AMQPHeader)
	return expect[*frame.Open](p)
}

func (p *peer) begin() *frame.Begin {
	p.t.Helper()
	p.transfers = 0
	p.send(&frame.Begin{NextOutgoingID: p.nextOutgoingID, IncomingWindow: p.window, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint32})
	return expect[*frame.Begin](p)
}

func (p *peer) write(b []byte) {
	p.t.Helper()
	harness.Check(p.t, p.socket.SetWriteDeadline(time.Now().Add(harness.Patience)))
	_, err := p.socket.Write(b)
	harness.Check(p.t, err)
}

// send writes frames all at once.
func (p *peer) send(bodies ...frame.Body) {
	p.t.Helper()
	var b []byte
	for _, body := range bodies {
		if _, ok := body.(*frame.Transfer); ok {
			p.nextOutgoingID++
		}
		b = body.Append(b, p.channel)
	}
	p.write(b)
}

func (p *peer) readFull(b []byte) error {
	if err := p.socket.SetReadDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	_, err := io.ReadFull(p.in, b)
	return err
}

func (p *peer) expectHeader(want string) {
	p.t.Helper()
	got := make([]byte, frame.HeaderBytes)
	harness.Check(p.t, p.readFull(got))
	equal(p.t, "the protocol header", string(got), want)
}

// next returns the next frame's body, which is nil for a heartbeat.
func (p *peer) next() frame.Body {
	p.t.Helper()
	b := make([]byte, frame.HeaderBytes)
	harness.Check(p.t, p.readFull(b))
	h, err := frame.ParseHeader(b, p.maxFrameBytes)
	harness.Check(p.t, err)
	b = append(b, make([]byte, h.Size-len(b))...)
	harness.Check(p.t, p.readFull(b[frame.HeaderBytes:]))
	body, err := new(frame.Decoder).Decode(h, b)
	harness.Check(p.t, err)
	if _, ok := body.(*frame.Transfer); ok {
		p.transfers++
	}
	return body
}

// expect returns the next frame, which must be a T.
func expect[T frame.Body](p *peer) T {
	p.t.Helper()
	body := p.next()
	wanted, ok := body.(T)
	if !ok {
		p.t.Fatalf("got %T %.300v, want %T", body, body, wanted)
	}
	return wanted
}

// skipTo returns the next T, whatever comes before it.
func skipTo[T frame.Body](p *peer) T {
	p.t.Helper()
	for {
		if wanted, ok := p.next().(T); ok {
			return wanted
		}
	}
}

func (p *peer) wantError(got *frame.Error, want frame.Condition) {
	p.t.Helper()
	if got == nil || got.Condition != want || got.Description == "" {
		p.t.Fatalf("the error is %v, want %s with a description", got, want)
	}
}

func (p *peer) expectEOF() {
	p.t.Helper()
	if err := p.readFull(make([]byte, 1)); !errors.Is(err, io.EOF) {
		p.t.Fatalf("the connection did not end cleanly: %v", err)
	}
}

// vanish ends the connection with no close, and returns once the broker has noticed.
func (p *peer) vanish() {
	p.t.Helper()
	harness.Check(p.t, p.socket.(*net.TCPConn).CloseWrite())
	p.expectEOF()
}

func (p *peer) expectClose(want frame.Condition) {
	p.t.Helper()
	p.wantError(expect[*frame.Close](p).Error, want)
	p.expectEOF()
}

func at(address string) frame.Terminus { return frame.Terminus{Address: address} }

func sending(handle uint32, address string) *frame.Attach {
	return &frame.Attach{
		Name: fmt.Sprint("to ", address, handle), Handle: handle, Role: frame.Sender, SenderSettleMode: frame.Mixed,
		Source: &frame.Source{}, Target: &frame.Target{Terminus: at(address)},
	}
}

func receiving(handle uint32, address string) *frame.Attach {
	return &frame.Attach{
		Name: fmt.Sprint("from ", address, handle), Handle: handle, Role: frame.Receiver,
		Source: &frame.Source{Terminus: at(address)}, Target: &frame.Target{},
	}
}

// attach expects success, and for a sender returns the flow with its credit.
func (p *peer) attach(a *frame.Attach) *frame.Flow {
	p.t.Helper()
	p.send(a)
	if answer := expect[*frame.Attach](p); answer.Source == nil || answer.Target == nil {
		p.t.Fatalf("the link was refused: %v", expect[*frame.Detach](p).Error)
	}
	if a.Role == frame.Sender {
		return expect[*frame.Flow](p)
	}
	return nil
}

func (p *peer) sessionFlow() *frame.Flow {
	return &frame.Flow{
		NextIncomingID: frame.Some(p.transfers), IncomingWindow: p.window, NextOutgoingID: p.nextOutgoingID, OutgoingWindow: math.MaxInt32,
	}
}

func (p *peer) credit(handle, deliveryCount, credit uint32) *frame.Flow {
	f := p.sessionFlow()
	f.Handle, f.DeliveryCount, f.LinkCredit = frame.Some(handle), frame.Some(deliveryCount), frame.Some(credit)
	return f
}

func drain(f *frame.Flow) *frame.Flow { f.Drain = true; return f }
func echo(f *frame.Flow) *frame.Flow  { f.Echo = true; return f }

func (p *peer) expectLinkState(deliveryCount, credit uint32) *frame.Flow {
	p.t.Helper()
	f := expect[*frame.Flow](p)
	equal(p.t, "delivery-count", f.DeliveryCount, frame.Some(deliveryCount))
	equal(p.t, "link-credit", f.LinkCredit, frame.Some(credit))
	return f
}

// expectAlive shows that the session lives, and that nothing came before the answer.
func (p *peer) expectAlive() {
	p.t.Helper()
	p.send(echo(p.sessionFlow()))
	f := expect[*frame.Flow](p)
	equal(p.t, "next-incoming-id", f.NextIncomingID, frame.Some(p.nextOutgoingID))
	equal(p.t, "next-outgoing-id", f.NextOutgoingID, p.transfers)
}

func encode(t testing.TB, m *amqp.Message) []byte {
	t.Helper()
	b, err := m.MarshalBinary()
	harness.Check(t, err)
	return b
}

func bodyOf(t testing.TB, sections []byte) string {
	t.Helper()
	var m amqp.Message
	harness.Check(t, m.UnmarshalBinary(sections))
	return string(m.GetData())
}

// delivery returns the first transfer of the next delivery.
func (p *peer) delivery(handle uint32, payload []byte) *frame.Transfer {
	p.nextDeliveryID++
	return &frame.Transfer{Handle: handle, DeliveryID: frame.Some(p.nextDeliveryID - 1), DeliveryTag: []byte("tag"), Payload: payload}
}

func (p *peer) message(handle uint32, body string) *frame.Transfer {
	return p.delivery(handle, encode(p.t, durable(body)))
}

// expectMessages reads deliveries of one frame each.
func (p *peer) expectMessages(bodies ...string) {
	p.t.Helper()
	for _, body := range bodies {
		equal(p.t, "the body", bodyOf(p.t, expect[*frame.Transfer](p).Payload), body)
	}
}

// expectAccepted reads the dispositions of n deliveries, in order from first.
func (p *peer) expectAccepted(first uint32, n int) {
	p.t.Helper()
	for end := first + uint32(n); first != end; {
		d := skipTo[*frame.Disposition](p)
		equal(p.t, "the disposition", *d, frame.Disposition{Role: frame.Receiver, First: first, Last: d.Last, Settled: true, State: accepted})
		if d.Last < d.First {
			p.t.Fatalf("the range from %d to %d wraps", d.First, d.Last)
		}
		first = d.Last + 1
	}
}

func settle(first, last uint32, state frame.State) *frame.Disposition {
	return &frame.Disposition{Role: frame.Receiver, First: first, Last: last, Settled: true, State: state}
}

// closeLink returns once the broker has answered, so its settlements are durable.
func (p *peer) closeLink(handle uint32) {
	p.t.Helper()
	p.send(&frame.Detach{Handle: handle, Closed: true})
	d := expect[*frame.Detach](p)
	equal(p.t, "the answer to a detach", *d, frame.Detach{Handle: d.Handle, Closed: true})
}
