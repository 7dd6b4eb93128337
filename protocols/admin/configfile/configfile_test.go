package configfile_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin/configfile"
)

var variables = map[string]string{"PORT": "1884\r", "WORD": "s3cret"}

func read(text, dir string) (*configfile.File, error) {
	return configfile.Read(strings.NewReader(text), "f.yaml", configfile.Sources{Getenv: func(name string) string { return variables[name] }, Dir: dir})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const clean = `msgVpns:
  shop:
    ports:
      mqtt: 1884
    clientUsernames:
      "007":
        password: s3cret
    queues:
      orders:
        maxTtl: 3600
        egressEnabled: false
        subscriptions:
          - orders/>
      "no": {}
`

func inUTF16(text string) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	const want = `[{"path":["msgVpns","shop"],"attributes":{"serviceMqttPlainTextListenPort":1884}},` +
		`{"path":["msgVpns","shop","clientUsernames","007"],"attributes":{"password":"s3cret"}},` +
		`{"path":["msgVpns","shop","queues","orders"],"attributes":{"egressEnabled":false,"maxTtl":3600}},` +
		`{"path":["msgVpns","shop","queues","orders","subscriptions","orders/\u003e"]},{"path":["msgVpns","shop","queues","no"]}]`
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "word.txt"), []byte("\ufeffs3cret\r\n"), 0o600))
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":            clean,
		"CRLF":             with("\n", "\r\n"),
		"CR":               with("\n", "\r"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           inUTF16(with("\n", "\r\n")),
		"no last newline":  strings.TrimSpace(clean),
		"comments":         "# ours\n" + with("\n", "  # why\n\n"),
		"document markers": "---\n" + clean + "---\n# nothing\n",
		"quoted":           with("1884", `"1884"`, "3600", `' 3600'`, "false", `"False"`),
		"unquoted":         with(`"`, ""),
		"other spellings":  with("3600", "03_600", "false", "no"),
		"empty sections":   "managementUsers:\n" + with("{}", "") + "    topicEndpoints: []\n    aclProfiles: {}\n    clientProfiles: ~\n",
		"variables":        with("1884", "{env: PORT}", "s3cret", "{env: WORD}"),
		"file":             with("s3cret", "{file: word.txt}"),
		"one name":         with("\n          - orders/>", " orders/>"),
		"SEMP's port":      with("ports:\n      mqtt", "serviceMqttPlainTextListenPort"),
		"lists":            with("orders:", "- queueName: orders", `"no": {}`, "- no", `"007":`, "- name: 007"),
		"anchors":          "x-slow: &slow {maxTtl: 3600, egressEnabled: true}\n" + with("maxTtl: 3600", "<<: *slow"),
		"JSON": `{"msgVpns": {"shop": {"ports": {"mqtt": 1884}, "clientUsernames": {"007": {"password": "s3cret"}},` + "\n\t" +
			`"queues": {"orders": {"maxTtl": 3600, "egressEnabled": false, "subscriptions": ["orders/>"]}, "no": null}}}}`,
	} {
		file, err := read(text, dir)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got, _ := json.Marshal(file.Objects); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func TestMistakesGiveTheirLineAndCause(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"maxTtl", "maxTlt", `f.yaml:10: queue "orders" has no key "maxTlt"; did you mean maxTtl?`},
		{"maxTtl", "max_ttl", "did you mean maxTtl?"},
		{"msgVpns", "vpns", `f.yaml:1: the file has no key "vpns"; did you mean msgVpns?`},
		{"clientUsernames", "users", "did you mean clientUsernames?"},
		{"egressEnabled", "egress", "did you mean egressEnabled?"},
		{"mqtt:", "mqqt:", `f.yaml:4: a message VPN has no port "mqqt"; did you mean mqtt?`},
		{"1884", "70000", "f.yaml:4: the mqtt port must be a number from 1 to 65535, or off"},
		{"3600", "3,600", `f.yaml:10: maxTtl must be a whole number in plain digits, not "3,600"`},
		{"3600", "1h", "Longest lifetime in seconds"},
		{"3600", "-1", "f.yaml:10: maxTtl must be from 0 to"},
		{"false", "nope", `f.yaml:11: egressEnabled must be true or false, not "nope"`},
		{"maxTtl: 3600", "permission: all", "f.yaml:10: permission must be one of: no-access,"},
		{"maxTtl: 3600", "deadMsgQueue: #DEAD_MSG_QUEUE", "f.yaml:10: deadMsgQueue has no value; text that starts with # needs quotes"},
		{"maxTtl: 3600", "deliveryCountEnabled: true", "f.yaml:10: Sluice does not act on deliveryCountEnabled"},
		{"maxTtl: 3600", "egressEnabled: true", `f.yaml:11: "egressEnabled" is given twice; the first is on line 10`},
		{`"no"`, "orders", `f.yaml:14: "orders" is given twice; the first is on line 9`},
		{`"no"`, `"a*b"`, `f.yaml:14: the name of queue "a*b": must contain none of`},
		{`"no": {}`, "subscriptions: {}", `f.yaml:14: this would make a queue called "subscriptions"; check the indentation`},
		{`"no": {}`, "maxTtl: 5", `f.yaml:14: queue "maxTtl" must hold lines of key: value`},
		{`      "no": {}`, "    subscriptions: [a]", `f.yaml:14: message VPN "shop" has no key "subscriptions"; that belongs to a queue`},
		{"- orders/>", "- !orders/test", "f.yaml:13: the name of a subscription starts with !, and so needs quotes"},
		{"- orders/>", "- */eu", "f.yaml:13: not YAML: this names no anchor; text that starts with * needs quotes"},
		{"- orders/>", "-orders/> -more", "f.yaml:13: subscriptions must be a list"},
		{"- orders/>", "-orders/>", "f.yaml:13: subscriptions must be a list"},
		{"- orders/>", "a/>,b/>", "f.yaml:13: subscriptions must be a list"},
		{"- orders/>", "- “orders/>”", "f.yaml:13: the name of a subscription has typographic quotes"},
		{"        maxTtl", "\tmaxTtl", "f.yaml:10: not YAML: a tab indents this line"},
		{"        egress", "          egress", "f.yaml:11: not YAML: mapping values are not allowed"},
		{"maxTtl: ", "maxTtl:\u00a0", "f.yaml:10: not YAML: a no-break space follows the colon"},
		{"msgVpns", "```yaml\nmsgVpns", "f.yaml:1: not YAML: this is a Markdown code fence"},
		{`"no": {}`, "#DEAD_MSG_QUEUE:", "f.yaml:14: #DEAD_MSG_QUEUE starts a comment"},
		{"s3cret", "s3cr\xe9t", "f.yaml:7: this is not UTF-8"},
		{"s3cret", "${WORD}", "f.yaml:7: password: variables are not expanded in text; write {env: WORD}"},
		{"s3cret", "{env: MISSING}", "f.yaml:7: password: the variable MISSING is not set"},
		{"s3cret", "{evn: WORD}", "did you mean env?"},
		{"s3cret", "{file: missing.txt}", "missing.txt: no such file"},
		{"s3cret", "{hash: argon2id 2 99999999 salt 00}", "f.yaml:7: password: the hash is not one that Sluice has exported"},
		{"s3cret", "{s3cret}", "f.yaml:7: password takes a value"},
		{"s3cret", "*s3cret", "f.yaml:7: not YAML"},
		{"s3cret", "&s3cret", "f.yaml:7: password starts with &"},
		{"s3cret", "!s3cret", "f.yaml:7: password starts with !"},
		{"s3cret", "null", "f.yaml:7: password is null"},
		{"s3cret", strings.Repeat("s3cret", 30), "f.yaml:7: password must be at most 128 characters"},
		{`"no": {}`, "\n---\nmsgVpns: {}", "f.yaml:16: a second document starts here"},
		{clean, "# nothing yet\n", "f.yaml: it declares nothing"},
		{clean, "msgVpns: {a: &a {<<: *a}}", "f.yaml:1: "},
		{clean, strings.Repeat("#", 16<<20+1), "f.yaml: it is larger than 16 MiB"},
	} {
		_, err := read(strings.Replace(clean, c.old, c.replacement, 1), t.TempDir())
		if _, ok := errors.AsType[*configfile.Mistakes](err); !ok || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.40q: got %v\nwant %s", c.replacement, err, c.want)
		}
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := read(strings.NewReplacer("maxTtl", "ttl", "1884", "x").Replace(clean), "")
	want := "f.yaml:4: the mqtt port must be a number from 1 to 65535, or off\n" + `f.yaml:10: queue "orders" has no key "ttl"; did you mean maxTtl?`
	if err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAliasesCannotMultiplyWithoutBound(t *testing.T) {
	text := "x-0: &a0 {}\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	if _, err := read(text+"msgVpns: {a: *a11}", ""); err == nil || !strings.Contains(err.Error(), "alias") {
		t.Errorf("got %v", err)
	}
}

