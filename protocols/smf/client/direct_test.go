package client_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"sluice"
	"sluice/core"
	"sluice/protocols/smf/client"
)

func TestEveryFieldAndKindOfBodyArrives(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{})
	sub, consumer := s.subscribe(c, client.SubscribeOptions{}, s.name), s.consume(c, s.name, client.ConsumeOptions{})
	values := client.Stream{nil, true, int8(-1), uint16(2), int64(3), 1.5, "é", []byte{0}, client.Char('x'), client.Queue("q"), client.Map{{Key: "k", Value: "v"}}}
	// The last is bytes that look like text.
	for _, body := range []any{[]byte{1, 2}, "text", "", values, client.Map{{Key: "all", Value: values}}, []byte{0x1f, 0, 0, 0, 7, 'a', 0}} {
		for _, mode := range []client.DeliveryMode{client.Direct, client.NonPersistent, client.Persistent} {
			sent, from := client.Message{
				Destination: client.Queue(s.name), Body: body, Properties: client.Map{{Key: "qty", Value: int32(3)}}, Mode: mode, TTL: time.Hour,
				HasPriority: true, ClassOfService: 2, DMQEligible: true, PartitionKey: "key", MessageID: "id", CorrelationID: "corr",
				ReplyTo: client.Queue("replies"), IsReply: true, Type: "type", SenderID: "me", ContentType: "a/b", ContentEncoding: "identity",
				Timestamp: time.UnixMilli(1000), Expiration: time.UnixMilli(2000), Sequence: 7, HasSequence: true,
				UserData: []byte("user"), TraceContext: []byte("trace"),
			}, receiver(consumer)
			if mode == client.Direct {
				sent.Destination, sent.DeliverToOne, from = client.Topic(s.name), true, sub
			}
			s.ok(c.Publish(s.ctx, &sent))
			d := s.receive(from)
			if d.TTL > time.Hour || d.TTL < time.Hour-patience {
				t.Fatalf("the TTL is %v", d.TTL)
			}
			if d.TTL = time.Hour; !reflect.DeepEqual(d.Message, sent) {
				t.Fatalf("received %+v\nwant     %+v", d.Message, sent)
			}
			s.ok(d.Ack())
		}
	}
}

func TestBadMessagesAreRefusedBeforeTheyAreSent(t *testing.T) {
	s := begin(t)
	c, to := s.dial(client.Options{ReconnectFor: -1}), client.Topic(s.name)
	for _, m := range []client.Message{
		{}, {Destination: client.Topic("a\x00b")}, {Destination: to, Body: 5}, {Destination: to, Body: "\xff"}, {Destination: to, Mode: 3},
		{Destination: to, TTL: -1}, {Destination: to, ClassOfService: 3}, {Destination: to, UserData: make([]byte, 37)},
		{Destination: to, Properties: client.Map{{Key: "k", Value: t}}},
	} {
		s.fails(c.Publish(s.ctx, &m), client.ErrInvalid)
	}
	huge := make([]byte, core.MaxDirectMessageBytes+1)
	s.fails(c.Publish(s.ctx, s.direct("", huge)), client.ErrTooLarge)
	s.fails(c.Publish(s.ctx, s.queued(huge[:core.MaxGuaranteedMessageBytes+1])), client.ErrTooLarge)
	ended, cancel := context.WithCancel(s.ctx)
	cancel()
	s.fails(c.Publish(ended, s.direct("", nil)), context.Canceled)
	s.ok(c.Flush(s.ctx))
}

func TestFlushReportsARefusedDirectMessageOnce(t *testing.T) {
	s := begin(t)
	c := s.dial(client.Options{})
	s.ok(c.Publish(s.ctx, &client.Message{Destination: client.Queue(s.name)}))
	err := c.Flush(s.ctx)
	if s.fails(err, client.ErrNotFound); !strings.Contains(err.Error(), s.name) {
		t.Errorf("%v does not name the queue", err)
	}
	s.ok(c.Flush(s.ctx))
}

