package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// blocksOf returns the fenced blocks of one language in a page of the manual, from a heading on.
func blocksOf(t *testing.T, page, heading, language string) (blocks []string) {
	content, err := os.ReadFile(filepath.Join("..", "..", "docs", page))
	harness.Check(t, err)
	_, rest, _ := strings.Cut(string(content), heading)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(rest, -1) {
		blocks = append(blocks, match[1])
	}
	if blocks == nil {
		t.Fatalf("%s has no such block", page)
	}
	return blocks
}

var exampleVariables = []string{"TILL_PASSWORD=ring ring", "GRAFANA_PASSWORD=watch"}

// example writes the manual's file, with ports that are the test's own and a webhook that is off.
func example(t *testing.T) (path string, mqtt int) {
	dir, mqtt := t.TempDir(), harness.FreePort(t)
	writeText(t, dir, "billing.key", "k3y\n")
	return writeText(t, dir, "sluice.yaml", strings.NewReplacer(
		"1884", strconv.Itoa(mqtt), "5673", "off", "9001", "off", "      billing:\n", "      billing:\n        enabled: false\n",
	).Replace(blocksOf(t, "config-file.md", "#", "yaml")[0])), mqtt
}

func publishAsTill(t *testing.T, mqtt int) {
	t.Helper()
	run(t, []string{"pub", "orders/1", "x", "--url", "mqtt://" + harness.Address(mqtt), "--username", "till", "--password", "ring ring"}).ends(0)
}

func TestApplyShowsMakesAndThenLeavesAlone(t *testing.T) {
	b := start(t)
	file, mqtt := example(t)
	apply := func(flags string) *process { return b.command(t, exampleVariables, "apply "+flags, file).start() }
	plan := apply("--dry-run --exit-code").ends(7)
	contains(t, plan, "+ message VPN shop\n", "+ queue orders\n maxRedeliveryCount: 5\n", "password: (secret)", "Nothing was changed")
	equal(t, "the VPNs after a dry run", b.must(t, "vpn list -q"), "default\n")

	done := apply("").ends(0)
	equal(t, "what was done", strings.Split(done, "\n\n")[0], strings.Split(plan, "\n\n")[0])
	publishAsTill(t, mqtt)
	contains(t, b.must(t, "queue list --vpn shop"), "\norders 1 ")
	equal(t, "a second run", apply("--exit-code --prune").ends(0), "Nothing to change.\n")

	b.must(t, "queue update orders --vpn shop --ttl 60")
	contains(t, apply("-f").ends(0), " message VPN shop\n~ queue orders\n", "maxTtl: 60 -> 0", "Created 0, updated 1 and deleted 0.")
	contains(t, b.Output(), "/msgVpns/shop/clientUsernames/till")
	if all := plan + done + b.Output() + b.must(t, "export"); strings.Contains(all, "ring ring") || strings.Contains(all, "k3y") || strings.Contains(all, "argon") {
		t.Errorf("a secret is in:\n%s", all)
	}
}

func (b broker) apply(t *testing.T, flags, file string) *process {
	p := b.command(t, nil, "apply - "+flags)
	p.cmd.Stdin = strings.NewReader(file)
	return p.start()
}

func TestNothingIsAppliedAfterAMistakeOrARefusal(t *testing.T) {
	b := start(t)
	before := b.must(t, "export")
	const good = "msgVpns:\n  a:\n    queues: [q]\n  z:\n"
	b.apply(t, "", good+"    quues: [q]\n").ends(2, "nothing was applied", `standard input:5: message VPN "z" has no key "quues"; did you mean queues?`)
	b.apply(t, "", good+"    clientUsernames:\n      u: {aclProfileName: none}\n").ends(4, "nothing was applied", "standard input:6: ", `ACL profile "none" does not exist`)
	b.apply(t, "", good+"    ports: {rest: "+portOf(b.MQTT)+"}\n").ends(4, "standard input:4: ", `already the MQTT port of message VPN "default"`)
	b.apply(t, "", good+"    ports: {rest: "+portOf(b.SMF)+"}\n").ends(4, "nothing was applied", "cannot listen for REST")
	b.apply(t, "--prune-all", "").ends(2, "it declares nothing")
	b.try(t, "apply missing.yaml").ends(1, "missing.yaml")
	b.Crash()
	equal(t, "the configuration", b.must(t, "export"), before)
}

