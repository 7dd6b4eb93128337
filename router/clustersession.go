package router

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// A session stays on the member where it began, with its backlog and its packet ids.
// A client that resumes it through another is relayed there. Of two sessions with one
// client id, the one that had a connection last wins, and the other is ended.

// holder is a member's claim to a client id.
type holder struct {
	stamp uint64
	owner string

	member *member
	id     state.MemberID
	lasts  bool
}

func (h holder) String() string { return strconv.FormatUint(h.stamp, 10) + " " + h.owner }

func parseHolder(value string, m *member) holder {
	number, owner, _ := strings.Cut(value, " ")
	stamp, _ := strconv.ParseUint(number, 10, 64)
	return holder{stamp: stamp, owner: owner, member: m, id: m.id}
}

func (h holder) beats(stamp uint64, id state.MemberID) bool {
	return cmp.Or(cmp.Compare(h.stamp, stamp), cmp.Compare(h.id, id)) > 0
}

// roaming is a session's part in a cluster. session.mu guards it.
type roaming struct {
	stamp uint64
	// claimed is the kind of its claim, or zero.
	claimed byte
	// from is the member that is still handing it over, if one is.
	from state.MemberID
	// superseded says that it is to end with its connection.
	superseded bool
}

// holderOf returns the other members' best claim to a client id. Its member is nil if there is none.
func (v *vpn) holderOf(clientID string) (best holder) {
	for _, m := range v.router.cluster.others() {
		for _, kind := range []byte{claimConnection, claimLongSession} {
			if value, ok := m.claimOf(kind, v, clientID); ok {
				if h := parseHolder(value, m); h.beats(best.stamp, best.id) {
					best, best.lasts = h, kind == claimLongSession
				}
			}
		}
	}
	return best
}

// Elsewhere is OpenSession's error for a session that another member has. The adapter
// passes the whole connection, from its first byte, through Client.Relay.
type Elsewhere struct{ member *member }

func (e *Elsewhere) Error() string { return "the session is on " + e.member.name }

// locate returns an error unless the client may open its session on this member.
func (c *Client) locate(opts *SessionOptions) error {
	v := c.vpn
	if v.router.cluster == nil {
		return nil
	}
	h := v.holderOf(opts.ClientID)
	if s := v.findSession(opts.ClientID); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.from != 0 {
			return core.Busy.With("the session is being handed over by a member that is leaving")
		} else if s.claimed != 0 && !h.beats(s.stamp, v.router.cluster.self) {
			return nil
		}
	}
	switch {
	case h.member == nil:
		return nil
	case h.owner != c.username:
		return core.NotAuthorized.With("the client id's session belongs to another username")
	case opts.CleanStart || !h.lasts:
		return nil
	case opts.Relayed || !h.member.up.Load():
		return core.Busy.With("the session is on %s, which is out of reach", h.member.name)
	}
	return &Elsewhere{h.member}
}

// The next three methods need session.mu.

// claimAnew follows a connection, or a declaration.
func (s *session) claimAnew() {
	if c := s.vpn.router.cluster; c != nil {
		s.stamp = max(uint64(s.vpn.router.Now()), s.stamp+1, s.vpn.holderOf(s.clientID).stamp+1)
		s.claim()
	}
}

func (s *session) noteKey() string { return sessionNotes + s.vpn.name + "\x00" + s.clientID }

func (s *session) claim() {
	v, kind := s.vpn, byte(claimConnection)
	if s.expirySeconds > 0 {
		kind = claimLongSession
		v.router.spool.Propose(&state.SetNote{Key: s.noteKey(), Value: fmt.Sprint(s.stamp, s.from)})
	}
	if s.from != 0 {
		return
	}
	if v.claim(kind, s.clientID, holder{stamp: s.stamp, owner: s.owner}.String()); s.claimed != kind {
		s.unclaim()
	}
	s.claimed = kind
}

func (s *session) unclaim() {
	if s.claimed == claimLongSession || s.from != 0 {
		s.vpn.router.spool.Propose(&state.SetNote{Key: s.noteKey()})
	}
	if s.claimed != 0 {
		s.vpn.unclaim(s.claimed, s.clientID)
	}
	s.claimed = 0
}

