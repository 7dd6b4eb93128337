package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// dialler returns the host of the node that has made a link. A group's nodes dial from
// their own address. NATS does not, so Linux is asked which process has the socket.
func (n *Network) dialler(l *Link) string {
	if host, known := n.diallers.Load(l); known {
		return host.(string)
	}
	host := hostOf(l.Client.RemoteAddr().String())
	if !slices.ContainsFunc(n.Nodes, func(b *Broker) bool { return b.Host() == host }) {
		socket := farSocket(l.Client)
		if at := slices.IndexFunc(n.Nodes, func(b *Broker) bool { return b.hasOpen(socket) }); at >= 0 {
			host = n.Nodes[at].Host()
		}
	}
	n.diallers.Store(l, host)
	return host
}

// farSocket names the other end of a loopback connection, as /proc does.
func farSocket(conn net.Conn) string {
	port := func(a net.Addr) string { return fmt.Sprintf(":%04X", a.(*net.TCPAddr).Port) }
	from, to := port(conn.RemoteAddr()), port(conn.LocalAddr())
	for range 5 { // the table can skip a line while it changes
		table, _ := os.ReadFile("/proc/net/tcp")
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); len(f) > 9 && strings.HasSuffix(f[1], from) && strings.HasSuffix(f[2], to) && f[9] != "0" {
				return "socket:[" + f[9] + "]"
			}
		}
	}
	return ""
}

func (b *Broker) hasOpen(file string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.pid.Load()))
	return slices.ContainsFunc(descriptors, func(path string) bool {
		target, err := os.Readlink(path)
		return err == nil && target == file
	})
}
