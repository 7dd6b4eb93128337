//go:build torture

package torture_test

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/integration/torture/traffic"
)

var faults = flag.Int("faults", 100, "how often to break the group or the cluster")

// A breaker brings faults on a whole group. Each of its kinds undoes what it did,
// and leaves the group to recover.
type breaker struct {
	*traffic.Run
	t     *testing.T
	group *harness.Group
	rng   *rand.Rand
	// leader and standbys are as the fault finds them, the latter in a random order.
	leader   *harness.Broker
	standbys []*harness.Broker
}

type fault struct {
	name  history.Kind
	bring func(*breaker)
}

var kinds = []fault{
	{"fault: leader killed", func(b *breaker) { b.kill(b.leader) }},
	{"fault: standby killed", func(b *breaker) { b.kill(b.standbys[0]) }},
	{"fault: all three killed", (*breaker).killAll},
	{"fault: leader killed with a standby behind", (*breaker).killWithOneBehind},
	{"fault: both standbys down", (*breaker).loseStandbys},
	{"fault: leader paused", func(b *breaker) { b.freeze(b.leader) }},
	{"fault: standby paused", func(b *breaker) { b.freeze(b.standbys[0]) }},
	{"fault: leader isolated", (*breaker).isolateLeader},
	{"fault: leader cut off one way", (*breaker).cutLeaderOneWay},
	{"fault: standby's links cut", (*breaker).cutStandby},
	{"fault: leader wiped", func(b *breaker) { b.wipe(b.leader) }},
	{"fault: standby wiped", func(b *breaker) { b.wipe(b.standbys[0]) }},
	{"fault: lead transferred", (*breaker).transfer},
	{"fault: leader stopped", (*breaker).stop},
}

func TestAGroupLosesReordersAndRepeatsNothing(t *testing.T) {
	opts := options()
	t.Logf("seed %d, %d faults", opts.Seed, *faults)
	g := harness.StartGroup(t, harness.GroupOptions{Proxied: true})
	// A rebuild copies, and a comparison reads, a backlog that grows all through the run.
	g.Patience += time.Duration(*faults) * time.Second
	opts.Patience = g.Patience
	t.Cleanup(func() { keepLogs(t, g.Network) })
	r := traffic.New(t, opts, g.Nodes...)
	r.Start()

	b := &breaker{Run: r, t: t, group: g, rng: r.Random("breaker")}
	var order []int
	for done := 0; done < *faults && !t.Failed(); done++ {
		if done%len(kinds) == 0 {
			order = b.rng.Perm(len(kinds))
		}
		b.survey()
		kind, started := kinds[order[done%len(kinds)]], time.Now()
		r.Record(history.Event{Kind: kind.name, Node: b.leader.Host()})
		t.Logf("%s %d, %s; %s led", started.Format(time.TimeOnly), done+1, kind.name, b.leader.Host())
		kind.bring(b)
	}
	b.survey()
	r.CompareReplicas()
	rounds := *faults / len(kinds)
	r.Finish(*faults, history.Tally{
		string(history.Split): rounds, string(history.Outage): rounds, history.Doomed: 2 * rounds * traffic.Probes, history.Agreed: 2 + 4*rounds,
	})
}

// keepLogs saves all that the nodes of a failed run have printed.
func keepLogs(t *testing.T, n *harness.Network) {
	if !t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "sluice-logs-")
	harness.Check(t, err)
	for _, node := range n.Nodes {
		harness.Check(t, os.WriteFile(filepath.Join(dir, node.Host()), []byte(node.Output()), 0o600))
	}
	t.Logf("the nodes' logs are in %s", dir)
}

// survey waits until all is flowing again.
func (b *breaker) survey() {
	b.group.Whole()
	if b.AwaitPublishers(); b.rng.IntN(3) == 0 {
		b.AwaitConsumers()
	}
	b.pause(500 * time.Millisecond)
	b.leader = b.group.Whole()
	b.standbys = b.group.Others(b.leader)
	b.rng.Shuffle(2, func(i, j int) { b.standbys[i], b.standbys[j] = b.standbys[j], b.standbys[i] })
}

func (b *breaker) pause(atMost time.Duration) {
	time.Sleep(time.Duration(b.rng.Int64N(int64(atMost) + 1)))
}

// stir has messages at every stage for the fault that follows.
func (b *breaker) stir() {
	b.Burst()
	b.pause(20 * time.Millisecond)
}

// endure lets a fault last that leaves a majority. Mostly that is until the
// majority has served every publisher, and sometimes only into the election.
func (b *breaker) endure() {
	if b.rng.IntN(4) == 0 {
		b.pause(1500 * time.Millisecond)
		return
	}
	b.AwaitPublishers() // which the acknowledgements that were on their way may satisfy
	b.AwaitPublishers()
	b.pause(time.Second)
}

