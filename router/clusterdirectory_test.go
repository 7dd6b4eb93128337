package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/internal/fakeclock"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

func (each *node) tryQueue(name string) error {
	return each.Configure(func(e *config.Edit) error { return e.Create(queuePath(name), nil) })
}

func TestChangesOnAnyMemberReachAllEvenOneThatWasDown(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		late := n.nodes[2]
		a.queue("doomed", nil)
		late.kill()
		n.outlast()
		var changing sync.WaitGroup
		for i := range 10 {
			changing.Go(func() { expect(t, "refusal", n.nodes[i%2].tryQueue(fmt.Sprint("q", i)), nil) })
		}
		changing.Wait()
		b.remove(queuePath("doomed"))
		late.restart()
		n.add()
		expect(t, "queues", len(a.Config().Child(config.VPN, "v").Children(config.Queue)), 10)
		for _, each := range n.nodes {
			expect(t, "the same on "+each.name, bytes.Equal(each.Config().Uniform(), a.Config().Uniform()), true)
		}
	})
}

func TestAMinorityRefusesChangesAndGoesOnMessaging(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", shared, "t")
		b.kill()
		n.nodes[2].kill()
		for _, when := range []string{"before", "after"} {
			n.outlast()
			if err := a.tryQueue("new"); !errors.Is(err, core.Busy) || !strings.Contains(err.Error(), "1 of its 3 members") {
				t.Errorf("a change %s a restart: %v", when, err)
			}
			p := a.connect()
			p.publish("t", "1 2 3")
			expect(t, "messages "+when, strings.ReplaceAll(n.consume(p.bind("q")).String(), "*", ""), "1 2 3")
			check(t, second(p.CreateTemporary(config.Queue, "", nil)))
			a.restart()
		}
		b.restart()
		check(t, a.tryQueue("new"))
		expect(t, "on the other", b.hasQueue("new"), true)
	})
}

func TestABrokerWithItsOwnConfigurationIsNotOverwritten(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, _ *node) {
		a.queue("theirs", nil)
		own := &node{broker: &broker{t: t, disk: simfs.New()}, net: n, name: "own"}
		store, err := spool.Open(spool.Options{FS: own.disk})
		check(t, err)
		own.Router, err = New(Options{Spool: store})
		check(t, err)
		own.openVPN("v")
		own.queue("mine", nil)
		own.restart()
		defer own.kill()
		expect(t, "state", own.clusterStatus().State, "joining")
		expect(t, "told why", strings.Contains(own.clusterStatus().Problem, "a configuration of its own"), true)
		expect(t, "kept", own.hasQueue("mine"), true)
		expect(t, "members", len(a.clusterStatus().Members), 2)
	})
}

func TestTheConfigurationOutlivesTheBussCopy(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", nil)
		n.mu.Lock()
		n.value, n.sequence = nil, 0
		n.mu.Unlock()
		newcomer := n.add()
		time.Sleep(2 * pollInterval)
		check(t, b.tryQueue("later"))
		expect(t, "members", len(a.clusterStatus().Members), 3)
		expect(t, "on the newcomer", newcomer.hasQueue("q") && newcomer.hasQueue("later"), true)
	})
}

func TestDrainingHandsEverythingOver(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("spread", shared, "t")
		a.queue("ordered", nil, "t")
		a.queue("own", config.Values{"clusteredEnabled": false}, "t")
		device, p := a.open(lasting("s")).subscribe("t", 1), a.connect()
		p.publish("t", "1 2 3")
		inFlight := device.take()
		check(t, a.Drain())
		for _, each := range []*peer{device, p} {
			expectReason(t, "a client", <-each.dropped, core.ShuttingDown)
		}
		expectReason(t, "a new client", second(a.login(Login{VPN: "v"})), core.ShuttingDown)
		b.connect().publish("t", "4")
		a.restart()
		time.Sleep(time.Minute)
		expect(t, "state", a.clusterStatus().State, "left")
		expect(t, "retired", strings.Join(n.retired, " "), "a")
		expect(t, "members", len(b.clusterStatus().Members), 2)
		a.kill()

		plain := func(all taken) string { return sorted(strings.ReplaceAll(all.String(), "*", "")) }
		expect(t, "spread", plain(n.consume(b.connect().bind("spread"))), "1 2 3 4")
		expect(t, "ordered", plain(n.consume(b.connect().bind("ordered"))), "1 2 3 4")
		expect(t, "own", plain(append(n.consume(b.connect().bind("own")), n.consume(n.nodes[2].connect().bind("own"))...)), "1 2 3 4")
		heir := b
		if len(b.SessionIDs("v")) == 0 {
			heir = n.nodes[2]
		}
		device = heir.open(lasting("s"))
		b.connect().publish("t", "5")
		resumed := n.await(device)
		expect(t, "session", strings.ReplaceAll(resumed.String(), "*", ""), "1 2 3 4 5")
		expect(t, "marked", resumed[0].Redelivered, true)
		expect(t, "packet id", resumed[2].Tag, inFlight[2].Tag)
	})
}

