package state

import (
	"cmp"
	"slices"

	"sluice/core"
)

// Retained is the message that a topic keeps for new subscribers. It never changes.
type Retained struct {
	Topic    string
	Body     Body
	QoS      core.QoS
	Deadline core.Millis
	// Publisher is the client id that it came from.
	Publisher string
}

func (r *Retained) code(c *coder) {
	c.text(&r.Topic)
	number(c, &r.Body.Address)
	number(c, &r.Body.Size)
	number(c, &r.QoS)
	number(c, &r.Deadline)
	c.text(&r.Publisher)
}

// Expired reports whether the message's lifetime has ended.
func (r *Retained) Expired(now core.Millis) bool { return r.Deadline != 0 && r.Deadline <= now }

// Retained returns a topic's retained message, expired or not, or nil.
func (v *VPN) Retained(topic string) *Retained {
	r, _ := v.retained.Get(topic)
	return r
}

// RetainedCount is the number of topics that have one.
func (v *VPN) RetainedCount() int { return v.retainedCount }

// RetainedFor returns, oldest first, the retained messages that a new
// subscription of the named client is sent.
func (v *VPN) RetainedFor(clientID string, sub *Subscription, now core.Millis) []*Retained {
	var found []*Retained
	for r := range v.retained.Matching(sub.Filter) {
		if !r.Expired(now) && (!sub.NoLocal || r.Publisher != clientID) {
			found = append(found, r)
		}
	}
	return sortRetained(found)
}

// ExpiredRetained returns the retained messages whose lifetime has ended.
func (v *VPN) ExpiredRetained(now core.Millis) (expired []*Retained) {
	if v.mortalRetained == 0 {
		return nil
	}
	for r := range v.retained.All() {
		if r.Expired(now) {
			expired = append(expired, r)
		}
	}
	return expired
}

func sortRetained(all []*Retained) []*Retained {
	slices.SortFunc(all, func(a, b *Retained) int { return cmp.Compare(a.Body.Address, b.Body.Address) })
	return all
}

func (v *VPN) retainedUntil(m *core.Message) core.Millis {
	if limit := m.Spooled.Plus(v.retainMillis); v.retainMillis != 0 && (m.Deadline == 0 || limit < m.Deadline) {
		return limit
	}
	return m.Deadline
}

// retain stores r, whose topic has none. The caller accounts for its body.
func (v *VPN) retain(r *Retained) {
	v.retained.Set(r.Topic, r)
	v.countRetained(r, +1)
}

func (v *VPN) clearRetained(topic string) {
	if r := v.Retained(topic); r != nil {
		v.retained.Delete(topic)
		v.countRetained(r, -1)
		v.release(r.Body)
	}
}

func (v *VPN) countRetained(r *Retained, change int) {
	v.retainedCount += change
	if r.Deadline != 0 {
		v.mortalRetained += change
	}
}

// ExpireRetained removes a retained message, unless a newer one has replaced it.
type ExpireRetained struct {
	VPN     VPNID
	Topic   string
	Address uint64
}

func (r *ExpireRetained) code(c *coder) {
	number(c, &r.VPN)
	c.text(&r.Topic)
	number(c, &r.Address)
}

func (r *ExpireRetained) apply(s *State) Outcome {
	if v := s.vpns[r.VPN]; v != nil {
		if current := v.Retained(r.Topic); current != nil && current.Body.Address == r.Address {
			v.clearRetained(r.Topic)
			v.Discards.add(Discard{Reason: core.Expired}, 1)
		}
	}
	return Outcome{}
}
