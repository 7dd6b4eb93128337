package group

import (
	"testing"
)

func TestOnlyASeatedNodeThatKeepsUpIsInSync(t *testing.T) {
	for _, c := range []struct {
		role         Role
		seat, leader string
		lagBytes     uint64
		want         bool
	}{
		{Leader, "own", "own", 0, true},
		{Standby, "own", "other", 64 << 20, true},
		{Recovery, "own", "other", 0, true},
		{Standby, "own", "other", 64<<20 + 1, false},
		{Standby, "own", "", 0, false},
		{Rebuilding, "own", "other", 0, false},
		{Waiting, "third", "other", 0, false},
	} {
		members := []MemberStatus{{Address: "other"}, {Address: c.seat, LagBytes: c.lagBytes}}
		if status := (Status{Address: "own", Role: c.role, Leader: c.leader, Members: members}); status.InSync() != c.want {
			t.Errorf("%+v: in sync is %t", c, !c.want)
		}
	}
}
