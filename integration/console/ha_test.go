//go:build browser

package console_test

import (
	"testing"

	"sluice/integration/harness"
)

func TestStandbyShowsItsGroupAndLinksToTheLeader(t *testing.T) {
	g := harness.StartGroup(t, harness.GroupOptions{})
	leader := g.Leader()
	standbys := g.Others(leader)
	b := openBrowser(t, "http://"+standbys[0].Admin+"/")
	b.logIn("admin", harness.AdminPassword)
	b.see("High availability", "standing by for "+leader.Host(), "3 of 3", "1 more may fail")

	standbys[1].Kill()
	b.see("Out of reach", "2 of 3", "no more may fail")

	b.press("the leader’s console")
	b.logIn("admin", harness.AdminPassword)
	b.see("Message flow")
	b.press("High availability")
	b.see("this node leads", "Out of reach")
}
