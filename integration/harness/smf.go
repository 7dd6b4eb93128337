package harness

import (
	"bufio"
	"io"
	"net"
	"testing"
	"time"

	"sluice/core"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

// SMFPeer speaks SMF frame by frame, for tests that must choose each one. One
// goroutine may ReadFrame while another sends.
type SMFPeer struct {
	net.Conn
	t   testing.TB
	in  *bufio.Reader
	tag uint32
	// early has the frames that came before a response.
	early []*SMFFrame
}

// SMFFrame is a frame from the broker, with its body if that is AssuredCtrl.
type SMFFrame struct {
	frame.Frame
	Control frame.AssuredCtrl
}

// Err returns the frame's error response, or nil.
func (f *SMFFrame) Err() error {
	if !f.Response.Failed() {
		return nil
	}
	return &client.Error{Code: int(f.Response.Code), Text: f.Response.Text, Detail: f.Detail}
}

// NewSMFPeer takes over a connection, which ends with the test.
func NewSMFPeer(t testing.TB, conn net.Conn) *SMFPeer {
	t.Cleanup(func() { _ = conn.Close() })
	Check(t, conn.SetDeadline(time.Now().Add(2*Patience)))
	return &SMFPeer{Conn: conn, t: t, in: bufio.NewReader(conn)}
}

// Send writes bytes.
func (p *SMFPeer) Send(b []byte) {
	p.t.Helper()
	_, err := p.Write(b)
	Check(p.t, err)
}

// ReadFrame returns the next frame, or why there is none.
func (p *SMFPeer) ReadFrame() (f *SMFFrame, _ error) {
	if len(p.early) == 0 {
		return p.read()
	}
	f, p.early = p.early[0], p.early[1:]
	return f, nil
}

func (p *SMFPeer) read() (*SMFFrame, error) {
	fixed, err := p.in.Peek(frame.FixedBytes)
	if err != nil {
		return nil, err
	}
	size, err := frame.Size(fixed, core.MaxDirectMessageBytes)
	if err != nil {
		return nil, err
	}
	whole, f := make([]byte, size), new(SMFFrame)
	if _, err := io.ReadFull(p.in, whole); err != nil {
		return nil, err
	} else if err := f.Decode(whole); frame.Fatal(err) {
		return nil, err
	}
	if f.Protocol == frame.ProtocolAssuredCtrl || f.Protocol == frame.ProtocolPassThrough {
		return f, f.Control.Decode(f.Body)
	}
	return f, nil
}

// Next returns the next frame, which must come.
func (p *SMFPeer) Next() *SMFFrame {
	p.t.Helper()
	f, err := p.ReadFrame()
	Check(p.t, err)
	return f
}

// await returns the first new frame that fits, and keeps those before it for ReadFrame.
func (p *SMFPeer) await(fits func(*SMFFrame) bool) *SMFFrame {
	p.t.Helper()
	for {
		f, err := p.read()
		if Check(p.t, err); fits(f) {
			return f
		}
		p.early = append(p.early, f)
	}
}

// Request sends the frame that is made for a new envelope, and returns its response.
func (p *SMFPeer) Request(encode func(frame.Envelope) ([]byte, error)) *SMFFrame {
	p.t.Helper()
	p.tag++
	b, err := encode(frame.Request(p.tag))
	Check(p.t, err)
	p.Send(b)
	return p.await(func(f *SMFFrame) bool { return f.Tag == frame.Some(p.tag) })
}

// Login returns the response to a login without a password.
func (p *SMFPeer) Login(login frame.ClientCtrl, username string) *SMFFrame {
	p.t.Helper()
	return p.Request(func(e frame.Envelope) ([]byte, error) {
		return login.AppendLogin(nil, e, frame.Credentials{Username: username})
	})
}

// Ask returns the response to an AssuredCtrl request.
func (p *SMFPeer) Ask(request frame.AssuredCtrl) *SMFFrame {
	p.t.Helper()
	return p.Request(func(e frame.Envelope) ([]byte, error) { return request.Append(nil, e), nil })
}

// Must is Ask for a request that has to succeed.
func (p *SMFPeer) Must(request frame.AssuredCtrl) *frame.AssuredCtrl {
	p.t.Helper()
	response := p.Ask(request)
	Check(p.t, response.Err())
	return &response.Control
}

// Ack sends a consumer's ClientAck.
func (p *SMFPeer) Ack(ack frame.AssuredCtrl) {
	p.t.Helper()
	ack.Type = frame.ClientAck
	p.Send(ack.Append(nil, frame.Envelope{}))
}

// Settled waits until the broker has acted on all that was sent, and takes the
// frames that had come by then.
func (p *SMFPeer) Settled() (before []*SMFFrame) {
	p.t.Helper()
	p.Send(frame.AppendKeepAlive(nil))
	p.await(func(f *SMFFrame) bool { return f.Protocol == frame.ProtocolKeepAlive })
	before, p.early = p.early, nil
	return before
}
