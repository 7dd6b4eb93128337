package group

import "slices"

// maxSyncLagBytes allows for the traffic between two members' reports, and is made up in about a second.
const maxSyncLagBytes = 64 << 20

// InSync reports whether the node leads, or has its seat and keeps up with a leader.
// A rolling restart waits for that before it takes down the next node.
func (s Status) InSync() bool {
	if s.Leader == "" || s.Role == Rebuilding {
		return false
	}
	return slices.ContainsFunc(s.Members, func(m MemberStatus) bool { return m.Address == s.Address && m.LagBytes <= maxSyncLagBytes })
}
