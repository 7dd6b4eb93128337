package admin

import "sluice/spool/group"

var (
	haRoleMetric     = gauge("ha_role", "1 for this node's role in its group, and 0 for the others.", "role")
	haTermMetric     = gauge("ha_term", "Raft's term, which grows with each election.")
	haLeaderMetric   = gauge("ha_has_leader", "Whether a leader that serves is in this node's reach.")
	haDroppedMetric  = counter("ha_dropped_peer_messages", "Raft messages that had no link or no room, and are sent again.")
	memberUpMetric   = gauge("ha_member_up", "Whether a member is in this node's reach.", "member")
	memberRoleMetric = gauge("ha_member_role", "1, with a member's role.", "member", "role")
	lagEntriesMetric = gauge("ha_member_lag_entries", "How many entries a member in reach is behind the furthest.", "member")
	lagBytesMetric   = gauge("ha_member_lag_bytes", "How much log a member in reach is behind the furthest.", "member")
)

func measureGroup(out scrape, status group.Status) {
	for _, role := range []group.Role{group.Leader, group.Standby, group.Recovery, group.Rebuilding, group.Waiting} {
		out.add(haRoleMetric, oneIf(role == status.Role), string(role))
	}
	out.add(haTermMetric, float64(status.Term))
	out.add(haLeaderMetric, oneIf(status.Leader != ""))
	out.add(haDroppedMetric, float64(status.DroppedMessages))
	for _, m := range status.Members {
		out.add(memberUpMetric, oneIf(m.Reachable), m.Address)
		out.add(memberRoleMetric, 1, m.Address, string(m.Role))
		if m.Reachable {
			out.add(lagEntriesMetric, float64(m.LagEntries), m.Address)
			out.add(lagBytesMetric, float64(m.LagBytes), m.Address)
		}
	}
}
