package router

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/core"
	"sluice/core/config"
)

func sorted(words string) string { return strings.Join(slices.Sorted(strings.FieldsSeq(words)), " ") }

func TestTopicsAndQueuesAreClusteredEachOnTheirOwn(t *testing.T) {
	for _, row := range []struct {
		topic, queue bool
		onA, onB     string
	}{
		{false, true, "m1 m3", "m2"},
		{false, false, "m1 m2 m3", ""},
		{true, true, "", ""},
		{true, false, "m1 m2 m3", "m1 m2 m3"},
	} {
		t.Run(fmt.Sprint(row.topic, row.queue), func(t *testing.T) {
			inCluster(t, 2, func(t *testing.T, _ *network, a, b *node) {
				a.queue("q", config.Values{"accessType": "non-exclusive", "clusteredEnabled": row.queue}, "t/>")
				if row.topic {
					b.set(config.At(config.ClusteredTopic, "v", "t/*"), nil)
				}
				a.connect().publish("t/1", "m1 m2 m3")
				if onA, onB := a.holds("q"), b.holds("q"); row.topic && row.queue {
					expect(t, "copies", sorted(onA+" "+onB), "m1 m1 m2 m2 m3 m3")
					expect(t, "warnings", len(a.clusterStatus().Warnings), 1)
				} else {
					expect(t, "on A", onA, row.onA)
					expect(t, "on B", onB, row.onB)
					expect(t, "warnings", len(a.clusterStatus().Warnings), 0)
				}
			})
		})
	}
}

func TestTurnsFollowAChangeWithoutWaitingToBeTended(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, _ *network, a, b *node) {
		a.cluster.tender.Stop()
		a.queue("q", shared, "t")
		a.connect().publish("t", "1 2")
		a.set(queuePath("q"), config.Values{"clusteredEnabled": false})
		a.connect().publish("t", "3 4")
		expect(t, "on A", a.holds("q"), "1 3 4")
		expect(t, "on B", b.holds("q"), "2")
	})
}

func TestABacklogMovesToTheMemberWithConsumers(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", shared, "t")
		p := a.connect()
		p.publish("t", "1 2 3 4 5 6")
		expect(t, "a share", b.holds("q"), "2 5")
		source := b.connect().bind("q")
		expect(t, "backlog", sorted(n.consume(source).String()), "1 2 3 4 5 6")
		p.publish("t", "7 8 9")
		expect(t, "passed over", a.holds("q"), "")
		expect(t, "new ones", take(t, source, 10).String(), "7 8 9")
		source.Close(Released)
		expect(t, "unsettled ones", n.consume(n.nodes[2].connect().bind("q")).String(), "7* 8* 9*")
	})
}

func TestAHungryMemberGetsWhatSlowConsumersLeave(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", shared, "t")
		slow := a.connect().bind("q")
		n.rest()
		a.connect().publish("t", "1 2 3 4 5 6 7 8")
		expect(t, "held", take(t, slow, 1).String(), "1")
		expect(t, "the rest", n.consume(b.connect().bind("q")).String(), "2 3 4 5 6 7 8")
	})
}

func TestASelectorFindsItsMessagesOnAnyMember(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", shared, "t")
		bind := func(on *node, colour string) Source {
			source, err := on.connect().BindQueue("q", BindOptions{Wake: func() {}, Selector: "colour = '" + colour + "'"})
			check(t, err)
			return source
		}
		red, blue, p := bind(a, "red"), bind(b, "blue"), a.connect()
		for i, colour := range strings.Fields("red red blue blue green red blue") {
			m := message("t", fmt.Sprint(colour, i), core.AtLeastOnce)
			m.Header = []byte("colour=" + colour)
			p.send(m)
		}
		var reds, blues taken
		for range 2 {
			reds, blues = append(reds, n.consume(red)...), append(blues, n.consume(blue)...)
		}
		expect(t, "red", sorted(reds.String()), "red0 red1 red5")
		expect(t, "blue", sorted(blues.String()), "blue2 blue3 blue6")
		moved := a.linkTo(b).ForwardedSent
		time.Sleep(time.Second)
		expect(t, "moves of one that nobody wants", a.linkTo(b).ForwardedSent, moved)
	})
}

