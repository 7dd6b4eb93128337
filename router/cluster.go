package router

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/internal/pump"
	"sluice/spool"
	"sluice/spool/state"
)

// The files named cluster*.go make a router one member of a cluster:
//
//	clusterdirectory  the members and the configuration, which all have in common
//	clusterlink       the stream of packets to and from each other member
//	clusterclaims     what each tells the others that it wants or has
//	clusterroutes     the others' subscriptions in this router's routes, and direct messages
//	clusteroutbox     guaranteed messages on their way out, and clusterarrive on their way in
//	clusterqueue      which member gets a queue's messages, and clustermove its backlog
//	clustersession    which has a session, and clustertunnel the way to it
//	clusterdrain      leaving
//
// Their locks go between the router's own thus:
//
//	Router.configuring, member.applying, session.mu ... queue.mu, cluster.mu, member.mu, the spool's View.

// Bus is a member's way to the others; see package cluster.
type Bus interface {
	// Send may lose a packet, and keeps the others between two members in order. It
	// keeps nothing of packet. Member zero is all of them.
	Send(from, to state.MemberID, packet []byte) error
	// Listen calls receive for one packet at a time, until stop returns.
	Listen(from, to state.MemberID, receive func(packet []byte)) (stop func())
	// Read returns the one value that a majority keeps, or nil. It may be out of date.
	Read(ctx context.Context) (value []byte, sequence uint64, err error)
	// Write replaces the value, or returns ErrConflict if it no longer has that sequence.
	Write(ctx context.Context, value []byte, sequence uint64) error
	// Retire takes servers out of that majority.
	Retire(ctx context.Context, servers []string) error
}

// ErrConflict is a Bus's error for a write that another has overtaken.
var ErrConflict = errors.New("another member has changed the configuration meanwhile")

// ErrInCluster is New's error for a member's data, without ClusterOptions.
var ErrInCluster = errors.New("this broker is a member of a cluster")

// ClusterOptions make a router a member of a cluster.
type ClusterOptions struct {
	Bus Bus
	// Name is its address. New data under an old member's name takes that one's place.
	Name string
	// Servers are those of the Bus that leave with this member.
	Servers []string
}

const (
	// clusterTick is the time between heartbeats, and between looks at the busy queues.
	clusterTick = 100 * time.Millisecond
	// silence is how long a member may send nothing before it counts as out of reach.
	silence = 20 * clusterTick
)

// cluster is a router's membership.
type cluster struct {
	router *Router
	opts   ClusterOptions
	log    zerolog.Logger
	self   state.MemberID
	// run tells this router's packets from those of the member's earlier ones.
	run uint64
	// relayed serves a client whose connection comes through another member.
	relayed func(ctx context.Context, vpn string, conn net.Conn)

	ctx     context.Context
	stop    context.CancelFunc
	working sync.WaitGroup
	started atomic.Bool

	// directory and members change under Router.configuring. The second lacks this one.
	directory atomic.Pointer[directory]
	members   atomic.Pointer[[]*member]
	problem   atomic.Pointer[string]
	outdated  chan struct{}
	warnings  atomic.Pointer[[]string]
	drains    sync.Once
	// left is set once all has been handed over, and retired once the Bus knows.
	left, retired atomic.Bool
	// answering bounds the calls that are being answered.
	answering chan struct{}

	tender *pump.Pump

	mu sync.Mutex
	// claims are this member's, and version counts their changes.
	claims  map[claimKey]*ownClaim
	version uint64
	// progress is closed and replaced whenever a member is found to have caught up.
	progress chan struct{}
	// due are the queues to tend now, busy those to tend at each tick, and unsettled
	// those to tend when a member has seen more claims.
	due, busy, unsettled map[*queue]struct{}
	// orphans are the outboxes of members that are gone, with the time that they went.
	orphans map[state.EndpointID]time.Time
	calls   map[uint64]chan error
	called  uint64
}

