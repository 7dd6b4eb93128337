package traffic

import (
	"errors"
	"maps"
	"slices"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
)

const (
	topic = "load"
	// backlog is the queue that nobody takes from until the faults are over.
	backlog = "backlog"
	// window is how many messages a publisher may have under way.
	window = 8
)

// Start makes the queues, and returns once every publisher is sending to every consumer.
func (r *Run) Start() {
	r.t.Helper()
	b := r.Serving()
	for _, queue := range []string{"to-smf", "to-amqp", "to-webhook", "to-move", backlog} {
		b.CreateQueue(queue, nil, topic)
	}
	b.CreateQueue("moved", nil)
	r.move("to-move", "moved")
	for _, queue := range []string{"to-smf", "moved"} {
		r.join(queue).consumeSMF(r.reach(queue, smfPort), false)
	}
	harness.Check(r.t, errors.Join(r.join("to-qos1").consumeMQTT(1), r.join("to-qos2").consumeMQTT(2)))
	r.join("to-amqp").consumeAMQP(r.reach("to-amqp", amqpPort))
	if r.join("to-webhook").serveWebhook(b); r.opts.Cluster {
		r.startSharing(b)
	}

	r.publish("smf", smfPort, sendSMF)
	r.publish("transacted", smfPort, sendTransactions)
	r.publish("qos1", mqttPort, sendMQTT(1))
	r.publish("qos2", mqttPort, sendMQTT(2))
	r.publish("amqp", amqpPort, sendAMQP)
	r.publish("rest", restPort, sendREST)
	r.AwaitPublishers()
	r.AwaitConsumers()
}

// AwaitPublishers waits until each has had one more acknowledgement, but for those
// whose home is one of some members of a cluster.
func (r *Run) AwaitPublishers(butOn ...*harness.Broker) {
	r.t.Helper()
	now, least := r.Tally(), history.Tally{}
	for _, p := range r.publishers {
		if len(butOn) == 0 || !slices.Contains(butOn, r.home(p.name)) {
			least[history.Of(history.Ack, p.name)] = now[history.Of(history.Ack, p.name)] + 1
		}
	}
	r.await(least)
}

// AwaitConsumers waits until each has had one more delivery.
func (r *Run) AwaitConsumers() {
	r.t.Helper()
	now, least := r.Tally(), history.Tally{}
	for _, name := range r.consumers {
		least[history.Of(history.Deliver, name)] = now[history.Of(history.Deliver, name)] + 1
	}
	r.await(least)
}

// Burst lets each publisher fill its window a few times at once, so that a fault
// which follows finds messages at every stage.
func (r *Run) Burst() {
	for _, p := range r.publishers {
		p.allow(burst)
	}
}

// Finish ends the traffic, empties the queues, and fails the test for each fault in
// the history. So that a run cannot pass by doing nothing, the history must have the
// counts of least, and traffic in proportion to the number of faults that it met.
func (r *Run) Finish(faults int, least history.Tally) {
	r.t.Helper()
	enough := history.Tally{
		string(history.Cut): 2 * faults, string(history.Stall): faults / 2, history.Redelivered: faults,
		history.Resent: faults / 8, history.Of(history.Refuse, "transacted"): faults / 2,
	}
	for _, p := range r.publishers {
		enough[history.Of(history.Ack, p.name)] = 5 * faults
	}
	r.await(enough)
	r.stopPublishers()
	r.drain()

	maps.Copy(enough, least)
	found, tally := r.verdict(enough)
	r.t.Logf("seed %d: %d violations in\n%v", r.opts.Seed, len(found), tally)
	for _, fault := range found[:min(len(found), 50)] {
		r.t.Error(fault)
	}
}

// stopPublishers waits for the verdicts on the messages that are under way.
func (r *Run) stopPublishers() {
	r.calm.Store(true)
	close(r.stopping)
	done := make(chan struct{})
	go func() { r.publishing.Wait(); close(done) }()
	harness.Receive(r.t, "the publishers to finish", done)
}

// drain starts the backlog's consumer, which shows exactly what was stored, and
// waits until the spool is empty, for as long as it keeps shrinking.
func (r *Run) drain() {
	serving := []*harness.Broker{r.Serving()}
	direct := &hosts{addresses: []string{serving[0].SMF}}
	if r.join(backlog).consumeSMF(direct, true); r.opts.Cluster {
		r.join(spreadBacklog).consumeSMF(direct, true)
		serving = slices.Concat(r.nodes, r.nodes) // twice, for a message that moves between two looks
	}
	stored := func() (count float64) {
		for _, b := range serving {
			count += b.Monitor(harness.DefaultVPN)["data"].(harness.JSON)["msgSpoolMsgCount"].(float64)
		}
		return count
	}
	for before := stored(); before > 0; before = stored() {
		harness.Eventually(r.t, "the consumers have taken more", func() bool { return stored() < before })
	}
}
