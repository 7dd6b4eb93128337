// Package cluster_test has real clients use a cluster of real processes. The tests
// in which members come and go have the tag torture, since each waits for elections.
// Packages gateway and requestreply have every pair of protocols cross between members.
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

func TestMain(m *testing.M) { harness.Main(m) }

var shared = harness.JSON{"accessType": "non-exclusive"}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// scenes runs tests in turn on two members that they share.
type scenes struct {
	*testing.T
	*harness.Cluster
}

func (s scenes) play(name string, scene func(t *testing.T, a, b *harness.Broker)) {
	s.Run(name, func(t *testing.T) { scene(t, s.Nodes[0].For(t), s.Nodes[1].For(t)) })
}

func dial(t *testing.T, b *harness.Broker) *smf.Client {
	t.Helper()
	c, err := smf.Dial(patient(t), smf.Options{ReconnectFor: -1, KeepAlive: harness.Patience}, "smf://"+b.SMF)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

// publish sends each word as a guaranteed message.
func publish(t *testing.T, b *harness.Broker, topic, words string) {
	t.Helper()
	send(t, b, smf.Persistent, topic, words)
}

func send(t *testing.T, b *harness.Broker, mode smf.DeliveryMode, topic, words string) {
	t.Helper()
	c, ctx := dial(t, b), patient(t)
	for word := range strings.FieldsSeq(words) {
		harness.Check(t, c.Publish(ctx, &smf.Message{Destination: smf.Topic(topic), Mode: mode, Body: word}))
	}
	harness.Check(t, c.Flush(ctx))
}

type source interface {
	Receive(context.Context) (*smf.Delivery, error)
}

// receive returns the next so many messages as words, and acknowledges none.
func receive(t *testing.T, from source, count int) string {
	t.Helper()
	ctx, words := patient(t), []string{}
	for range count {
		d, err := from.Receive(ctx)
		if err != nil {
			t.Fatalf("after %.60q: %v", words, err)
		}
		words = append(words, string(d.Bytes()))
	}
	return strings.Join(words, " ")
}

func consume(t *testing.T, b *harness.Broker, queue string) *smf.Consumer {
	t.Helper()
	consumer, err := dial(t, b).Consume(patient(t), queue, smf.ConsumeOptions{})
	harness.Check(t, err)
	return consumer
}

// holds returns a member's share of a queue.
func holds(t *testing.T, b *harness.Broker, queue string) string {
	t.Helper()
	browser, err := dial(t, b).Browse(patient(t), queue, smf.BrowseOptions{})
	harness.Check(t, err)
	return receive(t, browser, b.Depth(queue))
}

// awaitForwarding waits until no member has anything left for another.
func awaitForwarding(t *testing.T, members ...*harness.Broker) {
	t.Helper()
	harness.Eventually(t, "the outboxes are empty", func() bool {
		return !slices.ContainsFunc(members, func(b *harness.Broker) bool {
			return slices.ContainsFunc(b.ClusterStatus().Members, func(m harness.ClusterMember) bool { return m.OutboxMessages > 0 })
		})
	})
}

func awaitInReach(t *testing.T, b *harness.Broker, count int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(b.Host(), " has ", count, " members in reach"), func() bool { return b.ClusterStatus().InReach() == count })
}

// tryQueue asks for a new queue, and returns why it was refused, or "".
func tryQueue(b *harness.Broker, name string) string {
	if status, response := b.SEMP(http.MethodPut, "/config"+harness.QueuePath(name), harness.JSON{}); status != http.StatusOK {
		return fmt.Sprint(status, response["meta"])
	}
	return ""
}

// insistOnQueue outlasts a few elections, of up to 9 s each.
func insistOnQueue(t *testing.T, b *harness.Broker, name string) {
	t.Helper()
	harness.Within(t, 2*harness.Patience, b.Host()+" takes a change", func() bool {
		if tryQueue(b, name) == "" {
			return true
		}
		time.Sleep(200 * time.Millisecond) // each refusal is logged
		return false
	})
}

func hasQueue(b *harness.Broker, name string) bool {
	status, _ := b.SEMP(http.MethodGet, "/config"+harness.QueuePath(name), nil)
	return status == http.StatusOK
}

func sorted(words ...string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(strings.Join(words, " "))), " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
