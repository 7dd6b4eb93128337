// Package gateway_test checks what holds between the protocols, with real
// clients against the real binary.
package gateway_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	paho5 "github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// message is what a test sends, or saw arrive, in no protocol's terms.
type message struct {
	topic, payload           string
	text                     bool
	contentType, correlation string
	// property is the value of the user property "orderKey".
	property string
	// replyTo is written as the protocol at hand writes it.
	replyTo  string
	lifetime time.Duration

	// Only on arrival:
	id string
	// qos is MQTT's, or 1 for any other guaranteed message.
	qos int
}

// A publisher returns once its protocol has acknowledged, if it does.
type publisher func(message) error

// An ingress makes a publisher at that QoS, and an egress a subscriber. The
// filter is a topic without wildcards, or a prefix that ends in a slash.
type (
	ingress func(t *testing.T, b *harness.Broker, qos int) publisher
	egress  func(t *testing.T, b *harness.Broker, qos int, filter string) <-chan message
)

func wildcard(filter, tail string) string {
	if strings.HasSuffix(filter, "/") {
		return filter + tail
	}
	return filter
}

var names atomic.Int64

func uniqueName() string { return fmt.Sprint("n", names.Add(1)) }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func wait(token paho3.Token) error {
	if !token.WaitTimeout(harness.Patience) {
		return context.DeadlineExceeded
	}
	return token.Error()
}

func mqtt3Options(address string) *paho3.ClientOptions {
	return paho3.NewClientOptions().AddBroker(address).SetClientID(uniqueName()).SetProtocolVersion(4).SetAutoReconnect(false)
}

func dialMQTT3(t *testing.T, address string) paho3.Client {
	client := paho3.NewClient(mqtt3Options(address))
	harness.Check(t, wait(client.Connect()))
	t.Cleanup(func() { client.Disconnect(100) })
	return client
}

func publishMQTT3(client paho3.Client, qos int) publisher {
	return func(m message) error { return wait(client.Publish(m.topic, byte(qos), false, m.payload)) }
}

func fromMQTT3(t *testing.T, b *harness.Broker, qos int) publisher {
	return publishMQTT3(dialMQTT3(t, "tcp://"+b.MQTT), qos)
}

func fromWebSocket(t *testing.T, b *harness.Broker, qos int) publisher {
	return publishMQTT3(dialMQTT3(t, "ws://"+b.WebSocket), qos)
}

func toMQTT3(t *testing.T, b *harness.Broker, qos int, filter string) <-chan message {
	arrivals := make(chan message, 1000)
	harness.Check(t, wait(dialMQTT3(t, "tcp://"+b.MQTT).Subscribe(wildcard(filter, "#"), byte(qos), func(_ paho3.Client, m paho3.Message) {
		arrivals <- message{topic: m.Topic(), payload: string(m.Payload()), qos: int(m.Qos())}
	})))
	return arrivals
}

func dialMQTT5(t *testing.T, b *harness.Broker, clientID string, arrivals chan<- message) *paho5.Client {
	socket, err := net.Dial("tcp", b.MQTT)
	harness.Check(t, err)
	receive := func(r paho5.PublishReceived) (bool, error) {
		p := r.Packet.Properties
		m := message{
			topic: r.Packet.Topic, payload: string(r.Packet.Payload), qos: int(r.Packet.QoS), text: p.PayloadFormat != nil && *p.PayloadFormat == 1,
			contentType: p.ContentType, correlation: string(p.CorrelationData), property: p.User.Get("orderKey"), replyTo: p.ResponseTopic,
		}
		if p.MessageExpiry != nil {
			m.lifetime = time.Duration(*p.MessageExpiry) * time.Second
		}
		arrivals <- m
		return true, nil
	}
	client := paho5.NewClient(paho5.ClientConfig{Conn: socket, OnPublishReceived: []func(paho5.PublishReceived) (bool, error){receive}})
	session := &paho5.ConnectProperties{SessionExpiryInterval: new(uint32(3600)), RequestProblemInfo: true}
	_, err = client.Connect(patient(t), &paho5.Connect{ClientID: clientID, Properties: session})
	harness.Check(t, err)
	t.Cleanup(func() { _ = client.Disconnect(&paho5.Disconnect{}) })
	return client
}

