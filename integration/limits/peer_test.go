package limits_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nuid"

	"sluice/integration/harness"
	amqpframe "sluice/protocols/amqp/frame"
	"sluice/protocols/mqtt/packet"
	smfframe "sluice/protocols/smf/frame"
)

// closed is the answer of a broker that hangs up without one.
const closed = "closed"

// peer is a client that sends exactly what a test tells it to, and reads only when told.
type peer struct {
	t        *testing.T
	protocol protocol
	vpn      string
	socket   net.Conn
	in       *bufio.Reader
	links    uint32
}

// narrow gives a socket a real network's small segments and a small window. The
// system would otherwise hold megabytes for each peer that does not read.
func narrow(_, _ string, c syscall.RawConn) (err error) {
	return errors.Join(c.Control(func(fd uintptr) {
		err = errors.Join(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 32*kib))
	}), err)
}

func (v *tenant) dial(t *testing.T, p protocol) *peer {
	t.Helper()
	socket, err := (&net.Dialer{Control: narrow}).Dial("tcp", v.addresses[p])
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &peer{t: t, protocol: p, vpn: v.name, socket: socket, in: bufio.NewReader(socket)}
}

// connect returns a peer that has logged in, unless its protocol does so with each request.
func (v *tenant) connect(t *testing.T, p protocol) *peer {
	t.Helper()
	c := v.dial(t, p)
	if p != rest {
		expect(t, "logging in", c.login(), "")
	}
	return c
}

func (c *peer) close() { _ = c.socket.Close() }

// write reports whether the broker took it all.
func (c *peer) write(b []byte) bool {
	_ = c.socket.SetWriteDeadline(time.Now().Add(harness.Patience))
	_, err := c.socket.Write(b)
	return err == nil
}

func (c *peer) must(b []byte, err error) []byte {
	harness.Check(c.t, err)
	return b
}

func (c *peer) login() string {
	switch c.protocol {
	case mqtt:
		return c.mqttLogin(nuid.Next(), 0)
	case amqp:
		open := amqpframe.Open{ContainerID: nuid.Next(), MaxFrameSize: math.MaxInt32, ChannelMax: math.MaxUint16}
		c.write(amqpBegin.Append(open.Append([]byte(amqpframe.AMQPHeader), 0), 0))
	case smf:
		c.write(c.must((&smfframe.ClientCtrl{Type: smfframe.Login, VPN: c.vpn}).AppendLogin(nil, smfframe.Request(1), smfframe.Credentials{})))
	case rest:
		c.write(c.begin(0))
	}
	return c.answer()
}

var amqpBegin = &amqpframe.Begin{IncomingWindow: math.MaxInt32, OutgoingWindow: math.MaxInt32, HandleMax: math.MaxUint32}

func (c *peer) mqttLogin(clientID string, expirySeconds uint32) string {
	c.write(c.must((&packet.Connect{
		Peer: packet.Peer{Version: packet.V5}, ClientID: clientID, SessionExpirySeconds: expirySeconds, ReceiveMaximum: 1000,
	}).Append(nil)))
	return c.answer()
}

// subscribe starts direct messages from a topic or, with guaranteed, those. SMF
// then binds to the queue of that name.
func (c *peer) subscribe(topic string, guaranteed bool) string {
	switch {
	case c.protocol == mqtt:
		wanted := packet.Subscription{Filter: topic}
		if guaranteed {
			wanted.QoS = 1
		}
		c.write(c.must(packet.AppendSubscribe(nil, packet.V5, 1, 0, wanted)))
	case c.protocol == amqp:
		attach := amqpframe.Attach{Name: nuid.Next(), Handle: c.links, Role: amqpframe.Receiver, Source: &amqpframe.Source{}, Target: &amqpframe.Target{}}
		if attach.Source.Address = "topic://" + topic; !guaranteed {
			attach.SenderSettleMode = amqpframe.Settled
		}
		credit := amqpframe.Flow{IncomingWindow: math.MaxInt32, Handle: amqpframe.Some(c.links), LinkCredit: amqpframe.Some[uint32](1 << 20)}
		c.write(credit.Append(attach.Append(nil, 0), 0))
		c.links++
	case guaranteed:
		bind := smfframe.AssuredCtrl{Type: smfframe.Bind, FlowType: smfframe.Consumer, Durability: smfframe.Durable, QueueName: topic}
		c.write(bind.Append(nil, smfframe.Request(1)))
	default:
		request := smfframe.SMP{Flags: smfframe.SMPTopic | smfframe.SMPResponseRequired, Subscription: topic}
		c.write(c.must(request.Append(nil, smfframe.Request(1))))
	}
	return c.answer()
}

// claim returns the start of a frame that says it has that many bytes.
func (c *peer) claim(bytes int) []byte {
	switch c.protocol {
	case mqtt:
		return binary.AppendUvarint([]byte{byte(packet.PUBLISH) << 4}, uint64(bytes))
	case amqp:
		return append(binary.BigEndian.AppendUint32(nil, uint32(bytes)), 2, 0, 0, 0)
	case smf:
		return binary.BigEndian.AppendUint32([]byte{3, byte(smfframe.ProtocolTrMsg), 0, 1, 0, 0, 0, smfframe.FixedBytes}, uint32(bytes))
	}
	return c.begin(bytes)
}