func TestApplyDeletesOnlyWhenAsked(t *testing.T) {
	b := start(t)
	b.apply(t, "", "msgVpns: {default: {queues: [kept, full], mqttSessions: {device: {subscriptions: [a/+]}}}, other: {queues: [q]}}").ends(0)
	b.must(t, "pub -q full x")
	b.must(t, "pub a/1 x y")
	const file = "msgVpns: {default: {queues: [kept]}}"
	contains(t, b.apply(t, "", file).ends(0), `Kept, though not in the file: queue "full" in message VPN "default", and 1 more.`)
	b.apply(t, "--prune", "msgVpns: {default: {queues: [kept, full]}}").ends(4, `MQTT session "device", which is not empty`)
	contains(t, b.apply(t, "--prune --dry-run", file).ends(0), "- queue full, with 1 message\n", "- MQTT session device, with 2 messages\n")
	b.apply(t, "--prune", file).ends(4, `queue "full", which is not empty`, "--yes")
	equal(t, "its depth", b.Depth("full"), 1)
	b.apply(t, "--prune --yes", file).ends(0)
	equal(t, "what is left", b.must(t, "queue list -q")+b.must(t, "vpn list -q"), "kept\ndefault\nother\n")
	b.apply(t, "--prune-all", file).ends(0)
	b.Crash()
	equal(t, "the VPNs", b.must(t, "vpn list -q"), "default\n")
	run(t, b.over("mqtt", "pub", "still/open", "x")).ends(0)
}

// walk returns the whole configuration as SEMP has it, which owes nothing to export.
func (b broker) walk(path string) map[string]any {
	all := map[string]any{}
	_, page := b.SEMP(http.MethodGet, path+"?count=1000", nil)
	for i, data := range page["data"].([]any) {
		for name, link := range page["links"].([]any)[i].(harness.JSON) {
			if _, below, _ := strings.Cut(link.(string), "/SEMP/v2"); name == "uri" {
				all[below] = data
			} else {
				all[below] = b.walk(below)
			}
		}
	}
	return all
}

func TestExportThenApplyReproducesTheConfiguration(t *testing.T) {
	first := start(t)
	file, mqtt := example(t)
	first.command(t, exampleVariables, "apply", file).start().ends(0)
	// Objects with SEMP's defaults, and names that YAML would misread.
	first.Configure(http.MethodPut, "/msgVpns/no", nil)
	first.Configure(http.MethodPut, "/msgVpns/no/clientProfiles/007", nil)
	first.Configure(http.MethodPut, "/msgVpns/no/topicEndpoints/null", harness.JSON{"maxTtl": 9})
	first.CreateQueue("#DEAD_MSG_QUEUE", harness.JSON{"owner": "a: b"}, "*/x", ">", "!a")
	first.Configure(http.MethodPatch, "/msgVpns/default/clientUsernames/default", harness.JSON{"enabled": false})
	first.Configure(http.MethodPatch, "/msgVpns/default", harness.JSON{"serviceAmqpPlainTextEnabled": false})
	want := []any{first.walk("/config/msgVpns"), first.walk("/config/managementUsers")}
	plain, whole := first.must(t, "export"), first.must(t, "export --secrets")
	equal(t, "on the same broker", first.apply(t, "--prune-all", plain).ends(0), "Nothing to change.\n")
	first.Stop()

	second := broker{harness.Start(t)}
	second.apply(t, "", plain).ends(4, "password is not given, and the broker has none to keep", "SECRET_SHOP_TILL_PASSWORD")
	second.apply(t, "", whole).ends(0)
	equal(t, "the configuration", []any{second.walk("/config/msgVpns"), second.walk("/config/managementUsers")}, want)
	equal(t, "its export", second.must(t, "export --secrets"), whole)
	publishAsTill(t, mqtt)
	second.Stop()

	third := broker{harness.Start(t)}
	third.command(t, []string{"SECRET_SHOP_TILL_PASSWORD=ring ring", "SECRET_GRAFANA_PASSWORD=w", "SECRET_SHOP_BILLING_MAIN_HTTPHEADERVALUE=k"},
		"apply", writeText(t, t.TempDir(), "f.yaml", plain)).start().ends(0)
	equal(t, "with secrets from variables", []any{third.walk("/config/msgVpns"), third.walk("/config/managementUsers")}, want)
	publishAsTill(t, mqtt)
}

