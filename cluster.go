package sluice

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"path/filepath"
	"slices"

	"sluice/router"
	"sluice/router/cluster"
	"sluice/spool/group"
)

// DefaultClusterPort is the port on which the brokers of a cluster reach each other.
const DefaultClusterPort Port = 8400

// clusterFolder, in the data folder, has this node's replica of the cluster's configuration.
const clusterFolder = "cluster"

// ClusterOptions make a broker one member of a cluster, in which all have the same
// definitions and a client may connect to any. Every node of a group needs them.
type ClusterOptions struct {
	// Peers are the IP addresses or names of the founding nodes or, to join later, of
	// some that are in the cluster; with a port where it is not this node's.
	Peers []string
	// Secret encrypts and authenticates the links. It has 16 characters or more.
	Secret string
	// Port is DefaultClusterPort if zero.
	Port Port
	// Advertise is this node's address in the cluster, if that is not Port on the
	// host of GroupOptions.Advertise, or else on Listen.
	Advertise string
}

// joinCluster starts the bus, on a group's standbys too.
func (b *Broker) joinCluster() error {
	c := b.opts.Cluster
	if c == nil {
		return nil
	}
	port, host := cmp.Or(c.Port, DefaultClusterPort), b.opts.Listen.String()
	if port < 1 || port > math.MaxUint16 {
		return fmt.Errorf("%d is not a port for the cluster's links", port)
	} else if b.node != nil {
		host, _, _ = net.SplitHostPort(b.node.Status().Address)
	} else if c.Advertise == "" && b.opts.Listen.IsUnspecified() {
		return errors.New("a broker that listens on all addresses must be told which one its cluster knows it by")
	}
	own, peers, err := parseAddresses(cmp.Or(c.Advertise, host), c.Peers, uint16(port))
	if err != nil {
		return err
	} else if peers = slices.DeleteFunc(peers, func(peer string) bool { return peer == own }); len(peers) == 0 {
		return errors.New("a cluster's peers must include another broker than this one")
	}
	listen := netip.AddrPortFrom(b.opts.Listen, uint16(port))
	b.bus, err = cluster.Start(cluster.Options{
		Address: own, Listen: listen, Peers: peers, Secret: c.Secret, Folder: filepath.Join(b.opts.DataDir, clusterFolder), Log: b.opts.Log,
	})
	if listening, ok := errors.AsType[*net.OpError](err); ok {
		return &PortError{ClusterLinks, fmt.Errorf("%s: %w", ClusterLinks, listening)}
	} else if err != nil {
		return err
	}
	b.onStop(b.bus.Close)
	b.opts.Log.Info().Str("service", string(ClusterLinks)).Stringer("address", listen).Msg("listening")
	return nil
}

// membership returns nil without a cluster. A group is one member, with a server on each
// node, and is named after the first of them.
func (b *Broker) membership() *router.ClusterOptions {
	if b.bus == nil {
		return nil
	}
	servers := []string{b.bus.Address()}
	if b.node != nil {
		_, port, _ := net.SplitHostPort(servers[0])
		status := b.node.Status()
		for _, m := range status.Members {
			if m.Address != status.Address && m.Role != group.Recovery {
				servers = append(servers, net.JoinHostPort(m.Host(), port))
			}
		}
		slices.Sort(servers)
	}
	return &router.ClusterOptions{Bus: b.bus, Name: servers[0], Servers: slices.Compact(servers)}
}
