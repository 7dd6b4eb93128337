package cli_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func numberedLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintln(&lines, i)
	}
	return lines.String()
}

func TestLinesArriveInOrderInEveryMode(t *testing.T) {
	b := start(t)
	forEach(t, publishers, func(t *testing.T, scheme string) {
		count := 600 // more than is kept in flight
		if scheme == "http" {
			count = 20
		}
		b.CreateQueue(scheme, nil)
		lines := numberedLines(count)
		for _, mode := range []string{"persistent", "direct"} {
			feed(t, strings.NewReader(lines), b.over(scheme, "pub", "-q", scheme, "--mode", mode)).ends(0)
		}
		consumer := consumers[len(scheme)%2]
		equal(t, "payloads", run(t, b.over(consumer, "sub", "-q", scheme, "--raw", "-n", fmt.Sprint(2*count))).ends(0), lines+lines)
	})
}

func TestInputAsItIsReallySaved(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil)
	long := strings.Repeat("x", 1<<20)
	publish := func(input string, args ...string) *process {
		return feed(t, strings.NewReader(input), append(b.over("smf", "pub", "-q", "q"), args...))
	}
	publish("\uFEFFone\r\n\r\n" + long + "\r\nlast").ends(0)
	publish("").ends(0)
	publish("\uFEFF").ends(0)
	publish("\xff\xfeo\x00\n\x00").ends(1, "UTF-16")
	publish("", "-f", filepath.Join(t.TempDir(), "absent")).ends(1, "absent", "no such file")
	feed(t, io.MultiReader(strings.NewReader("before\n"), io.LimitReader(zeros{}, 65<<20)), b.over("smf", "pub", "-q", "q")).
		ends(1, "line 2 is longer", "1 of them published")
	equal(t, "depth", b.Depth("q"), 5)
	equal(t, "payloads", run(t, b.over("smf", "sub", "-q", "q", "--raw", "-n", "5")).ends(0), "one\n\n"+long+"\nlast\nbefore\n")

	const content = "\uFEFF\x00\xff\r\n"
	file := filepath.Join(t.TempDir(), "payload")
	harness.Check(t, os.WriteFile(file, []byte(content), 0o600))
	publish(content, "-f", file, "-f", "-").ends(0)
	equal(t, "files", run(t, b.over("amqp", "sub", "-q", "q", "--raw", "--no-newline", "-n", "2")).ends(0), content+content)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestLinesAreSentAsTheyComeUntilAnInterrupt(t *testing.T) {
	b := start(t)
	forEach(t, publishers, func(t *testing.T, scheme string) {
		b.CreateQueue(scheme, nil)
		r, w := pipe(t)
		pub := feed(t, r, b.over(scheme, "pub", "-q", scheme))
		_, err := io.WriteString(w, "whole\npart")
		harness.Check(t, err)
		harness.Eventually(t, "the first line is published", func() bool { return b.Depth(scheme) == 1 })
		pub.interrupt().ends(130, "interrupted", "1 of them published")
	})
}

func TestOutputIsHarmlessOnATerminal(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil, "t/>")
	const hostile = "\x1b[2J\u009b\x7f\u202e\n"
	run(t, b.over("smf", "pub", "t/"+hostile, hostile, "\xff", `"quoted"`, "plain é", "-p", hostile+"="+hostile, "--id", hostile)).ends(0)
	const escaped = `\x1b[2J\u009b\x7f\u202e\n"`
	show := func(args ...string) string {
		return run(t, append(b.over("smf", "sub", "-q", "q", "--browse", "--timeout", "0", "-n", "4"), args...)).ends(0)
	}
	equal(t, "lines", strings.ReplaceAll(show(), `"t/`+escaped, "T"), `T "`+escaped+"\n"+`T "\xff"`+"\n"+`T "\"quoted\""`+"\nT plain é\n")
	asJSON := show("--json")
	got := objects(t, asJSON)
	equal(t, "JSON", []any{got[0]["payload"], got[0]["properties"], got[1]["payloadBase64"]}, []any{hostile, harness.JSON{hostile: hostile}, "/w=="})

	refused := run(t, b.over("smf", "sub", "-q", "absent"+hostile))
	refused.ends(4)
	for _, output := range []string{asJSON, show("-v"), refused.stderr.String()} {
		if strings.ContainsAny(output, "\x1b\u009b\x7f\u202e") {
			t.Errorf("a control character is in %q", output)
		}
	}
}
