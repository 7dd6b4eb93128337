//go:build manual

package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/integration/harness"
)

// stepPatience allows for a step that compiles the broker.
const stepPatience = 10 * time.Minute

// A reader follows a page, in a home folder of their own. The folder and the
// variables that one step leaves are those of the next.
type reader struct {
	t         *testing.T
	source    string // "clone" or "archive"
	home      string
	terminals map[string]func() // by name, each one's Ctrl-C
}

func newReader(t *testing.T, source, folder string) *reader {
	r := &reader{t, source, t.TempDir(), map[string]func(){}}
	t.Cleanup(func() {
		for _, interrupt := range r.terminals {
			interrupt()
		}
	})
	// Go keeps its caches, since there is no network. Like a terminal's, curl's output has no progress meter.
	start := exec.Command("bash", "-ec", `
		export $(go env GOCACHE GOMODCACHE GOENV | paste -d= <(printf '%s\n' GOCACHE GOMODCACHE GOENV) -)
		unset "${!SLUICE_@}" MAKEFLAGS MAKELEVEL
		export HOME=$1
		printf 'silent\nshow-error\n' >~/.curlrc
		export -p >~/.state`, "bash", r.home)
	start.Dir = folder
	if output, err := start.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return r
}

// shell returns a run of the commands that ends at the first that fails.
func (r *reader) shell(ctx context.Context, commands string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-ec", ". ~/.state; cd \"$PWD\"\n"+commands)
	cmd.Env = []string{"HOME=" + r.home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (r *reader) follow(page string) {
	for _, s := range steps(r.t, page) {
		switch s.how {
		case "":
			r.run(s, 0)
		case "only":
			if s.which == r.source {
				r.run(s, 0)
			}
		case "eventually":
			r.run(s, harness.Patience)
		case "terminal":
			r.start(s)
		default:
			r.t.Fatalf("a step is marked %q", s.how)
		}
	}
}

func (r *reader) run(s step, repeatFor time.Duration) {
	ctx, cancel := context.WithTimeout(r.t.Context(), stepPatience)
	defer cancel()
	for deadline := time.Now().Add(repeatFor); ; time.Sleep(50 * time.Millisecond) {
		output, err := r.shell(ctx, s.commands+"export -p >~/.state").CombinedOutput()
		if err == nil && s.shows(string(output)) {
			return
		} else if time.Now().After(deadline) {
			r.t.Fatalf("%s\nended with %v and wrote:\n%s\nThe page shows:\n%s", s.commands, err, output, s.output)
		}
	}
}

// start runs a step in a terminal of its own, until that has shown the output.
func (r *reader) start(s step) {
	if interrupt := r.terminals[s.which]; interrupt != nil {
		interrupt()
	}
	screen, err := os.Create(filepath.Join(r.home, "."+s.which))
	harness.Check(r.t, err)
	defer screen.Close()
	ctx, kill := context.WithTimeout(context.Background(), stepPatience)
	cmd := r.shell(ctx, s.commands)
	cmd.Stdout, cmd.Stderr = screen, screen
	harness.Check(r.t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer kill()
		_ = cmd.Wait() // make reports the interrupt as a failure
	}()
	r.terminals[s.which] = func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT)
		<-ended
		if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL {
			r.t.Errorf("Ctrl-C did not end %s", strings.TrimSpace(s.commands))
		}
	}
	for !s.shows(read(r.t, screen.Name())) {
		select {
		case <-ended:
			r.t.Fatalf("%s\nended, and wrote:\n%s\nThe page shows:\n%s", s.commands, read(r.t, screen.Name()), s.output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
