package gateway_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"sluice/integration/harness"
)

var kills = flag.Int("kills", 6, "how often the crash test kills the broker")

const (
	loadTopic      = "load"
	window         = 8
	onceReceiverID = "once-receiver"
	// lead is how far a source may run ahead of the slowest sink.
	lead = 150
)

// source numbers one publisher's messages, and notes which were acknowledged.
type source struct {
	name string
	// allowed bounds the numbers given out, and stopped ends them.
	allowed atomic.Int64
	stopped atomic.Bool

	mu    sync.Mutex
	last  int
	acked []int
}

func (s *source) next() (n int, more bool) {
	for int64(s.last) >= s.allowed.Load() && !s.stopped.Load() {
		time.Sleep(time.Millisecond)
	}
	s.last++
	return s.last, !s.stopped.Load()
}

func (s *source) payload(n int) string {
	return fmt.Sprintf("%s %d %s", s.name, n, strings.Repeat(string(rune('a'+n%26)), 1000))
}

func (s *source) acknowledged(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acked = append(s.acked, n)
}

func (s *source) allAcknowledged() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.acked)
}

// pipeline publishes with a window, until an error or the source's end. What is
// in flight at an error is given up, not sent again.
func (s *source) pipeline(start func(payload string) (wait func() error, err error)) error {
	for {
		var waits []func() error
		first := s.last + 1
		for range window {
			n, more := s.next()
			if !more {
				return nil
			}
			wait, err := start(s.payload(n))
			if err != nil {
				return err
			}
			waits = append(waits, wait)
		}
		for i, wait := range waits {
			if err := wait(); err != nil {
				return err
			}
			s.acknowledged(first + i)
		}
	}
}

// sink notes what one consumer saw, by source.
type sink struct {
	mu      sync.Mutex
	seen    map[string][]int
	corrupt []string
}

func newSink() *sink { return &sink{seen: map[string][]int{}} }

func (k *sink) saw(payload string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var (
		from source
		n    int
	)
	if _, err := fmt.Sscan(payload, &from.name, &n); err != nil || payload != from.payload(n) {
		k.corrupt = append(k.corrupt, payload)
	}
	k.seen[from.name] = append(k.seen[from.name], n)
}

func (k *sink) latest(from *source) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	if seen := k.seen[from.name]; len(seen) > 0 {
		return seen[len(seen)-1]
	}
	return 0
}

// audit finds a loss, a message that overtook another, or a forbidden duplicate.
func audit(acknowledged, seen []int, once bool) error {
	have, highest := map[int]bool{}, 0
	for _, n := range seen {
		if have[n] && once {
			return fmt.Errorf("message %d came twice", n)
		} else if !have[n] && n < highest {
			return fmt.Errorf("message %d came after %d", n, highest)
		}
		have[n], highest = true, max(highest, n)
	}
	for _, n := range acknowledged {
		if !have[n] {
			return fmt.Errorf("acknowledged message %d was lost", n)
		}
	}
	return nil
}

func TestTheAuditFindsEachFault(t *testing.T) {
	for want, seen := range map[string][]int{"lost": {1, 3}, "after": {2, 1, 3}, "twice": {1, 2, 2, 3}} {
		if err := audit([]int{1, 2, 3}, seen, true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", seen, err)
		}
	}
}

func withAMQP(ctx context.Context, b *harness.Broker, use func(*amqp.Session) error) error {
	conn, err := amqp.Dial(ctx, "amqp://"+b.AMQP, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	return use(session)
}

func sendAMQP(ctx context.Context, b *harness.Broker, s *source) error {
	return withAMQP(ctx, b, func(session *amqp.Session) error {
		sender, err := session.NewSender(ctx, "topic://"+loadTopic, nil)
		if err != nil {
			return err
		}
		return s.pipeline(func(payload string) (func() error, error) {
			receipt, err := sender.SendWithReceipt(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Data: [][]byte{[]byte(payload)}}, nil)
			return func() error {
				state, err := receipt.Wait(ctx)
				if _, accepted := state.(*amqp.StateAccepted); !accepted {
					return errors.Join(errors.New("not accepted"), err)
				}
				return nil
			}, err
		})
	})
}

func consumeAMQP(ctx context.Context, b *harness.Broker, queue string, k *sink) error {
	return withAMQP(ctx, b, func(session *amqp.Session) error {
		receiver, err := session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{Credit: 50})
		for err == nil {
			var m *amqp.Message
			if m, err = receiver.Receive(ctx, nil); err == nil {
				k.saw(string(m.GetData()))
				err = receiver.AcceptMessage(ctx, m)
			}
		}
		return err
	})
}

