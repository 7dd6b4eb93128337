// Package ha_test is what clients and operators see of a high-availability group.
package ha_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/integration/harness"
	"sluice/spool/group"
)

func TestMain(m *testing.M) { harness.Main(m) }

type (
	node   = *harness.Broker
	object = harness.JSON
)

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func hosts(nodes ...node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.Host())
	}
	return strings.Join(all, ",")
}

// run returns both outputs of a command, which must exit with that code.
func run(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := harness.Command(args...)
	cmd.Env = append(cmd.Env, "SLUICE_ADMIN_PASSWORD="+harness.AdminPassword)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("sluice %s: %v, want exit code %d\n%s", strings.Join(args, " "), err, code, out)
	}
	return string(out)
}

// on adds the flags that name some nodes to a management command.
func on(command string, nodes ...node) []string {
	return append(strings.Fields(command), "--host", hosts(nodes...), "--admin-port", portOf(nodes[0].Admin))
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// statusOf returns the zero Status while the node does not answer.
func statusOf(n node) group.Status {
	var answer struct{ Data group.Status }
	request, _ := http.NewRequest(http.MethodGet, "http://"+n.Admin+"/SEMP/v2/monitor/ha", nil)
	request.SetBasicAuth("admin", harness.AdminPassword)
	if response, err := stays.Do(request); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&answer)
	}
	return answer.Data
}

// settle waits until each of the nodes sees one leader, and all of them caught up.
func settle(t *testing.T, nodes ...node) {
	t.Helper()
	harness.Eventually(t, "the group has settled", func() bool {
		return !slices.ContainsFunc(nodes, func(n node) bool {
			status := statusOf(n)
			behind := func(m group.MemberStatus) bool { return !m.Reachable || m.Role == group.Rebuilding || m.LagEntries > 0 }
			return status.Leader == "" || len(slices.DeleteFunc(status.Members, behind)) != len(nodes)
		})
	})
}

func start(t *testing.T, opts harness.GroupOptions) *harness.Group {
	t.Helper()
	t.Parallel()
	g := harness.StartGroup(t, opts)
	settle(t, g.Nodes[:3]...)
	return g
}

// stays is a client that follows no redirect.
var stays = &http.Client{
	Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type answer struct {
	status int
	header http.Header
	text   string
}

func fetch(t *testing.T, client *http.Client, method, url string, body []byte) answer {
	t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	harness.Check(t, err)
	response, err := client.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func publish(t *testing.T, to node, queue, text string) {
	t.Helper()
	if a := fetch(t, stays, http.MethodPost, "http://"+to.REST+"/QUEUE/"+queue, []byte(text)); a.status != http.StatusOK {
		t.Fatalf("publishing: %d %s", a.status, a.text)
	}
}
