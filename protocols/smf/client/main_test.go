package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice"
	"sluice/protocols/smf/client"
)

// shared is the broker of the examples, and of the tests that do not stop theirs.
var (
	shared    *sluice.Broker
	brokerURL string
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "sluice-client-")
	if err != nil {
		log.Fatal(err)
	}
	if shared, err = startBroker(dir); err != nil {
		log.Fatal(err)
	}
	brokerURL = "smf://" + shared.Address(sluice.SMF).String()
	code := m.Run()
	if err := errors.Join(shared.Shutdown(context.Background()), os.RemoveAll(dir), goleak.Find()); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func startBroker(dir string) (*sluice.Broker, error) {
	return sluice.Start(sluice.Options{DataDir: dir, OnlyListedPorts: true, Ports: map[sluice.Service]sluice.Port{
		sluice.SMF: sluice.AnyPort, sluice.SMFCompressed: sluice.AnyPort, sluice.SMFWebSocket: sluice.AnyPort, sluice.MQTT: sluice.AnyPort,
	}})
}

const patience = 30 * time.Second

// A scene is one test, whose helpers end it on any error.
type scene struct {
	*testing.T
	ctx context.Context
	// name is for the test's own queue and topics.
	name string
}

var scenes atomic.Int32

func begin(t *testing.T) scene {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return scene{t, ctx, fmt.Sprintf("scene%d", scenes.Add(1))}
}

func (s scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) fails(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s scene) broker(dir string) *sluice.Broker {
	s.Helper()
	b, err := startBroker(dir)
	s.ok(err)
	s.Cleanup(func() { s.ok(b.Shutdown(context.Background())) })
	return b
}

func (s scene) dial(opts client.Options, urls ...string) *client.Client {
	s.Helper()
	if len(urls) == 0 {
		urls = []string{brokerURL}
	}
	c, err := client.Dial(s.ctx, opts, urls...)
	s.ok(err)
	s.Cleanup(func() { _ = c.Close(s.ctx) })
	return c
}

// withQueue returns a client that has made the scene's queue.
func (s scene) withQueue(opts client.EndpointOptions, urls ...string) *client.Client {
	s.Helper()
	c := s.dial(client.Options{}, urls...)
	s.ok(c.CreateQueue(s.ctx, s.name, opts))
	return c
}

func (s scene) queued(body any) *client.Message {
	return &client.Message{Destination: client.Queue(s.name), Mode: client.Persistent, Body: body}
}

func (s scene) direct(suffix string, body any) *client.Message {
	return &client.Message{Destination: client.Topic(s.name + suffix), Body: body}
}

type sender interface {
	Publish(context.Context, *client.Message) error
}

// enqueue publishes each word to the scene's queue.
func (s scene) enqueue(by sender, words string) {
	s.Helper()
	for word := range strings.FieldsSeq(words) {
		s.ok(by.Publish(s.ctx, s.queued(word)))
	}
}

func (s scene) subscribe(c *client.Client, opts client.SubscribeOptions, filters ...string) *client.Subscription {
	s.Helper()
	sub, err := c.Subscribe(s.ctx, opts, filters...)
	s.ok(err)
	return sub
}

type binder interface {
	Consume(context.Context, string, client.ConsumeOptions) (*client.Consumer, error)
}

func (s scene) consume(by binder, name string, opts client.ConsumeOptions) *client.Consumer {
	s.Helper()
	consumer, err := by.Consume(s.ctx, name, opts)
	s.ok(err)
	return consumer
}

type receiver interface {
	Receive(context.Context) (*client.Delivery, error)
}

func (s scene) receive(from receiver) *client.Delivery {
	s.Helper()
	d, err := from.Receive(s.ctx)
	s.ok(err)
	return d
}

// expect receives one message for each word, which must be its body.
func (s scene) expect(from receiver, words string) (all []*client.Delivery) {
	s.Helper()
	for word := range strings.FieldsSeq(words) {
		d := s.receive(from)
		if all = append(all, d); string(d.Bytes()) != word {
			s.Fatalf("received %q, want %q of %q", d.Bytes(), word, words)
		}
	}
	return all
}

// holds checks all that is in a queue, leaving it there.
func (s scene) holds(c *client.Client, queue, words string) {
	s.Helper()
	b, err := c.Browse(s.ctx, queue, client.BrowseOptions{})
	s.ok(err)
	if want := len(strings.Fields(words)); b.Backlog() != want {
		s.Fatalf("queue %s holds %d messages, want %d", queue, b.Backlog(), want)
	}
	s.expect(b, words)
	s.ok(b.Close(s.ctx))
}

func next[T any](s scene, from <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-from:
	case <-s.ctx.Done():
		s.Fatal("nothing happened in time")
	}
	return value
}

// states collects a client's changes of state.
type states chan client.State

func watch(opts *client.Options) states {
	changes := make(states, 100)
	opts.OnState = func(state client.State, _ error) { changes <- state }
	return changes
}

func (s scene) passes(changes states, want ...client.State) {
	s.Helper()
	for _, state := range want {
		if got := next(s, changes); got != state {
			s.Fatalf("the client became %v, want %v", got, state)
		}
	}
}

func numbers(n int) string {
	var words strings.Builder
	for i := range n {
		fmt.Fprint(&words, i, " ")
	}
	return words.String()
}
