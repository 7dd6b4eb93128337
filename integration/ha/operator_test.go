package ha_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
	"sluice/spool/group"
)

func urls(scheme string, address func(node) string, nodes ...node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, address(n))
	}
	return scheme + "://" + strings.Join(all, ",")
}

func smfOf(n node) string { return n.SMF }

func TestCommandsFindTheLeaderInAList(t *testing.T) {
	g := start(t, harness.GroupOptions{})
	leader := g.Leader()
	leader.CreateQueue("q", nil, "t")
	leader.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/ann", object{"enabled": true, "password": "right"})
	nodes := append(g.Others(leader), leader)
	expect(t, run(t, 3, on("queue list", nodes[0])...), "not the leader, which is at http://"+leader.Admin, "--host")
	nodes[0].Kill()

	for scheme, address := range map[string]func(node) string{
		"smf": smfOf, "mqtt": func(n node) string { return n.MQTT }, "amqp": func(n node) string { return n.AMQP }, "http": func(n node) string { return n.REST },
	} {
		run(t, 0, "pub", "t", scheme, "--url", urls(scheme, address, nodes...))
		expect(t, run(t, 3, "pub", "t", scheme, "--url", urls(scheme, address, nodes[1])), "the leader is at "+address(leader))
		if out := run(t, 4, "pub", "t", scheme, "--url", strings.Replace(urls(scheme, address, nodes...), "://", "://ann:wrong@", 1)); strings.Contains(out, "standby") {
			t.Errorf("a wrong password over %s gave: %s", scheme, out)
		}
	}
	expect(t, run(t, 0, "sub", "-q", "q", "-n", "4", "--url", urls("smf", smfOf, nodes...)), "smf", "mqtt", "amqp", "http")

	address := func(n node) string { return n.Host() + ":" + portOf(g.Addresses[0]) }
	expect(t, run(t, 0, on("ha status", nodes...)...), address(leader)+" leader", address(nodes[1])+" standby", address(nodes[0])+" standby - - - out of reach")
	expect(t, run(t, 3, on("ha verify", nodes...)...), address(nodes[0])+" - none:")
	expect(t, run(t, 4, on("ha transfer "+address(nodes[0]), nodes...)...), "cannot lead")
	expect(t, run(t, 4, on("ha remove "+address(nodes[1]), nodes...)...), "no majority")
	expect(t, run(t, 2, on("ha promote", nodes...)...), "the one node")

	// Status is most wanted when nobody leads.
	leader.Kill()
	harness.Eventually(t, "the last node has no leader", func() bool { return statusOf(nodes[1]).Leader == "" })
	var status group.Status
	harness.Check(t, json.Unmarshal([]byte(run(t, 0, on("ha status --json", nodes...)...)), &status))
	if status.Role != group.Standby || len(status.Members) != 3 || !strings.Contains(status.Summary, "no leader") {
		t.Errorf("got %+v", status)
	}
}

