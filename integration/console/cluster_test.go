//go:build browser

package console_test

import (
	"net/http"
	"testing"

	"sluice/integration/harness"
)

func TestClusterIsShownAndOperated(t *testing.T) {
	c := harness.StartCluster(t, 3)
	member, gone := c.Nodes[0], c.Nodes[2]
	member.CreateQueue("q", nil, "t/>")
	harness.DialMQTT(t, gone, "device").Subscribe("far", 1)
	b := openBrowser(t, "http://"+member.Admin+"/")
	b.logIn("admin", harness.AdminPassword)
	b.press("Queues")
	b.see("only cluster member " + c.Addresses[0])

	b.press("Clustered topics")
	b.press("New clustered topic")
	b.fill("clusteredTopic", "t/all")
	b.press("Create")
	b.closed()
	b.see("one copy for each member")
	b.press("Dismiss")

	gone.Kill()
	publish(t, member, harness.JSON{"topic": "far", "payload": "waits"})
	b.press("Cluster")
	b.see("2 of 3", c.Addresses[2]+" out of reach Remove 1 ", "one copy for each member")
	harness.Eventually(t, "the two have a leader, in case the third was it", func() bool {
		status, _ := member.SEMP(http.MethodPut, "/config"+harness.QueuePath("after"), nil)
		return status == http.StatusOK
	})
	b.press("Remove " + c.Addresses[2])
	b.press("Remove")
	b.rows(c.Addresses[:2]...)
	b.press("Drain this member")
	b.press("Drain")
	b.see("has left the cluster, and may be stopped")
}
