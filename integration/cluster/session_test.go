package cluster_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	packets5 "github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
)

func TestASessionResumesThroughAnyMember(t *testing.T) {
	t.Parallel()
	s := scenes{t, harness.NewCluster(harness.NewNetwork(t, 2))}
	before := len(s.Nodes[0].Args)
	secure := s.Nodes[0].AddTLS()
	s.Nodes[1].Args = append(s.Nodes[1].Args, s.Nodes[0].Args[before:]...)
	s.Launch()
	s.Whole()
	s.play("3.1.1 in the middle of each exchange", resumeMidway)
	s.play("5 with its backlog, a takeover and a will", resumeWithAWill)
	s.play("a clean start ends it everywhere", cleanStart)
	s.play("with a client certificate", func(t *testing.T, a, b *harness.Broker) { resumeWithACertificate(t, a, b, secure) })
}

func resumeMidway(t *testing.T, a, b *harness.Broker) {
	a.CreateQueue("sent", nil, "sent")
	first := harness.DialMQTT(t, a, "old")
	first.Subscribe("once", 1)
	first.Subscribe("exactly", 2)
	first.Publish(2, 7, false, "sent", "only once")
	harness.ExpectMQTT[*packets.PubrecPacket](first)
	sender := harness.DialMQTT(t, b, "sender")
	sender.Publish(2, 1, false, "exactly", "received")
	sender.Publish(2, 2, false, "once", "unanswered")
	received, unanswered := first.Receive("received"), first.Receive("unanswered")
	harness.SendMQTT(first, packets.Pubrec, func(p *packets.PubrecPacket) { p.MessageID = received.MessageID })
	harness.ExpectMQTT[*packets.PubrelPacket](first)

	second := harness.DialMQTT(t, b, "old")
	expect(t, "resumed", second.Resumed, true)
	if p, err := packets.ReadPacket(first); err == nil {
		t.Errorf("the older connection got %v", p)
	}
	expect(t, "the PUBREL's id", harness.ExpectMQTT[*packets.PubrelPacket](second).MessageID, received.MessageID)
	again := second.Receive("unanswered")
	expect(t, "id, QoS and DUP", fmt.Sprint(again.MessageID, again.Qos, again.Dup), fmt.Sprint(unanswered.MessageID, 1, true))
	second.Publish(2, 7, false, "sent", "only once")
	harness.ExpectMQTT[*packets.PubrecPacket](second)
	expect(t, "copies of a resent message", a.Depth("sent")+b.Depth("sent"), 1)
}

// mqtt5 is a client with a lasting session.
type mqtt5 struct {
	*paho.Client
	t       *testing.T
	resumed bool
	// refusal is CONNACK's reason code, and dismissed has that of the broker's DISCONNECT.
	refusal   byte
	dismissed chan byte
}

func plain(t *testing.T, b *harness.Broker) net.Conn {
	socket, err := net.Dial("tcp", b.MQTT)
	harness.Check(t, err)
	return socket
}

func dialMQTT5(t *testing.T, socket net.Conn, clientID string, change func(*paho.Connect), receive func(payload string)) *mqtt5 {
	t.Helper()
	c := &mqtt5{t: t, dismissed: make(chan byte, 1)}
	c.Client = paho.NewClient(paho.ClientConfig{
		Conn: packets5.NewThreadSafeConn(socket), PacketTimeout: harness.Patience,
		OnServerDisconnect: func(d *paho.Disconnect) { c.dismissed <- d.ReasonCode },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(in paho.PublishReceived) (bool, error) {
			receive(string(in.Packet.Payload))
			return true, nil
		}},
	})
	connect := &paho.Connect{ClientID: clientID, Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}}
	if change != nil {
		change(connect)
	}
	connack, err := c.Connect(patient(t), connect)
	if connack == nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	c.resumed, c.refusal = connack.SessionPresent, connack.ReasonCode
	return c
}

func (c *mqtt5) subscribe(filter string, qos byte) *mqtt5 {
	c.t.Helper()
	_, err := c.Subscribe(patient(c.t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}})
	harness.Check(c.t, err)
	return c
}

// leave returns once the broker has hung up.
func (c *mqtt5) leave(b *harness.Broker) {
	c.t.Helper()
	harness.Check(c.t, c.Disconnect(&paho.Disconnect{}))
	harness.Eventually(c.t, "the client has left", func() bool {
		return !strings.Contains(fmt.Sprint(b.Monitor(harness.DefaultVPN + "/clients")["data"]), c.ClientID())
	})
}

