package protocols

import (
	"net"
	"strconv"

	"sluice/core"
)

// A Standby returns why a VPN's clients are refused, on a group's node that does
// not lead. An adapter that has one needs no router, and checks no credentials.
type Standby func(vpn string) *NotLeader

// StandbyWords begin the text of a NotLeader.
const StandbyWords = "this node is a standby"

// NotLeader refuses a client, and says where the leader serves it if that is known.
type NotLeader struct {
	// Host is empty while no leader is in reach.
	Host string
	Port uint16
}

// Address returns the leader's host:port, or "".
func (e *NotLeader) Address() string {
	if e.Host == "" {
		return ""
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

func (e *NotLeader) Error() string {
	if e.Host == "" {
		return StandbyWords + ", and has no leader in reach"
	}
	return StandbyWords + "; the leader is at " + e.Address()
}

// Unwrap gives it each protocol's code for a broker that is to be tried again later.
func (e *NotLeader) Unwrap() error { return core.ShuttingDown }
