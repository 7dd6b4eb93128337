//go:build deploy

package deploy

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/integration/harness"
)

const (
	adminPassword = "the admin's password"
	clusterSecret = "the secret of the cluster"
)

var schemes = map[int]string{1883: "mqtt", 5672: "amqp", 8000: "ws", 9000: "http", 55555: "smf"}

// A customer uses a deployment from outside, through one container's published ports.
type customer struct {
	t    *testing.T
	door *container
	sent []string
}

func (c *customer) sluice(args ...string) string {
	c.t.Helper()
	variables := []string{"-i", "SLUICE_HOST=" + c.door.address, "SLUICE_ADMIN_PASSWORD=" + adminPassword, "SLUICE_USERNAME=app", "SLUICE_PASSWORD=secret", "../../bin/sluice"}
	return run(c.t, "env", append(variables, args...)...)
}

func (c *customer) awaitService() {
	c.t.Helper()
	soon(c.t, "clients are served", func() error { return c.door.probe("/readyz") })
}

func newCustomer(t *testing.T, door *container) *customer {
	c := &customer{t: t, door: door}
	c.awaitService()
	c.sluice("user", "create", "app", "--password", "secret")
	c.sluice("queue", "create", "orders", "--topic", "orders/>")
	return c
}

// publish sends a message over each protocol.
func (c *customer) publish() {
	c.t.Helper()
	c.awaitService()
	for port, scheme := range schemes {
		if !slices.Contains(c.door.ports, port) {
			c.t.Errorf("port %d is not published", port)
		}
		payload := fmt.Sprint(scheme, len(c.sent))
		c.sluice("pub", "--url", scheme+"://"+c.door.address, "orders/new", payload)
		c.sent = append(c.sent, payload)
	}
}

func (c *customer) findsAllInOrder() {
	c.t.Helper()
	c.awaitService()
	got := strings.Fields(c.sluice("sub", "--url", "amqp://"+c.door.address, "--queue", "orders", "--raw", "--timeout", "30", "--count", fmt.Sprint(len(c.sent))))
	if !slices.Equal(got, c.sent) {
		c.t.Errorf("received %q, want %q", got, c.sent)
	}
}

// checkBroker runs a single broker without privileges, and replaces its container.
func checkBroker(t *testing.T, broker *container) {
	broker.image = sluiceImage(t)
	broker.start(t)
	broker.awaitHealth(t)
	if status := read(t, fmt.Sprintf("/proc/%d/status", broker.process.Process.Pid)); !strings.Contains(status, "CapEff:\t0000000000000000") {
		t.Errorf("the broker has privileges:\n%s", status)
	}
	c := newCustomer(t, broker)
	c.publish()
	if backup, err := broker.exec(t, "sluice", "backup", "-"); err != nil || !strings.Contains(backup, c.sent[0]) {
		t.Errorf("a backup of %d bytes lacks a message: %v", len(backup), err)
	}
	harness.Check(t, broker.stop(syscall.SIGTERM))
	broker.start(t)
	broker.awaitHealth(t)
	c.findsAllInOrder()
}

// checkGroup founds a group behind its balancer, kills the leader's machine, and replaces every node in turn.
func checkGroup(t *testing.T, balancer *container, nodes ...*container) {
	balancer.image = haproxyImage(t)
	balancer.start(t) // before any node has a name
	for i, node := range nodes {
		node.image = sluiceImage(t)
		node.start(t)
		soon(t, "the node is up", func() error { return node.probe("/healthz") })
		if i < len(nodes)-1 && node.readiness != "" && node.probe(node.readiness) == nil {
			t.Errorf("%s is ready before its group is founded", node.name)
		}
	}
	for _, each := range append(nodes, balancer) {
		each.awaitHealth(t)
	}
	c := newCustomer(t, balancer)
	c.publish()

	leader := nodes[slices.IndexFunc(nodes, func(node *container) bool { return node.probe("/readyz") == nil })]
	idle := idleClient(t, balancer)
	leader.unplug(t)
	_ = leader.stop(syscall.SIGKILL)
	if _, err := io.Copy(io.Discard, idle); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a client of the dead leader was left waiting")
	}
	c.publish()
	leader.start(t)

	for _, node := range slices.Backward(nodes) {
		for _, each := range nodes {
			soon(t, each.name+" is in sync", func() error { return each.probe("/health-check/in-sync") })
		}
		harness.Check(t, node.stop(syscall.SIGTERM))
		c.publish()
		node.start(t)
		node.awaitHealth(t)
	}
	c.findsAllInOrder()
}

// idleClient returns an MQTT 3.1.1 connection with no keep-alive, which only the other side can end.
func idleClient(t *testing.T, door *container) net.Conn {
	conn, err := net.Dial("tcp", door.address+":1883")
	harness.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	harness.Check(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(conn, "\x10\x19\x00\x04MQTT\x04\xc2\x00\x00\x00\x00\x00\x03app\x00\x06secret")
	harness.Check(t, err)
	connack := make([]byte, 4)
	if _, err := io.ReadFull(conn, connack); err != nil || string(connack) != "\x20\x02\x00\x00" {
		t.Fatalf("CONNACK % x: %v", connack, err)
	}
	return conn
}