func fromMQTT5(t *testing.T, b *harness.Broker, qos int) publisher {
	client, ctx := dialMQTT5(t, b, uniqueName(), nil), patient(t)
	return func(m message) error {
		p := &paho5.PublishProperties{ContentType: m.contentType, ResponseTopic: m.replyTo}
		if m.text {
			p.PayloadFormat = new(byte(1))
		}
		if m.correlation != "" {
			p.CorrelationData = []byte(m.correlation)
		}
		if m.property != "" {
			p.User.Add("orderKey", m.property)
		}
		if m.lifetime > 0 {
			p.MessageExpiry = new(uint32(m.lifetime / time.Second))
		}
		ack, err := client.Publish(ctx, &paho5.Publish{Topic: m.topic, QoS: byte(qos), Payload: []byte(m.payload), Properties: p})
		if err == nil && ack != nil && ack.ReasonCode >= 0x80 { // the client leaves a failed PUBREC to its caller
			return fmt.Errorf("reason code %#x", ack.ReasonCode)
		}
		return err
	}
}

func toMQTT5(t *testing.T, b *harness.Broker, qos int, filter string) <-chan message {
	arrivals := make(chan message, 1000)
	subscribeMQTT5(t, dialMQTT5(t, b, uniqueName(), arrivals), qos, filter)
	return arrivals
}

func subscribeMQTT5(t *testing.T, client *paho5.Client, qos int, filter string) {
	options := []paho5.SubscribeOptions{{Topic: wildcard(filter, "#"), QoS: byte(qos)}}
	_, err := client.Subscribe(patient(t), &paho5.Subscribe{Subscriptions: options})
	harness.Check(t, err)
}

// parkMQTT5 leaves a session subscribed and offline.
func parkMQTT5(t *testing.T, b *harness.Broker, filter string) (resume func() <-chan message) {
	clientID, arrivals := uniqueName(), make(chan message, 1000)
	client := dialMQTT5(t, b, clientID, arrivals)
	subscribeMQTT5(t, client, 1, filter)
	harness.Check(t, client.Disconnect(&paho5.Disconnect{}))
	harness.Eventually(t, "the client has left", func() bool {
		return b.Monitor(harness.DefaultVPN)["collections"].(harness.JSON)["clients"].(harness.JSON)["count"] == 0.0
	})
	return func() <-chan message {
		dialMQTT5(t, b, clientID, arrivals)
		return arrivals
	}
}

