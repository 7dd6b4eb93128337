package traffic

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/protocols/smf/client"
)

// CompareReplicas holds the publishers until the nodes have all come equally far,
// and records the hashes of their data.
func (r *Run) CompareReplicas() {
	r.t.Helper()
	r.held.Store(true)
	defer r.held.Store(false)
	harness.Within(r.t, r.opts.Patience, "the replicas have applied the same entries", func() bool {
		time.Sleep(100 * time.Millisecond)
		var asking sync.WaitGroup
		replicas := make([]history.Event, len(r.nodes))
		for i, node := range r.nodes {
			asking.Go(func() {
				index, digest := node.Digest()
				replicas[i] = history.Event{Kind: history.Replica, Node: node.Host(), Index: index, Digest: digest}
			})
		}
		asking.Wait()
		if slices.ContainsFunc(replicas, func(e history.Event) bool { return e.Index == 0 || e.Index != replicas[0].Index }) {
			return false
		}
		for _, e := range replicas {
			r.Record(e)
		}
		return true
	})
}

// A probe connects to one node and follows it nowhere else. Its send returns nil
// for an acknowledgement. Both end with the context.
type probe func(ctx context.Context, node *harness.Broker) (send func(payload []byte) error, _ error)

// Probes is how many messages Outnumber sends.
const Probes = 4

// Outnumber connects to the leader on each protocol, has cut take its majority away,
// and then publishes on each connection, while the leader still believes that it
// leads. It returns once it has hung up or answered on all. The kind is Split or
// Outage, and the caller records Mend before it undoes the cut.
func (r *Run) Outnumber(leader *harness.Broker, kind history.Kind, cut func()) error {
	ctx, cancel := context.WithTimeout(r.ctx, harness.Patience)
	defer cancel()
	var sends []func() error
	first := 2*r.probings + 1
	r.probings++
	for protocol, connect := range map[string]probe{"smf": probeSMF, "mqtt": probeMQTT, "amqp": probeAMQP, "rest": r.probeREST} {
		send, err := connect(ctx, leader)
		if err != nil {
			return fmt.Errorf("connecting over %s: %w", protocol, err)
		}
		name := protocol + "-probe"
		publish := func(number int, toMinority bool) error {
			m := message{history.ID{Publisher: name, Number: number}, seal(fmt.Appendln(nil, name, number))}
			e := m.event(history.Send)
			e.ToMinority = toMinority
			r.Record(e)
			err := send(m.payload)
			if err == nil {
				r.Record(m.event(history.Ack))
			}
			return err
		}
		if err := publish(first, false); err != nil { // so the silence that follows is not the probe's fault
			return fmt.Errorf("publishing over %s: %w", protocol, err)
		}
		sends = append(sends, func() error { return publish(first+1, true) })
	}
	r.Burst()
	cut()
	r.Record(history.Event{Kind: kind})
	var sending sync.WaitGroup
	for _, send := range sends {
		sending.Go(func() { _ = send() })
	}
	if sending.Wait(); ctx.Err() != nil {
		r.t.Error("a leader without a majority kept its clients waiting")
	}
	return nil
}

func probeSMF(ctx context.Context, node *harness.Broker) (func([]byte) error, error) {
	c, err := client.Dial(ctx, client.Options{ReconnectFor: -1}, "smf://"+node.SMF)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = c.Close(ctx) })
	return func(payload []byte) error { return c.Publish(ctx, persistent(client.Topic(topic), payload)) }, nil
}

func probeMQTT(ctx context.Context, node *harness.Broker) (func([]byte) error, error) {
	socket, err := net.Dial("tcp", node.MQTT)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	exchange := func(out packets.ControlPacket) error {
		if err := out.Write(socket); err != nil {
			return err
		}
		_, err := packets.ReadPacket(socket) // in 3.1.1 a publish has no answer but PUBACK
		return err
	}
	return func(payload []byte) error {
			return exchange(packet(packets.Publish, func(p *packets.PublishPacket) {
				p.Qos, p.MessageID, p.TopicName, p.Payload = 1, 1, topic, payload
			}))
		}, exchange(packet(packets.Connect, func(p *packets.ConnectPacket) {
			p.ProtocolName, p.ProtocolVersion, p.CleanSession = "MQTT", 4, true
		}))
}

func probeAMQP(ctx context.Context, node *harness.Broker) (func([]byte) error, error) {
	conn, err := amqp.Dial(ctx, "amqp://"+node.AMQP, nil)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return nil, err
	}
	sender, err := session.NewSender(ctx, "topic://"+topic, nil)
	return func(payload []byte) error {
		receipt, err := sender.SendWithReceipt(ctx, durable(payload), nil)
		if err != nil {
			return err
		}
		return accepted(ctx, receipt)
	}, err
}

func (r *Run) probeREST(ctx context.Context, node *harness.Broker) (func([]byte) error, error) {
	by := &http.Client{Transport: &http.Transport{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	context.AfterFunc(ctx, by.CloseIdleConnections)
	return func(payload []byte) error { return r.post(ctx, by, "http://"+node.REST+"/TOPIC/"+topic, payload) }, nil
}
