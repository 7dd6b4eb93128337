//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const startTimeout = 2 * time.Minute

// node is one process, with a folder and a loopback address of its own. So each can have its usual ports.
type node struct {
	dir, host string
	args, env []string
	// pid and exited are those of the latest launch.
	pid    int
	exited chan struct{}
	cancel context.CancelFunc
}

// deployment is a broker that runs, on one node or several.
type deployment struct {
	nodes []*node
	// helpers run beside the nodes, and are not measured.
	helpers []*node
	// clients stay connected until the end.
	clients []net.Conn
}

// command returns a command that is killed when ctx or this process ends. It
// inherits no variable that would change what is measured.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SLUICE_") || strings.HasPrefix(v, "RABBITMQ_")
	}), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// output runs a command to its end. An error has what it complained of.
func output(ctx context.Context, env []string, args ...string) ([]byte, error) {
	out, err := command(ctx, env, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// newNode returns a node that has not been launched. Nothing else listens on its
// usual ports, so whatever answers there later is the node.
func (l *lab) newNode() (n *node, err error) {
	n = &node{host: l.address(l.addresses).String()}
	l.addresses++
	for _, port := range []int{mqttPort, mqttTLSPort, amqpPort, natsPort, smfPort, restPort, adminPort, profilePort} {
		listener, err := net.Listen("tcp", n.at(port))
		if err != nil {
			return nil, err
		}
		listener.Close()
	}
	n.dir, err = os.MkdirTemp(l.dir, "")
	return n, err
}

func (n *node) at(port int) string { return net.JoinHostPort(n.host, strconv.Itoa(port)) }

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

func (n *node) write(name, format string, args ...any) error {
	return os.WriteFile(n.path(name), fmt.Appendf(nil, format, args...), 0o600)
}

func (n *node) launch(ctx context.Context) error {
	log, err := os.Create(n.path("output"))
	if err != nil {
		return err
	}
	defer log.Close()
	ctx, cancel := context.WithCancel(ctx)
	cmd := command(ctx, n.env, n.args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		cancel()
		return err
	}
	exited := make(chan struct{})
	n.pid, n.exited, n.cancel = cmd.Process.Pid, exited, cancel
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// kill sends SIGKILL, and waits for the process to end.
func (n *node) kill() {
	if n.cancel != nil {
		n.cancel()
		<-n.exited
	}
}

// await polls until ready holds, unless n ends first.
func (n *node) await(ctx context.Context, ready func() bool) error {
	for timeout := time.After(startTimeout); !ready(); {
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-ctx.Done():
		case <-timeout:
		case <-n.exited:
		}
		said, _ := os.ReadFile(n.path("output"))
		return fmt.Errorf("%s did not become ready, having printed:\n%s", filepath.Base(n.args[0]), said[max(len(said)-2000, 0):])
	}
	return nil
}

func (n *node) awaitPort(ctx context.Context, port int) error {
	return n.await(ctx, func() bool { return accepts(n.at(port)) })
}

func accepts(address string) bool {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	return err == nil && conn.Close() == nil
}

// memory returns a field of the process's status, such as VmRSS, in bytes.
func (n *node) memory(field string) float64 {
	return procBytes(fmt.Sprintf("/proc/%d/status", n.pid), field)
}

// cpuTime is the sum of the processes' user and system time.
func cpuTime(nodes ...*node) (sum time.Duration) {
	const tick = 10 * time.Millisecond // USER_HZ
	for _, n := range nodes {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.pid))
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 12 {
			for _, field := range fields[11:13] { // utime and stime, in proc_pid_stat(5)
				ticks, _ := strconv.Atoi(string(field))
				sum += time.Duration(ticks) * tick
			}
		}
	}
	return sum
}

// stop kills, since the data is thrown away.
func (d *deployment) stop() {
	for _, n := range slices.Concat(d.nodes, d.helpers) {
		n.kill()
		_ = os.RemoveAll(n.dir)
	}
	for _, client := range d.clients {
		client.Close()
	}
}
