package traffic

import (
	"fmt"
	"slices"

	"sluice/integration/harness"
)

// The queues that only a cluster gets.
const (
	// shared has a consumer on each member.
	shared = "to-shared"
	// roamer is exclusive, and its consumer goes to another member after each cut.
	roamer = "to-roamer"
	// spreadBacklog has no consumer until the end, so the members take its messages in turns.
	spreadBacklog = "spread-backlog"
)

var (
	// homes has each client's member. No protocol's publisher is with its consumer.
	homes = map[string]int{
		"smf": 0, "qos2": 0, "transacted": 1, "amqp": 1, "qos1": 2, "rest": 2,
		"to-qos1": 0, "moved": 0, "to-qos2": 1, "to-smf": 1, "to-amqp": 2, "to-move": 2,
		shared + "0": 0, shared + "1": 1, shared + "2": 2,
	}
	// roaming are the clients that come back through the next member. The others
	// stay, since a publisher's flow and its order are those of one member.
	roaming = []string{"qos1", "qos2", "to-qos1", "to-qos2", roamer}
	// moving are the consumers whose queue is served by more than one member.
	moving = []string{shared, roamer, spreadBacklog, "to-webhook"}
)

// home returns the node that a client's session or flow is on.
func (r *Run) home(client string) *harness.Broker {
	if r.opts.Cluster {
		return r.nodes[homes[client]]
	}
	return r.Serving()
}

// nodesFor returns those that a client connects to, from the first that it tries.
func (r *Run) nodesFor(client string) (nodes []*harness.Broker, roams bool) {
	switch at := homes[client]; {
	case !r.opts.Cluster:
		return r.nodes, false
	case slices.Contains(roaming, client):
		return slices.Concat(r.nodes[at:], r.nodes[:at]), true
	default:
		return r.nodes[at : at+1], false
	}
}

func (r *Run) startSharing(b *harness.Broker) {
	for _, queue := range []string{shared, spreadBacklog} {
		b.CreateQueue(queue, harness.JSON{"accessType": "non-exclusive"}, topic)
	}
	b.CreateQueue(roamer, nil, topic)
	r.join(roamer).consumeAMQP(r.reach(roamer, amqpPort))
	all := r.join(shared)
	for i := range r.nodes {
		all.consumeSMF(r.reach(fmt.Sprint(shared, i), smfPort), false)
	}
	for _, name := range []string{"qos1", "qos2"} { // so that a cut cannot give their sessions another home
		harness.Check(r.t, harness.DialMQTT(r.t, r.home(name), name).Close())
	}
}
