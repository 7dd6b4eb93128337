package torture_test

import (
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/protocols/smf/client"
)

var (
	kills = flag.Int("kills", 8, "how often to kill the broker")
	seed  = flag.Uint64("seed", 1, "the source of every choice; 0 picks one")
)

// backlog is the queue that nobody takes from until the kills are over.
const backlog = "backlog"

// startClients has every publisher send to every consumer.
func (r *run) startClients() {
	b := r.broker
	for _, queue := range []string{"to-smf", "to-amqp", "to-webhook", "to-move", backlog} {
		b.CreateQueue(queue, nil, topic)
	}
	b.CreateQueue("moved", nil)
	r.move("to-move", "moved")
	for _, queue := range []string{"to-smf", "moved"} {
		r.join(queue).consumeSMF(r.through(queue, b.SMF), false)
	}
	harness.Check(r.t, errors.Join(r.join("to-qos1").consumeMQTT(1), r.join("to-qos2").consumeMQTT(2)))
	r.join("to-amqp").consumeAMQP()
	r.join("to-webhook").serveWebhook()

	r.publish("smf", b.SMF, sendSMF)
	r.publish("transacted", b.SMF, sendTransactions)
	r.publish("qos1", b.MQTT, sendMQTT(1))
	r.publish("qos2", b.MQTT, sendMQTT(2))
	r.publish("amqp", b.AMQP, sendAMQP)
	r.publish("rest", b.REST, sendREST)
}

// drainAll starts the backlog's consumer, which shows exactly what was stored.
func (r *run) drainAll() {
	r.join(backlog).consumeSMF(r.broker.SMF, true)
	r.drain()
}

// enough returns the least that a run with so many kills must do.
func (r *run) enough(kills int) history.Tally {
	least := history.Tally{
		string(history.Kill): kills, string(history.RecoveryKill): max(1, kills/10), string(history.CheckpointKill): kills / 8,
		string(history.HalfWritten): kills / 100, string(history.Cut): 2 * kills, string(history.Stall): kills / 2,
		history.Redelivered: kills, history.Resent: kills / 8, history.Of(history.Refuse, "transacted"): kills / 2,
	}
	for _, p := range r.publishers {
		least[history.Of(history.Ack, p.name)] = 5 * kills
	}
	return least
}

func TestKillsCutsAndStallsLoseReorderAndRepeatNothing(t *testing.T) {
	t.Parallel()
	chosen, began := *seed, time.Now()
	if chosen == 0 {
		chosen = rand.Uint64N(1e9) + 1
	}
	t.Logf("seed %d, %d kills", chosen, *kills)
	r := newRun(t, chosen)
	r.startClients()
	k, least := &killer{run: r, rng: r.random("killer"), recovery: 10 * time.Millisecond}, r.enough(*kills)
	k.awaitTraffic(true)
	k.kill()
	round := []func(){k.inTraffic, k.inTraffic, k.inTraffic, k.inTraffic, k.inRecovery, k.inRecovery, k.atCheckpoint}
	for done := 1; done < *kills && !t.Failed(); done++ {
		if (done-1)%len(round) == 0 {
			k.rng.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		if round[(done-1)%len(round)](); (done+1)%20 == 0 {
			now := r.tally()
			t.Logf("%d kills, %d cuts, %d acknowledged, %d delivered", done+1, now[string(history.Cut)], now[string(history.Ack)], now[string(history.Deliver)])
		}
	}
	// On a busy machine, a kill that is meant for recovery can come too late.
	for spare := 20; spare > 0 && r.tally()[string(history.RecoveryKill)] < least[string(history.RecoveryKill)]; spare-- {
		k.inRecovery()
	}
	r.broker.Start()
	r.await(least)
	r.stopPublishers()
	r.drainAll()

	faults, tally := r.verdict(least)
	t.Logf("seed %d, %v: %d faults in %v", chosen, time.Since(began).Round(time.Second), len(faults), tally)
	for _, fault := range faults[:min(len(faults), 50)] {
		t.Error(fault)
	}
}

func TestTamperingWithAQueueIsFound(t *testing.T) {
	t.Parallel()
	r := newRun(t, 1)
	r.calm.Store(true)
	r.broker.CreateQueue(backlog, nil, topic)
	r.publish("smf", r.broker.SMF, sendSMF)
	r.await(history.Tally{string(history.Ack): 5})
	r.stopPublishers()

	harness.Check(t, r.withSMF(r.broker.SMF, func(c *client.Client) error {
		browser, err := c.Browse(r.ctx, backlog, client.BrowseOptions{})
		first := make([]*client.Delivery, 4)
		for i := 0; i < len(first) && err == nil; i++ {
			first[i], err = browser.Receive(r.ctx)
		}
		if err != nil {
			return err
		}
		add := func(payload []byte) error { return c.Publish(r.ctx, persistent(client.Queue(backlog), payload)) }
		return errors.Join(
			browser.Delete(first[0]),
			browser.Delete(first[1]), add(first[1].Bytes()),
			add(first[2].Bytes()),
			add(append(first[3].Bytes(), 0)),
			browser.Close(r.ctx),
		)
	})())
	r.drainAll()

	faults, _ := r.verdict(nil)
	slices.SortFunc(faults, func(a, b history.Fault) int { return a.Number - b.Number })
	want := []history.Rule{history.Lost, history.Reordered, history.Duplicated, history.Corrupted}
	if !slices.EqualFunc(faults, want, func(f history.Fault, rule history.Rule) bool { return f.Rule == rule && want[f.Number-1] == rule }) {
		t.Errorf("got %v, want %q for the first four messages", faults, want)
	}
}