// mend brings back the links: with what they had held back, or as new connections.
func (b *breaker) mend() {
	if b.rng.IntN(2) == 0 {
		b.group.Reset()
	}
	b.group.Mend()
}

func (b *breaker) kill(node *harness.Broker) {
	b.stir()
	node.Kill()
	b.endure()
	node.Launch()
}

func (b *breaker) stop() {
	b.stir()
	b.leader.Stop()
	b.endure()
	b.leader.Launch()
}

// killAll starts any two again, which must be enough.
func (b *breaker) killAll() {
	b.stir()
	b.group.Kill()
	for _, node := range b.group.Others(b.group.Nodes[b.rng.IntN(3)]) {
		node.Launch()
	}
	b.endure()
	b.group.Launch()
}

// killWithOneBehind has a standby miss a checkpoint and its compaction, and then
// makes it half of the majority.
func (b *breaker) killWithOneBehind() {
	b.standbys[0].Kill()
	if err := addBallast(b.leader); err != nil && b.leader.Ready() {
		b.t.Fatal(err)
	}
	b.stir()
	b.group.Leader().Configure(http.MethodDelete, harness.QueuePath(ballast), nil)
	b.pause(200 * time.Millisecond)
	b.leader.Kill()
	b.standbys[0].Launch()
	b.endure()
	b.leader.Launch()
}

func (b *breaker) freeze(node *harness.Broker) {
	b.stir()
	node.Pause()
	b.endure()
	node.Resume()
}

// outnumber probes the leader once cut has taken its majority away.
func (b *breaker) outnumber(kind history.Kind, cut func()) {
	for attempt := 1; ; attempt++ {
		err := b.Outnumber(b.leader, kind, cut)
		if err == nil {
			return
		} else if attempt == 3 {
			b.t.Fatal(err)
		}
		b.t.Log(err) // on a starved machine, a leader can lose its lead by itself
		b.survey()
	}
}

func (b *breaker) loseStandbys() {
	down, up := (*harness.Broker).Kill, (*harness.Broker).Launch
	if b.rng.IntN(2) == 0 {
		down, up = (*harness.Broker).Pause, (*harness.Broker).Resume
	}
	b.outnumber(history.Outage, func() {
		down(b.standbys[0])
		down(b.standbys[1])
	})
	b.pause(time.Second)
	b.Record(history.Event{Kind: history.Mend})
	up(b.standbys[0])
	b.endure()
	up(b.standbys[1])
}

func (b *breaker) isolateLeader() {
	b.split(b.group.Silence, b.group.Silence)
}

// cutLeaderOneWay stops what it sends, what it receives, the connections that it
// dials or those that it accepts. None leaves it a way to hear of a majority.
func (b *breaker) cutLeaderOneWay() {
	cut, none := b.group.Silence, func(_, _ *harness.Broker) {}
	if b.rng.IntN(2) == 0 {
		cut = b.group.Block
	}
	if b.rng.IntN(2) == 0 {
		b.split(cut, none)
	} else {
		b.split(none, cut)
	}
}

func (b *breaker) split(outward, inward func(from, to *harness.Broker)) {
	b.outnumber(history.Split, func() {
		for _, standby := range b.standbys {
			outward(b.leader, standby)
			inward(standby, b.leader)
		}
	})
	b.endure()
	b.Record(history.Event{Kind: history.Mend})
	b.mend()
}

// cutStandby cuts it off from both, or only from the leader: in one direction or in both.
func (b *breaker) cutStandby() {
	b.stir()
	switch standby := b.standbys[0]; b.rng.IntN(4) {
	case 0:
		b.group.Isolate(standby)
	case 1:
		b.group.Block(b.leader, standby)
	case 2:
		b.group.Block(standby, b.leader)
	default:
		b.group.Silence(b.leader, standby)
		b.group.Silence(standby, b.leader)
	}
	time.Sleep(1500 * time.Millisecond) // until it stands for election
	b.endure()
	b.mend()
}

// wipe first compares the replicas, since it destroys the evidence. Half the time,
// it then kills a node in the middle of the rebuilding.
func (b *breaker) wipe(node *harness.Broker) {
	b.CompareReplicas()
	b.stir()
	node.Wipe()
	b.endure()
	node.Launch()
	if b.rng.IntN(2) == 0 {
		b.pause(time.Second)
		another := b.group.Nodes[b.rng.IntN(3)]
		another.Kill()
		another.Launch()
	}
}

func (b *breaker) transfer() {
	for attempt := 1; ; attempt++ {
		b.stir()
		status, response := b.leader.SEMP(http.MethodPut, "/action/ha/transfer", harness.JSON{})
		if status == http.StatusOK {
			return
		} else if attempt == 3 {
			b.t.Fatal(response["meta"])
		}
		b.t.Log(response["meta"])
		b.survey()
	}
}