// newCluster comes before the router has any VPN, so that it sees every subscription.
func newCluster(r *Router) (*cluster, error) {
	var (
		self        state.MemberID
		blank, left bool
		d           directory
	)
	r.spool.View(func(s *state.State) {
		self, blank, left, d = s.Member(), s.Blank(), s.Note(leftNote) != "", storedDirectory(s)
	})
	if r.opts.Cluster == nil {
		if self != 0 && !left && len(d.Members) > 1 {
			return nil, ErrInCluster
		} else if d.Cluster != 0 && (self == 0 || left) {
			return nil, forgetCluster(r.spool)
		} else if d.Cluster != 0 {
			// Should the cluster grow again, what changes meanwhile must win over the Bus's
			// copy, to which each new member may have added a revision by then.
			d.Revision += 2 * MaxClusterMembers
			r.spool.Propose(&state.SetNote{Key: directoryNote, Value: string(d.encode())})
		}
		return nil, nil
	}
	if self == 0 {
		if self = state.MemberID(1 + rand.Uint64N(1<<53-1)); !blank {
			r.spool.Propose(&state.SetNote{Key: historyNote, Value: "yes"})
		}
		if err := r.spool.Commit(&state.SetMember{ID: self}).Reason.Err(); err != nil {
			return nil, err
		}
	}
	c := &cluster{
		router: r, opts: *r.opts.Cluster, log: r.opts.Log, self: self, run: r.spool.Term(), outdated: make(chan struct{}, 1),
		claims: map[claimKey]*ownClaim{}, progress: make(chan struct{}), due: map[*queue]struct{}{}, busy: map[*queue]struct{}{},
		unsettled: map[*queue]struct{}{}, answering: make(chan struct{}, 2*handovers),
		orphans: map[state.EndpointID]time.Time{}, calls: map[uint64]chan error{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.tender = pump.New(c.tendDue)
	c.left.Store(left)
	c.directory.Store(&d)
	c.members.Store(new([]*member))
	return c, nil
}

// forgetCluster makes a former member a broker like any other, whose configuration is its own.
func forgetCluster(store *spool.Spool) error {
	keys := []string{directoryNote, leftNote}
	store.View(func(s *state.State) {
		for key := range s.Notes(claimNotes) {
			keys = append(keys, claimNotes+key)
		}
	})
	store.Propose(&state.SetMember{})
	for _, key := range keys {
		store.Propose(&state.SetNote{Key: key})
	}
	return store.Drain()
}

// restore takes up what the other members were last known to want.
func (c *cluster) restore() {
	c.followDirectory(false)
	for _, m := range c.others() {
		m.restoreClaims()
	}
	c.restoreSessions()
	c.warn()
}

// Joined reports whether the configuration is a cluster's, which only a majority may change.
func (r *Router) Joined() bool { return r.cluster != nil && r.cluster.directory.Load().Cluster != 0 }

// StartCluster has a member talk to the others. Until then, one that has never
// joined may change its configuration alone. relayed is to serve an MQTT connection.
func (r *Router) StartCluster(relayed func(ctx context.Context, vpn string, conn net.Conn)) {
	c := r.cluster
	r.configuring.Lock()
	defer r.configuring.Unlock()
	c.relayed = relayed
	c.started.Store(true)
	c.warn()
	c.followDirectory(false)
	c.working.Go(c.keepDirectory)
	c.working.Go(c.keepTime)
}

func (c *cluster) close() {
	c.stop()
	c.router.configuring.Lock() // after which nothing starts a member or a drain
	members := c.others()
	c.router.configuring.Unlock()
	for _, m := range members {
		m.stop()
	}
	c.working.Wait()
	c.tender.Stop()
}

func (c *cluster) others() []*member { return *c.members.Load() }

func (c *cluster) member(id state.MemberID) *member {
	members := c.others()
	if at := slices.IndexFunc(members, func(m *member) bool { return m.id == id }); at >= 0 {
		return members[at]
	}
	return nil
}

func (c *cluster) keepTime() {
	ticker := time.NewTicker(clusterTick)
	defer ticker.Stop()
	for ticks := 0; ; ticks++ {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		for _, m := range c.others() {
			m.tick()
		}
		c.mu.Lock()
		maps.Copy(c.due, c.busy)
		c.mu.Unlock()
		if c.tender.Wake(); ticks%10 == 0 {
			c.announce()
			c.reclaimOrphans()
		}
		if ticks%int(time.Hour/clusterTick) == 100 {
			c.tidy()
		}
	}
}

// stampLife is how long a cleared topic still beats an older retained message that was held up.
const stampLife = core.Millis(7 * 24 * time.Hour / time.Millisecond)

func (c *cluster) tidy() {
	record := &state.TidyCluster{StampsBefore: c.router.Now() - stampLife}
	c.router.configuring.Lock() // so that no member is added meanwhile
	defer c.router.configuring.Unlock()
	for _, m := range c.others() {
		record.Members = append(record.Members, m.id)
	}
	c.router.spool.Propose(record)
}

func (c *cluster) noteProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.progress)
	c.progress = make(chan struct{})
}

// await waits until every member in reach is as wanted, but not for long.
func (c *cluster) await(wanted func(*member) bool) {
	limit := time.NewTimer(silence)
	defer limit.Stop()
	for {
		c.mu.Lock()
		progress := c.progress
		c.mu.Unlock()
		if c.allInReach(wanted) {
			return
		}
		select {
		case <-progress:
		case <-limit.C:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *cluster) allInReach(wanted func(*member) bool) bool {
	return !slices.ContainsFunc(c.others(), func(m *member) bool { return !m.silent.Load() && !wanted(m) })
}

func hasSettled(version uint64) func(*member) bool {
	return func(m *member) bool { return m.settled.Load() >= version }
}

// settle waits until the members in reach route by this one's claims. It must not
// be called under a lock. Without a cluster it does nothing.
func (c *cluster) settle() {
	if c != nil && c.started.Load() {
		c.mu.Lock()
		version := c.version
		c.mu.Unlock()
		c.await(hasSettled(version))
	}
}
