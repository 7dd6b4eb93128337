//go:build torture

package cluster_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

// withoutCluster returns a broker's flags but for those that make it a member.
func withoutCluster(b *harness.Broker) []string {
	return slices.Clone(b.Args[:slices.Index(b.Args, "--cluster-port")])
}

func retain(t *testing.T, b *harness.Broker, topic, payload string) {
	device := harness.DialMQTT(t, b, "retainer")
	device.Subscribe(topic, 1)
	device.Publish(0, 0, true, topic, payload)
	device.Receive(payload)
}

func expectRetained(t *testing.T, b *harness.Broker, topic, payload string) {
	t.Helper()
	panel := harness.DialMQTT(t, b, "panel "+b.Host())
	panel.Subscribe(topic, 0)
	panel.Receive(payload)
}

func act(t *testing.T, b *harness.Broker, action string, body harness.JSON) {
	t.Helper()
	var response harness.JSON
	defer func() {
		if t.Failed() {
			t.Log(response["meta"])
		}
	}()
	harness.Eventually(t, b.Host()+" agrees to "+action, func() bool { // an election may be under way
		var status int
		status, response = b.SEMP(http.MethodPut, "/action/cluster/"+action, body)
		return status == http.StatusOK
	})
}

func TestAFourthMemberJoinsThroughOnePeer(t *testing.T) {
	t.Parallel()
	n := harness.NewNetwork(t, 4)
	addresses := n.Link("cluster", 3)
	founders, fourth := n.Nodes[:3], n.Nodes[3]
	for _, b := range founders {
		b.Launch()
	}
	awaitInReach(t, founders[0], 3)
	founders[0].CreateQueue("q", nil, "t")
	retain(t, founders[2], "state", "kept")
	publish(t, founders[2], "t", "1 2 3")

	fourth.Args[len(fourth.Args)-1] = addresses[1]
	fourth.Launch()
	cluster := &harness.Cluster{Network: n}
	cluster.Whole()
	expect(t, "the backlog", receive(t, consume(t, fourth, "q"), 3), "1 2 3")
	expectRetained(t, fourth, "state", "kept")

	founders[1].Kill()
	fourth.Crash()
	awaitInReach(t, fourth, 3) // though its only peer is down
	insistOnQueue(t, fourth, "later")
	expect(t, "its change on another", hasQueue(founders[0], "later"), true)
}

func TestASingleBrokerGrowsIntoAClusterWithItsData(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(harness.NewNetwork(t, 3))
	old, newcomer := cluster.Nodes[0], cluster.Nodes[2]
	asMember := old.Args
	old.Args = withoutCluster(old)
	old.Start()
	old.CreateQueue("q", nil, "t")
	dialMQTT5(t, plain(t, old), "device", nil, nil).subscribe("t", 1).leave(old)
	retain(t, old, "state", "kept")
	publish(t, old, "t", "1 2")
	old.Stop()

	old.Args = asMember
	cluster.Launch()
	cluster.Whole()
	harness.Eventually(t, "the newcomer has the queue", func() bool { return hasQueue(newcomer, "q") })
	publish(t, newcomer, "t", "3")
	expect(t, "the queue", sorted(receive(t, consume(t, newcomer, "q"), 3)), "1 2 3")
	arrivals, collect := inbox()
	dialMQTT5(t, plain(t, newcomer), "device", nil, collect)
	expect(t, "the session", next(t, arrivals, 3), "1 2 3")
	expectRetained(t, newcomer, "state", "kept")
}

func TestAWipedMemberTakesItsOwnPlace(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	a, wiped := cluster.Nodes[0], cluster.Nodes[1]
	a.CreateQueue("q", nil, "t")
	retain(t, a, "state", "kept")
	harness.DialMQTT(t, wiped, "device").Subscribe("t", 1)
	wiped.Wipe()
	publish(t, a, "t", "1 2")
	wiped.Start()
	cluster.Whole()
	expect(t, "members", len(a.ClusterStatus().Members), 3)
	expect(t, "the queue", receive(t, consume(t, wiped, "q"), 2), "1 2")
	expectRetained(t, wiped, "state", "kept")
	expect(t, "its session", harness.DialMQTT(t, a, "device").Resumed, false)

	cluster.Nodes[2].Kill()
	insistOnQueue(t, wiped, "with its vote")
}

func TestOneOfTwoIsReplacedByAnEmptyFolder(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 2)
	a, wiped := cluster.Nodes[0], cluster.Nodes[1]
	a.CreateQueue("before", nil)
	wiped.Wipe()
	wiped.Launch()
	cluster.Whole()
	insistOnQueue(t, a, "after")
	expect(t, "queues", hasQueue(wiped, "before") && hasQueue(wiped, "after"), true)
}

