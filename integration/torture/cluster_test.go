//go:build torture

package torture_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/integration/torture/traffic"
)

// A splitter brings faults on a cluster. Each of its kinds undoes what it did.
type splitter struct {
	*traffic.Run
	t       *testing.T
	cluster *harness.Cluster
	rng     *rand.Rand
	// a, b and c are the members, in a new order for each fault.
	a, b, c *harness.Broker
	changes int
}

// outlasted counts the faults that went on until a member was out of reach.
const outlasted history.Kind = "member out of reach"

var clusterFaults = []struct {
	name  history.Kind
	bring func(*splitter)
}{
	{"fault: one killed", func(s *splitter) { s.kill(s.a) }},
	{"fault: two killed", func(s *splitter) { s.kill(s.a, s.b) }},
	{"fault: all three killed", (*splitter).killAll},
	{"fault: one stopped during a change", (*splitter).stop},
	{"fault: one paused", (*splitter).freeze},
	{"fault: one isolated", (*splitter).isolate},
	{"fault: one link cut", func(s *splitter) { s.cut([2]*harness.Broker{s.a, s.b}, [2]*harness.Broker{s.b, s.a}) }},
	{"fault: one link cut one way", func(s *splitter) { s.cut([2]*harness.Broker{s.a, s.b}) }},
	{"fault: links reset", (*splitter).reset},
	{"fault: one killed with its confirmations held back", (*splitter).killUnconfirmed},
}

func TestAClusterLosesReordersAndRepeatsNothing(t *testing.T) {
	opts := options()
	opts.Cluster = true
	t.Logf("seed %d, %d faults", opts.Seed, *faults)
	n := harness.NewNetwork(t, 3)
	n.Proxied = true
	c := harness.NewCluster(n)
	t.Cleanup(func() { keepLogs(t, n) })
	c.Launch()
	c.Whole()
	r := traffic.New(t, opts, c.Nodes...)
	r.Start()

	s := &splitter{Run: r, t: t, cluster: c, rng: r.Random("splitter")}
	var order []int
	for done := 0; done < *faults && !t.Failed(); done++ {
		if done%len(clusterFaults) == 0 {
			order = s.rng.Perm(len(clusterFaults))
		}
		s.survey()
		kind := clusterFaults[order[done%len(clusterFaults)]]
		r.Record(history.Event{Kind: kind.name, Node: s.a.Host()})
		t.Logf("%s %d, %s; %s, then %s", time.Now().Format(time.TimeOnly), done+1, kind.name, s.a.Host(), s.b.Host())
		s.stir()
		kind.bring(s)
	}
	s.survey()
	r.Finish(*faults, history.Tally{string(outlasted): *faults / 5})
}

// survey waits until all is flowing again.
func (s *splitter) survey() {
	s.cluster.Whole()
	if s.AwaitPublishers(); s.rng.IntN(3) == 0 {
		s.AwaitConsumers()
	}
	s.pause(500 * time.Millisecond)
	order := s.rng.Perm(3)
	s.a, s.b, s.c = s.cluster.Nodes[order[0]], s.cluster.Nodes[order[1]], s.cluster.Nodes[order[2]]
}

func (s *splitter) pause(atMost time.Duration) {
	time.Sleep(time.Duration(s.rng.Int64N(int64(atMost) + 1)))
}

// stir has messages at every stage for the fault that follows.
func (s *splitter) stir() {
	s.Burst()
	s.pause(20 * time.Millisecond)
}

// endure lets a fault last. Mostly that is until the witness misses a member, and
// the publishers of all but those that are down have been served since.
func (s *splitter) endure(witness *harness.Broker, down ...*harness.Broker) {
	if s.rng.IntN(3) == 0 {
		s.pause(1500 * time.Millisecond)
		return
	}
	harness.Eventually(s.t, witness.Host()+" misses a member", func() bool {
		time.Sleep(50 * time.Millisecond)
		inReach := witness.ClusterStatus().InReach()
		return inReach == 1 || inReach == 2
	})
	s.Record(history.Event{Kind: outlasted})
	s.AwaitPublishers(down...)
	s.pause(time.Second)
}

// mend brings back the links: with what they had held back, or as new connections.
func (s *splitter) mend() {
	if s.rng.IntN(2) == 0 {
		s.cluster.Reset()
	}
	s.cluster.Mend()
}

func (s *splitter) kill(members ...*harness.Broker) {
	for _, member := range members {
		member.Kill()
	}
	s.endure(s.c, members...)
	s.cluster.Launch()
}

// killAll starts one again, which must serve alone.
func (s *splitter) killAll() {
	s.cluster.Kill()
	s.c.Start()
	s.endure(s.c, s.a, s.b)
	s.cluster.Launch()
}

func (s *splitter) stop() {
	s.a.Stop()
	s.changes++
	path := "/config" + harness.QueuePath(fmt.Sprint("change", s.changes))
	succeeds := func(b *harness.Broker, method string, body harness.JSON) func() bool {
		return func() bool {
			status, _ := b.SEMP(method, path, body)
			return status == http.StatusOK
		}
	}
	harness.Eventually(s.t, "the majority takes a change", succeeds(s.b, http.MethodPut, harness.JSON{}))
	s.a.Start()
	harness.Eventually(s.t, "the member has the change that it missed", succeeds(s.a, http.MethodGet, nil))
}

func (s *splitter) freeze() {
	s.a.Pause()
	s.endure(s.c, s.a)
	s.a.Resume()
}

func (s *splitter) isolate() {
	s.cluster.Isolate(s.a)
	s.endure(s.c)
	s.mend()
}

// cut silences senders towards receivers, of which b is one.
func (s *splitter) cut(directions ...[2]*harness.Broker) {
	for _, d := range directions {
		s.cluster.Silence(d[0], d[1])
	}
	s.endure(s.b)
	s.mend()
}

// reset breaks every connection a few times, with packets on their way.
func (s *splitter) reset() {
	for range 1 + s.rng.IntN(3) {
		s.cluster.Isolate(s.a)
		s.stir()
		s.pause(100 * time.Millisecond)
		s.cluster.Reset()
		s.cluster.Mend()
		s.pause(1500 * time.Millisecond)
	}
}

// killUnconfirmed has a member store messages without their senders hearing of it,
// and then kills it or a sender. Either way they come again, and it must know them.
func (s *splitter) killUnconfirmed() {
	s.cluster.Silence(s.a, s.b)
	s.cluster.Silence(s.a, s.c)
	s.stir()
	time.Sleep(200 * time.Millisecond)
	s.pause(500 * time.Millisecond)
	s.cluster.Nodes[s.rng.IntN(3)].Kill()
	s.cluster.Reset()
	s.cluster.Mend()
	s.cluster.Launch()
}