func TestDrainingUnderTrafficLosesAndRepeatsNothing(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("spread", shared, "t")
		a.queue("ordered", nil, "t")
		park := func(p *peer) {
			p.subscribe("t", 1).session.Close(Farewell{})
			p.Close()
		}
		park(a.open(lasting("s")))
		others := n.nodes[1:] // of which either may be the successor
		for _, each := range others {
			park(each.open(lasting(each.name)))
		}
		n.mu.Lock()
		n.perByte = 5 * time.Microsecond
		n.mu.Unlock()
		publishers := []*peer{others[0].connect(), others[1].connect()}
		var sent []string
		for i := 0; i < 1000 && a.clusterStatus().State != "left"; i++ {
			if i == 20 {
				go func() { expect(t, "refusal", a.Drain(), nil) }()
			}
			sent = append(sent, fmt.Sprintf("%03d", i))
			publishers[i%2].publish("t", sent[i])
			time.Sleep(4 * time.Millisecond)
		}
		expect(t, "state", a.clusterStatus().State, "left")
		a.kill()
		heir := others[slices.IndexFunc(others, func(each *node) bool { return len(each.SessionIDs("v")) == 2 })]
		for what, got := range map[string]taken{
			"spread": n.consume(b.connect().bind("spread")), "ordered": n.consume(b.connect().bind("ordered")),
			"the session": n.await(heir.open(lasting("s"))), "the successor's own": n.await(heir.open(lasting(heir.name))),
		} {
			expect(t, what, sorted(strings.ReplaceAll(got.String(), "*", "")), strings.Join(sent, " "))
		}
	})
}

func TestRetainedMessagesThatArriveDuringADrainReachOnlyTheirOwnSubscribers(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		parked := a.open(lasting("s")).subscribe("t/#", 1)
		parked.session.Close(Farewell{})
		parked.Close()
		b.connect().publish("t/slow", strings.Repeat("x", 200_000)) // so that the drain takes a while
		n.rest()
		c := n.nodes[2]
		c.open(lasting("c")).subscribe("t/#", 1)
		halves := []*peer{c.open(passing("even")).subscribe("t/+/0", 0), c.open(passing("odd")).subscribe("t/+/1", 0)}
		n.mu.Lock()
		n.perByte = 5 * time.Microsecond
		n.mu.Unlock()
		go func() { expect(t, "refusal", a.Drain(), nil) }()
		p, sent := b.connect(), [2][]string{}
		for i := range 300 {
			m := message(fmt.Sprint("t/", i, "/", i%2), fmt.Sprint(i), core.AtLeastOnce)
			m.Retain, sent[i%2] = true, append(sent[i%2], fmt.Sprint(i))
			if check(t, p.Publish(m)); i%50 == 49 {
				p.Drain()
				time.Sleep(clusterTick)
			}
		}
		time.Sleep(30 * time.Second)
		expect(t, "state", a.clusterStatus().State, "left")
		for i, each := range halves {
			expect(t, "received", each.received(), strings.Join(sent[i], " "))
		}
	})
}

func TestWhatTheLastMemberChangesOnItsOwnOutlastsANewMember(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		check(t, b.Drain())
		time.Sleep(time.Minute)
		b.kill()
		a.kill()
		a.clock = fakeclock.At(time.Now())
		a.startOn(spool.Options{FS: a.disk})
		a.queue("meanwhile", nil)
		a.stop()
		newcomer := n.add()
		a.boot()
		time.Sleep(2 * pollInterval)
		expect(t, "on both", a.hasQueue("meanwhile") && newcomer.hasQueue("meanwhile"), true)
		expect(t, "members", len(a.clusterStatus().Members), 2)
	})
}

func TestRemovingALostMemberTakesBackWhatWasOnItsWay(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, n *network, a, b *node) {
		a.queue("q", shared, "t")
		b.connect().bind("q")
		n.rest()
		expectReason(t, "one that runs", a.RemoveMember(context.Background(), "b"), core.InvalidRequest)
		b.kill()
		a.connect().publish("t", "1 2")
		n.outlast()
		expect(t, "waiting", a.linkTo(b).OutboxMessages, 2)
		check(t, a.RemoveMember(context.Background(), "b"))
		time.Sleep(2 * time.Second)
		expect(t, "taken back", a.holds("q"), "1* 2*")
		expect(t, "retired", strings.Join(n.retired, " "), "b")
	})
}

func TestARestoredMemberOnItsOwnTakesBackItsOutboxesAndForgetsTheCluster(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, _ *network, a, b *node) {
		a.queue("q", shared, "t")
		b.kill()
		a.connect().publish("t", "1 2")
		a.spool.Commit(&state.SetMember{}) // as a restore does
		a.kill()
		alone := &broker{t: t, disk: a.disk, clock: fakeclock.At(time.Now()), anonymous: true}
		alone.start()
		expect(t, "held", alone.status("q").Messages, 2)
		alone.queue("own", nil)
		alone.stop()

		b.restart()
		a.restart()
		expect(t, "its own kept", a.hasQueue("own"), true)
		expect(t, "refused", strings.Contains(a.clusterStatus().Problem, "a configuration of its own"), true)
	})
}

func TestAMembersDataDoesNotOpenOnItsOwn(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, _ *network, a, _ *node) {
		a.kill()
		store, err := spool.Open(spool.Options{FS: a.disk})
		check(t, err)
		expect(t, "error", second(New(Options{Spool: store})), ErrInCluster)
		check(t, store.Close())
	})
}

func TestTheLastMemberCannotDrainWhetherOrNotItCanReadTheDirectory(t *testing.T) {
	inCluster(t, 2, func(t *testing.T, n *network, a, b *node) {
		check(t, b.Drain())
		time.Sleep(time.Minute)
		for _, unreadable := range []bool{false, true} {
			n.isolate(a, unreadable)
			expect(t, "refusal", core.ReasonOf(a.Drain()), core.InvalidRequest)
		}
	})
}