func TestMembersDrainUntilOneIsLeft(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3)
	last := cluster.Nodes[2]
	last.CreateQueue("spread", shared, "t")
	last.CreateQueue("ordered", nil, "t")
	last.CreateQueue("hooked", nil, "t")
	bodies := serveWebhook(t, last, "hooked")
	device := harness.DialMQTT(t, cluster.Nodes[0], "device")
	device.Subscribe("t", 1)
	retain(t, cluster.Nodes[0], "state", "kept")

	var sent []string
	for i, leaving := range cluster.Nodes[:2] {
		words := fmt.Sprintf("%d.1 %[1]d.2 %[1]d.3", i)
		publish(t, leaving, "t", words)
		expect(t, "the webhook", next(t, bodies, 3), words)
		harness.Eventually(t, "the webhook has answered", func() bool { return leaving.Depth("hooked") == 0 })
		connected := dial(t, leaving)
		_, err := connected.Consume(patient(t), "ordered", smf.ConsumeOptions{})
		harness.Check(t, err)
		harness.DialMQTT(t, leaving, "device")

		act(t, leaving, "drain", harness.JSON{})
		harness.Receive(t, "the client to be sent away", connected.Done())
		meanwhile := fmt.Sprint(i, ".4")
		publish(t, last, "t", meanwhile)
		harness.Eventually(t, "the member has left", func() bool { return leaving.ClusterStatus().State == "left" })
		leaving.Stop()
		expect(t, "the webhook meanwhile", next(t, bodies, 1), meanwhile)
		expect(t, "members", len(last.ClusterStatus().Members), 2-i)
		insistOnQueue(t, last, fmt.Sprint("after", i))
		sent = append(sent, words, meanwhile)
	}

	last.Crash()
	expect(t, "advice", strings.Contains(tryQueue(last, "refused"), "without --cluster-peers"), true)
	last.Stop()
	asMember := last.Args
	last.Args = withoutCluster(last)
	last.Start()
	expect(t, "a change on its own", tryQueue(last, "alone"), "")
	for _, queue := range []string{"spread", "ordered"} {
		expect(t, queue, sorted(holds(t, last, queue)), sorted(sent...))
	}
	arrivals, collect := inbox()
	dialMQTT5(t, plain(t, last), "device", nil, collect)
	expect(t, "the session", next(t, arrivals, 8), strings.Join(sent, " "))
	expectRetained(t, last, "state", "kept")

	last.Stop()
	last.Args = asMember
	for _, b := range cluster.Others(last) {
		b.Wipe()
	}
	cluster.Launch()
	cluster.Whole()
	for _, b := range cluster.Nodes {
		harness.Eventually(t, b.Host()+" has what changed before the cluster grew again", func() bool { return hasQueue(b, "alone") })
	}
}

func TestRemovingALostMemberMakesTheMajoritySmaller(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 4)
	a, lost := cluster.Nodes[0], cluster.Nodes[3]
	a.CreateQueue("q", shared, "t")
	consume(t, lost, "q")
	lost.Kill()
	publish(t, a, "t", "1 2 3")
	awaitInReach(t, a, 3)
	act(t, a, "remove", harness.JSON{"name": cluster.Addresses[3]})
	expect(t, "what was on its way", sorted(receive(t, consume(t, a, "q"), 3)), "1 2 3")

	cluster.Nodes[2].Kill()
	awaitInReach(t, a, 2)
	insistOnQueue(t, a, "by two of three")
	expect(t, "on the other", hasQueue(cluster.Nodes[1], "by two of three"), true)
}

// startGroupAndSingle returns the two members of a new cluster.
func startGroupAndSingle(t *testing.T) (*harness.Group, *harness.Broker) {
	n := harness.NewNetwork(t, 4)
	n.Link("cluster", 4)
	single := n.Nodes[3]
	asSingle := slices.Clone(single.Args)
	group := &harness.Group{Network: n, Addresses: n.Link("ha", 3), Patience: 2 * harness.Patience}
	single.Args, n.Nodes = asSingle, n.Nodes[:3]
	single.Launch()
	group.Launch()
	group.Whole()
	awaitInReach(t, single, 2)
	insistOnQueue(t, single, "first")
	return group, single
}

func TestAGroupDrainsWithAllItsNodes(t *testing.T) {
	t.Parallel()
	group, single := startGroupAndSingle(t)
	leader := group.Leader()
	single.CreateQueue("q", nil, "t")
	publish(t, leader, "t", "1 2 3")
	act(t, leader, "drain", harness.JSON{})
	harness.Eventually(t, "the group has left", func() bool { return leader.ClusterStatus().State == "left" })
	group.Kill()
	expect(t, "the queue", holds(t, single, "q"), "1 2 3")
	insistOnQueue(t, single, "without their votes")
}

func TestAGroupIsOneMemberThroughAFailover(t *testing.T) {
	t.Parallel()
	group, single := startGroupAndSingle(t)
	leader := group.Leader()
	single.CreateQueue("in", nil, "in")
	leader.CreateQueue("out", nil, "out")
	dialMQTT5(t, plain(t, leader), "device", nil, nil).subscribe("in", 1).leave(leader)

	// Messages cross both ways while the leader dies.
	var urls, words []string
	for _, b := range group.Nodes {
		urls = append(urls, "smf://"+b.SMF)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*harness.Patience)
	defer cancel()
	atGroup, err := smf.Dial(ctx, smf.Options{MaxReconnectDelay: 50 * time.Millisecond}, urls...)
	harness.Check(t, err)
	defer atGroup.Close(ctx)
	out, atSingle := consume(t, single, "out"), dial(t, single)
	for i := range 100 {
		words = append(words, fmt.Sprint(i))
		for topic, c := range map[string]*smf.Client{"in": atSingle, "out": atGroup} {
			_, err := c.PublishAsync(ctx, &smf.Message{Destination: smf.Topic(topic), Mode: smf.Persistent, Body: words[i]})
			harness.Check(t, err)
		}
		if i == 50 {
			expect(t, "before", receive(t, out, 1), "0")
			_, leader = group.Failover()
		}
	}
	expect(t, "from the group", receive(t, out, 99), strings.Join(words[1:], " "))
	expect(t, "to the group", receive(t, consume(t, leader, "in"), 100), strings.Join(words, " "))
	arrivals, collect := inbox()
	dialMQTT5(t, plain(t, single), "device", nil, collect)
	expect(t, "the session", next(t, arrivals, 100), strings.Join(words, " "))
	expect(t, "members", len(single.ClusterStatus().Members), 2)
	insistOnQueue(t, leader, "after")
	expect(t, "the change on the other", hasQueue(single, "after"), true)
}
