package cluster_test

import (
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// operate runs a command against a member, and checks its exit code and what it says,
// in which any run of spaces counts as one.
func operate(t *testing.T, b *harness.Broker, line string, code int, phrases ...string) string {
	t.Helper()
	cmd := harness.Command(strings.Fields(line)...)
	cmd.Env = append(cmd.Env, "SLUICE_ADMIN_PASSWORD="+harness.AdminPassword, "SLUICE_URL=smf://"+b.SMF,
		"SLUICE_HOST="+b.Host(), "SLUICE_ADMIN_PORT="+strings.TrimPrefix(b.Admin, b.Host()+":"))
	output, _ := cmd.CombinedOutput() // its exit code is checked
	said := regexp.MustCompile(" +").ReplaceAllString(string(output), " ")
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%s: exit code %d, want %d:\n%s", line, got, code, said)
	}
	expectPhrases(t, line, said, phrases...)
	return said
}

func expectPhrases(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s: no %q in:\n%s", what, phrase, text)
		}
	}
}

func askManagement(t *testing.T, b *harness.Broker, method, path string, user *url.Userinfo) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+user.String()+"@"+b.Admin+path, nil)
	harness.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return response.StatusCode, string(content)
}

func expectMetrics(t *testing.T, b *harness.Broker, series ...string) {
	t.Helper()
	_, metrics := askManagement(t, b, http.MethodGet, "/metrics", url.UserPassword("admin", harness.AdminPassword))
	expectPhrases(t, "metrics", strings.Join(regexp.MustCompile(`(?m)^sluice_(cluster|ready).*\n`).FindAllString(metrics, -1), ""), series...)
}

func TestCommandsSayWhatConcernsOtherMembers(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2)
	a, b, here, there := c.Nodes[0], c.Nodes[1], c.Addresses[0], c.Addresses[1]
	const duplicates = `warning: queue "q" of message VPN "default" is clustered`

	operate(t, a, "queue create q --topic t/>", 0)
	operate(t, a, "cluster topic add t/all", 0, duplicates)
	operate(t, b, "cluster status", 0, "2 of 2 members", here+" serving up", `Warning: queue "q"`)
	if said := operate(t, b, "queue create other", 0); strings.Contains(said, "warning") {
		t.Errorf("a change that did not cause it was warned: %s", said)
	}
	operate(t, b, "export", 0, "clusteredTopics:\n - t/all")
	file := filepath.Join(t.TempDir(), "sluice.yaml")
	harness.Check(t, os.WriteFile(file, []byte("msgVpns: {default: {clusteredTopics: [t/all], queues: {q: {subscriptions: [t/>]}}}}"), 0o600))
	operate(t, a, "explain t/one", 0, "queue q t/> gets it; clustered")
	operate(t, a, "queue update q --clustered=false", 0, "clusteredEnabled: true -> false")
	operate(t, a, "explain t/all", 0, "queue q t/> gets it\n", "cluster member "+there+" t/all gets it; a copy for its queues")

	harness.DialMQTT(t, b, "far").Subscribe("news", 0)
	operate(t, a, "explain news", 0, "cluster member "+there+" news gets it; for its clients")

	operate(t, b, "pub -q q stays", 0)
	operate(t, a, "queue list", 0, "q 0 ", "only cluster member "+here)
	operate(t, b, "queue browse q", 0, "stays", "only cluster member "+there)
	operate(t, b, "queue purge q", 2, "1 message from queue \"q\" on member "+there)
	operate(t, a, "queue delete q", 2, "its messages on every member")
	operate(t, a, "apply --prune "+file, 4, "may hold messages on other members")
	operate(t, a, "apply --prune --yes "+file, 0, duplicates)
	operate(t, b, "cluster topic remove t/all", 0, "deleted clustered topic t/all")
}

