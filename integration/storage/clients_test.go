// Package storage_test checks what the real binary does with its data folder:
// an old one, a damaged one, and one on a full disk.
package storage_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	paho5 "github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 4*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// A publisher returns once its protocol has acknowledged or refused a guaranteed message.
type publisher func(topic, payload string) error

var protocols = []struct {
	name string
	dial func(*testing.T, *harness.Broker) publisher
}{{"smf", fromSMF}, {"mqtt", fromMQTT}, {"amqp", fromAMQP}, {"rest", fromREST}}

func dialSMF(t *testing.T, b *harness.Broker) *client.Client {
	c, err := client.Dial(patient(t), client.Options{ReconnectFor: -1, KeepAlive: time.Minute}, "smf://"+b.SMF)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close(patient(t)) })
	return c
}

func fromSMF(t *testing.T, b *harness.Broker) publisher {
	c, ctx := dialSMF(t, b), patient(t)
	return func(topic, payload string) error {
		return c.Publish(ctx, &client.Message{Destination: client.Topic(topic), Mode: client.Persistent, Body: []byte(payload)})
	}
}

func fromMQTT(t *testing.T, b *harness.Broker) publisher {
	socket, err := net.Dial("tcp", b.MQTT)
	harness.Check(t, err)
	c, ctx := paho5.NewClient(paho5.ClientConfig{Conn: socket}), patient(t)
	_, err = c.Connect(ctx, &paho5.Connect{CleanStart: true})
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Disconnect(&paho5.Disconnect{}) })
	return func(topic, payload string) error {
		ack, err := c.Publish(ctx, &paho5.Publish{Topic: topic, QoS: 1, Payload: []byte(payload)})
		if ack != nil && ack.ReasonCode >= 0x80 {
			return fmt.Errorf("reason code %#x", ack.ReasonCode)
		}
		return err
	}
}

func amqpSender(t *testing.T, b *harness.Broker) *amqp.Sender {
	conn, err := amqp.Dial(patient(t), "amqp://"+b.AMQP, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(patient(t), nil)
	harness.Check(t, err)
	sender, err := session.NewSender(patient(t), "", nil)
	harness.Check(t, err)
	return sender
}

func amqpMessage(topic, payload string) *amqp.Message {
	return &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true}, Properties: &amqp.MessageProperties{To: new("topic://" + topic)},
		Data: [][]byte{[]byte(payload)},
	}
}

func fromAMQP(t *testing.T, b *harness.Broker) publisher {
	sender, ctx := amqpSender(t, b), patient(t)
	return func(topic, payload string) error { return sender.Send(ctx, amqpMessage(topic, payload), nil) }
}

func fromREST(t *testing.T, b *harness.Broker) publisher { return restAs(t, b.REST) }

// restAs takes an address that may start with credentials.
func restAs(t *testing.T, address string) publisher {
	c := &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}
	t.Cleanup(c.CloseIdleConnections)
	return func(topic, payload string) error {
		response, err := c.Post("http://"+address+"/TOPIC/"+topic, "application/octet-stream", strings.NewReader(payload))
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

// take consumes that many messages of a queue, and returns once they are gone from the disk's state.
func take(t *testing.T, b *harness.Broker, queue string, count int) (deliveries []*client.Delivery) {
	t.Helper()
	ctx := patient(t)
	consumer, err := dialSMF(t, b).Consume(ctx, queue, client.ConsumeOptions{})
	harness.Check(t, err)
	for range count {
		d, err := consumer.Receive(ctx)
		harness.Check(t, err)
		harness.Check(t, d.Ack())
		deliveries = append(deliveries, d)
	}
	harness.Check(t, consumer.Close(ctx))
	return deliveries
}

// drain checks that a queue holds exactly these payloads, and empties it.
func drain(t *testing.T, b *harness.Broker, queue string, want ...string) []*client.Delivery {
	t.Helper()
	deliveries := take(t, b, queue, b.Depth(queue))
	var got []string
	for _, d := range deliveries {
		got = append(got, string(d.Bytes()))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("queue %s held %.40q, want %.40q", queue, got, want)
	}
	return deliveries
}