func TestEveryServiceHasAPortName(t *testing.T) {
	for _, service := range config.Services {
		if !slices.ContainsFunc(configfile.Ports, func(p configfile.Port) bool { return p.Service == service }) {
			t.Errorf("%s has none", service.Label)
		}
	}
}

// FuzzTextSurvivesExport uses the text as a name and as a value, wherever the schema allows it.
func FuzzTextSurvivesExport(f *testing.F) {
	for _, text := range []string{
		"orders", "007", "no", "null", "~", "1e3", "<<", "a: b", " a ", "a #b", "#DEAD_MSG_QUEUE", "!a/b", "*/a", ">", "- a", "${HOME}", "${topic()}", "subscriptions",
		"ports", "name", "mqtt,a", "smf,a", `a"\`, "é\u202e\u00a0", "\u00a0a", "\x1b[2J\u009b\x7f", "a\r\nb\n", "\ufeff", "\U000e0001", "“a”", "",
		"-----BEGIN X\n a\n\n", strings.Repeat("\u200b", 200),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		edit, vpn := config.NewEdit(config.Empty()), config.At(config.VPN, "v")
		check(t, edit.Create(vpn, nil))
		check(t, edit.Create(vpn.Child(config.Queue, "q"), nil))
		_ = edit.Update(vpn.Child(config.Queue, "q"), config.Values{"owner": text})
		_ = edit.Create(config.At(config.VPN, text), nil)
		_ = edit.Create(vpn.Child(config.Queue, text), nil)
		_ = edit.Create(config.At(config.QueueSubscription, "v", "q", text), nil)
		_ = edit.Create(config.At(config.ACLPublish.Exceptions, "v", "default", "smf,"+text), nil)
		var objects []declare.Object
		for _, o := range edit.Root().Children(config.VPN) {
			objects = append(objects, declare.Export(declare.Path(config.At(config.VPN, o.Name)), o, true)...)
		}
		written, _, err := configfile.Format(objects)
		check(t, err)
		if strings.ContainsFunc(written, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
			t.Errorf("a terminal would act on %q", written)
		}
		file, err := read(written, "")
		if err != nil {
			t.Fatalf("%v\n%s", err, written)
		}
		again := config.NewEdit(config.Empty())
		check(t, file.Apply(again))
		if changes := declare.Diff(edit.Root(), again.Root()); len(changes) > 0 {
			t.Errorf("it came back with %v from\n%s", changes, written)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("x-a: &a {maxTtl: 1}\nmsgVpns: [{name: a, queues: {b: {<<: [*a], eventBindCountThreshold: {setPercent: 80}}}}]")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\\\x00") || strings.Contains(text, "file") { // no input may name one of this machine's files
			return
		}
		if file, err := read(text, ""); err == nil {
			check(t, file.Check())
		}
	})
}
