package router

import (
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// This file has the part of an Explanation that is about the other members of a cluster.
// Only their subscriptions are known here, and not whether they have room.

// taker stands for those on the member who would get a message. stored says that it goes by an outbox.
func (m *member) taker(note string, filters []string, stored bool) *Taker {
	slices.Sort(filters)
	t := &Taker{Kind: "cluster member", Name: m.name, Filters: slices.Compact(filters), Note: note}
	if up := m.up.Load(); !up && stored {
		t.Note += ", once it is back in reach"
	} else if !up {
		t.Refusal = core.ConsumerGone.With("it is out of reach, and direct messages do not wait")
	}
	return t
}

func farClients(subscriptions map[*member][]*subscription) (all []*Taker) {
	for m, subs := range subscriptions {
		filters, stored := []string{}, false
		for _, sub := range subs {
			filters, stored = append(filters, sub.Filter.String()), stored || sub.far.stored
		}
		all = append(all, m.taker("for its clients", filters, stored))
	}
	return all
}

// farQueueTakers follows addClusteredTopic. It needs mu.
func (r *routes) farQueueTakers(topic string, here []*Taker) (all []*Taker) {
	var filters []string
	for _, f := range r.clustered {
		if f.Matches(topic) {
			filters = append(filters, f.String())
		}
	}
	c := r.vpn.router.cluster
	if c == nil || filters == nil || !slices.ContainsFunc(here, func(t *Taker) bool { return t.match.uniform && t.Refusal == nil }) {
		return nil
	}
	for _, m := range c.others() {
		if !m.leaving.Load() {
			all = append(all, m.taker("a copy for its queues, as the topic is clustered", filters, true))
		}
	}
	return all
}

// noteClustered marks the endpoints that the members share.
func noteClustered(vpn *config.Object, takers []*Taker) {
	for _, t := range takers {
		if t.match.spread == nil || !slices.Contains(endpointKinds, t.match.configured.kind) {
			continue
		} else if o := vpn.Child(t.match.configured.kind, t.match.configured.name); o != nil && config.QueueClustered.Of(o) {
			t.Note = "clustered, so on any member"
		}
	}
}
