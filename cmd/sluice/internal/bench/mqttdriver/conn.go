package mqttdriver

import (
	"context"
	"errors"
	"fmt"
	"math"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/mqtt/packet"
)

// conn is a connection to the broker.
type conn struct {
	*link.Conn
	// header is that of the packet that was measured last.
	header packet.Header
}

// dial connects and logs in, then calls setUp if it is not nil.
func (d *Driver) dial(ctx context.Context, w bench.Workload, clientID string, clean bool, setUp func(*conn) error) (*conn, error) {
	c := new(conn)
	return c, link.Dial(ctx, d.options, w, c.measure, func(socket *link.Conn) error {
		c.Conn = socket
		if err := c.logIn(d.options, clientID, clean); err != nil || setUp == nil {
			return err
		}
		return setUp(c)
	})
}

func (c *conn) logIn(options link.Options, clientID string, clean bool) (err error) {
	connect := packet.Connect{
		Peer:       packet.Peer{Version: version},
		CleanStart: clean,
		ClientID:   clientID,
		// No pings are sent, and some brokers refuse to turn keep-alive off.
		KeepAliveSeconds: math.MaxUint16,
		HasUsername:      options.Username != "",
		Username:         options.Username,
	}
	if options.Password != "" {
		connect.Password = []byte(options.Password)
	}
	if c.Out, err = connect.Append(c.Out); err != nil {
		return err
	}
	_, body, err := c.request(packet.CONNACK)
	if err != nil {
		return err
	}
	var connack packet.Connack
	if err := connack.Decode(body, version); err != nil {
		return err
	}
	if connack.Code != packet.Success {
		return fmt.Errorf("the broker refused the connection: %v", connack.Code)
	}
	return nil
}

// request flushes, and waits for a packet of the given type. It skips messages,
// since retained ones may come before a SUBACK.
func (c *conn) request(reply packet.Type) (packet.Header, []byte, error) {
	for err := c.Flush(); ; {
		if err != nil {
			return packet.Header{}, nil, fmt.Errorf("waiting for %v: %w", reply, err)
		}
		var h packet.Header
		var body []byte
		switch h, body, err = c.next(true); {
		case h.Type == reply:
			return h, body, nil
		case err == nil && h.Type != packet.PUBLISH:
			err = unexpected(h.Type)
		}
	}
}

func unexpected(t packet.Type) error { return fmt.Errorf("the broker sent an unexpected %v", t) }

func (c *conn) measure(b []byte) (_ int, err error) {
	if c.header, err = packet.ParseHeader(b, version); err == nil {
		return c.header.PacketSize(), nil
	} else if errors.Is(err, packet.ErrIncomplete) {
		return 0, nil
	}
	return 0, err
}

// next is Next for a packet, whose Header is zero if there is none.
func (c *conn) next(wait bool) (packet.Header, []byte, error) {
	whole, err := c.Next(wait)
	if whole == nil {
		return packet.Header{}, nil, err
	}
	return c.header, whole[c.header.Size:], nil
}

// Close lets the broker hang up first, so that it has let go of the session.
func (c *conn) Close() error {
	return c.Leave(func() {
		for err := c.Send(packet.AppendEmpty(nil, packet.DISCONNECT)); err == nil; {
			_, err = c.Next(true)
		}
	})
}