func inbox() (<-chan string, func(string)) {
	arrivals := make(chan string, 1000)
	return arrivals, func(payload string) { arrivals <- payload }
}

func resumeWithAWill(t *testing.T, a, b *harness.Broker) {
	arrivals, collect := inbox()
	wills := subscribe(t, b, "wills")
	will := func(text string) func(*paho.Connect) {
		return func(c *paho.Connect) {
			c.WillMessage = &paho.WillMessage{Topic: "wills", QoS: 1, Payload: []byte(text)}
		}
	}
	dialMQTT5(t, plain(t, a), "roamer", will("revoked"), collect).subscribe("news", 2).leave(a)
	long := strings.Repeat("x", 1<<20) // more than the relay holds at a time
	publish(t, b, "news", "1 2 "+long)
	relayed := dialMQTT5(t, plain(t, b), "roamer", will("replaced"), collect)
	expect(t, "resumed", relayed.resumed, true)
	expect(t, "the backlog is whole", next(t, arrivals, 3) == "1 2 "+long, true)
	for _, qos := range []byte{2, 1} {
		_, err := relayed.Publish(patient(t), &paho.Publish{Topic: "news", QoS: qos, Payload: []byte(long)})
		harness.Check(t, err)
		expect(t, "its own message is whole", next(t, arrivals, 1) == long, true)
	}

	socket := plain(t, b)
	expect(t, "resumed again", dialMQTT5(t, socket, "roamer", will("lost"), collect).resumed, true)
	expect(t, "the older connection is told", harness.Receive(t, "a DISCONNECT", relayed.dismissed), packets5.DisconnectSessionTakenOver)
	harness.Check(t, socket.Close())
	expect(t, "wills", receive(t, wills, 2), "replaced lost")
}

func cleanStart(t *testing.T, a, b *harness.Broker) {
	arrivals, collect := inbox()
	old := dialMQTT5(t, plain(t, a), "fresh", nil, collect).subscribe("stale", 1)
	fresh := dialMQTT5(t, plain(t, b), "fresh", func(c *paho.Connect) { c.CleanStart = true }, collect)
	expect(t, "resumed", fresh.resumed, false)
	expect(t, "the older connection is told", harness.Receive(t, "a DISCONNECT", old.dismissed), packets5.DisconnectSessionTakenOver)
	fresh.subscribe("current", 1).leave(b)
	publish(t, a, "stale", "old")
	publish(t, a, "current", "new")
	expect(t, "the new one is resumed", dialMQTT5(t, plain(t, a), "fresh", nil, collect).resumed, true)
	expect(t, "its backlog", next(t, arrivals, 1), "new")
}

func resumeWithACertificate(t *testing.T, a, b *harness.Broker, secure *harness.TLS) {
	authority := harness.Issue(t, "clients", nil)
	a.Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{
		"authenticationClientCertEnabled": true, "authenticationClientCertAuthorities": authority.CertificatePEM,
	})
	for _, name := range []string{"ann", "bob"} {
		a.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/"+name, harness.JSON{"enabled": true})
	}
	arrivals, collect := inbox()
	as := func(name string, at *harness.Broker) *mqtt5 {
		settings := secure.Authority.Trusted()
		settings.ServerName, settings.Certificates = "127.0.0.1", []tls.Certificate{harness.Issue(t, name, authority).Certificate}
		_, port, _ := net.SplitHostPort(secure.MQTT)
		socket, err := tls.Dial("tcp", net.JoinHostPort(at.Host(), port), settings)
		harness.Check(t, err)
		return dialMQTT5(t, socket, "sensor", nil, collect)
	}
	as("ann", a).subscribe("secrets", 1).leave(a)
	publish(t, b, "secrets", "hers")
	expect(t, "another's certificate", as("bob", b).refusal, packets5.ConnackNotAuthorized)
	expect(t, "no certificate", dialMQTT5(t, plain(t, b), "sensor", nil, collect).refusal, packets5.ConnackNotAuthorized)
	expect(t, "her own", as("ann", b).resumed, true)
	expect(t, "the backlog", next(t, arrivals, 1), "hers")
}