// fence ends this member's session if another's claim beats it.
func (v *vpn) fence(clientID string, h holder) {
	s := v.findSession(clientID)
	if s == nil || h.member == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.ended || s.claimed == 0 || !h.beats(s.stamp, v.router.cluster.self):
	case s.connection != nil:
		s.superseded = true
		s.connection.client.peer.Disconnect(core.TakenOver)
	default:
		s.end()
	}
}

// declaresHere reports whether a declared session is this member's to keep: because it
// has it, or because nobody does and this is the first member.
func (v *vpn) declaresHere(clientID string) bool {
	c := v.router.cluster
	if c == nil || v.findSession(clientID) != nil {
		return true
	}
	members := c.directory.Load().Members
	first := slices.IndexFunc(members, func(m listedMember) bool { return m.Stage == serving })
	return v.holderOf(clientID).member == nil && (first < 0 || members[first].ID == c.self)
}

func (v *vpn) allSessions() []*session {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Collect(maps.Values(v.sessions))
}

// restoreSessions claims the stored ones with the stamps that they had.
func (c *cluster) restoreSessions() {
	var notes map[string]string
	c.router.spool.View(func(s *state.State) { notes = maps.Collect(s.Notes(sessionNotes)) })
	for _, v := range c.router.allVPNs() {
		for _, s := range v.allSessions() {
			key := strings.TrimPrefix(s.noteKey(), sessionNotes)
			s.mu.Lock()
			_, _ = fmt.Sscan(notes[key], &s.stamp, &s.from) // one from before the cluster has no note
			if delete(notes, key); c.member(s.from) == nil {
				s.from = 0
			} else {
				s.noteOrigin()
			}
			s.claim()
			s.mu.Unlock()
			v.fence(s.clientID, v.holderOf(s.clientID))
		}
	}
	for key := range notes { // their VPN was deleted
		c.router.spool.Propose(&state.SetNote{Key: sessionNotes + key})
	}
}

// inheritSessions makes those that a member has handed over this one's own, once it has left.
func (c *cluster) inheritSessions(from state.MemberID) {
	for _, v := range c.router.allVPNs() {
		for _, s := range v.allSessions() {
			s.mu.Lock()
			arrived := s.from == from && !s.ended
			if arrived {
				s.from = 0
				s.claim()
			}
			if s.mu.Unlock(); arrived {
				v.fence(s.clientID, v.holderOf(s.clientID))
			}
		}
		if settings := v.settings.Load(); len(settings.Children(config.MQTTSession)) > 0 {
			v.reconcileSessions(nil, settings)
		}
	}
}

// arrivingQueue returns that of a session that is being handed over, or nil.
func (v *vpn) arrivingQueue(clientID string) *queue {
	s := v.findSession(clientID)
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.from == 0 || s.ended {
		return nil
	}
	return s.queue
}

// While a session is being handed over, it is subscribed on two members. A message that
// goes to the one that is leaving reaches the session from there. So its copies for the
// others say that, in place of a subscription id, and skip the sessions that came from it.

func leaverTag(id state.MemberID) uint32 { return uint32(id) | 1 }

// noteOrigin needs session.mu.
func (s *session) noteOrigin() {
	s.vpn.routes.change(func() { s.subscriber.cameFrom = leaverTag(s.from) })
}

// noteLeaver changes a route that leads to a draining member's sessions.
func (c *cluster) noteLeaver(r *route) {
	forSessions := func(m *match) bool { return m.outbox != nil && m.outbox.target == forClients }
	if c.draining() {
		r.leaver = []uint32{leaverTag(c.self)}
	}
	for i := range r.stored {
		if m := &r.stored[i]; forSessions(m) && m.outbox.way.member.leaving.Load() {
			r.leaver = []uint32{leaverTag(m.outbox.way.member.id)}
		}
	}
	if r.leaver == nil {
		return
	}
	r.stored = withoutSessionsOf(r.leaver[0], r.stored)
	for i := range r.stored {
		if m := &r.stored[i]; forSessions(m) {
			m.subscriptionIDs = r.leaver
		}
	}
}

func withoutSessionsOf(leaver uint32, matches []match) []match {
	return slices.DeleteFunc(matches, func(m match) bool { return m.cameFrom == leaver })
}
