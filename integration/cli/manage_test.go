package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// environment names the broker, to the commands that manage it and to pub and sub.
func (b broker) environment() []string {
	return []string{"SLUICE_ADMIN_PORT=" + portOf(b.Admin), "SLUICE_ADMIN_PASSWORD=" + harness.AdminPassword, "SLUICE_URL=smf://" + b.SMF}
}

// command is a line of words and then further arguments, with more variables.
func (b broker) command(t *testing.T, variables []string, line string, args ...string) *process {
	p := prepare(t, append(strings.Fields(line), args...))
	p.cmd.Env = append(append(p.cmd.Env, b.environment()...), variables...)
	return p
}

func (b broker) try(t *testing.T, line string, args ...string) *process {
	t.Helper()
	return b.command(t, nil, line, args...).start()
}

func (b broker) must(t *testing.T, line string, args ...string) string {
	t.Helper()
	return b.try(t, line, args...).ends(0)
}

func decode[T any](t *testing.T, output string) (value T) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(output), &value))
	return value
}

var spaces = regexp.MustCompile(" +")

// contains ignores how wide the columns are.
func contains(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(spaces.ReplaceAllString(output, " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, output)
		}
	}
}

func writeText(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	harness.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestOneCommandMakesAQueueThatWorks(t *testing.T) {
	b := start(t)
	// pub's variable is not the queue's.
	b.command(t, []string{"SLUICE_TTL=1"}, "queue create orders -t orders/> -t !orders/test --quota 2GB").start().ends(0)
	b.must(t, "pub orders/eu one two")
	b.must(t, "pub orders/test three")
	equal(t, "consumed", b.must(t, "sub -q orders -n 1"), "orders/eu one\n")
	contains(t, b.must(t, "queue list"), "NAME MESSAGES UNACKED SIZE", "\norders 1 0 ", " ready\n")
	contains(t, b.must(t, "queue show orders"), "Quota: 2.0 GiB", "VALUE\nmaxMsgSpoolUsage 2048\n\nSUBSCRIPTION\n!orders/test\norders/>\n")

	b.try(t, "queue create orders").ends(4, `queue "orders" already exists`)
	equal(t, "again", b.must(t, "queue create orders --if-missing"), "nothing to change\n")
	contains(t, b.must(t, "queue update orders --ttl 1h30m --set maxBindCount=2"), "maxTtl: 0 -> 5400", "respectTtlEnabled: false -> true", "maxBindCount: 1000 -> 2")
	b.must(t, "queue pause orders")
	b.try(t, "sub -q orders -n 1").ends(4)
	b.must(t, "queue resume orders")

	b.try(t, "subscription add orders a/# b").ends(0, "the wildcards here are * and >")
	b.try(t, "subscription remove orders b missing").ends(6, `"missing" does not exist`)
	b.must(t, "subscription remove orders a/# !orders/test")
	contains(t, b.must(t, "subscription list"), "ADDED BY\norders b operator\norders orders/> operator\n")

	b.must(t, "topic-endpoint create prices --quota 7")
	equal(t, "its quota", decode[[]harness.JSON](t, b.must(t, "topic-endpoint list pr* --json"))[0]["maxSpoolUsage"], 7.0)
	equal(t, "no match", b.must(t, "queue list x* --json"), "[]\n")

	b.command(t, []string{"SLUICE_YES=true"}, "queue delete orders").start().ends(2, "its 1 message", "--yes")
	b.must(t, "queue delete orders --yes")
	b.try(t, "queue show orders").ends(6, `queue "orders" does not exist`)
}

func TestAWrongCommandChangesNothing(t *testing.T) {
	b := start(t)
	before := b.must(t, "export")
	for line, want := range map[string]struct {
		code   int
		phrase string
	}{
		"queue create":                                  {2, "NAME is missing"},
		"queue create a b":                              {2, `"b" is one too many`},
		"queue craete a --ttl 5":                        {2, "did you mean create?"},
		"queue create a --set maxTlt=1":                 {2, "did you mean maxTtl?"},
		"queue create a --quota 1.5GB":                  {2, "want whole megabytes"},
		"queue create a --access shared":                {2, "exclusive, non-exclusive"},
		"queue create a --dmq dead -t #share/g/a":       {4, "subscription"},
		"queue create a --vpn none":                     {6, `message VPN "none" does not exist`},
		"queue update a":                                {2, "no flag says what to change"},
		"queue update a --ttl 5 --dmq dead":             {6, `queue "a" does not exist`},
		"queue purge a --count 0":                       {2, "start at 1"},
		"user create u --publish a --profile none":      {6, `client profile "none" does not exist`},
		"webhook create w billing.example/orders":       {2, "the URL must be like"},
		"manager create m":                              {2, "--level or --grant"},
		"vpn create v --mqtt-port " + portOf(b.Admin):   {4, "cannot listen for MQTT"},
		"vpn delete default":                            {2, "--yes"},
		"queue list --admin-port " + portOf(b.REST):     {3, "not a broker's management port"},
		"queue list --admin-user nobody":                {4, "refused the nobody password"},
		"user create u --password-file /nonexistent/pw": {1, "no such file"},
	} {
		b.try(t, line).ends(want.code, want.phrase)
	}
	equal(t, "the configuration", b.must(t, "export"), before)
}

func TestDeadMessagesAreFoundAndRedriven(t *testing.T) {
	b := start(t)
	for _, name := range []string{"a", "b"} {
		b.must(t, "queue create --dmq dead --set respectTtlEnabled=true", name)
		b.must(t, "pub --ttl 1ms -q", name, "to "+name)
	}
	harness.Eventually(t, "both have expired", func() bool { return b.Depth("dead") == 2 })
	b.must(t, "pub -q dead", "not dead")
	contains(t, b.must(t, "queue browse dead"), "DEAD FOR DEAD IN PAYLOAD", "expired a to a\n", "expired b to b\n", "- - not dead\n")
	contains(t, b.must(t, "discards"), "expired moved-to-dmq #P2P/QUE/b")
	contains(t, b.must(t, "discards #P2P/*/b --where b --publisher #smf*"), "expired moved-to-dmq #P2P/QUE/b")
	for _, others := range []string{"other/*", "--where other", "--publisher other"} {
		equal(t, "discards "+others, len(decode[[]harness.JSON](t, b.must(t, "discards --json "+others))), 0)
	}
	equal(t, "discards", len(decode[[]harness.JSON](t, b.must(t, "discards -n 1 --json"))), 1)

	b.must(t, "queue update a --set respectTtlEnabled=false")
	b.must(t, "queue update b --set respectTtlEnabled=false")
	contains(t, b.try(t, "queue redrive dead").ends(4, "1 message stayed: no queue to go back to"), "moved 2 messages")
	equal(t, "back in b", b.must(t, "sub -q b -n 1 --raw"), "to b\n")
	b.try(t, "queue redrive dead --to missing").ends(6)
	b.must(t, "queue redrive dead --to a")
	equal(t, "in a", b.must(t, "sub -q a -n 2 --raw"), "to a\nnot dead\n")
}

func TestLongQueuesAreBrowsedMovedAndPurgedInSteps(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil)
	b.CreateQueue("other", nil)
	feed(t, strings.NewReader(numberedLines(5300)), b.over("smf", "pub", "-q", "q")).ends(0)
	browsed := objects(t, b.must(t, "queue browse q -n 250 --json"))
	equal(t, "browsed", []any{len(browsed), browsed[249]["msgId"]}, []any{250, 250.0})
	equal(t, "rows", strings.Count(b.try(t, "queue browse q").ends(0, "there are more"), "\n"), 21)

	b.try(t, "queue purge q").ends(2, "5300 messages", "--yes")
	contains(t, b.must(t, "queue purge q --id 2 -y"), "deleted 1 message ")
	b.try(t, "queue purge q --id 2 -y").ends(6)
	contains(t, b.must(t, "queue redrive q --to other -n 5200"), "moved 5200 messages")
	equal(t, "the oldest left", objects(t, b.must(t, "queue browse q -n 1 --json"))[0]["msgId"], 5202.0)
	equal(t, "purged", decode[harness.JSON](t, b.must(t, "queue purge other -y --json"))["deletedMsgCount"], 5200.0)
	equal(t, "depths", []int{b.Depth("q"), b.Depth("other")}, []int{99, 0})
	contains(t, b.must(t, "queue purge other"), "deleted 0 messages")
}

