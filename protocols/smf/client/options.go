package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"math"
	"time"
)

// Options configure a [Client]. The zero value logs in to the VPN "default"
// without a password, and reconnects for ever.
type Options struct {
	// Username, Password and VPN apply to each URL that does not give its own.
	Username, Password, VPN string
	// Token, if set, gives a JWT to log in with, in place of a username and password.
	// It is called for each connection, as the broker ends one when its token expires.
	Token func(context.Context) (string, error)
	// Name must be unique in the VPN, and keeps the inbox the same from one
	// connection to the next. Without it the broker makes one up each time.
	Name string
	// Description is shown to operators, up to 128 bytes of it.
	Description string
	// TLS is for smfs and smf+wss URLs. Nil trusts the system's authorities. Without
	// a password or token, a certificate in it is the client's login.
	TLS *tls.Config

	// NoLocal keeps the client's own messages from its subscriptions.
	NoLocal bool
	// DeliverToOnePriority ranks the client for deliver-to-one messages, from 1,
	// the default and the first to be chosen, to 4.
	DeliverToOnePriority int
	// PublishWindow is how many guaranteed messages may await their outcome, from
	// 1 to 255, the default.
	PublishWindow int

	// ConnectTimeout bounds the attempt on one host, by default to 10 s.
	ConnectTimeout time.Duration
	// KeepAlive is the time between signs of life, by default 3 s and at least
	// 50 ms. Three in a row that go unanswered break the connection.
	KeepAlive time.Duration
	// ReconnectFor is how long to try for a new connection before closing the
	// client. Zero is for ever, and a negative value turns reconnection off.
	ReconnectFor time.Duration
	// MaxReconnectDelay is what the pause between rounds of the hosts grows to,
	// by default 3 s.
	MaxReconnectDelay time.Duration

	// OnState is told of every change of state after Dial, with the cause unless
	// that is success or Close. A client's callbacks run in order, on a goroutine
	// of their own, and may use the client.
	OnState func(state State, cause error)
}

const (
	maxWindow           = math.MaxUint8
	minKeepAlive        = 50 * time.Millisecond
	maxKeepAlive        = math.MaxUint32 * time.Millisecond
	lowestPriority      = 4
	firstReconnectDelay = 20 * time.Millisecond
)

// complete checks o and fills in its defaults.
func (o *Options) complete() error {
	o.DeliverToOnePriority = cmp.Or(o.DeliverToOnePriority, 1)
	o.PublishWindow = cmp.Or(o.PublishWindow, maxWindow)
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, 10*time.Second)
	o.KeepAlive = cmp.Or(o.KeepAlive, 3*time.Second)
	o.MaxReconnectDelay = cmp.Or(o.MaxReconnectDelay, 3*time.Second)
	switch {
	case o.DeliverToOnePriority < 1 || o.DeliverToOnePriority > lowestPriority:
		return invalid("DeliverToOnePriority is from 1 to %d", lowestPriority)
	case o.PublishWindow < 1 || o.PublishWindow > maxWindow:
		return invalid("PublishWindow is from 1 to %d", maxWindow)
	case o.KeepAlive < minKeepAlive || o.KeepAlive > maxKeepAlive:
		return invalid("KeepAlive is from %v to %v", minKeepAlive, maxKeepAlive)
	case o.ConnectTimeout < 0 || o.MaxReconnectDelay < 0:
		return invalid("ConnectTimeout and MaxReconnectDelay cannot be negative")
	}
	return nil
}

// State is where a client stands with the broker.
type State int

// States.
const (
	// Connected is reached once subscriptions and flows have been restored, but
	// for any that the broker still holds for the old connection.
	Connected State = iota + 1
	Reconnecting
	// Closed is final.
	Closed
)

func (s State) String() string {
	switch s {
	case Connected:
		return "connected"
	case Reconnecting:
		return "reconnecting"
	case Closed:
		return "closed"
	}
	return "unknown"
}
