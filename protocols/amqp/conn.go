package amqp

import (
	"errors"
	"sync"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/protocols/internal/wire"
	"sluice/router"
)

// conn is one client's connection. Three goroutines work on it:
//
//   - The reader handles the client's frames, and owns whatever is not said to
//     be another's. It holds turn except while it waits for input, when a
//     connection that steals a link may take its place.
//   - The producer takes messages from the router and frames them. The reader
//     touches its state only within wire.WithoutProducer.
//   - The router's confirms publishes, and touches only confirms.
//
// mu guards the flow state that the first two share. A frame that reports or
// changes that state is added to the output under mu, so the wire has them in
// the same order. Nobody calls the router under mu, or under confirms.mu.
type conn struct {
	server *Server
	vpn    string
	wire   *wire.Conn
	client *router.Client

	turn    sync.Mutex
	decoder frame.Decoder
	stage   stage
	// containerID, channelMax and frameBytes come from the client's open. The
	// last is the size of the largest frame to send.
	containerID string
	channelMax  uint16
	frameBytes  int
	// sole says that the client has its container id to itself.
	sole      bool
	container *container
	qpidJMS   bool
	// left is closed once the connection holds nothing of the broker's.
	left      chan struct{}
	heartbeat heartbeat
	// writerDue says that the frames read so far have left work for the writer.
	writerDue bool

	sessions map[uint16]*session // by the client's channel
	channels numbers
	links    int
	// nodes has the temporary queues of the links with a dynamic terminus.
	nodes map[string]bool
	// transactions are the open ones by id, and declared counts all so far.
	transactions map[string]*transaction
	declared     uint64

	// message is reused for every publish.
	message      core.Message
	partialBytes int
	confirms     confirms
	settlements  settlements
	producer     producer

	mu sync.Mutex
	// unsettled is the sum of the sessions' unsettled deliveries.
	unsettled int
}

func newConn(server *Server, vpn string, w *wire.Conn) *conn {
	c := &conn{
		server: server, vpn: vpn, wire: w, left: make(chan struct{}),
		sessions: map[uint16]*session{}, nodes: map[string]bool{}, transactions: map[string]*transaction{},
	}
	c.confirms.wire = w
	return c
}

// Wake implements router.Peer.
func (c *conn) Wake() {
	c.confirms.flush()
	c.wire.Wake()
}

// Disconnect implements router.Peer.
func (c *conn) Disconnect(reason error) { c.wire.Interrupt(reason) }

// errClosed ends the conversation at the client's request.
var errClosed = errors.New("the client closed the connection")

func (c *conn) serve() {
	err := core.InternalError.Err() // what a panic leaves
	c.turn.Lock()
	defer func() { c.end(err) }()
	err = c.converse()
}

func (c *conn) converse() error {
	if err := c.login(); err != nil {
		return err
	}
	c.wire.SetProducer(c.produce)
	for {
		channel, body, err := c.read(frame.AMQP, maxFrameBytes)
		if err == nil {
			err = c.handle(channel, body)
		}
		if err != nil {
			return err
		}
	}
}

// peek returns the next n bytes of input.
func (c *conn) peek(n int) ([]byte, error) {
	if len(c.wire.Buffered()) < n {
		if err := c.flush(); err != nil {
			return nil, err
		}
		if err := c.fill(n); err != nil {
			return nil, err
		}
	}
	return c.wire.Buffered()[:n], nil
}

func (c *conn) fill(n int) error {
	c.turn.Unlock()
	defer c.turn.Lock()
	return c.wire.Fill(n)
}

// read returns the next frame that is not empty. It is valid until the next call.
func (c *conn) read(layer frame.Type, limit int) (channel uint16, body frame.Body, err error) {
	for body == nil && err == nil {
		var (
			b []byte
			h frame.Header
		)
		if b, err = c.peek(frame.HeaderBytes); err != nil {
			return 0, nil, err
		}
		if h, err = frame.ParseHeader(b, limit); err != nil {
			return 0, nil, err
		}
		if h.Type != layer {
			return 0, nil, frame.Errorf(frame.FramingError, "a frame of type %d where type %d should be", h.Type, layer)
		}
		if b, err = c.peek(h.Size); err != nil {
			return 0, nil, err
		}
		c.wire.Discard(h.Size)
		channel = h.Channel
		body, err = c.decoder.Decode(h, b)
	}
	return channel, body, err
}

// flush passes on the work of a whole batch of frames at once.
func (c *conn) flush() (err error) {
	if c.client != nil {
		c.client.Flush()
	}
	if len(c.settlements.owed) > 0 {
		err = c.syncSettlements()
	}
	if c.writerDue {
		c.writerDue = false
		c.Wake()
	}
	return err
}

// conclude waits for the disk until all that the client has published or
// settled is durable, and answers it. It comes before any frame that ends a
// link or session, since dispositions could not follow that.
func (c *conn) conclude() error {
	c.client.Flush()
	c.confirms.wait()
	return c.syncSettlements()
}

// reply adds a frame from the reader.
func (c *conn) reply(channel uint16, body frame.Body) {
	c.wire.Reply(func(b []byte) []byte { return body.Append(b, channel) })
	c.writerDue = true
}

func (c *conn) replyBytes(encoded []byte) {
	c.wire.Reply(func(b []byte) []byte { return append(b, encoded...) })
	c.writerDue = true
}

func (c *conn) handle(channel uint16, body frame.Body) error {
	if channel >= maxSessions { // §2.7.1
		return frame.Errorf(frame.FramingError, "channel %d is over the channel-max of %d", channel, maxSessions-1)
	}
	switch body := body.(type) {
	case *frame.Open:
		return frame.Errorf(frame.IllegalState, "the connection is open already")
	case *frame.Close:
		if c.leavesOnlyPrefetched(body.Error) {
			c.stopSessions(true)
		}
		return errClosed
	case *frame.Begin:
		return c.begin(channel, body)
	}
	s := c.sessions[channel]
	if s == nil {
		return frame.Errorf(frame.IllegalState, "channel %d has no session", channel)
	}
	return s.handle(body)
}
