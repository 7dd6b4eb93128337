package console_test

import (
	"bufio"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"sluice/integration/harness"
)

// demo is a run of `sluice demo`, with what it has printed.
type demo struct {
	cmd                 *exec.Cmd
	url, password, temp string
}

func startDemo(t *testing.T) demo {
	t.Helper()
	d := demo{cmd: harness.Command(strings.Fields("demo --smf-port 0 --mqtt-port 0 --amqp-port 0 --rest-port 0 --admin-port 0")...), temp: t.TempDir()}
	d.cmd.Env, d.cmd.Stderr = append(d.cmd.Env, "TMPDIR="+d.temp), os.Stderr
	out, err := d.cmd.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, d.cmd.Start())
	t.Cleanup(func() {
		_ = d.cmd.Process.Kill()
		_ = d.cmd.Wait()
	})
	var printed string
	for lines := bufio.NewScanner(out); !strings.Contains(printed, "Ctrl-C") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	found := regexp.MustCompile(`(http://\S+)\s+username +admin\s+password +(\S+)`).FindStringSubmatch(printed)
	if found == nil {
		t.Fatalf("the demo printed %q", printed)
	}
	d.url, d.password = found[1], found[2]
	return d
}

func (d demo) monitor(t *testing.T, path string) harness.JSON {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, d.url+"SEMP/v2/monitor"+harness.DefaultVPN+path, nil)
	harness.Check(t, err)
	request.SetBasicAuth("admin", d.password)
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	var answer struct{ Data harness.JSON }
	harness.Check(t, json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", path, response.Status)
	}
	return answer.Data
}

func TestDemoMovesMessagesAndLeavesNothingBehind(t *testing.T) {
	d := startDemo(t)
	harness.Eventually(t, "all have connected", func() bool {
		by := d.monitor(t, "")["clientCountByProtocol"].(harness.JSON)
		return by["mqtt"] == 10.0 && by["amqp"] == 3.0 && by["smf"] == 1.0
	})
	for path, figure := range map[string]string{
		"/queues/telemetry": "spooledMsgCount", "/queues/audit": "depth", "/clients/archiver": "dataTxMsgCount", "/clients/%23mqtt%2Fwallboard": "dataTxMsgCount",
		"/restDeliveryPoints/carrier/restConsumers/main": "httpResponseSuccessRxMsgCount", // after the storefront and the order service
	} {
		harness.Eventually(t, path+" has "+figure, func() bool { return d.monitor(t, path)[figure].(float64) > 0 })
	}
	harness.Eventually(t, "payments arrive", func() bool { return d.monitor(t, "")["rxMsgRateByProtocol"].(harness.JSON)["rest"].(float64) > 0 })

	harness.Check(t, d.cmd.Process.Signal(syscall.SIGINT))
	exited := make(chan error, 1)
	go func() { exited <- d.cmd.Wait() }()
	harness.Check(t, harness.Receive(t, "the demo to exit", exited))
	if left, err := os.ReadDir(d.temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}
