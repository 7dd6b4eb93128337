package storage_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// run runs a command to its end, and checks its exit code and what it prints.
func run(t *testing.T, cmd *exec.Cmd, code int, says ...string) string {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%v: exit code %d, want %d:\n%s", cmd.Args[1:], got, code, output)
	}
	for _, want := range says {
		if !bytes.Contains(output, []byte(want)) {
			t.Fatalf("%v does not say %q:\n%s", cmd.Args[1:], want, output)
		}
	}
	return string(output)
}

func check(folder string) *exec.Cmd { return harness.Command("spool", "check", "--data", folder) }

func repair(folder, into string) *exec.Cmd {
	return harness.Command("spool", "repair", "--data", folder, into)
}

// contentOf leaves out the reserve, which is large and has none.
func contentOf(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	for _, path := range filesIn(t, folder, "*") {
		if filepath.Base(path) != "reserve" {
			content, err := os.ReadFile(path)
			harness.Check(t, err)
			files[path] = string(content)
		}
	}
	return files
}

// spoil changes the file that has a text, given where that starts, and returns the file's name.
func spoil(t *testing.T, folder, text string, change func(content []byte, at int) []byte) string {
	t.Helper()
	for path, content := range contentOf(t, folder) {
		if at := strings.Index(content, text); at >= 0 {
			harness.Check(t, os.WriteFile(path, change([]byte(content), at), 0o600))
			return filepath.Base(path)
		}
	}
	t.Fatalf("no file has %q", text)
	return ""
}

func flipBit(content []byte, at int) []byte {
	content[at] ^= 1
	return content
}

func order(n int) string { return fmt.Sprintf("order <%d>", n) }

func orders(numbers ...int) (all []string) {
	for _, n := range numbers {
		all = append(all, order(n))
	}
	return all
}

// withOrders returns a running broker whose queue "orders" has orders 1 to 5.
func withOrders(t *testing.T) *harness.Broker {
	b := harness.Start(t)
	b.CreateQueue("orders", nil, "orders")
	publish := fromREST(t, b)
	for n := 1; n <= 5; n++ {
		harness.Check(t, publish("orders", order(n)))
	}
	return b
}

// startRepaired repairs a stopped broker's folder, and starts the broker on the new one.
func startRepaired(t *testing.T, b *harness.Broker, says ...string) {
	t.Helper()
	before, into := contentOf(t, b.DataDir), filepath.Join(t.TempDir(), "repaired")
	run(t, check(b.DataDir), 6, says...)
	run(t, repair(b.DataDir, into), 0, append(says, "--data "+into)...)
	if !maps.Equal(contentOf(t, b.DataDir), before) {
		t.Error("the damaged folder was changed")
	}
	run(t, check(into), 0, "No damage")
	b.DataDir = into
	b.Start()
}

func TestATornOrZeroedTailIsTrimmedAndTheBrokerStarts(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.Kill()
	crashed := b.DataDir
	harness.Check(t, os.Remove(filepath.Join(crashed, "reserve")))
	for name, tear := range map[string]func([]byte, int) []byte{
		"cut short": func(content []byte, at int) []byte { return content[:at+3] },
		"zeros":     func(content []byte, at int) []byte { return append(content[:at], make([]byte, 8192)...) },
	} {
		b.DataDir = copyOf(t, crashed)
		file := spoil(t, b.DataDir, order(5), tear)
		t.Log(name)
		run(t, check(b.DataDir), 0, "No damage", "incomplete", file)
		b.Start()
		drain(t, b, "orders", orders(1, 2, 3, 4)...)
		b.Kill()
	}
}

func TestAMembersFolderIsLeftToItsGroupOrRepairedIntoASingleBrokers(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.Stop()
	alone := b.Args
	b.Args = append(b.Args, "--ha-peers", "127.0.0.1", "--ha-port", fmt.Sprint(harness.FreePort(t)))
	b.Env = append(b.Env, "SLUICE_CLUSTER_SECRET=sixteen characters")
	b.Start()
	publish := fromREST(t, b)
	harness.Check(t, publish("orders", order(6)))
	harness.Check(t, publish("orders", order(7)))
	b.Kill()
	b.Args = alone

	spoil(t, b.DataDir, order(6), flipBit)
	run(t, check(b.DataDir), 6, "its group rebuilds it")
	startRepaired(t, b, "a group member's folder", "1 message, msgId 6")
	drain(t, b, "orders", orders(1, 2, 3, 4, 5, 7)...)
}

func TestAFlippedBitInTheLogIsRefusedAndRepairedAtTheCostOfOneMessage(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.Kill()
	file := spoil(t, b.DataDir, order(3), flipBit)
	before := contentOf(t, b.DataDir)
	run(t, b.Command(), 1, "damaged", "file "+file+", offset", "sluice spool check --data "+b.DataDir, "sluice spool repair --data "+b.DataDir)
	if !maps.Equal(contentOf(t, b.DataDir), before) {
		t.Error("the start changed the folder")
	}
	startRepaired(t, b, "file "+file+", offset", `VPN "default", queue "orders": 1 message, msgId 3`)
	harness.Check(t, fromMQTT(t, b)("orders", order(6)))
	b.Crash()
	drain(t, b, "orders", orders(1, 2, 4, 5, 6)...)
}

