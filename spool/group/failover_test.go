package group

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/core"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

func TestAcknowledgedMessagesOutliveTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		for round := range 3 {
			cl.publish(10*round+1, 10*round+10)
			old := cl.leader()
			disk := cl.crash(old)
			cl.expect(1, 10*round+10, cl.others(old)...)
			cl.start(old, disk)
			cl.settle(a, b, c)
		}
		cl.expect(1, 30, a, b, c)
	})
}

func TestAMinorityAcknowledgesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		cl.publish(1, 3)
		old := cl.leader()
		s := cl.node(old).Spool()
		cl.isolate(old, true)
		// Enough to fill segments, which the next leader's entries must then replace.
		var outcomes sync.WaitGroup
		for n := 100; n < 130; n++ {
			ticket := s.Propose(publication(n))
			time.Sleep(5 * time.Millisecond)
			outcomes.Go(func() {
				if got := ticket.Wait().Reason; got != core.SpoolUnavailable {
					t.Errorf("a leader without a majority answered %v", got)
				}
			})
		}
		outcomes.Wait()
		cl.publish(4, 6, cl.others(old)...)
		cl.staysLeaderless(old)
		cl.isolate(old, false)
		cl.expect(1, 6, a, b, c)
		cl.start(old, cl.crash(old))
		cl.expect(1, 6, a, b, c)
	})
}

func TestAClosingLeaderPassesOnTheLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		old := cl.leader()
		ticket := cl.node(old).Spool().Propose(publication(1))
		cl.stop(old)
		if got := ticket.Wait().Reason; got != core.OK || cl.serving(a, b, c) == "" {
			t.Fatalf("the last proposal got %v, and %q serves", got, cl.serving(a, b, c))
		}
		cl.expect(1, 1, cl.others(old)...)
	})
}

func TestALaggingMemberIsTheOnlyOtherOneUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		leader := cl.leader()
		lagging, other := cl.others(leader)[0], cl.others(leader)[1]
		behind := cl.crash(lagging)
		cl.publish(1, 400)
		cl.crash(other)
		cl.start(leader, cl.stop(leader))
		cl.start(lagging, behind)
		cl.publish(401, 401)
		cl.expect(1, 401, leader, lagging)
	})
}

func TestACopyIsResumedAndBringsOnlyWhatIsMissing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl := formed(t)
		cl.publish(1, 1000)
		cl.settle(a, b, c)
		lagging := cl.others(cl.leader())[0]
		disk := cl.stop(lagging)
		cl.publish(1001, 1500)
		for seq := 1; seq <= 10; seq++ {
			cl.commit(&state.Remove{Position: state.Position{Endpoint: queue, Seq: state.Seq(seq)}})
		}
		for _, address := range cl.others(lagging) { // a start offers no entries below its checkpoint
			cl.start(address, cl.stop(address))
		}
		cl.mu.Lock()
		cl.fetchLimit, cl.received[lagging] = 64<<10, 0 // a third of what it lacks
		cl.mu.Unlock()
		cl.start(lagging, disk)
		cl.expect(11, 1500, a, b, c)
		cl.mu.Lock()
		defer cl.mu.Unlock()
		if got, whole := cl.received[lagging], 1500*400; got < 500*400 || got > whole {
			t.Errorf("it received %d bytes; it lacked %d, and a whole copy has %d", got, 500*400, whole)
		}
	})
}

// midCopy has a member fetch a part of a copy, from a leader that then dies without
// closing the connection. The last entry before the copy removes message 1, and
// between runs once that is committed.
func midCopy(t *testing.T, between func(cl *cluster, other string)) (_ *cluster, lagging, other string) {
	cl := formed(t)
	lagging = cl.others(cl.leader())[0]
	disk := cl.stop(lagging)
	cl.publish(1, 500)
	for _, address := range cl.others(lagging) { // a start offers no entries below its checkpoint
		cl.start(address, cl.stop(address))
	}
	leader := cl.leader()
	other = slices.DeleteFunc(cl.others(lagging), func(address string) bool { return address == leader })[0]
	cl.commit(&state.Remove{Position: state.Position{Endpoint: queue, Seq: 1}})
	between(cl, other)
	cl.mu.Lock()
	cl.fetchLimit, cl.hangs = 64<<10, leader
	cl.mu.Unlock()
	cl.start(lagging, disk)
	time.Sleep(time.Second)
	if names, _ := disk.List(); !slices.ContainsFunc(names, func(name string) bool { return path.Ext(name) == ".part" }) {
		t.Fatalf("no copy is under way: %v", names)
	}
	cl.crash(leader)
	return cl, lagging, other
}

