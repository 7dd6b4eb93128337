package failover_test

import (
	"testing"

	"sluice/integration/harness"
)

func TestTheLeadMovesAwayFromANodeThatIsCutOffPausedOrKilled(t *testing.T) {
	t.Parallel()
	g := harness.StartGroup(t, harness.GroupOptions{Proxied: true})
	first := g.Leader()
	first.CreateQueue("q", nil)
	g.Isolate(first)
	second := g.LeaderAmong(g.Others(first)...)
	harness.Eventually(t, "the isolated node no longer serves", func() bool { return !first.Ready() })
	g.Mend()
	second.Pause()
	g.Leader()
	second.Resume()
	harness.Eventually(t, "the resumed node no longer serves", func() bool { return !second.Ready() })
	_, last := g.Failover()
	last.Monitor(harness.QueuePath("q"))
}
