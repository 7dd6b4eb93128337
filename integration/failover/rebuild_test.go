package failover_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// agree waits until the replicas have come equally far, and compares them.
func agree(t testing.TB, g *harness.Group) {
	t.Helper()
	var digests map[string]bool
	harness.Eventually(t, "the replicas have applied the same entries", func() bool {
		indexes := map[uint64]bool{}
		digests = map[string]bool{}
		for _, b := range g.Nodes {
			index, digest := b.Digest()
			indexes[index], digests[digest] = true, true
		}
		return len(indexes) == 1 && !indexes[0]
	})
	if len(digests) != 1 {
		t.Errorf("the replicas differ: %v", digests)
	}
}

func body(n int) string { return fmt.Sprint(n, strings.Repeat(".", 2000)) }

func bodies(count int) (all []string) {
	for n := range count {
		all = append(all, body(n))
	}
	return all
}

func TestAWipedNodeCatchesUpBesideTheTraffic(t *testing.T) {
	t.Parallel()
	g := harness.StartGroup(t, harness.GroupOptions{})
	leader := g.Leader()
	leader.CreateQueue("q", nil)
	wiped, third := g.Others(leader)[0], g.Others(leader)[1]

	var (
		acked      atomic.Int64
		stop       atomic.Bool
		publishing sync.WaitGroup
	)
	c, ctx := dialWith(t, client.Options{MaxReconnectDelay: 50 * time.Millisecond}, g.Nodes...), patient(t)
	publishing.Go(func() {
		for ; !stop.Load(); acked.Add(1) {
			if err := c.Publish(ctx, persistent(client.Queue("q"), body(int(acked.Load())))); err != nil {
				t.Error(err)
				return
			}
		}
	})
	finish := func() { stop.Store(true); publishing.Wait() }
	defer finish()
	more := func() {
		t.Helper()
		enough := acked.Load() + 20
		harness.Eventually(t, "more is acknowledged", func() bool { return acked.Load() >= enough })
	}
	more()
	wiped.Wipe()
	more()
	wiped.Launch()
	g.Whole()
	third.Kill()
	more() // which now needs the rebuilt node's disk
	finish()

	// The third is behind, so only the rebuilt node can lead.
	leader.Kill()
	third.Launch()
	if next := g.Leader(); next != wiped {
		t.Fatalf("%s leads, without the last messages", next.Host())
	}
	holds(t, wiped, "q", bodies(int(acked.Load()))...)
}

// The damaged node and a lagging one are a majority, and neither has the messages.
func TestANodeWithDamagedFilesDoesNotVoteUntilItIsRebuilt(t *testing.T) {
	t.Parallel()
	g := harness.StartGroup(t, harness.GroupOptions{})
	leader := g.Leader()
	leader.CreateQueue("q", nil)
	damaged, lagging := g.Others(leader)[0], g.Others(leader)[1]
	lagging.Kill()
	publish(t, leader, client.Queue("q"), bodies(20)...)
	damaged.Stop()
	leader.Kill()

	segments, err := filepath.Glob(filepath.Join(damaged.DataDir, "*.log"))
	if harness.Check(t, err); len(segments) == 0 {
		t.Fatal("the node has no log")
	}
	harness.Check(t, os.Truncate(segments[len(segments)-1], 10_000))
	damaged.Launch()
	lagging.Launch()
	harness.Eventually(t, "the damage is noticed", func() bool { return strings.Contains(damaged.Output(), "set aside") })
	for range 40 { // two elections' time, at least
		if time.Sleep(75 * time.Millisecond); damaged.Ready() || lagging.Ready() {
			t.Fatal("a node without the messages serves")
		}
	}
	if aside, _ := filepath.Glob(filepath.Join(damaged.DataDir, "damaged-*", "*.log")); len(aside) == 0 {
		t.Error("the damaged files were not kept")
	}

	leader.Launch()
	g.Whole()
	agree(t, g)
	_, next := g.Failover()
	holds(t, next, "q", bodies(20)...)
}
