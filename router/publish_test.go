package router

import (
	"fmt"
	"strings"
	"testing"

	"sluice/core"
	"sluice/core/config"
)

func TestEachSubscriberGetsOneCopyInItsOwnMode(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "a/>", "a/*")
	direct := b.open(SessionOptions{ClientID: "d"}).subscribe("a/#", 0).subscribe("+/b", 0)
	p := b.connect()
	p.send(message("a/b", "demoted", core.AtLeastOnce))
	p.send(message("a/b", "promoted", core.AtMostOnce))
	p.send(message("a", "parent", core.AtMostOnce))

	expect(t, "direct", direct.received(), "demoted promoted parent")
	queued := take(t, p.bind("q"), 10)
	expect(t, "queued", queued.String(), "demoted promoted")
	expect(t, "mode of the first", queued[0].Message.Mode, core.Persistent)
	expect(t, "mode of the second", queued[1].Message.Mode, core.NonPersistent)
}

func TestDirectSubscribersSeeAPublishersOrderAcrossModes(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "stored")
	direct, p := b.open(SessionOptions{ClientID: "d"}).subscribe("#", 0), b.connect()
	var sent []string
	for n := range 500 {
		m := message([]string{"stored", "plain"}[n%2], fmt.Sprint(n), core.QoS(n%3%2))
		m.Retain = n%7 == 0
		check(t, p.Publish(m))
		if sent = append(sent, string(m.Payload)); n%10 == 0 {
			p.Flush()
		}
		clear(m.Payload) // it was only borrowed
	}
	p.Close()
	expect(t, "order", direct.received(), strings.Join(sent, " "))
}

func TestARejectedMessageIsDeliveredNowhere(t *testing.T) {
	b := newBroker(t)
	b.queue("roomy", nil, "t")
	b.queue("tight", config.Values{"maxMsgSize": 3}, "t")
	direct, p := b.open(SessionOptions{ClientID: "d"}).subscribe("t", 0), b.connect()
	expectReason(t, "guaranteed", p.PublishAndWait(message("t", "first", core.AtLeastOnce)).Err, core.MessageTooLarge)
	p.send(message("t", "second", core.AtMostOnce))
	expect(t, "direct", direct.received(), "second")
	expect(t, "queued", take(t, p.bind("roomy"), 10).String(), "second")
	expect(t, "counted", b.discarded(core.MessageTooLarge), 2)
}

func TestRefusalsAreAnsweredAndCounted(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil)
	huge, retained := message("t", "", core.AtLeastOnce), message("#P2P/QUE/q", "x", core.AtLeastOnce)
	huge.Payload, retained.Retain = make([]byte, core.MaxGuaranteedMessageBytes+1), true
	for want, m := range map[core.Reason]*core.Message{
		core.QueueNotFound: message("#P2P/QUE/missing", "x", core.AtLeastOnce), core.MessageTooLarge: huge, core.InvalidTopic: retained,
	} {
		expectReason(t, "publish", b.connect().PublishAndWait(m).Err, want)
		expect(t, "count", b.discarded(want), 1)
	}

	unmatched := message("t", "x", core.AtLeastOnce)
	expect(t, "unmatched", b.connect().PublishAndWait(unmatched), Result{Unmatched: true})
	b.set(config.At(config.ClientProfile, "v", "default"), config.Values{config.ProfileRejectNoMatch.Name: true})
	expectReason(t, "unmatched, strictly", b.connect().PublishAndWait(unmatched).Err, core.NoSubscriptionMatch)
	expect(t, "count", b.discarded(core.NoSubscriptionMatch), 2)
}

func TestResultsComeInTheOrderOfThePublishes(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "stored")
	p, tags := b.connect(), tagList{}
	for n := range uint64(3 * maxPending) {
		p.PublishConfirmed(message([]string{"stored", "unmatched", ""}[n%3], "x", core.AtLeastOnce), &tags, n)
	}
	p.Close()
	expect(t, "results", len(tags), 3*maxPending)
	for n, tag := range tags {
		if tag != uint64(n) {
			t.Fatalf("result %d is for publish %d", n, tag)
		}
	}
}

