package admin

import (
	"testing"

	"sluice/spool/group"
)

func TestVerdictIsSameOnlyIfEveryMemberAgreesAtOneIndex(t *testing.T) {
	a, b, later, absent := group.Digest{Index: 7, Digest: "a"}, group.Digest{Index: 7, Digest: "b"}, group.Digest{Index: 8, Digest: "b"}, group.Digest{Problem: "down"}
	for _, c := range []struct {
		members []group.Digest
		want    string
	}{
		{[]group.Digest{a, a, a}, "same"},
		{[]group.Digest{a, a, b}, "different"},
		{[]group.Digest{a, absent, b}, "different"},
		{[]group.Digest{a, a, absent}, "incomplete"},
		{[]group.Digest{a, a, later}, "incomplete"},
	} {
		if got := verdict(c.members); got != c.want {
			t.Errorf("%v: got %s, want %s", c.members, got, c.want)
		}
	}
}
