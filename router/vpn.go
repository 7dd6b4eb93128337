package router

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/core/budget"
	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
)

// vpn is one tenant. Nothing in it refers to another's.
type vpn struct {
	router   *Router
	id       state.VPNID
	name     string
	settings atomic.Pointer[config.Object]
	routes   routes
	buffers  *budget.Budget

	// retaining makes matching and proposing a retained message one step, and
	// likewise adding and proposing a subscription. A new subscriber thus gets
	// each retained message either live or from the store.
	retaining    sync.Mutex
	lastRetained spool.Ticket

	verifiers  atomic.Pointer[verifiers]
	passwords  *passwords
	accounting sync.Mutex
	accounts   accounts

	sharing      sync.Mutex
	sharedTopics map[string]*sharedTopic

	mu            sync.Mutex
	names         map[string]*Client
	clients       map[*Client]struct{}
	sessions      map[string]*session // by client id
	groups        map[string]*group   // by the filter's key
	retainedSweep alarm
	// idleSeries are by username, and idled counts all that ever were.
	idleSeries map[string]map[state.SeriesID]idleSeries
	idled      uint64

	// subscriptions counts those of clients and sessions.
	subscriptions atomic.Int64
	// discards counts what never reached the spool, which counts the rest.
	discards   [core.ReasonCount]atomic.Uint64
	discardLog discardLog
	traffic    traffic
	// choices counts the deliver-to-one messages that found a subscriber.
	choices atomic.Uint64
	stopped atomic.Bool
}

func newVPN(r *Router, id state.VPNID, name string) *vpn {
	v := &vpn{
		router: r, id: id, name: name,
		clients: map[*Client]struct{}{}, sessions: map[string]*session{}, groups: map[string]*group{},
		passwords: newPasswords(r), names: map[string]*Client{}, sharedTopics: map[string]*sharedTopic{},
		idleSeries: map[string]map[state.SeriesID]idleSeries{},
	}
	v.buffers = r.opts.Buffers.NewBudget(v.watchForStalls)
	v.routes.vpn, v.routes.configured, v.routes.farQueues = v, map[endpointName]*queue{}, map[string]*way{}
	v.accounts = accounts{map[accountName]*account{}, map[string]compiledACL{}}
	v.scheduleRetainedSweep()
	return v
}

// discard counts one message, unless the reason is OK.
func (v *vpn) discard(reason core.Reason) {
	if reason != core.OK {
		v.discards[reason].Add(1)
	}
}

// viewStored calls read with the spool's side of the VPN, if it still exists.
func (v *vpn) viewStored(read func(*state.VPN)) {
	v.router.spool.View(func(st *state.State) {
		if stored := st.VPN(v.id); stored != nil {
			read(stored)
		}
	})
}

// disconnect drops each client for which why returns an error.
func (v *vpn) disconnect(why func(*Client) error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for c := range v.clients {
		if err := why(c); err != nil {
			c.peer.Disconnect(err)
		}
	}
}

// stop ends the VPN's timers and flows, and leaves the spool as it is.
func (v *vpn) stop() {
	v.stopped.Store(true)
	v.mu.Lock()
	v.retainedSweep.clear()
	sessions := slices.Collect(maps.Values(v.sessions))
	v.mu.Unlock()
	for _, s := range sessions {
		s.mu.Lock()
		s.alarm.clear()
		s.mu.Unlock()
	}

	v.router.mu.RLock()
	queues := slices.Collect(maps.Values(v.router.queues))
	v.router.mu.RUnlock()
	for _, q := range queues {
		if q.vpn == v {
			q.close(core.VPNUnavailable)
		}
	}
}

// reserveSubscription counts one more subscription of a client that has held so far.
func (v *vpn) reserveSubscription(c *Client, held int) error {
	if limit := config.ProfileMaxSubscriptions.Of(c.Profile()); int64(held) >= limit {
		return core.TooManySubscriptions.With("the client profile allows %d", limit)
	}
	if limit := config.VPNMaxSubscriptions.Of(v.settings.Load()); v.subscriptions.Add(1) > limit {
		v.subscriptions.Add(-1)
		return core.TooManySubscriptions.With("the message VPN allows %d", limit)
	}
	return nil
}
