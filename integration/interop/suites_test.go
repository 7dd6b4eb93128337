//go:build interop

package interop

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestJMS(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	serveSMF(t, b)
	runSuite(t, b, "jms", "java", "-XX:TieredStopAtLevel=1", "-cp", ".:../.clients/classes:../.clients/jars/*",
		"org.junit.platform.console.ConsoleLauncher", "execute", "--scan-classpath", "../.clients/classes",
		"--fail-if-no-tests", "--disable-banner", "--disable-ansi-colors", "--details-theme", "ascii")
}

func TestPython(t *testing.T) {
	t.Parallel()
	runSuite(t, harness.Start(t), "python", "../.clients/venv/bin/python", "-B", "-m", "pytest")
}

func TestNode(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("node/*.test.js")
	if len(files) == 0 {
		t.Fatal("no test files:", err)
	}
	args := []string{"--test", "--test-reporter=spec", "--test-timeout=240000", "--test-force-exit"}
	runSuite(t, harness.Start(t), ".", "node", append(args, files...)...)
}

// runSuite runs a test runner beside a broker of its own, which INTEROP_
// variables describe. A POST to /crash or /restart at INTEROP_CONTROL ends the
// broker, with SIGKILL or SIGTERM, and is answered once it is ready again.
func runSuite(t *testing.T, b *harness.Broker, dir, program string, args ...string) {
	// The harness may be used only from the test's goroutine.
	orders, obeyed := make(chan string), make(chan struct{}, 1)
	control := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case orders <- r.URL.Path:
		case <-t.Context().Done():
		}
		select {
		case <-obeyed:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(control.Close)

	suite := exec.CommandContext(t.Context(), program, append(args, strings.Fields(os.Getenv("INTEROP_ARGS"))...)...)
	suite.Dir, suite.Stdout = dir, t.Output()
	suite.Stderr = suite.Stdout
	suite.Env = append(os.Environ(),
		"INTEROP_AMQP="+b.AMQP, "INTEROP_AMQP_WS="+b.AMQPWebSocket, "INTEROP_MQTT="+b.MQTT, "INTEROP_MQTT_WS="+b.WebSocket,
		"INTEROP_REST="+b.REST, "INTEROP_ADMIN="+b.Admin, "INTEROP_ADMIN_PASSWORD="+harness.AdminPassword,
		"INTEROP_SLUICE="+harness.Command().Path, "INTEROP_CONTROL="+control.Listener.Addr().String())
	if err := suite.Start(); err != nil {
		t.Fatalf("%v; run these tests with 'make interop'", err)
	}
	var result error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result = suite.Wait()
	}()
	t.Cleanup(func() { <-ended }) // it writes to the test's output until then

	for {
		select {
		case order := <-orders:
			if order == "/restart" {
				b.Stop()
			}
			b.Crash()
			obeyed <- struct{}{}
		case <-ended:
			harness.Check(t, result)
			return
		}
	}
}
