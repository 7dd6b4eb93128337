//go:build deploy

// Package deploy checks the files in deploy with their own tools, and runs what
// they describe in Linux namespaces, with no container engine. `make deploy` runs it.
package deploy

import (
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"sluice/integration/harness"
)

const (
	files = "../../deploy/"
	// The test's own address on the bridge to which the containers are attached.
	gateway = "192.0.2.1"
)

var (
	// names has the address of each running container, by its full name.
	names       sync.Map
	lastAddress = netip.MustParseAddr(gateway)
)

func TestMain(m *testing.M) {
	if err := harness.RaiseOwnLoopback(); err != nil {
		log.Fatal(err, "; use `make deploy`")
	}
	// Without an address of its own, a bridge takes its lowest port's, and containers' ARP entries for it go stale.
	bridge := exec.Command("sh", "-ec", "ip link add br0 address 02:00:00:00:00:01 up type bridge; ip address add "+gateway+"/24 dev br0")
	if output, err := bridge.CombinedOutput(); err != nil {
		log.Fatalf("%v: %s", err, output)
	}
	dns, err := net.ListenPacket("udp", gateway+":53")
	if err != nil {
		log.Fatal(err)
	}
	go serveNames(dns)
	os.Exit(m.Run())
}

// serveNames knows a name only while its container runs, as Docker and Kubernetes do.
func serveNames(conn net.PacketConn) {
	packet := make([]byte, 8192)
	for {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		q := query.Questions[0]
		answer := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
		if address, known := names.Load(strings.TrimSuffix(q.Name.String(), ".")); !known {
			answer.RCode = dnsmessage.RCodeNameError
		} else if q.Type == dnsmessage.TypeA {
			answer.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
				Body:   &dnsmessage.AResource{A: address.(netip.Addr).As4()},
			}}
		}
		if packed, err := answer.Pack(); err == nil {
			_, _ = conn.WriteTo(packed, from)
		}
	}
}

// try runs a program, and returns its standard output.
func try(program string, args ...string) (string, error) {
	var problems strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, output, problems.String())
	}
	return string(output), err
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := try(program, args...)
	harness.Check(t, err)
	return output
}

// soon repeats an attempt until it succeeds.
func soon(t *testing.T, what string, attempt func() error) {
	t.Helper()
	var last error
	defer func() {
		if last != nil {
			t.Log(last)
		}
	}()
	harness.Eventually(t, what, func() bool {
		last = attempt()
		return last == nil
	})
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(content)
}
