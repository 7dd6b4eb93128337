// Package router is the broker between the adapters and the spool: message
// VPNs, authentication and authorization, subscriptions, sessions, and the
// dispatch of messages to consumers. Every feature lives here once, for all
// protocols. It knows no wire format, and does no I/O but through the spool.
//
// An adapter calls Connect for each connection, and then publishes and consumes
// through the Client. The router calls back through Peer, Sink and Confirmer,
// from any goroutine and under its own locks, so those calls must never block
// or call the router.
//
// Locks, outermost first. The first five order the steps of one change and may
// be held while waiting for the spool; no message passes through them:
//
//	queue.binding, Router.configuring, vpn.sharing, session.mu, group.mu,
//	vpn.retaining, vpn.mu, Window.mu, Session.mu, Subscriber.mu, tap.mu, Client.mu, routes.mu, queue.mu,
//	vpn.accounting, Router.mu, the spool's View, an adapter's output buffer, a budget.Account.
package router

import (
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/budget"
	"sluice/core/config"
	"sluice/internal/dial"
	"sluice/spool"
	"sluice/spool/state"
)

// Options configure a router.
type Options struct {
	Spool *spool.Spool
	Log   zerolog.Logger
	// AllowAnonymous admits client usernames that have no password.
	AllowAnonymous bool
	// Outbound says which addresses the configuration may have the broker dial.
	Outbound dial.Policy
	// Buffers is what all VPNs may buffer for their clients, and boundless if nil.
	Buffers *budget.Pool
	// Clock is the system's if nil.
	Clock Clock
	// Content decodes a message of any format, for selectors and partition keys.
	Content func(*core.Message) core.Content
	// MayHaveKey, if set, spares decoding most messages without a partition key.
	MayHaveKey func(*core.Message) bool
	// Cluster, if set, makes it a member of one; see StartCluster.
	Cluster *ClusterOptions
}

// Clock is the router's only source of time.
type Clock interface {
	Now() time.Time
	// AfterFunc is as in package time, and returns the timer's Stop method.
	AfterFunc(d time.Duration, f func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(d time.Duration, f func()) func() bool {
	return time.AfterFunc(d, f).Stop
}

// Router routes for all the VPNs of one spool.
type Router struct {
	opts  Options
	spool *spool.Spool

	configuring sync.Mutex
	guards      []func(next *config.Object) error
	followers   []func(current *config.Object)
	restored    bool
	config      atomic.Pointer[config.Object]

	mu       sync.RWMutex
	vpns     map[string]*vpn
	queues   map[state.EndpointID]*queue
	outboxes map[state.EndpointID]*outbox
	// cluster is nil for a broker on its own.
	cluster *cluster

	// hashing bounds how many slow password hashes run at once.
	hashing  chan struct{}
	managers *passwords
	// clientCount and flowCount number them. The first starts anywhere, so that a
	// stored message's publisher is not taken for a client of a later run.
	clientCount atomic.Uint32
	flowCount   atomic.Uint64
	closing     atomic.Bool
	// lossLog is for what may happen to every message.
	lossLog zerolog.Logger
}

// New starts a router on what the spool holds.
func New(opts Options) (*Router, error) {
	if opts.Clock == nil {
		opts.Clock = systemClock{}
	}
	if opts.Buffers == nil {
		opts.Buffers = budget.NewPool(math.MaxInt64)
	}
	r := &Router{
		opts: opts, spool: opts.Spool, vpns: map[string]*vpn{}, queues: map[state.EndpointID]*queue{},
		hashing: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)),
		lossLog: opts.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
	}
	r.managers = newPasswords(r)
	r.clientCount.Store(1<<28 | rand.Uint32()>>1) // always five bytes when stored
	r.outboxes = map[state.EndpointID]*outbox{}
	var err error
	if r.cluster, err = newCluster(r); err != nil {
		return nil, err
	}
	r.spool.Watch(r.touched)
	r.reconcile()
	if err := r.restore(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Outbound is the policy for all that the broker dials.
func (r *Router) Outbound() dial.Policy { return r.opts.Outbound }

// Now is the time by the router's clock, for adapters to fix and report lifetimes.
func (r *Router) Now() core.Millis { return core.MillisOf(r.opts.Clock.Now()) }

// Shutdown refuses new clients and disconnects the present ones. What they
// hold unacknowledged does not count as a failed delivery.
func (r *Router) Shutdown() {
	r.closing.Store(true)
	for _, v := range r.allVPNs() {
		v.disconnect(func(*Client) error { return core.ShuttingDown })
	}
}

// Close stops the router's timers. Close the clients first, and the spool after.
func (r *Router) Close() {
	if r.closing.Store(true); r.cluster != nil {
		r.cluster.close()
	}
	for _, v := range r.allVPNs() {
		v.stop()
	}
}

func (r *Router) vpn(name string) *vpn {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.vpns[name]
}

func (r *Router) allVPNs() []*vpn {
	r.mu.RLock()
	defer r.mu.RUnlock()
	vpns := make([]*vpn, 0, len(r.vpns))
	for _, v := range r.vpns {
		vpns = append(vpns, v)
	}
	return vpns
}

func (r *Router) touched(endpoints []state.EndpointID) {
	for _, id := range endpoints {
		r.mu.RLock()
		q, o := r.queues[id], r.outboxes[id]
		r.mu.RUnlock()
		if o != nil {
			o.touch()
		}
		if q != nil {
			q.refresh()
		}
	}
}

// alarm is a timer that can be set again. Its owner's lock guards it.
type alarm struct {
	at   core.Millis // zero when not set
	stop func() bool
}

// longestAlarm keeps a far deadline from overflowing a Duration. Whoever is
// woken looks at the clock, and sets the alarm again if it was early.
const longestAlarm = core.Millis(24 * time.Hour / time.Millisecond)

func (a *alarm) set(r *Router, at core.Millis, ring func()) {
	a.clear()
	if !r.closing.Load() {
		a.at, a.stop = at, r.opts.Clock.AfterFunc(time.Duration(min(at-r.Now(), longestAlarm))*time.Millisecond, ring)
	}
}

func (a *alarm) clear() {
	if a.stop != nil {
		a.stop()
	}
	*a = alarm{}
}