func TestOneCommandMakesATenantOrAUserThatWorks(t *testing.T) {
	b := start(t)
	port := strconv.Itoa(harness.FreePort(t))
	made := decode[struct{ Username, Password string }](t, b.must(t, "vpn create shop --json --mqtt-port", port))
	owner := fmt.Sprintf("--vpn shop --username %s --password %s", made.Username, made.Password)
	b.must(t, "queue create sales -t sales/> --vpn shop")
	b.try(t, "pub sales/1 x --vpn shop").ends(4)
	b.must(t, "pub sales/1 first --url mqtt://127.0.0.1:"+port+" "+strings.TrimPrefix(owner, "--vpn shop"))
	contains(t, b.must(t, "vpn list"), "\nshop up ", " mqtt:"+port+"\n")
	equal(t, "again", b.must(t, "vpn create shop --if-missing"), "nothing to change\n")

	b.must(t, "user create till --vpn shop --publish sales/> --password-file", writeText(t, t.TempDir(), "pw", "\ufeffsecret\r\n"))
	const till = " x --vpn shop --username till --password secret"
	b.must(t, "pub sales/2"+till)
	b.try(t, "pub prices/2"+till).ends(4)
	contains(t, b.must(t, "user show till --vpn shop"), "Publishes to: sales/>", "Subscribes to: none")
	b.must(t, "user disable till --vpn shop")
	b.try(t, "pub sales/3"+till).ends(4)
	b.must(t, "user enable till --vpn shop")
	changed := strings.Fields(b.must(t, "user password till --vpn shop"))
	b.try(t, "pub sales/3"+till).ends(4)
	b.must(t, "pub sales/3 x --vpn shop --username till --password", changed[len(changed)-1])
	b.must(t, "user delete till --vpn shop")
	if exported := b.must(t, "export shop"); strings.Contains(exported, "till") {
		t.Errorf("something of the user is left:\n%s", exported)
	}

	b.must(t, "manager create ana --grant shop=read-only --password", harness.AdminPassword)
	b.must(t, "manager create ana --grant shop=admin --if-missing")
	contains(t, b.must(t, "manager list"), "ana none shop=read-only")
	equal(t, "her VPNs", b.must(t, "vpn list -q --admin-user ana"), "shop\n")
	contains(t, b.try(t, "queue browse sales --vpn shop --admin-user ana").ends(0, "payloads are left out"), "sales/1 5 B 0 -\n")
	b.try(t, "queue purge sales -y --vpn shop --admin-user ana").ends(4, "read-write")

	equal(t, "consumed", b.must(t, "sub -q sales -n 1 --raw "+owner), "first\n")
	b.must(t, "vpn delete shop --yes")
	equal(t, "the VPNs", b.must(t, "vpn list -q"), "default\n")
}