func dialAMQP(t *testing.T, b *harness.Broker) *amqp.Session {
	conn, err := amqp.Dial(patient(t), "amqp://"+b.AMQP, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(patient(t), nil)
	harness.Check(t, err)
	return session
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// fromAMQP uses the anonymous relay. A topic may also be a whole address.
func fromAMQP(t *testing.T, b *harness.Broker, qos int) publisher {
	ctx := patient(t)
	sender, err := dialAMQP(t, b).NewSender(ctx, "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeMixed.Ptr()})
	harness.Check(t, err)
	return func(m message) error {
		if !strings.Contains(m.topic, "://") {
			m.topic = "topic://" + m.topic
		}
		out := &amqp.Message{
			Header:     &amqp.MessageHeader{Durable: qos > 0, Priority: 4, TTL: m.lifetime},
			Properties: &amqp.MessageProperties{To: &m.topic, ContentType: optional(m.contentType), ReplyTo: optional(m.replyTo)},
		}
		if m.text {
			out.Value = m.payload
		} else {
			out.Data = [][]byte{[]byte(m.payload)}
		}
		if m.correlation != "" {
			out.Properties.CorrelationID = []byte(m.correlation)
		}
		if m.property != "" {
			out.ApplicationProperties = map[string]any{"orderKey": m.property}
		}
		return sender.Send(ctx, out, &amqp.SendOptions{Settled: qos == 0})
	}
}

func textOf(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case *string:
		if v == nil {
			return ""
		}
		return *v
	}
	return fmt.Sprintf("%s", value)
}

func receiveAMQP(t *testing.T, b *harness.Broker, address string, mode *amqp.SenderSettleMode) <-chan message {
	ctx, arrivals := patient(t), make(chan message, 1000)
	receiver, err := dialAMQP(t, b).NewReceiver(ctx, address, &amqp.ReceiverOptions{Credit: 100, RequestedSenderSettleMode: mode})
	harness.Check(t, err)
	go func() {
		for {
			in, err := receiver.Receive(ctx, nil)
			if err != nil || receiver.AcceptMessage(ctx, in) != nil {
				return
			}
			p := in.Properties
			m := message{
				topic: strings.TrimPrefix(textOf(p.To), "topic://"), payload: string(in.GetData()) + textOf(in.Value), text: in.Value != nil,
				contentType: textOf(p.ContentType), correlation: textOf(p.CorrelationID), id: textOf(p.MessageID),
				property: textOf(in.ApplicationProperties["orderKey"]), replyTo: textOf(p.ReplyTo),
			}
			if in.Header != nil {
				if m.lifetime = in.Header.TTL; in.Header.Durable {
					m.qos = 1
				}
			}
			arrivals <- m
		}
	}()
	return arrivals
}

func toAMQPQueue(t *testing.T, b *harness.Broker, _ int, filter string) <-chan message {
	queue := uniqueName()
	b.CreateQueue(queue, nil, wildcard(filter, ">"))
	return receiveAMQP(t, b, queue, nil)
}

func toAMQPTopic(t *testing.T, b *harness.Broker, qos int, filter string) <-chan message {
	var mode *amqp.SenderSettleMode
	if qos == 0 {
		mode = amqp.SenderSettleModeSettled.Ptr()
	}
	return receiveAMQP(t, b, "topic://"+wildcard(filter, ">"), mode)
}

// fromREST takes a topic, or a whole path.
func fromREST(t *testing.T, b *harness.Broker, qos int) publisher {
	client := &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}
	t.Cleanup(client.CloseIdleConnections)
	return func(m message) error {
		if !strings.HasPrefix(m.topic, "/QUEUE/") {
			m.topic = "/TOPIC/" + url.PathEscape(m.topic)
		}
		request, err := http.NewRequest(http.MethodPost, "http://"+b.REST+m.topic, bytes.NewReader([]byte(m.payload)))
		if err != nil {
			return err
		}
		headers := map[string]string{
			"Solace-Delivery-Mode": []string{"Direct", "Persistent"}[qos], "Content-Type": m.contentType, "Solace-Reply-To-Destination": m.replyTo,
			"Solace-Correlation-ID": url.PathEscape(m.correlation), "Solace-User-Property-orderKey": url.PathEscape(m.property),
		}
		if m.lifetime > 0 {
			headers["Solace-Time-To-Live-In-ms"] = fmt.Sprint(m.lifetime.Milliseconds())
		}
		for name, value := range headers {
			if value != "" {
				request.Header[name] = []string{value}
			}
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			return fmt.Errorf("status %d: %s", response.StatusCode, body)
		}
		return nil
	}
}

// serveWebhook has a queue's messages posted, in order, to a server that calls handle.
func serveWebhook(t *testing.T, b *harness.Broker, queue string, handle func(message)) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		header := func(name string) string {
			value, _ := url.PathUnescape(r.Header.Get(name))
			return value
		}
		ms, _ := strconv.Atoi(header("Solace-Time-To-Live-In-ms"))
		m := message{
			payload: string(body), contentType: r.Header.Get("Content-Type"), correlation: header("Solace-Correlation-ID"),
			property: header("Solace-User-Property-orderKey"), replyTo: header("Solace-Reply-To-Destination"),
			lifetime: time.Duration(ms) * time.Millisecond, id: header("Solace-Message-ID"),
		}
		if header("Solace-Delivery-Mode") == "Persistent" {
			m.qos = 1
		}
		handle(m)
		w.WriteHeader(http.StatusAccepted) // which is no reply
	}))
	t.Cleanup(server.Close)
	point := harness.DefaultVPN + "/restDeliveryPoints/" + queue
	b.Configure(http.MethodPut, point, harness.JSON{"enabled": true})
	b.Configure(http.MethodPut, point+"/queueBindings/"+queue, harness.JSON{"postRequestTarget": "/hook"})
	b.Configure(http.MethodPut, point+"/restConsumers/c", harness.JSON{
		"enabled": true, "remoteHost": "127.0.0.1", "remotePort": server.Listener.Addr().(*net.TCPAddr).Port, "outgoingConnectionCount": 1,
	})
}

func toWebhook(t *testing.T, b *harness.Broker, _ int, filter string) <-chan message {
	queue, arrivals := uniqueName(), make(chan message, 1000)
	b.CreateQueue(queue, nil, wildcard(filter, ">"))
	serveWebhook(t, b, queue, func(m message) { arrivals <- m })
	return arrivals
}