func TestAnExclusiveQueueHasOneActiveConsumerInTheCluster(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", nil, "t")
		p := n.nodes[2].connect()
		p.publish("t", "1 2 3")
		first, later := b.connect().bind("q"), a.connect().bind("q")
		if n.rest(); later.Active() { // they bound at the same instant
			first, later = later, first
		}
		expect(t, "both active", later.Active(), false)
		p.publish("t", "4 5")
		expect(t, "standby", n.consume(later).String(), "")
		expect(t, "active", n.consume(first).String(), "1 2 3 4 5")
		p.publish("t", "6 7")
		n.rest()
		expect(t, "held", take(t, first, 1).String(), "6")
		first.Close(Released)
		expect(t, "successor", n.consume(later).String(), "6* 7")
		expect(t, "a newcomer active", b.connect().bind("q").Active(), false)
	})
}

func TestAPartitionKeyStaysWithOneConsumerInTheCluster(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", config.Values{"accessType": "non-exclusive", "partitionCount": 8, "partitionRebalanceDelay": 0}, "t")
		sources := []Source{a.connect().bind("q"), b.connect().bind("q"), b.connect().bind("q")}
		time.Sleep(time.Minute)
		for _, each := range n.nodes {
			for i, p := 0, each.connect(); i < 120; i++ {
				m := message("t", fmt.Sprint(i%40, " ", each.name, " ", i/40), core.AtLeastOnce)
				m.Header = fmt.Appendf(nil, "JMSXGroupID=k%d", i%40)
				p.send(m)
			}
		}
		owners, next := map[string]int{}, map[string]int{}
		for i, source := range sources {
			got := n.consume(source)
			if len(got) == 0 {
				t.Errorf("consumer %d starved", i)
			}
			for _, d := range got {
				words := strings.Fields(string(d.Message.Payload))
				if owner, seen := owners[words[0]]; seen && owner != i {
					t.Errorf("key %s went to two consumers", words[0])
				}
				stream := words[0] + words[1]
				expect(t, "order in "+stream, words[2], fmt.Sprint(next[stream]))
				owners[words[0]] = i
				next[stream]++
			}
		}
		expect(t, "streams", len(next), 120)
		expect(t, "shortest", slices.Min(slices.Collect(maps.Values(next))), 3)
	})
}

func TestAFullQueueHoldsUpOnlyItsOwnOutbox(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("small", config.Values{"maxMsgSpoolUsage": 1}, "small")
		a.queue("other", nil, "other")
		small, other, p := b.connect().bind("small"), b.connect().bind("other"), a.connect()
		for i := range 4 {
			n.rest()
			p.publish("small", fmt.Sprint(i)+strings.Repeat("x", 400_000))
		}
		p.publish("other", "passes")
		expect(t, "other", n.consume(other).String(), "passes")
		expect(t, "waiting", a.linkTo(b).OutboxMessages+int64(a.status("small").Messages), 2)
		expect(t, "small", strings.ReplaceAll(n.consume(small).String(), "x", ""), "0 1 2 3")
	})
}

func TestAMessageExpiresWhereverItHasMoved(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("dead", shared)
		a.queue("q", config.Values{"accessType": "non-exclusive", "respectTtlEnabled": true, "maxTtl": 5, "deadMsgQueue": "dead"}, "t")
		a.connect().publish("t", "1 2")
		time.Sleep(3 * time.Second)
		b.connect().bind("q")
		expect(t, "moved", sorted(b.holds("q")), "1 2")
		time.Sleep(2 * time.Second)
		dead := n.consume(a.connect().bind("dead"))
		expect(t, "dead", sorted(dead.String()), "1 2")
	})
}

func TestAReplyReachesATemporaryQueueOnAnotherMember(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		asker := a.connect()
		name, err := asker.CreateTemporary(config.Queue, "", nil)
		check(t, err)
		reply := message("", "answer", core.AtLeastOnce)
		reply.Destination = core.Destination{Kind: core.ToQueue, Name: name}
		b.connect().send(reply)
		expect(t, "reply", n.consume(asker.bind(name)).String(), "answer")
		check(t, asker.Leave())
		n.rest()
		expectReason(t, "once it is gone", b.connect().PublishAndWait(reply).Err, core.QueueNotFound)
	})
}
