// Package cli_test runs the commands against a real broker.
package cli_test

import (
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	publishers  = []string{"smf", "mqtt", "amqp", "http"}
	subscribers = publishers[:3]
	consumers   = []string{"smf", "amqp"}
)

type broker struct{ *harness.Broker }

func start(t *testing.T) broker {
	t.Parallel()
	return broker{harness.Start(t)}
}

func (b broker) address(scheme string) string {
	return map[string]string{"smf": b.SMF, "smfz": b.SMFCompressed, "smf+ws": b.SMFWebSocket, "mqtt": b.MQTT, "ws": b.WebSocket, "amqp": b.AMQP, "http": b.REST}[scheme]
}

// over returns a command line that uses this protocol.
func (b broker) over(scheme string, args ...string) []string {
	return slices.Concat(args, []string{"--url", scheme + "://" + b.address(scheme)})
}

// forEach runs a parallel subtest for each scheme.
func forEach(t *testing.T, schemes []string, test func(t *testing.T, scheme string)) {
	for _, scheme := range schemes {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			test(t, scheme)
		})
	}
}

type text struct {
	mu sync.Mutex
	b  strings.Builder
}

func (x *text) Write(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.b.Write(p)
}

func (x *text) String() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.b.String()
}

// process is one run of a command.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr text
	exited         chan struct{}
}

func prepare(t *testing.T, args []string) *process {
	p := &process{t: t, cmd: harness.Command(args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	harness.Check(p.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ends checks the exit code.
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		_ = p.cmd.Process.Kill()
		<-p.exited
	})
	return p
}

func run(t *testing.T, args []string) *process {
	t.Helper()
	return prepare(t, args).start()
}

func feed(t *testing.T, stdin io.Reader, args []string) *process {
	t.Helper()
	p := prepare(t, args)
	p.cmd.Stdin = stdin
	return p.start()
}

// subscribed waits as a script would.
func (p *process) subscribed() *process {
	p.t.Helper()
	harness.Eventually(p.t, "sub says that it is subscribed", func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return strings.Contains(p.stderr.String(), "sluice: subscribed to ")
		}
	})
	if !strings.Contains(p.stderr.String(), "sluice: subscribed to ") {
		p.t.Fatalf("%q did not subscribe: %s", p.cmd.Args[1:], &p.stderr)
	}
	return p
}

func (p *process) interrupt() *process {
	p.t.Helper()
	harness.Check(p.t, p.cmd.Process.Signal(os.Interrupt))
	return p
}

// ends checks the exit code and that standard error has each of the phrases,
// and returns standard output.
func (p *process) ends(code int, phrases ...string) string {
	p.t.Helper()
	harness.Receive(p.t, "the command to exit", p.exited)
	lacks := func(phrase string) bool { return !strings.Contains(p.stderr.String(), phrase) }
	if got := p.cmd.ProcessState.ExitCode(); got != code || slices.ContainsFunc(phrases, lacks) || !lacks("DATA RACE") {
		p.t.Errorf("%.80q exited with %d, want %d and %q; it said:\n%s", p.cmd.Args[1:], got, code, phrases, &p.stderr)
	}
	return p.stdout.String()
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#.1500v\nwant %#.1500v", what, got, want)
	}
}

func objects(t *testing.T, output string) (all []harness.JSON) {
	t.Helper()
	for line := range strings.Lines(output) {
		var object harness.JSON
		harness.Check(t, json.Unmarshal([]byte(line), &object))
		all = append(all, object)
	}
	return all
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	harness.Check(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}
