package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"sluice/core"
	"sluice/protocols/smf/frame"
)

// Client is a connection to a broker, and those that replace it.
type Client struct {
	opts  Options
	hosts []host
	// hostAt is the host to try first. It belongs to the goroutine that connects.
	hostAt int

	// lifetime ends when err is set, and stopped is closed when the goroutines have.
	lifetime context.Context
	cancel   context.CancelFunc
	stopped  chan struct{}

	// mu guards the rest, the connection's output, and every subscription, flow and
	// session. Unexported methods expect it held unless they do I/O, which never
	// happens under it, and neither does a callback. So nothing that the program
	// does or fails to do can hold up the reader.
	mu      sync.Mutex
	changed signal
	state   State
	closing bool
	err     error
	// conn is nil between connections, and welcome is from the latest.
	conn    *conn
	welcome frame.ClientCtrl

	callbacks fifo[func()]
	notifying bool

	filters   map[string]*interest // by the filter's key
	routes    core.Trie[*interest]
	matches   []*interest
	arrivals  uint64
	discarded uint64

	requests      map[string]*request // by reply topic
	requestPrefix string
	requestCount  uint64

	publisher publisher
	// directFault is what Flush has to report about direct messages.
	directFault error
	consumers   []*Consumer
	sessions    []*Session
}

// Dial logs in at the first of the URLs that works, trying each once. A URL is
//
//	scheme://[username[:password]@]host[:port][/vpn]
//
// and these are the schemes, with their default ports:
//
//	smf      55555  TCP
//	smfz     55003  compressed TCP
//	smfs     55443  TLS
//	smf+ws   8008   WebSocket
//	smf+wss  1443   WebSocket over TLS
func Dial(ctx context.Context, opts Options, urls ...string) (*Client, error) {
	if err := opts.complete(); err != nil {
		return nil, err
	} else if len(urls) == 0 {
		return nil, invalid("there is no URL to dial")
	}
	c := &Client{
		opts: opts, stopped: make(chan struct{}), state: Connected,
		filters: map[string]*interest{}, requests: map[string]*request{}, requestPrefix: rand.Text()[:10],
	}
	c.publisher.client = c
	for i, url := range urls {
		h, err := parseHost(url, &opts)
		if err != nil {
			return nil, invalid("URL %d %v", i+1, err)
		}
		c.hosts = append(c.hosts, h)
	}
	cn, _, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	c.conn, c.welcome = cn, cn.welcome
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	go c.run(cn)
	return c, nil
}

// Name returns the client's name at the broker. See [Options].
func (c *Client) Name() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.ClientName
}

// Inbox returns a topic that only this client has, along with all below it. Replies
// to [Client.Request] come there; subscribe to it to receive anything else.
func (c *Client) Inbox() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.welcome.P2PTopic
}

// Discarded counts the direct messages that arrived for nobody, such as late replies.
func (c *Client) Discarded() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.discarded
}

// Done is closed when the client is, by Close or by giving up on reconnecting.
func (c *Client) Done() <-chan struct{} { return c.lifetime.Done() }

// Err returns nil until Done is closed, and then an error that wraps [ErrClosed].
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close waits for the outcome of every guaranteed message, reconnecting if it must.
// It then sends what is buffered, acknowledgements too, rolls back open
// transactions, and closes everything. If ctx ends first, it closes at once. It
// returns what [Client.Flush] would, and nil when called again.
func (c *Client) Close(ctx context.Context) (err error) {
	c.mu.Lock()
	if !c.closing {
		c.closing = true
		c.changed.broadcast()
		if c.err == nil {
			err = c.drain(ctx)
		}
		c.terminate(nil)
		err = cmp.Or(err, c.takeDirectFault())
	}
	c.mu.Unlock()
	select {
	case <-c.stopped:
	case <-ctx.Done():
	}
	return err
}

func (c *Client) drain(ctx context.Context) error {
	if err := c.publisher.awaitOutcomes(ctx); err != nil {
		return because(ErrOutcomeUnknown, err)
	}
	cn := c.conn
	if cn == nil {
		return nil
	}
	var calls []*call
	for _, s := range slices.Clone(c.sessions) {
		calls = append(calls, s.end(ErrClosed))
	}
	for _, consumer := range slices.Clone(c.consumers) {
		calls = append(calls, consumer.end(ErrClosed))
	}
	calls = append(calls, c.publisher.close(), cn.ping(nil))
	// If the connection breaks now, directFault says whether that lost a message.
	return c.until(ctx, &c.changed, func() bool { return !slices.ContainsFunc(calls, (*call).pending) })
}
