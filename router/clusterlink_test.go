package router

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

func TestALargeMessageOnASlowLinkIsNoSilence(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", nil, "t")
		source, subscriber := b.connect().bind("q"), b.open(passing("s")).subscribe("t", 0)
		n.mu.Lock()
		n.perByte = silence / (1 << 20)
		n.mu.Unlock()
		large := strings.Repeat("0123456789", 150_000)
		a.connect().publish("t", "before "+large+" after")
		for range 8 * silence / clusterTick {
			if time.Sleep(clusterTick); !b.linkTo(a).Reachable {
				t.Fatal("the sender was given up")
			}
		}
		expect(t, "guaranteed", n.consume(source).String() == "before "+large+" after", true)
		expect(t, "direct", subscriber.received() == "before "+large+" after", true)
	})
}

func TestPartsOfDifferentMessagesAreNeverJoined(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", nil, "t")
		source, random := b.connect().bind("q"), rand.New(rand.NewPCG(1, 1))
		n.mu.Lock()
		n.lose = func() bool { return random.IntN(8) == 0 }
		n.mu.Unlock()
		var sent []string
		for letter := range strings.SplitSeq("abcdefgh", "") {
			sent = append(sent, strings.Repeat(letter, 3*packetBytes))
		}
		a.connect().publish("t", strings.Join(sent, " "))
		time.Sleep(2 * silence)
		n.mu.Lock()
		n.lose = nil
		n.mu.Unlock()
		time.Sleep(3 * silence)
		expect(t, "whole and in order", n.consume(source).String() == strings.Join(sent, " "), true)
	})
}

func TestWhatFindsNoRoomOnTheOtherMemberIsDiscardedInItsSendersName(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		slow := b.open(passing("s")).subscribe("t", 0)
		slow.mu.Lock()
		slow.full = true
		slow.mu.Unlock()
		a.connect().cast("t", "1")
		n.rest()
		expect(t, "discarded", b.discarded(core.SlowSubscriber), 1)
		expect(t, "publisher", b.vpn("v").discardLog.recent[0].Publisher, "a")
	})
}

// itemsOfEachKind are what a member with these endpoints and sessions may be sent.
func itemsOfEachKind(t testing.TB) (all [][]byte) {
	for kind, name := range map[byte]string{
		claimDirect: "11t", claimStored: "1t", claimTurns: "1$share/g/t", claimGroup: "1$share/g/t", claimDemand: "qq",
		claimTemporary: core.TemporaryPrefix + "x", claimTopic: "ee", claimConnection: "s", claimLongSession: "s",
	} {
		key := claimKey{kind, "v", name}
		for _, value := range []string{"9999999999999 default", `{"since":1,"consumers":2,"hungry":true,"selectors":["a=1"]}`, `{"Epoch":3,"Filter":"t"}`} {
			all = append(all, key.append(nil, &value))
		}
		all = append(all, key.append(key.append(nil, new("")), nil))
	}
	m := message("t", "payload", core.AtLeastOnce)
	m.Retain = true
	all = append(all, claimKey{claimDemand, "v", "qp"}.append(nil, new(`{"since":1,"consumers":2}`)))
	for _, group := range []string{"", "$share/g/t"} {
		all = append(all, state.AppendMessage(appendText(append(appendText([]byte{itemDirect}, "v"), byte(forOne)), group), m))
	}
	session := &state.ImportSession{ClientID: "new", Session: state.Session{
		ExpirySeconds: 60, Subscriptions: map[string]state.Subscription{"t": {Filter: filter(t, core.MQTT, "t"), QoS: 1}},
	}}
	call := func(step uint64) []byte {
		return appendText(appendText(appendNumbers([]byte{itemCall}, 1, step, 1), "v"), session.Append(nil))
	}
	for _, target := range []string{forClients, forQueues, forRetained, "qq", "qp", "ee", "g$share/g/t", "mnew"} {
		r := &state.Forwarded{From: state.Origin{Outbox: 1}, Seq: 1, Publish: state.Publish{Targets: []state.Target{{QoS: 1}}, Message: *m}}
		all = append(all, r.Append(appendText(appendText(append(call(stepSession), itemForward), "v"), target)))
	}
	tunnel := func(event uint64, data string) []byte {
		return appendText(appendNumbers([]byte{itemTunnel}, 1, event, 9), data)
	}
	return append(all,
		call(stepSubscriptions), appendText([]byte{itemAnswer, 1}, "no"), []byte{itemReset, 1, itemComplete, 1},
		[]byte{itemVerdict, 7, 1, 0, itemVerdict, 8, 2, 1}, appendText([]byte{itemPart, 0, 2}, []byte{itemReset, 1}),
		slices.Concat(tunnel(tunnelOpen, `{"vpn":"v"}`), tunnel(tunnelData, "x"), tunnel(tunnelCredit, ""), tunnel(tunnelClose, "")),
	)
}

// FuzzMember has a member receive a packet twice, as if from the other. It must then
// still serve its own clients, and start again from what it has stored.
func FuzzMember(f *testing.F) {
	for _, items := range itemsOfEachKind(f) {
		f.Add([]byte{}, items)
	}
	f.Add(bytes.Repeat([]byte{0xff}, headerBytes), []byte{})
	f.Fuzz(func(t *testing.T, changes, items []byte) {
		simulate(t, 2, func(t *testing.T, _ *network, a, b *node) {
			a.queue("q", shared, "t")
			a.queue("p", config.Values{"accessType": "non-exclusive", "partitionCount": 2}, "t")
			a.set(config.At(config.TopicEndpoint, "v", "e"), nil)
			a.open(lasting("s")).subscribe("t", 1).subscribe("$share/g/t", 1).subscribe("#", 0)
			p := a.connect()
			p.publish("t", "1 2")
			p.bind("q")
			p.bind("p")
			b.kill()
			from := a.cluster.others()[0]
			for range 2 {
				packet := append(make([]byte, headerBytes), items...)
				from.mu.Lock()
				(&header{run: from.in.run, toRun: a.cluster.run, offset: from.in.offset}).put(packet)
				from.mu.Unlock()
				for i := range min(len(changes), headerBytes) {
					packet[i] ^= changes[i]
				}
				from.receive(packet)
				time.Sleep(clusterTick)
			}
			p.PublishAndWait(message("t", "3", core.AtLeastOnce))
			check(t, a.Sync())
			a.restart()
			check(t, a.Sync())
		})
	})
}
