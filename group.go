package sluice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sluice/protocols"
	"sluice/spool"
	"sluice/spool/group"
)

// DefaultGroupPort is the port on which the nodes of a group reach each other.
const DefaultGroupPort Port = group.DefaultPort

// GroupOptions make a broker one node of a high-availability group, in which an
// acknowledgement means synced on a majority. Only the leader serves clients.
type GroupOptions struct {
	// Peers are the IP addresses or names of the founding nodes, with a port where it
	// is not this node's. They found the group once all are up. A node that is not
	// among them waits to be added.
	Peers []string
	// Secret encrypts and authenticates the links. It has 16 characters or more.
	Secret string
	// Port is DefaultGroupPort if zero.
	Port Port
	// Advertise is this node's address among the peers, if that is not Listen and Port.
	Advertise string
}

// addresses returns this node's and its peers', each in the one spelling.
func (g *GroupOptions) addresses(listen netip.Addr) (own string, peers []string, err error) {
	port := cmp.Or(g.Port, DefaultGroupPort)
	switch {
	case port < 1 || port > math.MaxUint16:
		return "", nil, fmt.Errorf("%d is not a port for the group's links", port)
	case len(g.Peers) == 0 || len(g.Peers) > spool.MaxMembers:
		return "", nil, fmt.Errorf("a group has from 1 to %d peers, not %d", spool.MaxMembers, len(g.Peers))
	case g.Advertise == "" && listen.IsUnspecified():
		return "", nil, errors.New("a node that listens on all addresses must be told which one its peers know it by")
	}
	return parseAddresses(cmp.Or(g.Advertise, listen.String()), g.Peers, uint16(port))
}

func parseAddresses(givenOwn string, givenPeers []string, port uint16) (own string, peers []string, err error) {
	for _, given := range givenPeers {
		peer, err := group.ParseAddress(given, port)
		if err != nil {
			return "", nil, err
		} else if slices.Contains(peers, peer) {
			return "", nil, fmt.Errorf("%s is among the peers twice", peer)
		}
		peers = append(peers, peer)
	}
	own, err = group.ParseAddress(givenOwn, port)
	return own, peers, err
}

// joinGroup starts this node as a standby. run returns when it is time to stop.
func (b *Broker) joinGroup(storage spool.Options) (run func() error, _ error) {
	if err := b.startNode(storage); err != nil {
		return nil, err
	} else if err := b.joinCluster(); err != nil {
		return nil, err
	}
	b.onStop(b.refusing.Wait)
	base := len(b.undo)
	waiting, err := b.standBy()
	return func() error { return b.takeTurns(waiting, base) }, err
}

// startNode opens the folder and the links.
func (b *Broker) startNode(storage spool.Options) error {
	g := b.opts.Group
	own, peers, err := g.addresses(b.opts.Listen)
	if err != nil {
		return err
	}
	ln, _, err := protocols.Listen(string(GroupLinks), netip.AddrPortFrom(b.opts.Listen, uint16(cmp.Or(g.Port, DefaultGroupPort))))
	if err != nil {
		return &PortError{GroupLinks, err}
	}
	// Links leave from the address that the node is known by, for firewalls' sake.
	dialer := &net.Dialer{}
	if !b.opts.Listen.IsUnspecified() {
		dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(b.opts.Listen, 0))
	}
	node, err := group.Start(group.Options{
		Spool: storage, Address: own, Listener: ln, Seeds: peers, Secret: g.Secret, SetAside: b.setAside,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", address)
		},
		Management: func() group.Ports {
			return group.Ports{Plain: b.Address(Management).Port(), TLS: b.Address(ManagementTLS).Port()}
		},
	})
	if err != nil {
		return b.aboutFolder(err)
	}
	b.node = node
	b.management.SetNode(node)
	b.makePrivate()
	b.undo = append(b.undo, func() error { return markDiskFull(node.Close()) })
	b.opts.Log.Info().Str("service", string(GroupLinks)).Stringer("address", ln.Addr()).Msg("listening")
	return nil
}

// takeTurns serves each time that the node leads, and stands by in between, until
// the broker stops. The first so many of its parts last throughout.
func (b *Broker) takeTurns(waiting *standby, base int) error {
	follow := time.NewTicker(standbyFollows)
	defer follow.Stop()
	for {
		select {
		case <-follow.C:
			waiting.keepUp()
		case store := <-b.node.Tenures():
			err := errors.Join(b.undoTo(base), b.lead(store))
			if err != nil || len(b.undo) > base { // it still leads, and is to stop
				return err
			} else if waiting, err = b.standBy(); err != nil {
				return err
			}
		case <-b.stopping:
			return nil
		case <-b.node.Done():
			return nil
		}
	}
}

// lead builds the whole broker above the spool, as a start does, and takes it down
// again when the lead is lost. So nothing in memory outlives a term.
func (b *Broker) lead(store *spool.Spool) error {
	base := len(b.undo)
	err := b.serve(store)
	if err == nil {
		select {
		case <-b.stopping:
			return nil // stop takes it down, before the node passes on the lead
		case <-store.Done():
		}
	}
	select {
	case <-store.Done():
		b.opts.Log.Warn().Msg("this node no longer serves; its clients are disconnected")
		return b.undoTo(base)
	case <-time.After(time.Second): // the spool's tickets fail a moment before it is done
		return err
	}
}

// setAside moves a damaged spool's file into a folder of the day and minute.
func (b *Broker) setAside(name string) error {
	folder := filepath.Join(b.opts.DataDir, "damaged-"+time.Now().UTC().Format("20060102-1504"))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	return os.Rename(filepath.Join(b.opts.DataDir, name), filepath.Join(folder, name))
}
