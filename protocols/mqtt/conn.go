package mqtt

import (
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
)

// conn is one client's connection. The reader owns it, except as noted in the
// parts for each direction; what CONNECT sets never changes afterwards.
type conn struct {
	server *Server
	vpn    string
	wire   *wire.Conn
	// relayed says that it comes through another member of the cluster.
	relayed bool

	peer     packet.Peer
	clientID string
	client   *router.Client
	session  *router.Session
	// expires says that CONNECT had a session expiry above zero.
	expires  bool
	farewell router.Farewell
	// writerDue says that the packets read so far have left work for the writer.
	writerDue bool

	in  inbound
	out outbound
}

// Wake implements router.Peer.
func (c *conn) Wake() { c.wire.Wake() }

// Send implements router.Sender.
func (c *conn) Send() { c.wire.Send() }

// Disconnect implements router.Peer.
func (c *conn) Disconnect(reason error) {
	if errors.Is(reason, core.TakenOver) {
		// The client's DISCONNECT may be waiting here, overtaken by its next CONNECT.
		c.wire.InterruptWhenDrained(reason)
	} else {
		c.wire.Interrupt(reason)
	}
}

// errDisconnect ends the conversation at the client's request.
var errDisconnect = errors.New("the client disconnected")

func (c *conn) serve() {
	if err := c.connect(); errors.Is(err, errRelayed) {
		return
	} else if err != nil {
		c.refuse(err)
		return
	}
	var err error
	defer func() { c.end(err) }()
	for err == nil {
		var (
			h    packet.Header
			body []byte
		)
		if h, body, err = c.read(maxPacketBytes); err == nil {
			err = c.handle(h, body)
		}
	}
}

// read returns the next packet, whose body is valid until the next call.
func (c *conn) read(limit int) (packet.Header, []byte, error) {
	for {
		buffered := c.wire.Buffered()
		h, err := packet.ParseHeader(buffered, c.peer.Version)
		need := h.PacketSize()
		switch {
		case err != nil && errors.Is(err, packet.ErrIncomplete):
			need = len(buffered) + 1
		case err != nil:
			return h, nil, err
		case c.session == nil && h.Type != packet.CONNECT: // [MQTT-3.1.0-1]
			return h, nil, violation(packet.ProtocolError, "the first packet is not a CONNECT")
		case need > limit:
			return h, nil, violation(packet.PacketTooLarge, fmt.Sprintf("the packet has %d bytes, and the limit is %d", need, limit))
		case need <= len(buffered):
			c.wire.Discard(need)
			return h, buffered[h.Size:need], nil
		}
		c.flush()
		if err := c.wire.Fill(need); err != nil {
			return h, nil, err
		}
	}
}

// flush passes on the work of a whole batch of packets at once.
func (c *conn) flush() {
	if c.client != nil {
		c.client.Flush()
	}
	if c.writerDue {
		c.writerDue = false
		c.wire.Wake()
	}
}

func (c *conn) reply(appendTo func([]byte) []byte) {
	c.wire.Reply(appendTo)
	c.writerDue = true
}

func (c *conn) handle(h packet.Header, body []byte) error {
	switch h.Type {
	case packet.PUBLISH:
		return c.publish(h, body)
	case packet.PUBACK, packet.PUBREC, packet.PUBREL, packet.PUBCOMP:
		return c.acknowledgement(h, body)
	case packet.SUBSCRIBE:
		return c.subscribe(body)
	case packet.UNSUBSCRIBE:
		return c.unsubscribe(body)
	case packet.PINGREQ:
		c.reply(func(b []byte) []byte { return packet.AppendEmpty(b, packet.PINGRESP) })
		return nil
	case packet.DISCONNECT:
		return c.disconnect(body)
	}
	// A second CONNECT [MQTT-3.1.0-2], AUTH without a method [MQTT-4.12.0-7], or a server's packet.
	return violation(packet.ProtocolError, "unexpected "+h.Type.String())
}

func (c *conn) disconnect(body []byte) error {
	var d packet.Disconnect
	if err := d.Decode(body, c.peer.Version); err != nil {
		return err
	}
	if d.HasSessionExpiry {
		if !c.expires && d.SessionExpirySeconds > 0 { // §3.14.2.2.2
			return violation(packet.ProtocolError, "a session that was to end with the connection cannot be extended")
		}
		c.farewell.ExpirySeconds = &d.SessionExpirySeconds
	}
	c.farewell.DropWill = d.Code == packet.Success // [MQTT-3.14.4-3]
	return errDisconnect
}

// end closes the session, which first answers the publishes in progress, and
// then tells the client why.
func (c *conn) end(cause error) {
	c.wire.SetProducer(nil)
	c.session.Close(c.farewell)
	var last []byte
	if code, tell := codesFor(cause); tell {
		last = (&packet.Disconnect{Code: code.disconnect, Reason: cause.Error()}).Append(nil, c.peer)
	}
	c.logEnd(cause).Msg("MQTT connection closed")
	c.wire.Close(last)
	for range c.wire.Unsent() {
		c.client.CountDiscard(core.ConsumerGone)
	}
}

// logEnd keeps connections that merely come and go out of the usual log.
func (c *conn) logEnd(cause error) *zerolog.Event {
	level := zerolog.DebugLevel
	if code, tell := codesFor(cause); tell && code.disconnect != packet.ServerShuttingDown {
		level = zerolog.InfoLevel
	}
	return c.server.Log.WithLevel(level).Str("vpn", c.vpn).Stringer("remote", c.wire.RemoteAddr()).
		Str("clientId", c.clientID).AnErr("cause", cause)
}