func TestADamagedMessageInAPackStopsTheBrokerWithTheSameAdvice(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.Stop()
	b.Start()
	harness.Eventually(t, "the orders are packed", func() bool {
		return len(filesIn(t, b.DataDir, "*.pack")) == 1 && len(filesIn(t, b.DataDir, "*.log")) == 1
	})
	file := spoil(t, b.DataDir, order(2), flipBit)
	_, _ = harness.Command("sub", "--url", "amqp://"+b.AMQP, "--queue", "orders", "--count", "5").Output()
	if err := b.Wait(); err == nil || !strings.Contains(b.Output(), "file "+file+", offset") || !strings.Contains(b.Output(), "sluice spool repair") {
		t.Fatalf("the broker ended with %v", err)
	}
	startRepaired(t, b, "file "+file+", offset", "msgId 2")
	drain(t, b, "orders", orders(1, 3, 4, 5)...)
}

func TestAfterLostRecordsMessagesOfANewerQueueAreHeldForTheOperator(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.CreateQueue("invoices", nil, "invoices")
	harness.Check(t, fromAMQP(t, b)("invoices", "an invoice"))
	b.Kill()
	spoil(t, b.DataDir, order(3), func(content []byte, at int) []byte {
		clear(content[at-200 : at+5])
		return content
	})
	startRepaired(t, b, "records are damaged", "unknown records, written between 20", `queue "salvaged", which is closed to clients`)
	if last := take(t, b, "orders", b.Depth("orders")); string(last[len(last)-1].Bytes()) != order(5) || !last[0].Redelivered {
		t.Errorf("the orders are %v", last)
	}
	run(t, harness.Command("sub", "--url", "smf://"+b.SMF, "--queue", "salvaged", "--count", "1"), 4)
	b.Configure(http.MethodPatch, harness.QueuePath("salvaged"), harness.JSON{"egressEnabled": true, "permission": "consume"})
	if held := take(t, b, "salvaged", b.Depth("salvaged")); string(held[len(held)-1].Bytes()) != "an invoice" {
		t.Errorf("the salvaged messages are %v", held)
	}
	drain(t, b, "invoices")
}

func TestADamagedCheckpointIsRepairedFromTheCopyOfItsHead(t *testing.T) {
	t.Parallel()
	b := withOrders(t)
	b.Stop()
	path := filepath.Join(b.DataDir, "checkpoint")
	harness.Check(t, os.WriteFile(path, flipBit([]byte(contentOf(t, b.DataDir)[path]), 1000), 0o600))
	run(t, b.Command(), 1, "file checkpoint, offset", "sluice spool repair")
	startRepaired(t, b, "file checkpoint, offset", "Nothing is lost")
	drain(t, b, "orders", orders(1, 2, 3, 4, 5)...)
}

func TestWithoutItsCheckpointAFolderStillGivesUpItsMessages(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	b.DataDir = copyOf(t, "testdata/format1")
	harness.Check(t, os.Remove(filepath.Join(b.DataDir, "checkpoint")))
	run(t, b.Command(), 1, "damaged", "sluice spool repair")
	startRepaired(t, b, "the file checkpoint is missing", "the checkpoint: the configuration", `queue "salvaged"`)
}

func TestRepairOfASoundFolderOfEachFormatLosesNothing(t *testing.T) {
	t.Parallel()
	for _, folder := range filesIn(t, "testdata", "format*") {
		into := filepath.Join(t.TempDir(), "repaired")
		run(t, repair(folder, into), 0, "No damage")
		checkWhole(t, into)
	}
}

func TestCheckAndRepairSayWhyTheyWillNot(t *testing.T) {
	t.Parallel()
	b, empty := harness.New(t), t.TempDir()
	b.Env = nil // so that it generates a password
	b.Start()
	absent := filepath.Join(empty, "absent")
	run(t, check(b.DataDir), 1, "a broker is running")
	run(t, repair(b.DataDir, absent), 1, "a broker is running")
	b.Stop()
	run(t, check(absent), 1, "holds no broker's data", "--data")
	run(t, check(empty), 1, "holds no broker's data")
	run(t, repair(absent, filepath.Join(empty, "new")), 1, "holds no broker's data")
	run(t, repair(b.DataDir, b.DataDir), 2, "is not empty")
	run(t, harness.Command("spool", "repair", "--data", b.DataDir), 2, "name one new folder")
	run(t, harness.Command("spool", "check", b.DataDir), 2, "--data")
	if left := filesIn(t, empty, "*"); len(left) > 0 {
		t.Errorf("they left %v", left)
	}

	harness.Check(t, os.Chmod(empty, 0o755))
	run(t, repair(b.DataDir, empty), 0)
	checkPrivate(t, empty)
	old, repaired := contentOf(t, b.DataDir), contentOf(t, empty)
	if password := old[filepath.Join(b.DataDir, "admin-password")]; password == "" || password != repaired[filepath.Join(empty, "admin-password")] {
		t.Error("the admin password has not come along")
	}
}
