package smf

import (
	"compress/flate"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// conn is one client's connection. Four kinds of goroutine work on it:
//
//   - The reader handles the client's frames, and owns whatever is not said to
//     be another's.
//   - The producer takes messages for the consumer flows; see consumers.
//   - The router's confirms publishes; see acks.
//   - Other clients' readers deliver direct messages; see direct.
type conn struct {
	server *Server
	wire   *wire.Conn

	vpn, name  string
	client     *router.Client
	subscriber *router.Subscriber

	// frame is the latest that was read, and control its body if it has that kind.
	frame   frame.Frame
	control frame.AssuredCtrl
	// writerDue says that the frames read so far have left work for the writer.
	writerDue bool

	// lastID is that of the latest flow or session.
	lastID     uint32
	publishers map[uint32]*publisher
	sessions   map[uint32]*session

	inbound   inbound
	acks      acks
	consumers consumers
	direct    direct
}

func newConn(server *Server, w *wire.Conn) *conn {
	c := &conn{server: server, wire: w, publishers: map[uint32]*publisher{}, sessions: map[uint32]*session{}}
	c.acks.wire, c.consumers.byID = w, map[uint32]*consumer{}
	return c
}

// Wake implements router.Peer.
func (c *conn) Wake() {
	c.acks.flush()
	c.wire.Wake()
}

// Send implements router.Sender.
func (c *conn) Send() { c.wire.Send() }

// Disconnect implements router.Peer.
func (c *conn) Disconnect(reason error) { c.wire.Interrupt(reason) }

func (c *conn) serve(transport router.Login) {
	err := core.InternalError.Err() // what a panic leaves
	defer func() { c.end(err) }()
	for err = c.login(transport); err == nil; {
		if err = c.read(); !frame.Fatal(err) {
			err = c.handle(err)
		}
	}
}

// read decodes the next frame, which is valid until the next call. An error that
// is not frame.Fatal is about an item that the broker does not know.
func (c *conn) read() error {
	b, err := c.peek(frame.FixedBytes)
	if err != nil {
		return err
	}
	protocol, limit := frame.ProtocolOf(b), maxControlBytes
	if c.client == nil {
		limit = maxLoginBytes
	} else if protocol == frame.ProtocolTrMsg {
		limit = maxMessageBytes
	}
	size, err := frame.Size(b, limit)
	if err != nil {
		c.frame = frame.Frame{Protocol: protocol}
		return err
	}
	if b, err = c.peek(size); err != nil {
		return err
	}
	c.wire.Discard(size)
	return c.frame.Decode(b)
}

// peek returns the next n bytes of input.
func (c *conn) peek(n int) ([]byte, error) {
	if len(c.wire.Buffered()) < n {
		c.flush()
		err := c.wire.Fill(n)
		if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt && c.subscriber != nil {
			c.frame = frame.Frame{Protocol: frame.ProtocolClientCtrl} // the fault is no request's
			return nil, fmt.Errorf("%w: %w", frame.ErrMalformed, err)
		} else if err != nil {
			return nil, err
		}
	}
	return c.wire.Buffered()[:n], nil
}

// flush passes on the work of a whole batch of frames at once.
func (c *conn) flush() {
	if c.client != nil {
		c.client.Flush()
	}
	if c.writerDue {
		c.writerDue = false
		c.Wake()
	}
}

// conclude waits until every publish so far has its answer in the output.
func (c *conn) conclude() {
	c.client.Drain()
	c.acks.flush()
}

func (c *conn) reply(appendTo func([]byte) []byte) {
	c.wire.Reply(appendTo)
	c.writerDue = true
}

func (c *conn) newID() uint32 {
	for {
		c.lastID++
		if id := c.lastID; id != 0 && id != frame.RollbackOnlyFlow && c.publishers[id] == nil && c.sessions[id] == nil && c.consumers.find(id) == nil {
			return id
		}
	}
}

// handle acts on the frame that was read, whose header gave that error. Its own
// error ends the connection.
func (c *conn) handle(unknown error) error {
	switch c.frame.Protocol {
	case frame.ProtocolTrMsg:
		return c.publish(unknown)
	case frame.ProtocolAssuredCtrl, frame.ProtocolPassThrough:
		return c.ifUnderstood(unknown, c.control.Decode(c.frame.Body), c.assured)
	case frame.ProtocolSMP:
		var request frame.SMP
		return c.ifUnderstood(unknown, request.Decode(c.frame.Body), func() error { return c.subscribe(&request) })
	case frame.ProtocolClientCtrl:
		var request frame.ClientCtrl
		return c.ifUnderstood(unknown, request.Decode(c.frame.Body), func() error { return c.update(&request) })
	}
	return c.ifUnderstood(unknown, nil, func() error { // only a KeepAlive is
		c.reply(frame.AppendKeepAlive)
		return nil
	})
}

// ifUnderstood calls act unless decoding the frame's header or body gave an error.
func (c *conn) ifUnderstood(header, body error, act func() error) error {
	switch {
	case frame.Fatal(body):
		return body
	case errors.Is(header, frame.ErrRefuse) || errors.Is(body, frame.ErrRefuse):
		return c.refuse(errUnknownItem, nil)
	case header == nil && body == nil && c.frame.Response.Code == 0: // the broker asks nothing, so awaits no response
		return act()
	}
	return nil
}

func (c *conn) assured() error {
	request := &c.control
	if request.Type == frame.ClientAck {
		return c.acknowledge(request)
	}
	c.flush() // any of these may wait for the disk
	switch request.Type {
	case frame.OpenFlow:
		return c.openFlow(request)
	case frame.CloseFlow:
		return c.closeFlow(request)
	case frame.Bind:
		return c.bind(request)
	case frame.Unbind:
		return c.unbind(request)
	case frame.Create, frame.Delete, frame.UnsubscribeEndpoint:
		return c.provision(request)
	case frame.TransactionCtrl:
		return c.transact(request)
	}
	return c.refuse(notImplemented("this type of AssuredCtrl message"), nil)
}

// end answers the publishes in progress, returns what the client holds, and then
// tells it why the connection closes.
func (c *conn) end(cause error) {
	c.wire.SetProducer(nil)
	if c.client != nil {
		c.client.Close()
		c.acks.flush()
	}
	// Connections that merely come and go stay out of the usual log.
	level, last := zerolog.DebugLevel, c.farewell(cause)
	if last != nil && !errors.Is(cause, core.ShuttingDown) {
		level = zerolog.InfoLevel
	}
	c.server.Log.WithLevel(level).Str("vpn", c.vpn).Stringer("remote", c.wire.RemoteAddr()).
		Str("clientName", c.name).AnErr("cause", cause).Msg("SMF connection closed")
	c.wire.Close(last)
	for range c.wire.Unsent() {
		c.client.CountDiscard(core.ConsumerGone)
	}
}
