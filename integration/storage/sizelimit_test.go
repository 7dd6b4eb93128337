package storage_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func bulky(n, size int) string { return order(n) + strings.Repeat(".", size) }

func TestAWriteThatFailsHalfWayStopsTheBrokerAndLosesNothing(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("orders", nil, "orders")
	b.Stop()

	var output bytes.Buffer
	limited := b.Command()
	limited.Path, limited.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 1000 && exec "$@"`, "sh"}, limited.Args...)
	limited.Stderr = &output
	harness.Check(t, limited.Start())
	t.Cleanup(func() { _ = limited.Process.Kill() })
	harness.Eventually(t, "the broker is ready", func() bool {
		response, err := http.Get("http://" + b.Admin + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	var acknowledged []string
	for publish := fromREST(t, b); publish("orders", bulky(len(acknowledged), 100_000)) == nil; {
		if acknowledged = append(acknowledged, bulky(len(acknowledged), 100_000)); len(acknowledged) > 20 {
			t.Fatal("the limit has no effect")
		}
	}
	if _ = limited.Wait(); limited.ProcessState.ExitCode() != 1 || !strings.Contains(output.String(), "file too large") || len(acknowledged) == 0 {
		t.Fatalf("after %d messages the broker ended with %v:\n%s", len(acknowledged), limited.ProcessState, &output)
	}
	run(t, check(b.DataDir), 0, "No damage", "incomplete")
	b.Start()
	drain(t, b, "orders", acknowledged...)
}
