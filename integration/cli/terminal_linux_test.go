package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"sluice/integration/harness"
)

// onTerminal starts a command at a terminal, whose screen is p.stderr, and returns its keyboard.
func (p *process) onTerminal() (keyboard io.Writer) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Check(p.t, err)
	harness.Check(p.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	harness.Check(p.t, err)
	terminal, err := os.OpenFile("/dev/pts/"+strconv.Itoa(number), os.O_RDWR|unix.O_NOCTTY, 0)
	harness.Check(p.t, err)
	p.t.Cleanup(func() { _, _ = terminal.Close(), master.Close() })
	go func() { _, _ = io.Copy(&p.stderr, master) }()
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = terminal, terminal, terminal
	p.start()
	return master
}

func (p *process) shows(phrase string) {
	p.t.Helper()
	harness.Eventually(p.t, "the screen shows "+phrase, func() bool { return strings.Contains(p.stderr.String(), phrase) })
}

func TestATerminalIsAskedFirstAndSentNoRawPayload(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil)
	b.must(t, "pub -q q", "\x1b[2J")
	browse := b.command(t, nil, "queue browse q --id 1 --raw")
	browse.onTerminal()
	browse.shows(`"\x1b[2J"`)

	for _, c := range []struct {
		answer      string
		code, depth int
	}{{"\n", 130, 1}, {"y\n", 0, 0}} {
		purge := b.command(t, nil, "queue purge q")
		keyboard := purge.onTerminal()
		purge.shows(`Delete 1 message from queue "q"? [y/N]`)
		_, err := io.WriteString(keyboard, c.answer)
		harness.Check(t, err)
		purge.ends(c.code)
		equal(t, "the depth", b.Depth("q"), c.depth)
	}
}

func TestAPurgeShowsProgressAndSparesWhatArrivesMeanwhile(t *testing.T) {
	b := start(t)
	b.CreateQueue("q", nil)
	b.must(t, "pub -q q one two")
	release, proxy := make(chan struct{}), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.Admin})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)

	purge := b.command(t, nil, "queue purge q -y --admin-port", portOf(slow.URL))
	purge.onTerminal()
	purge.shows("\r0 of 2 messages")
	b.must(t, "pub -q q later")
	purge.interrupt() // which waits for the step under way
	close(release)
	purge.shows("deleted 2 messages")
	equal(t, "what is left", b.must(t, "sub -q q -n 1 --raw"), "later\n")
}
