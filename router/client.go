package router

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/core/budget"
	"sluice/core/config"
)

// Peer is the adapter's side of a client. Neither method may block.
type Peer interface {
	// Wake says that there may be something new to send: a Confirmer or Sink
	// was called, or a Session has more to Take.
	Wake()
	// Disconnect asks the adapter to end the connection and then Close the
	// client. The reason wraps a core.Reason. It may be called more than once.
	Disconnect(reason error)
}

// Client is one authenticated connection.
//
// Its publishing methods, Flush and Close are for one goroutine at a time,
// usually the connection's reader. The others may be called from any.
type Client struct {
	principal
	vpn  *vpn
	peer Peer
	// username owns what the client makes, and is empty for an internal client.
	username   string
	credential credential
	// stopExpiry is set if the credential runs out.
	stopExpiry func() bool
	address    netip.Addr
	priority   int
	protocol   Protocol
	scope      scope
	// number and connected are set when it is admitted.
	number    uint32
	connected core.Millis
	label     atomic.Pointer[string]
	software  atomic.Pointer[Software]
	stats     clientStats
	// service is the Login's.
	service *config.Setting[bool]
	// name is empty unless SetName gave one. Changing it needs vpn.mu.
	name string

	// inbound and outbound are its Buffers. The first has ownBytes for the connection.
	inbound, outbound budget.Account
	ownBytes          int

	// self is the subscriber whose no-local subscriptions skip this client's
	// messages, and id its name; both come with a session.
	self *subscriber
	id   string

	// publisher is made by the first publish, so that a subscriber is spared it.
	publisher *publisher
	// transactions are the open ones, and transactedBytes what they hold.
	transactions    []*Transaction
	transactedBytes int
	// Changing these needs mu.
	series     []*Series
	subscriber *Subscriber
	session    *session

	mu      sync.Mutex
	sources map[revocable]struct{}
	// inbox and temporaryTopics are the roots of its private topics, once it has any.
	inbox, temporaryTopics string
	// temporaries are those that it holds. It takes no more once it has left.
	temporaries []*queue
	left        bool
	// buffered is the size of what waits in the sources that BindDirect made.
	buffered atomic.Int64
}

// Profile is the client profile that is in force for the client.
func (c *Client) Profile() *config.Object { return c.access().profile }

// DirectBufferBytes is how much direct traffic may wait for this client.
func (c *Client) DirectBufferBytes() int {
	return int(config.ProfileDirectDepth.Of(c.Profile())) * config.DepthUnit
}

// CountDiscard counts a message that the adapter dropped before the router saw it.
func (c *Client) CountDiscard(reason core.Reason) {
	if reason == core.ConsumerGone { // which was on its way out
		c.vpn.discard(reason)
	} else {
		c.discardFrom(reason, core.Destination{})
	}
}

// Close waits until the client's publishes have their outcome, rolls back its
// transactions, and closes its remaining sources, whose unsettled messages count
// as Failed. Its temporary endpoints linger.
func (c *Client) Close() {
	c.release()
	c.unlist()
}

func (c *Client) release() {
	if c.stopExpiry != nil {
		c.stopExpiry()
	}
	for len(c.transactions) > 0 {
		c.transactions[0].Close()
	}
	if c.publisher != nil {
		c.publisher.close()
		c.vpn.discardLog.rememberName(c)
	}
	for len(c.series) > 0 {
		c.series[0].Release()
	}
	if c.subscriber != nil {
		c.subscriber.close()
		c.mu.Lock()
		c.subscriber = nil
		c.mu.Unlock()
	}
	for _, source := range c.allSources() {
		source.Close(Failed)
	}
	for _, q := range c.takeTemporaries() {
		q.startLinger()
	}
	c.closeBuffers()
}

// unlist comes last, so that a client which is seen to be gone holds nothing.
func (c *Client) unlist() {
	c.vpn.mu.Lock()
	defer c.vpn.mu.Unlock()
	delete(c.vpn.clients, c)
	c.dropName()
}

// roomForSource comes before any step of a bind that changes something.
func (c *Client) roomForSource() error {
	if limit := config.ProfileMaxFlows.Of(c.Profile()); int64(c.sourceCount()) >= limit {
		return core.TooManyFlows.With("the client profile allows %d", limit)
	}
	return nil
}

// endpointToBind finds a queue or topic endpoint, if the client has room for another source.
func (c *Client) endpointToBind(kind *config.Kind, name string) (*queue, error) {
	if err := c.roomForSource(); err != nil {
		return nil, err
	}
	return c.vpn.routes.find(kind, name)
}

// track adds a source to the client's own, and returns it.
func (c *Client) track(source revocable) Source {
	c.mu.Lock()
	if c.sources == nil {
		c.sources = map[revocable]struct{}{}
	}
	c.sources[source] = struct{}{}
	c.mu.Unlock()
	c.recheck(source) // a change since it was authorized has not seen it
	return source
}

func (c *Client) allSources() []revocable {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.sources))
}

// untrack reports whether the source was still the client's, so that its
// clean-up happens once.
func (c *Client) untrack(source revocable) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, tracked := c.sources[source]
	delete(c.sources, source)
	return tracked
}

func (c *Client) sourceCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.sources)
}