func TestANewTenantGetsFreePortsForWhatTheFirstServes(t *testing.T) {
	t.Parallel()
	b := broker{harness.Start(t, "--amqp-port", "off", "--rest-port", "off")}
	if taken, err := net.Listen("tcp", "127.0.0.1:1884"); err == nil { // or else another program has it, which does as well
		defer taken.Close()
	}
	made := decode[struct{ Password string }](t, b.must(t, "vpn create shop --json"))
	b.must(t, "pub a x --vpn shop --username shop --password", made.Password)
	vpn := decode[harness.JSON](t, b.must(t, "vpn show shop --json"))
	equal(t, "MQTT, AMQP and REST", []any{vpn["serviceMqttPlainTextUp"], vpn["serviceAmqpPlainTextUp"], vpn["serviceRestIncomingPlainTextUp"]}, []any{true, false, false})
}

func TestOneCommandMakesAWebhookThatPosts(t *testing.T) {
	b := start(t)
	posts := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- fmt.Sprintf("%s|%s|%s|%s", r.RequestURI, r.Header.Get("Authorization"), r.Header.Get("X-Shop"), body)
	}))
	defer server.Close()
	b.must(t, "webhook create billing -t orders/>", server.URL+"/in/${topic(2)}?k=v", "-H", "X-Shop: one", "--token-file", writeText(t, t.TempDir(), "t", "abc\n"))
	b.must(t, "pub orders/eu first")
	equal(t, "posted", harness.Receive(t, "a post", posts), "/in/eu?k=v|Bearer abc|one|first")
	harness.Eventually(t, "it is acknowledged", func() bool { return b.Depth("billing") == 0 })
	contains(t, b.must(t, "webhook list"), "billing up billing "+server.URL+" 1 -")

	b.must(t, "webhook disable billing")
	b.must(t, "pub orders/eu second")
	b.must(t, "webhook update billing", strings.Replace(server.URL, "//", "//u:p%40@", 1))
	contains(t, b.must(t, "webhook show billing"), "State: disabled", "http-basic")
	b.must(t, "webhook enable billing")
	equal(t, "posted", harness.Receive(t, "a post", posts), "/|Basic dTpwQA==|one|second")
	b.try(t, "webhook delete billing").ends(0, `its queue "billing" stays`)
}

