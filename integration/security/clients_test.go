package security_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// login is what a client presents.
type login struct {
	username, password, token string
	certificate               *harness.Identity
}

type mode byte

const (
	direct mode = iota
	guaranteed
)

// queuePrefix makes a topic of a queue's name.
const queuePrefix = "#P2P/QUE/"

// conn is a client of any protocol. Topics and filters are in SMF syntax, and a
// message's payload is its topic.
type conn interface {
	// publish waits for the verdict, except on a direct message over MQTT or AMQP.
	publish(topic string, m mode) error
	// subscribe takes a filter, or a queue as a topic.
	subscribe(from string, m mode) (<-chan string, error)
	ended() bool
}

type refusal int

const (
	badCredentials refusal = iota
	badAddress
	busy
	forbidden
)

type protocol struct {
	name string
	dial func(*scene, port, login) (conn, error)
	// codes has what the text of each refusal's error holds.
	codes [forbidden + 1]string
}

var (
	smf    = &protocol{"SMF", dialSMF, [...]string{": 401 ", ": 403 ", ": 503 ", "403 "}}
	mqtt   = &protocol{"MQTT", dialMQTT, [...]string{"code 0x86", "code 0x87", "code 0x89", "code 0x87"}}
	amqp10 = &protocol{"AMQP", dialAMQP, [...]string{"code 0x1", "code 0x1", "code 0x4", "amqp:unauthorized-access"}}
	rest   = &protocol{"REST", dialREST, [...]string{"status 401", "status 403", "status 503", "status 403"}}
)

func (p port) tlsFor(who login) *tls.Config {
	settings := p.tls.Clone()
	if who.certificate != nil {
		settings.Certificates = []tls.Certificate{who.certificate.Certificate}
	}
	return settings
}

func (p port) url(scheme string) string {
	if p.tls != nil {
		scheme += "s"
	}
	return scheme + "://" + p.address
}

func (s *scene) httpClient(settings *tls.Config) *http.Client {
	c := &http.Client{Transport: &http.Transport{TLSClientConfig: settings}}
	s.Cleanup(c.CloseIdleConnections)
	return c
}

func (p port) socket(s *scene, who login, subprotocol string) (socket net.Conn, err error) {
	switch {
	case p.webSocket:
		options := &websocket.DialOptions{Subprotocols: []string{subprotocol}, HTTPClient: s.httpClient(p.tlsFor(who))}
		var ws *websocket.Conn
		if ws, _, err = websocket.Dial(s.patient(), p.url("ws"), options); err == nil { //nolint:bodyclose // Dial owns the body.
			socket = websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
		}
	case p.tls != nil:
		socket, err = tls.Dial("tcp", p.address, p.tlsFor(who))
	default:
		socket, err = net.Dial("tcp", p.address)
	}
	if err == nil {
		s.Cleanup(func() { _ = socket.Close() })
	}
	return socket, err
}

// relay passes on what receive gives, and closes the channel at its first error.
func relay(receive func() (string, error)) <-chan string {
	arrivals := make(chan string, 100)
	go func() {
		defer close(arrivals)
		for payload, err := receive(); err == nil; payload, err = receive() {
			arrivals <- payload
		}
	}()
	return arrivals
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

type smfConn struct {
	*client.Client
	ctx context.Context
}

func dialSMF(s *scene, p port, who login) (conn, error) {
	options := client.Options{Username: who.username, Password: who.password, TLS: p.tlsFor(who), ReconnectFor: -1, ConnectTimeout: harness.Patience, KeepAlive: harness.Patience}
	if who.token != "" {
		options.Token = func(context.Context) (string, error) { return who.token, nil }
	}
	ctx := s.patient()
	c, err := client.Dial(ctx, options, p.url(map[bool]string{false: "smf", true: "smf+ws"}[p.webSocket]))
	if err == nil {
		s.Cleanup(func() { _ = c.Close(ctx) })
	}
	return &smfConn{c, ctx}, err
}

func (c *smfConn) publish(topic string, m mode) error {
	message := &client.Message{Destination: client.Topic(topic), Body: []byte(topic)}
	if queue, ok := strings.CutPrefix(topic, queuePrefix); ok {
		message.Destination = client.Queue(queue)
	}
	if m == guaranteed {
		message.Mode = client.Persistent
	}
	return cmp.Or(c.Publish(c.ctx, message), c.Flush(c.ctx))
}

func (c *smfConn) subscribe(from string, m mode) (_ <-chan string, err error) {
	var source interface {
		Receive(context.Context) (*client.Delivery, error)
	}
	if queue, ok := strings.CutPrefix(from, queuePrefix); ok {
		source, err = c.Consume(c.ctx, queue, client.ConsumeOptions{})
	} else if m == guaranteed {
		source, err = c.Consume(c.ctx, "", client.ConsumeOptions{Temporary: true, Topic: from})
	} else {
		source, err = c.Subscribe(c.ctx, client.SubscribeOptions{}, from)
	}
	if err != nil {
		return nil, err
	}
	return relay(func() (string, error) {
		d, err := source.Receive(c.ctx)
		if err != nil {
			return "", err
		}
		return string(d.Bytes()), d.Ack()
	}), nil
}

func (c *smfConn) ended() bool { return isClosed(c.Done()) }

type mqttConn struct {
	*paho.Client
	ctx     context.Context
	socket  net.Conn
	connack *paho.Connack
	// arrivals are those of all its subscriptions.
	arrivals chan string
}

var toMQTT = strings.NewReplacer("#P2P", "_P2P", "#share", "$share", "*", "+", ">", "#").Replace

func dialMQTT(s *scene, p port, who login) (conn, error) {
	return dialMQTTWith(s, p, who, paho.Connect{})
}

func dialMQTTWith(s *scene, p port, who login, hello paho.Connect) (*mqttConn, error) {
	socket, err := p.socket(s, who, "mqtt")
	if err != nil {
		return nil, err
	}
	c := &mqttConn{ctx: s.patient(), socket: socket, arrivals: make(chan string, 100)}
	c.Client = paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(socket), PacketTimeout: harness.Patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			c.arrivals <- string(r.Packet.Payload)
			return true, nil
		}},
	})
	hello.Username, hello.Password = who.username, []byte(cmp.Or(who.token, who.password))
	hello.UsernameFlag, hello.PasswordFlag = hello.Username != "", len(hello.Password) > 0
	if c.connack, err = c.Connect(c.ctx, &hello); err != nil && c.connack != nil {
		err = mqttRefusal(c.connack.ReasonCode)
	}
	return c, err
}