func sendMQTT(b *harness.Broker, s *source) error {
	lost := make(chan error, 1)
	client := paho3.NewClient(mqtt3Options("tcp://" + b.MQTT).SetWriteTimeout(time.Second).
		SetConnectionLostHandler(func(_ paho3.Client, err error) { lost <- err }))
	if err := wait(client.Connect()); err != nil {
		return err
	}
	defer client.Disconnect(0)
	return s.pipeline(func(payload string) (func() error, error) {
		token := client.Publish(loadTopic, 1, false, payload)
		return func() error {
			select {
			case <-token.Done():
				return token.Error()
			case err := <-lost:
				return err
			}
		}, nil
	})
}

func TestKillsUnderLoadLoseReorderAndRepeatNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for _, queue := range []string{"smf", "amqp", "hook", "backlog"} {
		b.CreateQueue(queue, nil, loadTopic)
	}
	subscriber := paho3.NewClient(mqtt3Options("tcp://" + b.MQTT).SetClientID(onceReceiverID).SetCleanSession(false))
	harness.Check(t, errors.Join(wait(subscriber.Connect()), wait(subscriber.Subscribe(loadTopic, 2, nil))))
	subscriber.Disconnect(1000)

	ctx, cancel := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	sources := []*source{{name: "mqtt1"}, {name: "mqtt2"}, {name: "amqp"}, {name: "rest"}, {name: "smf"}}
	stopSources := func() {
		for _, s := range sources {
			s.stopped.Store(true)
		}
	}
	defer func() { stopSources(); cancel(); clients.Wait() }()
	// keep reconnects a client until it is done.
	keep := func(run func() error) {
		clients.Go(func() {
			for err := run(); err != nil && ctx.Err() == nil; err = run() {
				if errors.Is(err, errSessionLost) {
					t.Error(err)
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}

	sinks := map[string]*sink{"SMF": newSink(), "MQTT": newSink(), "AMQP": newSink(), "webhook": newSink()}
	receiver := &onceReceiver{sink: sinks["MQTT"], known: true, held: map[uint16]bool{}}
	keep(func() error { return receiver.run(ctx, b.MQTT) })
	keep(func() error { return consumeAMQP(ctx, b, "amqp", sinks["AMQP"]) })
	keep(func() error { return sinkSMF(ctx, b, "smf", sinks["SMF"]) })
	webhook := sinks["webhook"]
	serveWebhook(t, b, "hook", func(m message) { webhook.saw(m.payload) })

	sender, post := &onceSender{source: sources[1]}, fromREST(t, b, 1)
	keep(func() error { return sendMQTT(b, sources[0]) })
	keep(func() error { return sender.run(ctx, b.MQTT) })
	keep(func() error { return sendAMQP(ctx, b, sources[2]) })
	keep(func() error { return sendSMF(ctx, b, sources[4]) })
	keep(func() error {
		for s := sources[3]; ; {
			n, more := s.next()
			if !more {
				return nil
			}
			if err := post(message{topic: loadTopic, payload: s.payload(n)}); err != nil {
				return err
			}
			s.acknowledged(n)
		}
	})

	// Each kill comes once every source has reached every sink again, and right
	// after the sources were given room, so that all of them are busy.
	reached := func(k *sink, s *source, n int) bool { return k.latest(s) >= n }
	for round := range *kills {
		targets := map[*source]int{}
		for _, s := range sources {
			acked := append([]int{0}, s.allAcknowledged()...)
			targets[s] = acked[len(acked)-1] + 40
			s.allowed.Store(int64(targets[s] + lead))
		}
		harness.Eventually(t, "messages flow between all clients", func() bool {
			for _, k := range sinks {
				if slices.ContainsFunc(sources, func(s *source) bool { return !reached(k, s, targets[s]) }) {
					return false
				}
			}
			return true
		})
		for _, s := range sources {
			s.allowed.Add(lead)
		}
		time.Sleep(time.Duration(2+round*7%20) * time.Millisecond) // to vary the moment
		b.Crash()
	}
	stopSources()

	// Once the backlog is drained with no crash in between, it shows exactly what was stored.
	backlog := newSink()
	keep(func() error { return consumeAMQP(ctx, b, "backlog", backlog) })
	awaitEmptySpool(t, b)
	acknowledged := map[*source][]int{}
	for _, s := range sources {
		acknowledged[s] = s.allAcknowledged()
	}
	awaitEmptySpool(t, b) // again, for what was acknowledged just now
	cancel()
	clients.Wait()

	sinks["backlog"] = backlog
	for name, k := range sinks {
		k.mu.Lock()
		for _, s := range sources {
			once := name == "backlog" || name == "MQTT" && s.name == "mqtt2"
			if err := audit(acknowledged[s], k.seen[s.name], once); err != nil || len(k.corrupt) > 0 {
				t.Errorf("%s to %s: %v; %d corrupt", s.name, name, err, len(k.corrupt))
			}
			t.Logf("%s to %s: %d acknowledged, %d delivered", s.name, name, len(acknowledged[s]), len(k.seen[s.name]))
		}
		k.mu.Unlock()
	}
}