func TestApplyAndExportKeepToAManagersLevel(t *testing.T) {
	b := start(t)
	b.apply(t, "", fmt.Sprintf("msgVpns: {shop: {maxMsgSpoolUsage: 5}}\nmanagementUsers: {ana: {password: %s, msgVpnAccessLevels: {shop: {accessLevel: read-write}}}}",
		harness.AdminPassword)).ends(0)
	b.apply(t, "--admin-user ana --prune", "msgVpns: {shop: {queues: [q]}}").ends(0)
	before := b.must(t, "export")
	for _, file := range []string{
		"msgVpns: {shop: {queues: [r], maxMsgSpoolUsage: 6}}", "msgVpns: {shop: {queues: [r], clientProfiles: [p]}}", "msgVpns: [default]", "msgVpns: [new]",
		"managementUsers: {ana: {globalAccessLevel: admin}}",
	} {
		b.apply(t, "--admin-user ana", file).ends(4, "this needs the")
	}
	b.apply(t, "--admin-user ana --prune-all --dry-run", "msgVpns: [shop]").ends(4, "this needs the")
	b.try(t, "vpn delete shop -y --admin-user ana").ends(4, "this needs the")
	equal(t, "the configuration", b.must(t, "export"), before)
	equal(t, "her export", b.must(t, "export --admin-user ana"), b.must(t, "export shop"))
	b.try(t, "export default --admin-user ana").ends(4)
	b.try(t, "export shop --secrets --admin-user ana").ends(4)
}

func TestServeAppliesItsFileAtEachStart(t *testing.T) {
	t.Parallel()
	file, mqtt := example(t)
	b := broker{harness.New(t, "--config", file)}
	refused, err := b.Command().CombinedOutput()
	if entries, _ := os.ReadDir(b.DataDir); err == nil || len(entries) > 0 {
		t.Errorf("without its variables it ended with %v, and made %v", err, entries)
	}
	contains(t, string(refused), "sluice.yaml:14: password: the variable TILL_PASSWORD is not set")

	b.Env = append(b.Env, exampleVariables...)
	b.Start()
	publishAsTill(t, mqtt)
	b.must(t, "queue update orders --vpn shop --ttl 600")
	b.must(t, "queue create extra --vpn shop")
	b.Crash()
	orders := decode[harness.JSON](t, b.must(t, "queue show orders --vpn shop --json"))
	equal(t, "its lifetime and depth", []any{orders["maxTtl"], orders["depth"]}, []any{0.0, 1.0})
	b.must(t, "queue show extra --vpn shop")
}

func TestTheFileSetsTheDefaultPortsThatNoFlagDoes(t *testing.T) {
	t.Parallel()
	b, port := broker{harness.New(t)}, harness.FreePort(t)
	b.Args = []string{"--config", writeText(t, t.TempDir(), "f.yaml", fmt.Sprintf(
		"msgVpns:\n  default:\n    ports: {mqtt: off, mqtt-tls: %d, amqp-tls: off}\n  other:\n    ports: {rest-tls: 9443}\n", port))}
	b.Start()
	contains(t, b.must(t, "export default"), "mqtt: "+portOf(b.MQTT), "mqtt-tls: "+strconv.Itoa(port), "amqp-tls: off", "amqp-wss: 8671", "rest-tls: off")
}

func TestTheManualsCommandsRun(t *testing.T) {
	b := start(t)
	server := harness.Address(harness.FreePort(t)) // the test's own, with nothing to post to it
	script := strings.NewReplacer("https://billing.example", "http://"+server, "vpn create shop", "vpn create shop --rest-port off").
		Replace(strings.Join(blocksOf(t, "cli.md", "## Managing a broker", "sh"), ""))
	shell := exec.Command("sh", "-ec", script)
	shell.Env = append(b.environment(), "GORACE=atexit_sleep_ms=0", "PATH="+filepath.Dir(harness.Command().Path))
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	contains(t, string(output), "queue orders orders/> gets it")
}
