package admin_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

const dashboardFile, alertsFile = "../../deploy/grafana-dashboard.json", "../../deploy/alerts.yml"

func scrape(t *testing.T, b *harness.Broker, query string) string {
	t.Helper()
	r := send(t, get, "http://"+b.Admin+"/metrics"+query, "", asAdmin)
	if r.status != http.StatusOK {
		t.Fatalf("/metrics: %d %s", r.status, r.text)
	}
	return r.text
}

func expectSeries(t *testing.T, metrics string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(metrics, "\nsluice_"+line+"\n") {
			name, _, _ := strings.Cut(line, "{")
			t.Errorf("no %s among\n%s", line, strings.Join(regexp.MustCompile(`(?m)^sluice_`+name+`\b.*`).FindAllString(metrics, -1), "\n"))
		}
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	harness.Check(t, err)
	return string(content)
}

// busyBroker has something to show in every metric.
func busyBroker(t *testing.T, args ...string) *harness.Broker {
	b := harness.New(t, args...)
	b.Env = append(b.Env, "SLUICE_CLUSTER_SECRET="+harness.ClusterSecret)
	b.Start()
	b.CreateQueue(`a "queue"\`, object{"maxMsgSpoolUsage": 2, "maxMsgSize": 1000}, "t/>")
	b.CreateQueue("hooked", nil, "hook")
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	at, _ := url.Parse(hook.URL)
	port, _ := strconv.Atoi(at.Port())
	const point = harness.DefaultVPN + "/restDeliveryPoints/hook"
	b.Configure(put, point, object{"enabled": true})
	b.Configure(put, point+"/queueBindings/hooked", nil)
	b.Configure(put, point+"/restConsumers/c", object{"enabled": true, "remoteHost": at.Hostname(), "remotePort": port})
	expectPublish(t, http.StatusOK, b.REST, "/hook")
	harness.Eventually(t, "the webhook has had its message", func() bool { return b.Depth("hooked") == 0 })

	c := dial(t, b, "busy", "")
	publish(t, c, "t/1", "one", "two", "three")
	if c.Publish(patient(t), persistent("t/2", make([]byte, 2000))) == nil {
		t.Error("a message above the queue's size was accepted")
	}
	consumer := consume(t, c, `a "queue"\`)
	harness.Check(t, receive(t, consumer).Ack())
	receive(t, consumer)
	receive(t, consumer)
	_, err := c.Consume(patient(t), "", smf.ConsumeOptions{Temporary: true})
	harness.Check(t, err)
	harness.Eventually(t, "the acknowledgement has arrived", func() bool { return b.Depth(`a "queue"\`) == 2 })
	return b
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	b := busyBroker(t)
	const queue = `{name="a \"queue\"\\",type="queue",vpn="default"}`
	metrics := scrape(t, b, "")
	expectSeries(t, metrics, "ready 1", "disk_full 0", `vpn_enabled{vpn="default"} 1`, `vpn_endpoints{vpn="default"} 3`,
		`vpn_clients{protocol="smf",vpn="default"} 1`, `vpn_spool_messages{vpn="default"} 2`,
		`vpn_received_messages_total{protocol="smf",vpn="default"} 4`, `vpn_received_messages_total{protocol="rest",vpn="default"} 1`,
		`vpn_sent_messages_total{protocol="smf",vpn="default"} 3`, `vpn_sent_messages_total{protocol="rest",vpn="default"} 1`,
		`vpn_discarded_messages_total{fate="discarded",reason="message too large",vpn="default"} 1`,
		`vpn_discarded_messages_total{fate="dmq-failed",reason="expired",vpn="default"} 0`,
		`vpn_confirm_seconds_count{vpn="default"} 5`, `vpn_confirm_seconds_bucket{vpn="default",le="60"} 5`,
		"endpoint_messages"+queue+" 2", "endpoint_unacknowledged_messages"+queue+" 2", "endpoint_consumers"+queue+" 1",
		"endpoint_spooled_messages_total"+queue+" 3", "endpoint_sent_messages_total"+queue+" 3", "endpoint_quota_bytes"+queue+" 2.097152e+06",
		`webhook_up{name="hook",vpn="default"} 1`, `webhook_requests_total{name="hook",outcome="success",vpn="default"} 1`)
	if strings.Contains(metrics, `vpn_wait_seconds_count{vpn="default"} 0`) {
		t.Error("no time in a queue was measured")
	}
	for _, unbounded := range []string{"#P2P", "t/1", "busy"} {
		if strings.Contains(metrics, unbounded) {
			t.Errorf("a label has %q, which a client chose", unbounded)
		}
	}

	semp(t, b, put, "/action/msgVpns/default/clearStats", "{}")
	deepest := scrape(t, b, "?endpoints=1")
	expectSeries(t, deepest, "endpoint_messages"+queue+" 2", `vpn_unmeasured_endpoints{vpn="default"} 1`, `vpn_received_messages_total{protocol="smf",vpn="default"} 4`)
	if strings.Contains(deepest, "hooked") {
		t.Error("more endpoints were measured than asked for")
	}
}

func TestMetricsNeedTheRightToReadTheWholeBroker(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	semp(t, b, put, "/config/managementUsers/scraper", `{"password": "p", "globalAccessLevel": "read-only"}`)
	semp(t, b, put, "/config/managementUsers/tenant", `{"password": "p"}`)
	semp(t, b, put, "/config/managementUsers/tenant/msgVpnAccessLevels/default", `{"accessLevel": "admin"}`)
	metrics := "http://" + b.Admin + "/metrics"
	expectError(t, send(t, get, metrics, ""), http.StatusUnauthorized, "UNAUTHORIZED", "")
	expectError(t, send(t, get, metrics, "", as("tenant", "p")), http.StatusForbidden, "UNAUTHORIZED", "read-only")
	expectError(t, send(t, get, metrics+"?endpoints=-1", "", asAdmin), http.StatusBadRequest, "INVALID_PARAMETER", "endpoints")
	expectSeries(t, send(t, get, metrics, "", as("scraper", "p")).text, "ready 1")
}

func TestDashboardAlertsAndManualNameWhatIsServed(t *testing.T) {
	t.Parallel()
	groupOfOne := busyBroker(t, "--ha-peers", "127.0.0.1", "--ha-port", strconv.Itoa(harness.FreePort(t)))
	metrics, manual := scrape(t, groupOfOne, ""), readFile(t, "../../docs/monitoring.md")
	metrics += scrape(t, harness.StartCluster(t, 2).Nodes[0], "")
	named := regexp.MustCompile(`\b(?:sluice|go)_\w+|\b(?:reason|fate|outcome)=~?"[^"]*"`)
	if runtime.GOOS == "linux" { // elsewhere the library has fewer
		named = regexp.MustCompile(named.String() + `|\bprocess_\w+`)
	}
	for _, text := range []string{readFile(t, dashboardFile), readFile(t, alertsFile), manual} {
		found := named.FindAllString(text, -1)
		if len(found) < 10 {
			t.Errorf("only %v are named in %.40q", found, text)
		}
		for _, name := range found {
			wanted := []string{`(?m)^(# TYPE )?` + name + `[ {]`}
			if label, values, isLabel := strings.Cut(name, "="); isLabel {
				wanted = strings.Split(label+`="`+strings.ReplaceAll(strings.Trim(values, `~"`), "|", `"|`+label+`="`)+`"`, "|")
			}
			for _, pattern := range wanted {
				if !regexp.MustCompile(pattern).MatchString(metrics) {
					t.Errorf("%s is named, and not served", name)
				}
			}
		}
	}
	for _, served := range regexp.MustCompile(`# TYPE (sluice_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(manual, "`"+served[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", served[1])
		}
	}
}
