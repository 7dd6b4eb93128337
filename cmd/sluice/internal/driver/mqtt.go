package driver

import (
	"cmp"
	"context"
	"math"
	"net"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"sluice/core"
)

// mqtt is MQTT 5, with a session that ends with its connection.
type mqtt struct{ webSocket bool }

type mqttConn struct {
	socket  net.Conn
	client  *paho.Client
	session *state.State
	inbox   string
	// ended is cancelled, with the cause, when the connection ends.
	ended      context.Context
	end        context.CancelCauseFunc
	deliveries chan *paho.Publish
	last       *paho.Publish
}

// withoutAcks keeps Paho from acknowledging. Its own manual mode does so on a
// timer, and drops the last acknowledgements on disconnecting.
type withoutAcks struct{ *state.State }

func (withoutAcks) Ack(*packets.Publish) error { return nil }

func (p mqtt) dialSocket(ctx context.Context, b *Broker) (net.Conn, error) {
	if !p.webSocket {
		return b.dialSocket(ctx)
	}
	//nolint:bodyclose // The library closes it.
	ws, _, err := websocket.Dial(ctx, b.String(), &websocket.DialOptions{Subprotocols: []string{"mqtt"}, HTTPClient: b.httpClient()})
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(context.WithoutCancel(ctx), ws, websocket.MessageBinary), nil
}

func (p mqtt) dial(ctx context.Context, b *Broker) (Conn, error) {
	socket, err := p.dialSocket(ctx, b)
	if err != nil {
		return nil, err
	}
	c := &mqttConn{socket: packets.NewThreadSafeConn(socket), session: state.NewInMemory(), deliveries: make(chan *paho.Publish)}
	c.ended, c.end = context.WithCancelCause(context.Background())
	c.client = paho.NewClient(paho.ClientConfig{
		Conn: c.socket, Session: withoutAcks{c.session}, PacketTimeout: math.MaxInt64,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){c.deliver},
		OnClientError:     func(err error) { c.end(lost(context.Background(), err)) },
		OnServerDisconnect: func(d *paho.Disconnect) {
			c.end(mqttDisconnection(d.Packet()))
		},
	})
	// There is no keep-alive, since Paho reads no answer to one while the output
	// is blocked. TCP's finds a dead broker.
	answer, err := c.client.Connect(ctx, &paho.Connect{
		CleanStart: true,
		Username:   b.username, UsernameFlag: b.username != "", Password: []byte(b.password), PasswordFlag: b.password != "",
		Properties: &paho.ConnectProperties{RequestProblemInfo: true, RequestResponseInfo: true, ReceiveMaximum: new(uint16(prefetch))},
	})
	switch {
	case err != nil && answer != nil:
		return nil, mqttRefusal(answer.ReasonCode, answer.Properties.ReasonString, (&packets.Connack{ReasonCode: answer.ReasonCode}).Reason())
	case err != nil:
		return nil, lost(ctx, err)
	}
	c.inbox = answer.Properties.ResponseInfo
	return c, nil
}

// mqttRefusal prefers the broker's own words to the standard's, of which Paho
// has a name and then a sentence.
func mqttRefusal(code byte, reason, standard string) error {
	name, _, _ := strings.Cut(standard, " - ")
	return Refused.Errorf("%s (reason code %#02x)", cmp.Or(reason, name), code)
}

func mqttDisconnection(d *packets.Disconnect) error {
	var reason string
	if d.Properties != nil {
		reason = d.Properties.ReasonString
	}
	kind := Refused
	if d.ReasonCode == packets.DisconnectServerShuttingDown {
		kind = Unreachable
	}
	return kind.Errorf("the broker disconnected: %w", mqttRefusal(d.ReasonCode, reason, d.Reason()))
}

// failure waits for the cause of an operation's error, which Paho reports a moment later.
func (c *mqttConn) failure(ctx context.Context) error {
	select {
	case <-c.ended.Done():
	case <-ctx.Done():
	}
	return cmp.Or(context.Cause(ctx), context.Cause(c.ended))
}

// Publish goes around Paho's own, which either waits for the answer or drops it.
func (c *mqttConn) Publish(ctx context.Context, m *Message) (Confirm, error) {
	defer context.AfterFunc(ctx, func() { _ = c.socket.SetWriteDeadline(time.Now()) })()
	packet := toMQTT(m)
	var answer <-chan packets.ControlPacket
	var err error
	if packet.QoS > 0 {
		answer, err = c.session.AddToSession(ctx, packet)
	}
	if err == nil {
		_, err = packet.WriteTo(c.socket)
	}
	if err != nil {
		return nil, c.failure(ctx)
	} else if answer == nil {
		return confirmed, nil
	}
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
		case response := <-answer:
			if ack, ok := response.Content.(*packets.Puback); ok && ack.ReasonCode >= 0x80 {
				return mqttRefusal(ack.ReasonCode, ack.Properties.ReasonString, ack.Reason())
			} else if ok {
				return nil
			}
		}
		return c.failure(ctx)
	}, nil
}

func (c *mqttConn) Subscribe(ctx context.Context, source Source) (Subscription, error) {
	options := paho.SubscribeOptions{Topic: core.TopicToMQTT(source.From.Name)}
	if source.Guaranteed {
		options.QoS = 1
	}
	switch answer, err := c.client.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{options}}); {
	case err != nil && answer != nil:
		return nil, mqttRefusal(answer.Reasons[0], answer.Properties.ReasonString, answer.Packet().Reason(0))
	case err != nil:
		return nil, c.failure(ctx)
	}
	return c, nil
}

func (c *mqttConn) deliver(received paho.PublishReceived) (bool, error) {
	select {
	case c.deliveries <- received.Packet:
	case <-c.ended.Done():
	}
	return true, nil
}

func (c *mqttConn) Receive(ctx context.Context) (*Message, error) {
	select {
	case c.last = <-c.deliveries:
		return fromMQTT(c.last), nil
	case <-c.ended.Done():
	case <-ctx.Done():
	}
	return nil, c.failure(ctx)
}

func (c *mqttConn) Acknowledge(ctx context.Context) error {
	if c.last.QoS == 0 {
		return nil
	}
	return lost(ctx, c.session.Ack(c.last.Packet()))
}

func (c *mqttConn) Request(ctx context.Context, m *Message) (*Message, error) {
	if c.inbox == "" {
		return nil, Refused.Errorf("the broker gave no Response Information, so there is no address for the reply")
	}
	request := *m
	request.ReplyTo = core.Topic(core.TopicFromMQTT(c.inbox))
	return exchange(ctx, c, c, &request)
}

func (c *mqttConn) Close(ctx context.Context) error {
	if err := context.Cause(c.ended); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	// Waiting for the broker to hang up, which Paho's Disconnect does not, shows
	// that it has read all, and hears its objection to a QoS 0 message.
	if _, err := packets.NewControlPacket(packets.DISCONNECT).WriteTo(c.socket); err != nil {
		return c.failure(ctx)
	}
	for {
		select {
		case <-c.deliveries:
		case <-c.ended.Done():
			if kind, _ := FailureOf(context.Cause(c.ended)); kind == Refused || ctx.Err() != nil {
				return c.failure(ctx)
			}
			return nil
		}
	}
}