type tagList []uint64

func (l *tagList) Confirm(tag uint64, _ Result) { *l = append(*l, tag) }

func TestACachedRouteFollowsEveryChange(t *testing.T) {
	b := newBroker(t)
	p := b.connect()
	p.publish("t", "1")
	b.queue("q", nil, "t")
	p.publish("t", "2")
	direct := b.open(SessionOptions{ClientID: "d"}).subscribe("t", 0)
	p.publish("t", "3")
	b.remove(config.At(config.QueueSubscription, "v", "q", "t"))
	p.publish("t", "4")
	check(t, second(direct.session.Unsubscribe([]string{"t"})))
	p.publish("t", "5")
	expect(t, "queued", take(t, p.bind("q"), 10).String(), "2 3")
	expect(t, "direct", direct.received(), "3 4")
}

func TestASlowSubscriberLosesOnlyItsOwnMessages(t *testing.T) {
	b := newBroker(t)
	b.set(config.At(config.ClientProfile, "v", "default"), config.Values{config.ProfileDirectDepth.Name: 2})
	p, healthy := b.connect(), b.open(SessionOptions{ClientID: "d"}).subscribe("t", 0)
	slow, err := b.connect().BindDirect(filter(t, core.SMF, "t"), noWake)
	check(t, err)
	for range 10 {
		p.send(message("t", strings.Repeat("x", 1000), core.AtLeastOnce))
	}
	kept := take(t, slow, 100)
	expect(t, "the healthy one's", len(strings.Fields(healthy.received())), 10)
	expect(t, "kept within 4 KiB", len(kept), 3)
	expect(t, "their mode", kept[0].Message.Mode, core.Direct)
	expect(t, "counted", b.discarded(core.SlowSubscriber), 7)
}

func TestAFullDiskRefusesWhatWouldBeStoredAndStillDelivers(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	b.stop()
	b.disk.Capacity = 20 * segmentBytes
	b.start()
	p, accepted := b.connect(), 0
	m := message("t", strings.Repeat("x", 1000), core.AtLeastOnce)
	for p.PublishAndWait(m).Err == nil {
		accepted++
	}
	expectReason(t, "publish", p.PublishAndWait(m).Err, core.DiskFull)
	direct := b.open(SessionOptions{ClientID: "d"}).subscribe("t", 0)
	p.send(message("t", "direct", core.AtMostOnce))
	expect(t, "direct", direct.received(), "direct")
	expect(t, "delivered", len(take(t, p.bind("q"), 1000)), accepted)
}

func TestAStoppedSpoolGivesNoAcknowledgement(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	p := b.connect()
	check(t, b.spool.Close())
	expectReason(t, "publish", p.PublishAndWait(message("t", "x", core.AtLeastOnce)).Err, core.SpoolUnavailable)
}

type nowhere struct{}

func (nowhere) Deliver(*core.Message, bool, []uint32) core.Reason { return core.OK }

func BenchmarkDirect(b *testing.B) {
	broker := newBroker(b)
	subscriber := broker.open(SessionOptions{ClientID: "d"}).subscribe("a/+/c", 0)
	subscriber.session.retained.sink = nowhere{}
	p, m := broker.connect(), message("a/b/c", "payload", core.AtMostOnce)
	b.ReportAllocs()
	for b.Loop() {
		_ = p.Publish(m)
	}
}

func TestASettlementAfterTheSpoolStoppedIsNotReportedAsSynced(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	p := b.connect()
	p.publish("t", "1")
	source := p.bind("q")
	held := take(t, source, 1)
	check(t, b.spool.Close())
	held.settle(source, Accepted)
	expectReason(t, "Sync", b.Sync(), core.SpoolUnavailable)
}