func TestExplainSaysWhoGetsAMessageAndWhoRefuses(t *testing.T) {
	b := start(t)
	b.CreateQueue("all", nil, "a/>")
	b.CreateQueue("small", harness.JSON{"maxMsgSize": 10}, "a/small")
	b.CreateQueue("shut", harness.JSON{"ingressEnabled": false}, "a/>", "shut")
	b.must(t, "user create till --publish b/>")
	contains(t, b.must(t, "explain a/small"), "default, which allows it", "queue all a/> gets it", "queue shut a/> misses it: ")
	contains(t, b.try(t, "explain a/small --size 11").ends(4, `queue "small" rejects it`), "queue small a/small rejects it, so nothing gets it: ")
	contains(t, b.try(t, "explain a/1 --username till").ends(4, "ACL"), "user-till, which denies it", "queue all a/> would get it")
	b.try(t, "explain b/1 --username till").ends(6, "nothing subscribes")
	b.try(t, "explain shut").ends(6, "nothing that matches would take it")
	equal(t, "by name", decode[harness.JSON](t, b.must(t, "explain -q all --json"))["matchCount"], 1.0)
}

func TestClientsAreShownAndDisconnected(t *testing.T) {
	b := start(t)
	sub := run(t, b.over("mqtt", "sub", "a/#")).subscribed()
	name := decode[[]harness.JSON](t, b.must(t, "client list --json"))[0]["clientName"].(string)
	contains(t, b.must(t, "client show", name), "Protocol: mqtt", "SUBSCRIPTION QOS\na/# ")
	b.must(t, "client disconnect", name)
	sub.ends(4, "disconnected by an operator")
	b.try(t, "client disconnect nobody").ends(6)
}

func TestASessionsWaitingMessagesAreBrowsedAndGuarded(t *testing.T) {
	b := start(t)
	b.apply(t, "", "msgVpns: {default: {mqttSessions: {'pump,primary': {subscriptions: [a/+]}}}}").ends(0)
	b.must(t, "pub a/1 first second")
	contains(t, b.must(t, "session list"), "pump,primary away - 1 2")
	contains(t, b.must(t, "session show pump,primary"), "SUBSCRIPTION QOS\na/+ 1")
	contains(t, b.must(t, "session browse pump,primary"), "first", "second")
	equal(t, "the payload", b.must(t, "session browse pump,primary --id 2 --raw"), "second")
	b.try(t, "session delete pump,primary").ends(2, "and its 2 messages")
	b.must(t, "session delete pump,primary --yes")
	b.try(t, "session browse pump,primary").ends(6)
}

func TestUsersTextDrivesNeitherTerminalNorShell(t *testing.T) {
	b := start(t)
	const name, text = "q\u202e$(id)", "\x1b]0;title\a\u009b2J\u202e\nline"
	b.CreateQueue(name, harness.JSON{"owner": text}, "t/"+text)
	b.CreateQueue("queue-1", nil)
	b.must(t, "pub", "t/"+text, text, "-p", text+"="+text, "--id", text)
	b.must(t, "pub", "lost/"+text, "x")
	for _, args := range [][]string{
		{"queue", "list"}, {"queue", "list", "-q"}, {"queue", "show", name}, {"queue", "browse", name}, {"queue", "browse", name, "--id", "1"},
		{"subscription", "list"}, {"discards"}, {"explain", "t/" + text}, {"export"}, {"subscription", "add", name, text, "--vpn", text},
	} {
		for _, format := range []string{"", "--json"} {
			p := b.try(t, "", append(args, strings.Fields(format)...)...)
			harness.Receive(t, "the command to exit", p.exited)
			output := p.stdout.String() + p.stderr.String()
			if strings.ContainsAny(output, "\x1b\a\u009b\u202e") || strings.Contains(output, "\nline") || !strings.Contains(strings.ToLower(output), `\u202e`) {
				t.Errorf("%q %s wrote %q", args, format, output)
			}
		}
	}
	equal(t, "the payload's own bytes", b.must(t, "queue browse --raw --id 1", name), text)
	equal(t, "completions", b.must(t, "__complete queue show q"), "queue-1\n:4\n")
	contains(t, b.must(t, "__complete queue list --vpn d"), "default\n")
}