func TestDrainHandsOverAndEndsReadiness(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 2)
	a, b := c.Nodes[0], c.Nodes[1]
	operate(t, a, "queue create q --clustered=false", 0)
	operate(t, b, "pub -q q 1 2 3", 0)

	a.Configure(http.MethodPut, "/managementUsers/writer", harness.JSON{"password": "p", "globalAccessLevel": "read-write"})
	if status, body := askManagement(t, b, http.MethodPut, "/SEMP/v2/action/cluster/drain", url.UserPassword("writer", "p")); status != http.StatusForbidden {
		t.Errorf("a drain without the level admin: %d %s", status, body)
	}
	operate(t, a, "cluster drain --yes --host "+a.Host()+","+b.Host(), 2, "only the member to drain")
	operate(t, b, "cluster drain", 2, "take "+c.Addresses[1]+" out of the cluster")
	operate(t, b, "cluster drain --yes", 0, "has left the cluster, and may be stopped")
	operate(t, b, "cluster drain", 0, "may be stopped")
	if b.Ready() || !a.Ready() || a.Depth("q") != 3 {
		t.Errorf("ready: %v for the one that left and %v for the other, which has %d messages", b.Ready(), a.Ready(), a.Depth("q"))
	}
	for _, hosts := range []string{"smf://" + b.SMF + "," + a.SMF, "mqtt://" + b.MQTT + "," + a.MQTT, "amqp://" + b.AMQP + "," + a.AMQP} {
		operate(t, b, "pub t passes-over --url "+hosts, 0)
	}
	expectMetrics(t, b, "sluice_ready 0\n", "sluice_cluster_members 0\n", `sluice_cluster_state{state="left"} 1`)
	expectPhrases(t, "the audit log", b.Output(), "member="+c.Addresses[1]+" method=PUT path=/SEMP/v2/action/cluster/drain")
	operate(t, a, "cluster drain --yes", 4, "no other member")
}

func TestOperatorSeesLostMembersAndRemovesOne(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(harness.NewNetwork(t, 3))
	a, b, gone, name := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Addresses[2]
	a.Launch()
	harness.Eventually(t, "the first waits for the others", func() bool { return a.ClusterStatus().State == "joining" })
	if a.Ready() {
		t.Error("a member is ready before it has joined")
	}
	c.Launch()
	c.Whole()
	harness.DialMQTT(t, gone, "device").Subscribe("t", 1)
	operate(t, a, "cluster remove --yes "+gone.Host(), 4, "is running")

	b.Kill()
	gone.Kill()
	harness.Eventually(t, "the majority is lost", func() bool { return !a.ClusterStatus().Majority })
	operate(t, a, "pub t 1 2", 0)
	operate(t, a, "cluster status", 0, "1 of 3 members", "changes need a majority", name+" serving DOWN 2 ")
	operate(t, a, "explain t", 0, "once it is back in reach")
	operate(t, a, "queue create q", 3, "sluice: a change needs a majority of the cluster, and 1 of its 3", "sluice cluster status")
	if status, _ := a.SEMP(http.MethodPut, "/config"+harness.QueuePath("q"), nil); status != http.StatusServiceUnavailable || !a.Ready() {
		t.Errorf("without a majority, a change gets %d and readiness is %v", status, a.Ready())
	}
	expectMetrics(t, a, "sluice_cluster_members_reachable 1\n", "sluice_cluster_majority 0\n", `sluice_cluster_outbox_messages{member="`+name+`"} 2`)

	b.Start()
	harness.Eventually(t, "changes are possible again", func() bool {
		status, _ := a.SEMP(http.MethodPut, "/config"+harness.QueuePath("q"), nil)
		return status == http.StatusOK
	})
	operate(t, a, "cluster remove --yes nobody", 6, name)
	operate(t, a, "cluster remove "+gone.Host(), 2, "add --yes")
	operate(t, a, "cluster remove --yes "+gone.Host(), 0, "removed member "+name)
	operate(t, b, "cluster status", 0, "2 of 2 members")
}

func TestSingleBrokerSaysThatItIsInNoCluster(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	operate(t, b, "cluster status --json", 0, `"state": "none"`)
	operate(t, b, "cluster drain --yes", 4, "in no cluster")
	if status, _ := b.SEMP(http.MethodPut, "/action/cluster/remove", harness.JSON{"name": "x"}); status != http.StatusBadRequest {
		t.Errorf("removing a member gets %d", status)
	}
	if said := operate(t, b, "queue list", 0); strings.Contains(said, "cluster") {
		t.Errorf("it speaks of a cluster: %s", said)
	}
}
