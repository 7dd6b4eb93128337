package cluster_test

import (
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestChangesNeedAMajorityAndMessagesDoNot(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	a, b, late := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	a.CreateQueue("q", nil, "t")
	harness.DialMQTT(t, late, "away").Subscribe("t", 1)
	late.Kill()
	b.Kill()
	for _, when := range []string{"before", "after"} {
		if when == "after" {
			a.Crash()
		}
		awaitInReach(t, a, 1)
		harness.Eventually(t, "a change is refused with its cause "+when+" a restart", func() bool {
			refusal := tryQueue(a, "refused")
			expect(t, "accepted alone", refusal == "", false)
			return strings.HasPrefix(refusal, "503") && strings.Contains(refusal, "1 of its 3 members")
		})
		publish(t, a, "t", when)
	}
	expect(t, "messages", receive(t, consume(t, a, "q"), 2), "before after")
	expect(t, "a session that is out of reach", dialMQTT5(t, plain(t, a), "away", nil, nil).refusal >= 0x80, true)

	b.Start()
	insistOnQueue(t, b, "missed")
	late.Start()
	harness.Eventually(t, "the member that was down has the change", func() bool { return hasQueue(late, "missed") })
	cluster.Whole()
	for _, member := range cluster.Nodes {
		expect(t, "the refused change on "+member.Host(), hasQueue(member, "refused"), false)
	}
	resumed := harness.DialMQTT(t, b, "away")
	resumed.Receive("before")
	resumed.Receive("after")
}

func TestABrokerWithAnotherSecretStaysOut(t *testing.T) {
	t.Parallel()
	cluster := harness.NewNetwork(t, 3)
	cluster.Link("cluster", 2)
	stranger := cluster.Nodes[2]
	stranger.Env = append(stranger.Env, "SLUICE_CLUSTER_SECRET=not the cluster's own secret")
	cluster.Launch()
	harness.Eventually(t, "the stranger says why", func() bool { return strings.Contains(stranger.Output(), "another cluster secret") })
	awaitInReach(t, cluster.Nodes[0], 2)
	insistOnQueue(t, cluster.Nodes[0], "private")
	expect(t, "members", len(cluster.Nodes[0].ClusterStatus().Members), 2)
	expect(t, "the stranger", stranger.ClusterStatus().State, "joining")
	expect(t, "it is ready", stranger.Ready(), false)
	expect(t, "it has the configuration", hasQueue(stranger, "private"), false)
}
