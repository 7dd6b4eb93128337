package client

import (
	"bufio"
	"context"
	"errors"
	"net"
	"runtime"
	"sync"
	"time"

	"sluice/protocols/smf/frame"
)

const (
	inputBytes = 64 << 10
	// outputBytes is how much may wait for the writer before publishers do too.
	// Control frames never wait: each answers a call or a delivery.
	outputBytes = 256 << 10
	// smallBatchBytes is below what a write to the socket is worth.
	smallBatchBytes = 4 << 10
	silentIntervals = 3
)

var errSilent = errors.New("the broker does not answer keep-alives")

// A conn is one logged-in connection. It has three goroutines: a reader, a
// writer, and one for keep-alives, which must not wait for either.
type conn struct {
	client  *Client
	socket  socket
	stream  stream
	welcome frame.ClientCtrl
	// due wakes the writer.
	due chan struct{}

	// Of the reader. topic is the latest, which saves making a string of the next.
	input   *bufio.Reader
	frame   frame.Frame
	control frame.AssuredCtrl
	topic   string

	// Client.mu guards the rest.
	output []byte
	// woken says that the writer will look at output and owing again, and bulk
	// that it is busy with so much that keep-alives are held up.
	woken, bulk bool
	// owing has the flows with acknowledgements to send.
	owing []*binding

	lastTag    uint32
	calls      map[uint32]*call
	pings      fifo[*call]
	publishers map[uint32]*publisher
	bindings   map[uint32]*binding
	// directSent counts direct messages, and directSeen those known to have arrived.
	directSent, directSeen uint64
}

func newConn(c *Client, tcp net.Conn) *conn {
	return &conn{
		client: c, socket: socket{Conn: tcp}, due: make(chan struct{}, 1),
		calls: map[uint32]*call{}, publishers: map[uint32]*publisher{}, bindings: map[uint32]*binding{},
	}
}

// serve returns why the connection ended, once its goroutines have.
func (cn *conn) serve(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	var all sync.WaitGroup
	all.Go(func() { fail(cn.read()) })
	all.Go(func() { cn.write(ctx) })
	fail(cn.keepAlive(ctx))
	cn.socket.Close()
	all.Wait()
	cn.release()
	return context.Cause(ctx)
}

// release closes the socket first, so that no layer above it waits for the peer.
func (cn *conn) release() {
	cn.socket.Close()
	if cn.stream.release != nil {
		_ = cn.stream.release() // it can only report the closed socket
	}
}

func (cn *conn) keepAlive(ctx context.Context) error {
	c := cn.client
	ticker := time.NewTicker(c.opts.KeepAlive)
	defer ticker.Stop()
	var reads, writes uint64
	for silent := 0; silent < silentIntervals; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		c.mu.Lock()
		cn.ping(nil)
		bulk := cn.bulk
		c.mu.Unlock()
		r, w := cn.socket.reads.Load(), cn.socket.writes.Load()
		if silent++; r != reads || bulk && w != writes {
			silent = 0
		}
		reads, writes = r, w
	}
	return errSilent
}

// wake follows every addition to the output.
func (cn *conn) wake() {
	if !cn.woken {
		cn.woken = true
		cn.due <- struct{}{}
	}
}

func (cn *conn) hasRoom() bool { return len(cn.output) < outputBytes }

// write sends whatever gathered during its last write. After a failure it leaves
// it to the reader to end the connection, as the broker's last acknowledgements
// and its reason for closing may still be unread.
func (cn *conn) write(ctx context.Context) {
	c := cn.client
	var batch []byte
	for {
		select {
		case <-cn.due:
		case <-ctx.Done():
			return
		}
		if len(batch) < smallBatchBytes {
			runtime.Gosched() // whoever woke the writer may have more
		}
		if cap(batch) > 4*outputBytes {
			batch = nil
		}
		c.mu.Lock()
		cn.appendAcks()
		if !cn.hasRoom() {
			c.changed.broadcast()
		}
		batch, cn.output, cn.woken, cn.bulk = cn.output, batch[:0], false, !cn.hasRoom()
		c.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := cn.stream.Write(batch); err != nil {
			return
		}
	}
}
