package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sluice/spool"
)

// DefaultPort is the one on which nodes reach each other.
const DefaultPort = 8300

// changeTicks is how long a change of members may take.
const changeTicks = 200

var (
	errStopped = errors.New("this node is stopping")
	hostName   = regexp.MustCompile(`^[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?$`)
)

// ParseAddress returns the one spelling of a node's address: an IP address or a
// name, which has the given port unless it names its own.
func ParseAddress(given string, port uint16) (string, error) {
	text := strings.ToLower(strings.TrimSpace(given))
	host, number, err := net.SplitHostPort(text)
	if err != nil {
		host, number = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Itoa(int(port))
	}
	n, err := strconv.ParseUint(number, 10, 16)
	ip, _ := netip.ParseAddr(host) // which is not valid for a name
	switch {
	case err != nil || n == 0 || !ip.IsValid() && !hostName.MatchString(host):
		return "", fmt.Errorf("%q is not a node's address; want an IP address or a name, with or without a port", given)
	case !ip.IsValid():
	case ip.IsUnspecified():
		return "", fmt.Errorf("%q is not a node's address; want one at which its peers can reach it", given)
	default:
		host = ip.Unmap().String()
	}
	return net.JoinHostPort(host, strconv.FormatUint(n, 10)), nil
}

// ParseAddress is the function's, with this node's port.
func (n *Node) ParseAddress(given string) (string, error) {
	_, port, _ := net.SplitHostPort(n.opts.Address)
	number, _ := strconv.ParseUint(port, 10, 16)
	return ParseAddress(given, uint16(number))
}

// change has the leader start one, and waits until it shows.
func (n *Node) change(ctx context.Context, start func(*spool.Spool) error, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, changeTicks*n.tick, errors.New("the change was not confirmed in time; the group's status will tell whether it was made"))
	defer cancel()
	for started := false; ; {
		if !started {
			err := start(n.spool.Load())
			if started = err == nil; !started && !errors.Is(err, spool.ErrChanging) {
				return err
			}
		} else if done() {
			return nil
		}
		select {
		case <-time.After(n.tick / 2):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-n.done:
			return errStopped
		}
	}
}

// Add gives an address a seat. The node there is filled with the group's data
// whenever it is up, and then votes, unless it is for recovery.
func (n *Node) Add(ctx context.Context, address string, recovery bool) error {
	return n.change(ctx, func(s *spool.Spool) error { return s.AddMember(address, recovery) }, func() bool { return n.report().Roster.At(address) >= 0 })
}

// Remove takes a seat away.
func (n *Node) Remove(ctx context.Context, address string) error {
	return n.change(ctx, func(s *spool.Spool) error { return s.RemoveMember(address) }, func() bool { return n.report().Roster.At(address) < 0 })
}

// Transfer passes the lead to a member, or with "" to the best placed, and
// returns its address once it serves.
func (n *Node) Transfer(ctx context.Context, address string) (to string, err error) {
	err = n.change(ctx, func(s *spool.Spool) (err error) {
		to, err = s.Transfer(address)
		return err
	}, func() bool { return n.survey().leader() == to })
	return to, err
}