func TestOverlappingSubscriptionsGetOneCopyEach(t *testing.T) {
	s := begin(t)
	c := s.dial(client.Options{})
	wide := s.subscribe(c, client.SubscribeOptions{}, s.name+"/>", s.name+"/a", s.name+"/a")
	narrow := s.subscribe(c, client.SubscribeOptions{}, s.name+"/a")
	s.fails(errorOf(c.Subscribe(s.ctx, client.SubscribeOptions{DeliverAlways: true}, s.name+"/x", s.name+"/a")), client.ErrInvalid)
	s.fails(errorOf(c.Subscribe(s.ctx, client.SubscribeOptions{}, "a//b")), client.ErrInvalid)

	s.ok(errors.Join(c.Publish(s.ctx, s.direct("/a", []byte("1"))), c.Publish(s.ctx, s.direct("/b", "2")), c.Flush(s.ctx)))
	s.expect(wide, "1")[0].Bytes()[0] = 'x'
	s.ok(wide.Close(s.ctx))
	s.ok(errors.Join(c.Publish(s.ctx, s.direct("/x", "lost")), c.Publish(s.ctx, s.direct("/a", "3"))))
	s.expect(narrow, "1 3")
	s.expect(wide, "2")
	s.fails(errorOf(wide.Receive(s.ctx)), client.ErrClosed)
	if c.Discarded() != 0 {
		t.Error("the broker still sends for a filter that was given up")
	}
}

func TestSlowSubscriberLosesCountedMessagesAndStallsNothing(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{})
	sub := s.subscribe(c, client.SubscribeOptions{BufferBytes: 1}, s.name)
	for word := range strings.FieldsSeq(numbers(1000)) {
		s.ok(c.Publish(s.ctx, s.direct("", word)))
	}
	s.enqueue(c, "acknowledged")
	s.ok(c.Flush(s.ctx))
	if d := s.expect(sub, "0")[0]; d.DiscardIndication || sub.Discarded() != 999 {
		t.Fatalf("%d were discarded, and the first message's indication is %v", sub.Discarded(), d.DiscardIndication)
	}
	for _, want := range []bool{true, false} {
		s.ok(c.Publish(s.ctx, s.direct("", "later")))
		if got := s.expect(sub, "later")[0].DiscardIndication; got != want {
			t.Fatalf("the indication is %v", got)
		}
	}
}

func TestSubscribersAreChosenAsTheirOptionsSay(t *testing.T) {
	s := begin(t)
	c := s.dial(client.Options{NoLocal: true})
	join := func(priority int, always bool, filter string) *client.Subscription {
		return s.subscribe(s.dial(client.Options{DeliverToOnePriority: priority}), client.SubscribeOptions{DeliverAlways: always}, filter)
	}
	own := s.subscribe(c, client.SubscribeOptions{DeliverAlways: true}, s.name)
	first, second, audit := join(1, false, s.name), join(2, false, s.name), join(1, true, s.name)
	one := s.direct("", "one")
	one.DeliverToOne = true
	s.ok(errors.Join(c.Publish(s.ctx, one), c.Publish(s.ctx, one), c.Flush(s.ctx)))
	s.ok(s.dial(client.Options{}).Publish(s.ctx, s.direct("", "all")))
	s.expect(first, "one one all")
	s.expect(audit, "one one all")
	s.expect(second, "all")
	s.expect(own, "all")

	share := "#share/group/" + s.name + "/work"
	left, right := join(1, false, share), join(1, false, share)
	s.ok(errors.Join(c.Publish(s.ctx, s.direct("/work", "a")), c.Publish(s.ctx, s.direct("/work", "b"))))
	if got := fmt.Sprint(s.receive(left).Body, s.receive(right).Body); got != "ab" && got != "ba" {
		t.Errorf("the group received %q", got)
	}
}

