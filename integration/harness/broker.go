package harness

import (
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

// AdminPassword is the management password of every Broker.
const AdminPassword = "correct horse"

// Broker is one `sluice serve`, which a test may stop and start again. When the
// test ends, so does the broker; a panic or a data race in it fails the test.
type Broker struct {
	// The addresses, as host:port, of the default VPN's services and of management.
	SMF, SMFCompressed, SMFWebSocket, AMQPWebSocket string
	MQTT, WebSocket, AMQP, REST, Admin              string
	DataDir                                         string
	// Args and Env are added to those of the next Start.
	Args, Env []string

	t      testing.TB
	http   *http.Client
	cmd    *exec.Cmd
	pid    *atomic.Int64 // for other goroutines than the test's
	exited chan error
	paused bool
	output *output
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// New returns a broker with a fresh data folder that has not been started.
func New(t testing.TB, args ...string) *Broker {
	t.Helper()
	b := &Broker{
		DataDir: t.TempDir(), Args: args, Env: []string{"SLUICE_ADMIN_PASSWORD=" + AdminPassword},
		t: t, pid: new(atomic.Int64), output: new(output), http: &http.Client{Timeout: Patience, Transport: &http.Transport{}},
	}
	for _, address := range b.addresses() {
		*address = Address(FreePort(t))
	}
	t.Cleanup(func() {
		b.Kill()
		if log := b.Output(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") || t.Failed() {
			t.Errorf("the broker's output:\n%s", log[max(0, len(log)-16<<10):])
		}
	})
	return b
}

// For returns a handle on the running broker whose failures are a subtest's. It
// cannot stop or start it.
func (b *Broker) For(t testing.TB) *Broker {
	view := *b
	view.t, view.cmd = t, nil
	return &view
}

// addresses are by the first part of their flag's name.
func (b *Broker) addresses() map[string]*string {
	return map[string]*string{
		"smf": &b.SMF, "smf-compressed": &b.SMFCompressed, "smf-ws": &b.SMFWebSocket, "mqtt": &b.MQTT, "mqtt-ws": &b.WebSocket,
		"amqp": &b.AMQP, "amqp-ws": &b.AMQPWebSocket, "rest": &b.REST, "admin": &b.Admin,
	}
}

// Start returns a new broker that is ready.
func Start(t testing.TB, args ...string) *Broker {
	t.Helper()
	b := New(t, args...)
	b.Start()
	return b
}

// Command returns the command that Start runs.
func (b *Broker) Command() *exec.Cmd {
	args := []string{"serve", "--data", b.DataDir}
	for flag, address := range b.addresses() {
		_, port, _ := net.SplitHostPort(*address)
		args = append(args, "--"+flag+"-port", port)
	}
	cmd := Command(append(args, b.Args...)...)
	cmd.Env = append(cmd.Env, b.Env...)
	return cmd
}

// Launch starts the process, and waits for nothing.
func (b *Broker) Launch() {
	b.t.Helper()
	cmd, exited := b.Command(), make(chan error, 1)
	cmd.Stdout = b.output
	cmd.Stderr = cmd.Stdout
	Check(b.t, cmd.Start())
	b.cmd, b.exited = cmd, exited
	b.pid.Store(int64(cmd.Process.Pid))
	go func() { exited <- cmd.Wait() }()
}

// Exited reports whether the process has ended by itself.
func (b *Broker) Exited() bool { return len(b.exited) > 0 }

// Start starts the process, and waits until it is ready.
func (b *Broker) Start() {
	b.t.Helper()
	b.Launch()
	Eventually(b.t, "the broker is ready", func() bool {
		if b.Exited() {
			b.t.Fatalf("the broker exited: %v", b.Wait())
		}
		return b.Ready()
	})
}

// Ready reports whether the process runs, and says that it serves.
func (b *Broker) Ready() bool {
	if b.paused {
		return false
	}
	response, err := b.http.Get("http://" + b.Admin + "/readyz")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Running reports whether the process was launched, and has not been waited for.
func (b *Broker) Running() bool { return b.cmd != nil }

// Pause freezes the process with SIGSTOP, as a hung machine is, until Resume or Kill.
func (b *Broker) Pause() {
	b.t.Helper()
	Check(b.t, b.cmd.Process.Signal(syscall.SIGSTOP))
	// The signal takes a moment to reach every thread.
	var status syscall.WaitStatus
	_, err := syscall.Wait4(b.cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	Check(b.t, err)
	b.paused = true
}

// Resume lets a paused process go on.
func (b *Broker) Resume() {
	b.t.Helper()
	Check(b.t, b.cmd.Process.Signal(syscall.SIGCONT))
	b.paused = false
}

// Wipe kills the process and empties its folder, as if its disk were replaced.
func (b *Broker) Wipe() {
	b.t.Helper()
	b.Kill()
	Check(b.t, errors.Join(os.RemoveAll(b.DataDir), os.Mkdir(b.DataDir, 0o700)))
}

// Wait waits for the process to exit, and returns exec.Cmd.Wait's error.
func (b *Broker) Wait() error {
	b.t.Helper()
	b.http.CloseIdleConnections()
	err := Receive(b.t, "the broker to exit", b.exited)
	b.cmd, b.paused = nil, false
	return err
}

// Kill ends the process with SIGKILL, if it runs.
func (b *Broker) Kill() {
	b.t.Helper()
	if b.cmd != nil {
		_ = b.cmd.Process.Kill()
		_ = b.Wait()
	}
}

// Stop ends the process with SIGTERM, and fails the test unless it exits cleanly.
func (b *Broker) Stop() {
	b.t.Helper()
	Check(b.t, b.cmd.Process.Signal(syscall.SIGTERM))
	Check(b.t, b.Wait())
}

// Crash kills the broker and starts it again.
func (b *Broker) Crash() {
	b.t.Helper()
	b.Kill()
	b.Start()
}

// Output returns what the broker has printed, over all its runs.
func (b *Broker) Output() string {
	b.output.mu.Lock()
	defer b.output.mu.Unlock()
	return b.output.text.String()
}
