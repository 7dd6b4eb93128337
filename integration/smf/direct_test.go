package smf_test

import (
	"fmt"
	"strings"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
)

func TestDeliverToOneBalancesFailsOverAndLeavesAnAuditCopy(t *testing.T) {
	const jobs = 12
	s := begin(t)
	subscribe := func(priority int, always bool) *client.Subscription {
		c := s.client(client.Options{DeliverToOnePriority: priority}, s.broker.SMF)
		subscription, err := c.Subscribe(s.ctx, client.SubscribeOptions{DeliverAlways: always}, "jobs/*")
		s.ok(err)
		return subscription
	}
	const audit = 6
	subscribers := [7]*client.Subscription{audit: subscribe(1, true)}
	for i := range audit {
		subscribers[i] = subscribe(1+i/3, false)
	}
	publisher := s.client(client.Options{}, s.broker.SMF)

	// A round ends with an ordinary message, which everyone gets.
	round := func(what string, want [7]int) {
		s.Helper()
		for n := range jobs {
			s.ok(publisher.Publish(s.ctx, &client.Message{Destination: client.Topic("jobs/new"), Body: []byte{byte(n)}, DeliverToOne: true}))
		}
		s.ok(publisher.Publish(s.ctx, &client.Message{Destination: client.Topic("jobs/end")}))
		var got [7]int
		var worked [jobs]int
		for i, subscription := range subscribers {
			for subscription != nil {
				d, err := subscription.Receive(s.ctx)
				if s.ok(err); d.Destination.Name == "jobs/end" {
					break
				}
				if got[i]++; i != audit {
					worked[d.Bytes()[0]]++
				}
			}
		}
		expect(s, what, got, want)
		for _, times := range worked {
			expect(s, what+", the workers of one job", times, 1)
		}
	}
	leave := func(i int) {
		s.ok(subscribers[i].Close(s.ctx))
		subscribers[i] = nil
	}
	round("with all present", [7]int{4, 4, 4, 0, 0, 0, jobs})
	leave(0)
	round("with one gone", [7]int{0, 6, 6, 0, 0, 0, jobs})
	leave(1)
	leave(2)
	round("with priority 1 gone", [7]int{0, 0, 0, 4, 4, 4, jobs})
	subscribers[0] = subscribe(1, false)
	round("with one back", [7]int{jobs, 0, 0, 0, 0, 0, jobs})
}

func TestDeliverToOneLeavesQueuesAndGroupsTheirCopy(t *testing.T) {
	s := begin(t)
	s.broker.CreateQueue("q", nil, "t")
	worker, member := s.connect().subscribe("t"), s.connect().subscribe("#share/g/t")
	worker.Send((&frame.TrMsg{TopicString: "t", Flags: frame.DeliverToOne}).Append(nil, []byte("job")))
	worker.hears("job")
	member.hears("job")
	harness.Eventually(s, "the queue has it", func() bool { return s.broker.Depth("q") == 1 })
}

func TestSlowSubscriberIsToldOfWhatItLost(t *testing.T) {
	const flood = 48 // of a MiB each, far more than the broker and the sockets hold
	s := begin(t)
	slow, publisher := s.connect().subscribe("t"), s.connect()
	bulk := strings.Repeat("x", 1<<20)
	for n := range flood {
		publisher.Send(direct("t", string(rune(n))+bulk))
	}
	publisher.hearsOnly()
	received := slow.Settled()
	slow.hearsOnly() // by when the broker knows that there is room again
	for n := flood; n < flood+2; n++ {
		publisher.Send(direct("t", string(rune(n))))
		received = append(received, slow.Next())
	}
	expect(s, "some were lost", len(received) < flood, true)
	var next byte
	for _, f := range received {
		expect(s, fmt.Sprint("the indication on message ", f.Body[0]), f.Message.Flags&frame.DiscardIndication != 0, f.Body[0] != next)
		next = f.Body[0] + 1
	}
}

func TestNoLocalCoversTheConnectionsOwnSubscriptionsButNotSharedOnes(t *testing.T) {
	s := begin(t)
	p := s.tcp().as(frame.ClientCtrl{NoLocal: frame.Some(true)}, "").subscribe("t").subscribe("#share/g/shared")
	other := s.connect().subscribe("t")
	p.Send(append(direct("t", "own"), direct("shared", "turn")...))
	p.hearsOnly("turn")
	other.hears("own")
	other.Send(direct("t", "foreign"))
	p.hears("foreign")

	expect(s, "the update", p.update(frame.ClientCtrl{NoLocal: frame.Some(false)}), frame.OK)
	p.Send(direct("t", "own"))
	p.hearsOnly("own")
}

func TestInboxIsTheClientsAloneAndFollowsItsName(t *testing.T) {
	s := begin(t)
	named := frame.ClientCtrl{ClientName: "asker"}
	p, other := s.tcp().as(named, ""), s.connect().subscribe(">")
	inbox := p.welcome.P2PTopic
	expect(s, "subscribing to another's inbox", other.smp(frame.SMP{Subscription: inbox}), frame.SubscriptionACLDenied)
	other.Send(append(direct(inbox, "at"), direct(inbox+"/1/2", "below")...))
	other.hearsOnly()
	p.hears("at", "below")

	expect(s, "giving up the name", p.update(frame.ClientCtrl{ClientName: "former"}), frame.OK)
	expect(s, "the inbox of the name's next user", s.tcp().as(named, "").welcome.P2PTopic, inbox)
}

func TestSubscriptionsAnswerAsAsked(t *testing.T) {
	s := begin(t)
	p := s.connect().subscribe("a/*").subscribe("a/>")
	p.Must(frame.AssuredCtrl{Type: frame.Create, QueueName: "q"})
	for _, c := range []struct {
		request frame.SMP
		want    frame.Response
	}{
		{frame.SMP{Subscription: "a/*"}, frame.SubscriptionAlreadyExists},
		{frame.SMP{Subscription: "a//b"}, frame.InvalidTopic},
		{frame.SMP{Type: frame.Unsubscribe, Subscription: "b"}, frame.SubscriptionNotFound},
		{frame.SMP{Type: frame.SubscribeQueue, Name: "q", Subscription: "!b"}, frame.OK},
		{frame.SMP{Type: frame.SubscribeQueue, Name: "q", Subscription: "!b"}, frame.SubscriptionAlreadyExists},
		{frame.SMP{Type: frame.UnsubscribeQueue, Name: "q", Subscription: "!b"}, frame.OK},
		{frame.SMP{Type: frame.SubscribeQueue, Name: "missing", Subscription: "b"}, frame.UnknownQueue},
		{frame.SMP{Type: frame.SubscribeClient, Name: "other", Subscription: "b"}, frame.NotImplemented},
		{frame.SMP{Flags: frame.SMPFilter, Subscription: "b"}, frame.NotImplemented},
	} {
		expect(s, "the response for "+c.request.Subscription, p.smp(c.request), c.want)
	}
	silent, err := (&frame.SMP{Flags: frame.SMPTopic, Subscription: "a//b"}).Append(nil, frame.Envelope{})
	s.ok(err)
	p.Send(append(silent, direct("a/b", "once")...))
	p.hearsOnly("once")
}