func mqttRefusal(code byte) error { return fmt.Errorf("reason code %#x", code) }

func (c *mqttConn) publish(topic string, m mode) error {
	return c.send(&paho.Publish{Topic: strings.Replace(topic, "#P2P", "_P2P", 1), QoS: byte(m), Payload: []byte(topic)})
}

func (c *mqttConn) send(p *paho.Publish) error {
	ack, err := c.Publish(c.ctx, p)
	if ack != nil && ack.ReasonCode >= 0x80 {
		return mqttRefusal(ack.ReasonCode)
	}
	return err
}

func (c *mqttConn) subscribe(from string, m mode) (<-chan string, error) {
	ack, err := c.Subscribe(c.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: toMQTT(from), QoS: byte(m)}}})
	if err != nil && ack != nil {
		err = mqttRefusal(ack.Reasons[0])
	}
	return c.arrivals, err
}

func (c *mqttConn) ended() bool { return isClosed(c.Done()) }

type amqpConn struct {
	*amqp.Session
	ctx    context.Context
	conn   *amqp.Conn
	sender *amqp.Sender
}

func dialAMQP(s *scene, p port, who login) (conn, error) {
	socket, err := p.socket(s, who, "amqp")
	if err != nil {
		return nil, err
	}
	options := &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(who.username, cmp.Or(who.token, who.password))}
	if who.certificate != nil && who.password == "" {
		options.SASLType = amqp.SASLTypeExternal("")
	}
	c := &amqpConn{ctx: s.patient()}
	if c.conn, err = amqp.NewConn(c.ctx, socket, options); err == nil {
		c.Session, err = c.conn.NewSession(c.ctx, nil)
	}
	return c, err
}

func amqpAddress(topic string) string {
	if queue, ok := strings.CutPrefix(topic, queuePrefix); ok {
		return "queue://" + queue
	}
	return "topic://" + topic
}

func (c *amqpConn) publish(topic string, m mode) (err error) {
	if c.sender == nil {
		if c.sender, err = c.NewSender(c.ctx, "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeMixed.Ptr()}); err != nil {
			return err
		}
	}
	return c.sender.Send(c.ctx, &amqp.Message{
		Header: &amqp.MessageHeader{Durable: m == guaranteed}, Properties: &amqp.MessageProperties{To: new(amqpAddress(topic))}, Data: [][]byte{[]byte(topic)},
	}, &amqp.SendOptions{Settled: m == direct})
}

func (c *amqpConn) subscribe(from string, m mode) (<-chan string, error) {
	options := &amqp.ReceiverOptions{Credit: 100}
	if m == direct {
		options.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
	}
	receiver, err := c.NewReceiver(c.ctx, amqpAddress(from), options)
	if err != nil {
		return nil, err
	}
	return relay(func() (string, error) {
		in, err := receiver.Receive(c.ctx, nil)
		if err != nil {
			return "", err
		}
		return string(in.GetData()), receiver.AcceptMessage(c.ctx, in)
	}), nil
}

func (c *amqpConn) ended() bool { return isClosed(c.conn.Done()) }

// restConn cannot subscribe: REST's consumers are webhooks.
type restConn struct {
	conn
	ctx    context.Context
	client *http.Client
	url    string
	who    login
}

// restProbe is what dialREST publishes to, as only a request can log in.
const restProbe = "probe"

func dialREST(s *scene, p port, who login) (conn, error) {
	c := &restConn{ctx: s.patient(), client: s.httpClient(p.tlsFor(who)), url: p.url("http"), who: who}
	if err := c.publish(restProbe, direct); err != nil && !strings.Contains(err.Error(), "Publish ACL Denied") {
		return nil, err
	}
	return c, nil
}

func (c *restConn) publish(topic string, m mode) error {
	return c.post(topic, http.Header{"Solace-Delivery-Mode": {[]string{"Direct", "Persistent"}[m]}})
}

func (c *restConn) post(topic string, header http.Header) error {
	path := "/TOPIC/" + url.PathEscape(topic)
	if queue, ok := strings.CutPrefix(topic, queuePrefix); ok {
		path = "/QUEUE/" + queue
	}
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, c.url+path, strings.NewReader(topic))
	if err != nil {
		return err
	}
	if request.Header = header; c.who.token != "" {
		header.Set("Authorization", "Bearer "+c.who.token)
	} else if c.who.username != "" {
		request.SetBasicAuth(c.who.username, c.who.password)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d: %s", response.StatusCode, body)
	}
	return nil
}

func (c *restConn) ended() bool {
	err := c.publish(restProbe, direct)
	return err != nil && strings.HasPrefix(err.Error(), "status 40")
}
