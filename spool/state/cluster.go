package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"sluice/core"
)

// MemberID identifies a member of a cluster, and all the numbering of its outboxes.
type MemberID uint64

// membership is what a cluster's member keeps, besides its outboxes. A broker in
// no cluster has none of it.
type membership struct {
	self MemberID
	// notes are the router's: who the members are, and what they subscribe to.
	notes map[string]string
	// forwarded has the last position that was taken from each outbox of another member.
	forwarded map[Origin]Seq
}

// Origin is an outbox of another member.
type Origin struct {
	Member MemberID
	Outbox EndpointID
}

func (o *Origin) code(c *coder) {
	number(c, &o.Member)
	number(c, &o.Outbox)
}

// stamp orders the writes to a retained topic, so that all members keep the same one.
type stamp struct {
	at     core.Millis
	member MemberID
}

// Member returns the broker's id in its cluster, or zero.
func (s *State) Member() MemberID { return s.cluster.self }

// Note returns what SetNote has stored under a key, or "".
func (s *State) Note(key string) string { return s.cluster.notes[key] }

// Notes yields those whose key has a prefix, without it and in no order.
func (s *State) Notes(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, value := range s.cluster.notes {
			if rest, ok := strings.CutPrefix(key, prefix); ok && !yield(rest, value) {
				return
			}
		}
	}
}

// codeMap codes a map in the order of its keys.
func codeMap[K comparable, V any](c *coder, m *map[K]V, compare func(a, b K) int, code func(*K, *V)) {
	keys := slices.SortedFunc(maps.Keys(*m), compare)
	list(c, &keys, func(key *K, c *coder) {
		value := (*m)[*key]
		if code(key, &value); c.reading {
			set(m, *key, value)
		}
	})
}

func set[K comparable, V any](in *map[K]V, key K, value V) {
	if *in == nil {
		*in = map[K]V{}
	}
	(*in)[key] = value
}

func (m *membership) present() bool { return m.self != 0 || len(m.notes) > 0 }

func (m *membership) code(c *coder, vpns []*VPN) {
	number(c, &m.self)
	codeMap(c, &m.notes, strings.Compare, func(key, value *string) {
		c.text(key)
		c.text(value)
	})
	byOrigin := func(a, b Origin) int { return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Outbox, b.Outbox)) }
	codeMap(c, &m.forwarded, byOrigin, func(from *Origin, last *Seq) {
		from.code(c)
		number(c, last)
	})
	for _, v := range vpns {
		codeMap(c, &v.stamps, strings.Compare, func(topic *string, st *stamp) {
			c.text(topic)
			number(c, &st.at)
			number(c, &st.member)
		})
	}
}

// SetMember gives the broker its id. With zero it is to take a new one: data that
// has gone back in time must not number its outboxes' messages as it did before.
type SetMember struct{ ID MemberID }

func (r *SetMember) code(c *coder) { number(c, &r.ID) }

func (r *SetMember) apply(s *State) Outcome {
	s.cluster.self = r.ID
	return Outcome{}
}

// SetNote stores a value, or with an empty one deletes the key.
type SetNote struct{ Key, Value string }

func (r *SetNote) code(c *coder) {
	c.text(&r.Key)
	c.text(&r.Value)
}

func (r *SetNote) apply(s *State) Outcome {
	if r.Value == "" {
		delete(s.cluster.notes, r.Key)
	} else {
		set(&s.cluster.notes, r.Key, r.Value)
	}
	return Outcome{}
}

// TidyCluster forgets what is of no more use: the positions of members that are not
// listed, and the stamps from before a time of topics that retain nothing.
type TidyCluster struct {
	Members      []MemberID
	StampsBefore core.Millis
}

func (r *TidyCluster) code(c *coder) {
	numbers(c, &r.Members)
	number(c, &r.StampsBefore)
}

func (r *TidyCluster) apply(s *State) Outcome {
	maps.DeleteFunc(s.cluster.forwarded, func(from Origin, _ Seq) bool { return !slices.Contains(r.Members, from.Member) })
	for _, v := range s.vpns {
		maps.DeleteFunc(v.stamps, func(topic string, st stamp) bool { return st.at < r.StampsBefore && v.Retained(topic) == nil })
	}
	return Outcome{}
}

// RetainedAfter returns the earliest time at which a write to a topic follows the
// last one that is known, whatever the members' clocks say.
func (v *VPN) RetainedAfter(topic string, writer MemberID) core.Millis {
	if last := v.stamps[topic]; last.member > writer {
		return last.at + 1
	}
	return v.stamps[topic].at
}

// supersedes reports whether a member's write to a retained topic is the latest.
func (v *VPN) supersedes(m *core.Message, writer MemberID) bool {
	return writer == 0 || m.Spooled == 0 || m.Spooled >= v.RetainedAfter(m.Destination.Name, writer)
}

func (v *VPN) stamp(m *core.Message, writer MemberID) {
	if writer != 0 && m.Retain && m.Spooled != 0 {
		set(&v.stamps, m.Destination.Name, stamp{m.Spooled, writer})
	}
}