func TestACopyFromADeadLeaderDoesNotHoldUpTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cl, lagging, other := midCopy(t, func(*cluster, string) {})
		died := time.Now()
		if cl.leader(); time.Since(died) > 5*time.Second { // of simulated time
			t.Errorf("nobody served for %v", time.Since(died))
		}
		cl.expect(2, 500, lagging, other)
	})
}

// The next leader has the removal but does not know it to be committed, so its copy
// has a body that the parts of the first lack.
func TestACopyIsNotResumedFromAnEarlierState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var disk *simfs.FS
		cl, lagging, other := midCopy(t, func(cl *cluster, other string) { disk = cl.crash(other) })
		cl.start(other, disk)
		time.Sleep(copyPatience)
		if aside := cl.node(lagging).aside; aside != nil {
			t.Fatalf("it took its data for damaged, and set aside %d files", len(aside))
		}
		cl.expect(2, 500, lagging, other)
	})
}

// Publishers run while nodes lose power, disks and links, seeded.
func TestRandomFaultsLoseNothing(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { randomFaults(t, seed) })
		})
	}
}

func randomFaults(t *testing.T, seed uint64) {
	cl, rng := formed(t), rand.New(rand.NewPCG(seed, 0))
	var (
		acknowledged []int
		publishing   sync.WaitGroup
		stop         = make(chan struct{})
	)
	finish := sync.OnceFunc(func() {
		close(stop)
		publishing.Wait()
	})
	defer finish()
	publishing.Go(func() {
		for n := 1; ; n++ {
			select {
			case <-stop:
				return
			case <-time.After(40 * time.Millisecond):
			}
			if leader := cl.node(cl.serving(a, b, c)); leader != nil {
				if s := leader.Spool(); s.Report().Serving && s.Commit(publication(n)).Reason == core.OK {
					acknowledged = append(acknowledged, n)
				}
			}
		}
	})
	for range 8 {
		victim, pause := cl.seeds[rng.IntN(3)], func() { time.Sleep(time.Duration(rng.IntN(3000)) * time.Millisecond) }
		if rng.IntN(2) == 0 {
			victim = cl.leader()
		}
		switch rng.IntN(5) {
		case 0:
			disk := cl.crash(victim)
			pause()
			cl.start(victim, disk)
		case 1:
			cl.isolate(victim, true)
			pause()
			cl.isolate(victim, false)
		case 2:
			other := cl.others(victim)[rng.IntN(2)]
			cl.block(victim, other, true)
			pause()
			cl.block(victim, other, false)
		case 3:
			disks := []*simfs.FS{cl.crash(a), cl.crash(b), cl.crash(c)}
			for i, address := range cl.seeds {
				cl.start(address, disks[i])
			}
		case 4:
			cl.crash(victim)
			n := cl.start(victim, simfs.New())
			cl.eventually("it votes again", func() bool {
				m, _ := n.report().Roster.Member(n.report().ID)
				return m.Votes
			})
		}
		pause()
	}
	finish()
	cl.settle(a, b, c)
	held := cl.held(a)
	if !slices.IsSorted(held) || len(acknowledged) < 50 {
		t.Errorf("%d were acknowledged, and the queue holds %v", len(acknowledged), held)
	}
	for _, n := range acknowledged {
		if _, found := slices.BinarySearch(held, n); !found {
			t.Errorf("message %d was acknowledged, and is lost", n)
		}
	}
}