func TestConcurrentRequestsGetTheirOwnReplies(t *testing.T) {
	s := begin(t)
	c, responder := s.dial(client.Options{}), s.dial(client.Options{})
	requests := s.subscribe(responder, client.SubscribeOptions{}, s.name)
	var all sync.WaitGroup
	defer all.Wait()
	for word := range strings.FieldsSeq(numbers(20)) {
		all.Go(func() {
			m := s.direct("", word)
			m.CorrelationID = "the same for all"
			if reply, err := c.Request(s.ctx, m); err != nil || reply.Body != word || !reply.IsReply || m.ReplyTo.Name != "" {
				t.Errorf("request %s got %+v, %v", word, reply, err)
			}
		})
	}
	for range 20 {
		request := s.receive(requests)
		s.ok(responder.Reply(s.ctx, request, &client.Message{Body: request.Body}))
		s.ok(responder.Reply(s.ctx, request, &client.Message{Body: "a second reply"}))
	}
	all.Wait()
	if s.ok(errors.Join(responder.Flush(s.ctx), c.Flush(s.ctx))); c.Discarded() != 20 {
		t.Errorf("%d late replies were counted", c.Discarded())
	}
}

func TestReplyToTheInboxIsMatchedByItsID(t *testing.T) {
	s := begin(t)
	c, responder := s.withQueue(client.EndpointOptions{}), s.dial(client.Options{})
	inbox, replies := s.subscribe(c, client.SubscribeOptions{}, c.Inbox()), make(chan any, 1)
	go func() {
		reply, err := c.Request(s.ctx, s.queued("question"))
		if err != nil {
			replies <- err
			return
		}
		replies <- reply.Body
	}()
	request := s.receive(s.consume(responder, s.name, client.ConsumeOptions{}))
	other := &client.Delivery{Message: client.Message{ReplyTo: client.Topic(c.Inbox()), MessageID: "other"}}
	s.ok(responder.Reply(s.ctx, other, &client.Message{Body: "unasked"}))
	request.ReplyTo = other.ReplyTo
	s.ok(responder.Reply(s.ctx, request, &client.Message{Body: "answer", Mode: client.Persistent}))
	if got := next(s, replies); got != "answer" {
		t.Errorf("the reply is %v", got)
	}
	if got := s.expect(inbox, "unasked")[0].CorrelationID; got != "other" {
		t.Errorf("the reply to a request with only a message id has the correlation id %q", got)
	}
	s.fails(responder.Reply(s.ctx, &client.Delivery{}, &client.Message{}), client.ErrInvalid)
}

func TestMQTT311ResponderNeedsNoID(t *testing.T) {
	s := begin(t)
	c := s.dial(client.Options{})
	// MQTT 3.1.1 has no place for the reply topic either, so an SMF subscriber tells it.
	requests := s.subscribe(c, client.SubscribeOptions{}, s.name)
	responder := paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + shared.Address(sluice.MQTT).String()).SetProtocolVersion(4))
	next(s, responder.Connect().Done())
	defer responder.Disconnect(1000)
	go func() {
		if request, err := requests.Receive(s.ctx); err == nil {
			responder.Publish(core.TopicToMQTT(request.ReplyTo.Name), 0, false, "pong")
		}
	}()
	reply, err := c.Request(s.ctx, s.direct("", "ping"))
	if s.ok(err); string(reply.Bytes()) != "pong" {
		t.Errorf("the reply is %q", reply.Bytes())
	}
}

func TestRequestEndsWithItsRefusalContextOrConnection(t *testing.T) {
	s := begin(t)
	p := s.proxy(shared)
	c := s.dial(client.Options{}, p.url())
	s.fails(errorOf(c.Request(s.ctx, &client.Message{Destination: client.Queue(s.name)})), client.ErrNotFound)
	s.fails(errorOf(c.Request(s.ctx, s.queued(nil))), client.ErrNotFound)
	brief, cancel := context.WithTimeout(s.ctx, 10*time.Millisecond)
	defer cancel()
	s.fails(errorOf(c.Request(brief, s.direct("/nobody", nil))), context.DeadlineExceeded)

	requests := s.subscribe(s.dial(client.Options{}), client.SubscribeOptions{}, s.name)
	go func() {
		_, _ = requests.Receive(s.ctx)
		p.cut()
	}()
	s.fails(errorOf(c.Request(s.ctx, s.direct("", nil))), client.ErrDisconnected)
}