func TestStandbyShowsItselfToStoredManagersByTheirLevel(t *testing.T) {
	g := start(t, harness.GroupOptions{})
	leader := g.Leader()
	standby := g.Others(leader)[0]
	leader.Configure(http.MethodPut, "/managementUsers/watch", object{"password": "w", "globalAccessLevel": "read-only"})
	leader.Configure(http.MethodPut, "/managementUsers/write", object{"password": "w", "globalAccessLevel": "read-write"})
	leader.Configure(http.MethodPut, "/managementUsers/tenant", object{"password": "t"})
	as := func(who, method, path string) answer {
		return fetch(t, stays, method, "http://"+who+"@"+standby.Admin+path, nil)
	}
	harness.Eventually(t, "the standby knows the last user", func() bool {
		return as("tenant:t", http.MethodGet, "/SEMP/v2/monitor/ha").status == http.StatusForbidden
	})

	member := `{member="` + statusOf(leader).Address + `"`
	expect(t, as("watch:w", http.MethodGet, "/metrics").text, "sluice_ready 0", `sluice_ha_role{role="standby"} 1`, `sluice_ha_role{role="leader"} 0`, "sluice_ha_has_leader 1",
		"sluice_ha_term "+strconv.FormatUint(statusOf(leader).Term, 10), "sluice_ha_member_up"+member+"} 1", "sluice_ha_member_role"+member+`,role="leader"} 1`, "sluice_ha_member_lag_bytes"+member)
	expect(t, as("watch:w", http.MethodGet, "/SEMP/v2/monitor/ha").text, `"role": "standby"`)
	if got := as("watch:wrong", http.MethodGet, "/SEMP/v2/monitor/ha"); got.status != http.StatusUnauthorized {
		t.Errorf("a wrong password got %v", got)
	}
	for _, action := range []string{"add", "remove", "transfer", "promote", "verify"} {
		if got := as("write:w", http.MethodPut, "/SEMP/v2/action/ha/"+action); got.status != http.StatusForbidden {
			t.Errorf("%s below the admin level got %v", action, got)
		}
	}
	harness.Eventually(t, "the refusal is audited", func() bool { return strings.Contains(standby.Output(), "path=/SEMP/v2/action/ha/promote") })
}

func TestSingleBrokerGrowsIntoAGroupWhileItServes(t *testing.T) {
	t.Parallel()
	network := harness.NewNetwork(t, 3)
	first := network.Nodes[0]
	first.Start()
	first.CreateQueue("q", nil)
	publish(t, first, "q", "alone")
	expectHealth(t, first, http.StatusOK)
	expect(t, run(t, 0, on("ha status", first)...), "single broker")
	expect(t, run(t, 4, on("ha add 127.0.0.1", first)...), "--ha-peers")
	first.Stop()

	addresses := network.Link("ha", 1)
	network.Launch()
	settle(t, first)
	for _, n := range network.Nodes[1:] {
		expect(t, run(t, 0, on("ha add "+n.Host(), network.Nodes...)...), "added "+n.Host())
	}
	expect(t, run(t, 4, on("ha add "+addresses[1], first)...), "already a member")
	settle(t, network.Nodes...)
	expect(t, first.Output(), "member="+addresses[1]+" method=PUT path=/SEMP/v2/action/ha/add")
	publish(t, first, "q", "together")

	first.Kill()
	expect(t, run(t, 0, "sub", "-q", "q", "-n", "2", "--raw", "--url", urls("smf", smfOf, network.Nodes...)), "alone together")
	expect(t, run(t, 0, on("ha remove "+addresses[0], network.Nodes...)...), "removed "+addresses[0])
	run(t, 0, on("ha verify", network.Nodes...)...)
}

func TestRollingRestartUnderTrafficLosesNothingAndReplicasAgree(t *testing.T) {
	g := start(t, harness.GroupOptions{})
	g.Leader().CreateQueue("q", nil)
	client, err := smf.Dial(t.Context(), smf.Options{}, "smf://"+g.Nodes[0].SMF, "smf://"+g.Nodes[1].SMF, "smf://"+g.Nodes[2].SMF)
	harness.Check(t, err)
	defer client.Close(context.Background())
	var (
		sent          int
		sending, stop = context.WithCancel(t.Context())
		result        = make(chan error, 1)
	)
	defer stop()
	go func() {
		var err error
		for ; err == nil && sending.Err() == nil && sent < 100_000; sent++ {
			err = client.Publish(t.Context(), &smf.Message{Destination: smf.Queue("q"), Mode: smf.Persistent, Body: []byte(strconv.Itoa(sent))})
		}
		result <- err
	}()
	for _, n := range g.Nodes {
		n.Stop()
		n.Launch()
		harness.Eventually(t, "the node is back", func() bool {
			status := statusOf(n)
			return status.Leader != "" && status.Role != group.Rebuilding
		})
		// The log moves on meanwhile, and still all hash the same point of it.
		harness.Eventually(t, "the leader reaches the node", func() bool {
			members := statusOf(g.Leader()).Members
			return len(members) == 3 && members[0].Reachable && members[1].Reachable && members[2].Reachable
		})
		run(t, 0, on("ha verify", g.Nodes...)...)
	}
	stop()
	harness.Check(t, harness.Receive(t, "the publisher to stop", result))
	if depth := g.Leader().Depth("q"); depth != sent || sent == 0 {
		t.Errorf("%d were acknowledged, and the queue has %d", sent, depth)
	}
}

