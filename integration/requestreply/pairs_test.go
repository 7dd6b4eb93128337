package requestreply_test

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
)

var (
	requesters = map[string]requester{
		"SMF": askOverSMF, "MQTT": askOverMQTT, "AMQP": askOverAMQP, "REST": askOverREST,
		"SMF with a reply queue": askOverSMFWithAQueue, "REST with a reply queue": askOverRESTWithAQueue,
	}
	responders = map[string]responder{"SMF": answerOverSMF, "MQTT": answerOverMQTT, "AMQP": answerOverAMQP, "REST": answerOverREST}
)

// expectAnswer is for any goroutine.
func expectAnswer(t *testing.T, ask func(question) (answer, error), q question, by string) {
	t.Helper()
	got, err := ask(q)
	// For a request without an id, one may be made up on the way.
	if want := (answer{"re: " + q.body, cmp.Or(q.correlation, q.messageID, got.correlation), by}); err != nil || got != want {
		t.Errorf("%s: got %q (%v), want %q", q.body, got, err, want)
	}
}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

func eachPair(t *testing.T, test func(t *testing.T, ask requester, by string)) {
	for from, ask := range requesters {
		for by := range responders {
			t.Run(from+" asks "+by, func(t *testing.T) {
				t.Parallel()
				test(t, ask, by)
			})
		}
	}
}

func TestEveryRequesterGetsItsReplyFromEveryResponder(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for mode, guaranteed := range map[string]bool{"direct": false, "guaranteed": true} {
		t.Run(mode, func(t *testing.T) {
			eachPair(t, func(t *testing.T, connect requester, by string) {
				r := newRoute(t, b, guaranteed)
				responders[by](r)
				ask := connect(r)
				for _, q := range []question{
					{body: "both ids", correlation: "c 1; é%41 ", messageID: "ID:m1"},
					{body: "a binary id", correlation: everyByte()},
					{body: "a long id", correlation: strings.Repeat("0123456789", 30)},
					{body: "only a message id", messageID: "ID:m2"},
					{body: "no id"},
				} {
					expectAnswer(t, ask, q, by)
				}

				// Two requesters use the same ids at once.
				var wg sync.WaitGroup
				for who, ask := range []func(question) (answer, error){ask, connect(r)} {
					for i := range 10 {
						wg.Go(func() { expectAnswer(t, ask, question{body: fmt.Sprint(who, "-", i), correlation: fmt.Sprint(i)}, by) })
					}
				}
				wg.Wait()
			})
		})
	}
}

func TestRequesterAndResponderMayBeOnDifferentMembers(t *testing.T) {
	t.Parallel()
	members := harness.StartCluster(t, 2).Nodes
	for mode, guaranteed := range map[string]bool{"direct": false, "guaranteed": true} {
		t.Run(mode, func(t *testing.T) {
			eachPair(t, func(t *testing.T, connect requester, by string) {
				near := newRoute(t, members[0], guaranteed)
				far := *near
				far.Broker = members[1]
				responders[by](&far)
				expectAnswer(t, connect(near), question{body: "across", correlation: everyByte()}, by)
			})
		})
	}
}

func TestRequestWaitsInAQueueForItsResponder(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	eachPair(t, func(t *testing.T, connect requester, by string) {
		r := newRoute(t, b, true)
		if r.toQueue = by != "MQTT"; r.toQueue {
			b.CreateQueue(r.name, nil)
		} else { // MQTT consumes only from its session's queue
			b.CreateQueue(r.name, nil, r.name) // which is filled in the same record as this one
			harness.Check(t, subscribeMQTT(r, func(*paho.Client, *paho.Publish) {}).Disconnect(&paho.Disconnect{}))
		}
		ask := connect(r)
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { expectAnswer(t, ask, question{body: "early", correlation: everyByte()}, by) })
		harness.Eventually(t, "the request is queued", func() bool { return b.Depth(r.name) == 1 })
		responders[by](r)
	})
}

func TestAMQPIDComesBackWithItsType(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for by, respond := range responders {
		r := newRoute(t, b, true)
		respond(r)
		c, replies := dialAMQP(r), make(chan *amqp.Message, 1)
		replyTo := c.receive("", amqp.ReceiverOptions{DynamicAddress: true}, func(m *amqp.Message) { replies <- m })
		for _, id := range []any{amqp.UUID{1, 2, 15: 0xff}, uint64(1) << 63} {
			harness.Check(t, c.send(&amqp.Message{Value: "?", Properties: &amqp.MessageProperties{To: r.amqpAddress(), ReplyTo: &replyTo, MessageID: id}}))
			if got := harness.Receive(t, "the reply", replies).Properties.CorrelationID; got != id {
				t.Errorf("from %s: got %#v, want %#v", by, got, id)
			}
		}
	}
}