// claimLogin is claim for a connection's first frame.
func (c *peer) claimLogin(bytes int) []byte {
	b := c.claim(bytes)
	switch c.protocol {
	case mqtt:
		b[0] = byte(packet.CONNECT) << 4
	case amqp:
		b = append([]byte(amqpframe.AMQPHeader), b...)
	case smf:
		b[1] = byte(smfframe.ProtocolClientCtrl)
	}
	return b
}

func (*peer) begin(bodyBytes int) []byte {
	return fmt.Appendf(nil, "POST /TOPIC/t HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", bodyBytes)
}

var filler = make([]byte, 128*kib)

// sendPart sends the first bytes of a message of 29 MB, or as many as the broker takes.
func (c *peer) sendPart(bytes int) {
	first, piece := c.claim(29_000_000), filler
	if c.protocol == amqp {
		attach := amqpframe.Attach{Name: nuid.Next(), Source: &amqpframe.Source{}, Target: &amqpframe.Target{}}
		attach.Target.Address = "topic://t"
		c.write(attach.Append(nil, 0))
		expect(c.t, "attaching", c.answer(), "")
		first, piece = nil, (&amqpframe.Transfer{DeliveryID: amqpframe.Some[uint32](0), DeliveryTag: []byte{0}, More: true, Payload: filler}).Append(nil, 0)
	}
	for taken := c.write(first); taken && bytes > 0; bytes -= len(filler) {
		taken = c.write(piece)
	}
}

// answer returns the broker's next word on a request or on the connection, which is
// empty for success. It passes over messages.
func (c *peer) answer() string { return c.answerWithin(harness.Patience) }

func (c *peer) answerWithin(patience time.Duration) string {
	c.t.Helper()
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	next := map[protocol]func() (string, bool, error){mqtt: c.nextMQTT, amqp: c.nextAMQP, smf: c.nextSMF, rest: c.nextREST}[c.protocol]
	for {
		switch answer, isAnswer, err := next(); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.t.Fatal("no answer came")
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
			return closed
		case err != nil:
			c.t.Fatal(err)
		case isAnswer:
			return answer
		}
	}
}

func (c *peer) read(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := io.ReadFull(c.in, b)
	return b, err
}

func (c *peer) nextMQTT() (_ string, isAnswer bool, _ error) {
	first, err := c.in.ReadByte()
	if err != nil {
		return "", false, err
	}
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return "", false, err
	}
	body, err := c.read(int(size))
	kind := packet.Type(first >> 4)
	at, isAnswer := map[packet.Type]int{packet.CONNACK: 1, packet.PUBACK: 2, packet.SUBACK: len(body) - 1, packet.DISCONNECT: 0}[kind]
	if !isAnswer || at >= len(body) || !packet.Code(body[at]).Failed() {
		return "", isAnswer, err
	}
	return fmt.Sprintf("%v 0x%02X %q", kind, body[at], body), true, err
}

func (c *peer) nextAMQP() (_ string, isAnswer bool, _ error) {
	head, err := c.read(amqpframe.HeaderBytes)
	if err != nil || string(head) == amqpframe.AMQPHeader {
		return "", false, err
	}
	h, err := amqpframe.ParseHeader(head, math.MaxInt32)
	if err != nil {
		return "", false, err
	}
	tail, err := c.read(h.Size - len(head))
	if err != nil {
		return "", false, err
	}
	body, err := new(amqpframe.Decoder).Decode(h, append(head, tail...))
	switch body := body.(type) {
	case *amqpframe.Begin:
		return "", true, err
	case *amqpframe.Attach: // a detach follows one that is refused
		return "", body.Source != nil && body.Target != nil, err
	case *amqpframe.Detach:
		return fmt.Sprint("detach ", body.Error), true, err
	case *amqpframe.SASLOutcome:
		return fmt.Sprint("outcome ", body.Code), true, err
	case *amqpframe.Close:
		return fmt.Sprint("close ", body.Error), true, err
	}
	return "", false, err
}

func (c *peer) nextSMF() (_ string, isAnswer bool, _ error) {
	head, err := c.in.Peek(smfframe.FixedBytes)
	if err != nil {
		return "", false, err
	}
	size, _ := smfframe.Size(head, math.MaxInt32)
	b, err := c.read(size)
	var f smfframe.Frame
	if err == nil {
		err = f.Decode(b)
	}
	if f.Response.Code <= 200 {
		return "", f.Response.Code != 0, err
	}
	return fmt.Sprint(f.Response, " ", f.Detail), true, err
}

func (c *peer) nextREST() (_ string, isAnswer bool, _ error) {
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return "", false, err
	}
	defer response.Body.Close()
	return restAnswer(response), true, nil
}

func restAnswer(response *http.Response) string {
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusOK {
		return ""
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}
