package traffic

import (
	"errors"
	"slices"
	"testing"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/protocols/smf/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The nodes have ports of their own and take turns with one data folder.
func TestEveryClientFindsTheNodeThatServes(t *testing.T) {
	t.Parallel()
	nodes := []*harness.Broker{harness.New(t), harness.New(t), harness.New(t)}
	nodes[1].DataDir, nodes[2].DataDir = nodes[0].DataDir, nodes[0].DataDir
	nodes[2].Start()
	r := New(t, Options{Seed: 1}, nodes...)
	r.Start()
	r.Burst()
	nodes[2].Kill()
	nodes[1].Start()
	r.AwaitPublishers()
	r.AwaitConsumers()
	r.Finish(1, nil)
}

func TestTamperingWithAQueueIsFound(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	r := New(t, Options{Seed: 1}, b)
	r.calm.Store(true)
	b.CreateQueue(backlog, nil, topic)
	r.publish("smf", smfPort, sendSMF)
	r.await(history.Tally{string(history.Ack): 5})
	r.stopPublishers()

	harness.Check(t, r.withSMF(r.reach("vandal", smfPort), func(c *client.Client) error {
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
	r.drain()

	faults, _ := r.verdict(nil)
	slices.SortFunc(faults, func(a, b history.Fault) int { return a.Number - b.Number })
	want := []history.Rule{history.Lost, history.Reordered, history.Duplicated, history.Corrupted}
	if !slices.EqualFunc(faults, want, func(f history.Fault, rule history.Rule) bool { return f.Rule == rule && want[f.Number-1] == rule }) {
		t.Errorf("got %v, want %q for the first four messages", faults, want)
	}
}

// A broker that nothing was done to stands for a leader that acknowledges alone.
func TestAnAckFromAMinorityIsFoundOnEachProtocol(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	r := New(t, Options{Seed: 1}, b)
	b.CreateQueue(backlog, nil, topic)
	harness.Check(t, r.Outnumber(b, history.Split, func() {}))
	faults, _ := r.verdict(nil)
	if len(faults) != Probes || slices.ContainsFunc(faults, func(f history.Fault) bool { return f.Rule != history.Minority }) {
		t.Errorf("got %v, want an ack from a minority for each protocol", faults)
	}
}