func TestPromotedRecoveryStandbyKeepsWhatIsDurableAndRefusesTheOldGroup(t *testing.T) {
	g := start(t, harness.GroupOptions{Spares: 1})
	leader, site, far := g.Leader(), g.Nodes[:3], g.Nodes[3]
	leader.CreateQueue("kept", nil)
	publish(t, leader, "kept", "before")
	client, err := smf.Dial(t.Context(), smf.Options{ReconnectFor: -1}, "smf://"+leader.SMF)
	harness.Check(t, err)
	_, err = client.Consume(t.Context(), "", smf.ConsumeOptions{Temporary: true})
	harness.Check(t, err)
	queues := func(n node) int { return len(n.Monitor(harness.DefaultVPN + "/queues")["data"].([]any)) }
	before := queues(leader)

	run(t, 0, on("ha add --recovery "+g.Addresses[3], site...)...)
	settle(t, g.Nodes...)
	expect(t, run(t, 0, on("ha status", far)...), g.Addresses[3]+" recovery")
	expect(t, run(t, 4, on("ha promote --yes", far)...), "still has a leader")
	run(t, 0, on("ha verify", site...)...)

	for _, n := range append(g.Others(leader)[:2:2], leader) {
		n.Kill()
	}
	harness.Eventually(t, "the standby has no leader", func() bool { return statusOf(far).Leader == "" })
	expectHealth(t, far, http.StatusServiceUnavailable)
	expect(t, run(t, 2, on("ha promote", far)...), "--yes")
	expect(t, run(t, 0, on("ha promote --yes", far)...), "is now a group of its own", "it had all of the log")
	g.LeaderAmong(far)
	if now := queues(far); now != before-1 || far.Depth("kept") != 1 {
		t.Errorf("%d of %d queues are left, and the durable one has %d messages", now, before, far.Depth("kept"))
	}

	old := site[0]
	old.Launch()
	run(t, 0, on("ha add "+g.Addresses[0], far)...)
	harness.Eventually(t, "the old node is refused", func() bool { return strings.Contains(statusOf(far).Members[1].Problem, "another group's data") })
	publish(t, far, "kept", "after")
	old.Wipe()
	old.Launch()
	settle(t, far, old)
	run(t, 0, on("ha verify", far)...)
}

func TestNodeDoesNotStartWithoutASecret(t *testing.T) {
	t.Parallel()
	for _, secret := range []string{"", "too short"} {
		n := harness.NewGroup(t, harness.GroupOptions{}).Nodes[0]
		n.Env = append(n.Env, "SLUICE_CLUSTER_SECRET="+secret)
		if n.Launch(); n.Wait() == nil {
			t.Errorf("with %q it exited without an error", secret)
		}
		expect(t, n.Output(), "needs SLUICE_CLUSTER_SECRET", "openssl rand")
	}
}

func TestNodeWithAnotherSecretStaysOutAndIsNamed(t *testing.T) {
	g := start(t, harness.GroupOptions{})
	leader := g.Leader()
	odd := g.Others(leader)[0]
	odd.Kill()
	odd.Env = append(odd.Env, "SLUICE_CLUSTER_SECRET=another secret altogether")
	odd.Launch()
	for _, n := range []node{leader, odd} {
		harness.Eventually(t, "the status names the cause", func() bool {
			text, _ := json.Marshal(statusOf(n).Members)
			return strings.Contains(string(text), "secret")
		})
	}
	if status := statusOf(odd); status.Leader != "" {
		t.Errorf("it follows %s", status.Leader)
	}
}
