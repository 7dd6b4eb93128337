//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/integration/harness"
)

// A container is what Compose or Kubernetes would run.
type container struct {
	name, searchDomain string
	// args and env are those given to the image.
	args, env []string
	// volume is where that is mounted.
	volume string
	// Kubernetes probes the management port, and Compose runs a command.
	liveness, readiness string
	healthcheck         []string
	// ports are those that are published.
	ports []int

	image   image
	data    string
	address string
	process *exec.Cmd
}

type image struct {
	root, user           string
	entrypoint, cmd, env []string
}

// sluiceImage is the Dockerfile's last stage, with the binary of `make build`.
func sluiceImage(t *testing.T) image {
	dockerfile := read(t, files+"Dockerfile")
	i := image{root: t.TempDir()}
	for line := range strings.Lines(dockerfile[strings.LastIndex(dockerfile, "FROM scratch"):]) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "COPY":
			words := strings.Fields(rest)
			if from, to := words[len(words)-2], words[len(words)-1]; from == "/out/sluice" {
				run(t, "install", "-D", "../../bin/sluice", i.root+to)
			} else {
				run(t, "mkdir", "-p", i.root+to)
			}
		case "USER":
			i.user, _, _ = strings.Cut(rest, ":")
		case "ENV":
			i.env = append(i.env, strings.Fields(rest)...)
		case "ENTRYPOINT":
			harness.Check(t, json.Unmarshal([]byte(rest), &i.entrypoint))
		case "CMD":
			harness.Check(t, json.Unmarshal([]byte(rest), &i.cmd))
		}
	}
	run(t, "install", "-D", "/dev/null", i.root+"/etc/resolv.conf")
	run(t, "mkdir", i.root+"/proc")
	return i
}

// haproxyImage is this machine's HAProxy, run as the official image runs its own.
func haproxyImage(t *testing.T) image {
	config, err := filepath.Abs(files + "ha/haproxy.cfg")
	harness.Check(t, err)
	return image{root: "/", user: "99", cmd: []string{"haproxy", "-W", "-db", "-f", config}, env: []string{"PATH=" + os.Getenv("PATH")}}
}

// enter gives a process a place on the bridge and a read-only root, and takes its privileges.
const enter = `
ip link add eth0 up type veth peer name "$link" netns $PPID
nsenter --target $PPID --net ip link set "$link" up master br0
ip address add "$address/24" dev eth0
ip link set lo up
if [ "$root" != / ]; then
	mount --bind -o ro "$root" "$root"
	mount --rbind /proc "$root/proc"
	mount --bind "$data" "$root$volume"
fi
mount --bind "$resolver" "$root/etc/resolv.conf"
exec "$@"`

// start runs the container at a new address, with the volume that it had before.
func (c *container) start(t *testing.T) {
	t.Helper()
	if c.data == "" {
		c.data = t.TempDir()
	}
	lastAddress = lastAddress.Next()
	c.address = lastAddress.String()
	scratch := t.TempDir()
	harness.Check(t, os.WriteFile(scratch+"/resolv.conf", fmt.Appendf(nil, "nameserver %s\nsearch %s\noptions ndots:5\n", gateway, c.searchDomain), 0o644))
	log, err := os.Create(scratch + "/log")
	harness.Check(t, err)
	defer log.Close()

	args := c.args
	if args == nil {
		args = c.image.cmd
	}
	process := exec.Command("sh", slices.Concat([]string{"-ec", enter, "sh", "env"},
		c.with(t, "unshare", "--map-user", c.image.user, "--map-group", c.image.user, "--root", c.image.root), c.image.entrypoint, args)...)
	process.Env = append(os.Environ(), "link=to"+c.address, "address="+c.address, "root="+c.image.root,
		"data="+c.data, "volume="+c.volume, "resolver="+scratch+"/resolv.conf")
	process.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Setpgid: true}
	process.Stdout, process.Stderr = log, log
	harness.Check(t, process.Start())
	c.process = process
	names.Store(c.name, lastAddress)
	t.Cleanup(func() {
		if process.ProcessState == nil {
			_ = c.stop(syscall.SIGKILL)
		}
		if t.Failed() {
			t.Logf("%s:\n%s", c.name, read(t, log.Name()))
		}
	})
}

// with returns the arguments for env to run a tool with only the container's variables.
func (c *container) with(t *testing.T, tool string, args ...string) []string {
	path, err := exec.LookPath(tool)
	harness.Check(t, err)
	return slices.Concat([]string{"-i"}, c.image.env, c.env, []string{path}, args)
}

// exec runs a command in the container.
func (c *container) exec(t *testing.T, command ...string) (string, error) {
	inside := c.with(t, "nsenter", "--target", strconv.Itoa(c.process.Process.Pid), "--user", "--mount", "--net", "--root", "--wd", "--preserve-credentials")
	return try("env", append(inside, command...)...)
}

// stop returns the container's exit status.
func (c *container) stop(signal syscall.Signal) error {
	defer names.Delete(c.name)
	group := -c.process.Process.Pid
	defer time.AfterFunc(harness.Patience, func() { _ = syscall.Kill(group, syscall.SIGKILL) }).Stop()
	_ = syscall.Kill(group, signal)
	return c.process.Wait()
}

// unplug leaves the container's connections open, and silent.
func (c *container) unplug(t *testing.T) { run(t, "ip", "link", "set", "to"+c.address, "nomaster") }

var prober = http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (c *container) probe(path string) error {
	response, err := prober.Get("http://" + c.address + ":8080" + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s with %s", c.name, path, response.Status)
	}
	return nil
}

// awaitHealth waits until the container passes the checks that it has.
func (c *container) awaitHealth(t *testing.T) {
	t.Helper()
	for _, path := range []string{c.liveness, c.readiness} {
		if path != "" {
			soon(t, c.name+" passes "+path, func() error { return c.probe(path) })
		}
	}
	if c.healthcheck != nil {
		soon(t, c.name+" is healthy", func() error {
			_, err := c.exec(t, c.healthcheck...)
			return err
		})
	}
}
