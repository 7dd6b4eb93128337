package cli_test

import (
	"net"
	"strconv"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestCommandsFindAGroupsLeaderAndAFailoverKeepsTheirChanges(t *testing.T) {
	t.Parallel()
	hosts := []string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}
	all, links := strings.Join(hosts, ","), strconv.Itoa(harness.FreePort(t))
	b := broker{harness.New(t, "--ha-peers", all, "--ha-port", links, "--config", writeText(t, t.TempDir(), "f.yaml", "msgVpns: {default: {queues: [q]}}"))}
	nodes := map[string]*process{}
	for _, host := range hosts {
		nodes[host] = b.command(t, []string{"SLUICE_CLUSTER_SECRET=sixteen characters"}, "", append(b.Command().Args[1:], "--listen", host, "--data", t.TempDir())...).start()
	}
	leader := func() (found string) {
		harness.Eventually(t, "a node serves", func() bool {
			for host := range nodes {
				if conn, err := net.Dial("tcp", net.JoinHostPort(host, portOf(b.SMF))); err == nil && conn.Close() == nil {
					p := b.try(t, "vpn list --host", host)
					if harness.Receive(t, "the command to exit", p.exited); p.cmd.ProcessState.Success() {
						found = host
					}
				}
			}
			return found != ""
		})
		return found
	}

	first := leader()
	b.must(t, "queue update q --ttl 600 --host", all)
	harness.Eventually(t, "both standbys vote", func() bool { // a new group serves before that
		return strings.Count(b.must(t, "ha status --json --host", first), `"standby"`) == 2
	})
	harness.Check(t, nodes[first].cmd.Process.Kill())
	delete(nodes, first)
	second := leader()
	contains(t, b.must(t, "queue show q --host", all), "maxTtl 600")
	harness.Check(t, nodes[second].cmd.Process.Kill())
	b.try(t, "queue list --host", all).ends(3, "none of the nodes serves", "no broker answers at "+first)
}
