package restdriver

import (
	"context"
	"errors"
	"net"
	"sync"

	"golang.org/x/net/netutil"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
)

// maxConnections bounds a webhook's buffers. Any more wait to be accepted.
const maxConnections = 256

var accepted = []byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

// webhook is a server with a goroutine for each of the broker's connections.
type webhook struct {
	ctx      context.Context
	stop     context.CancelCauseFunc
	listener net.Listener
	serving  sync.WaitGroup
	arrivals chan arrival
	// taken is the batch that Receive returned last.
	taken    []arrival
	payloads [][]byte
}

// arrival is a payload in its connection's buffer, which is not read into until verified says so.
type arrival struct {
	payload  []byte
	verified chan<- struct{}
}

// Subscribe implements bench.Driver. The broker must have been told where to post.
func (d Driver) Subscribe(ctx context.Context, w bench.Workload, _ int) (bench.Subscriber, error) {
	if w.Subscribers > 1 {
		return nil, errors.New("a webhook is one subscriber, however many connections the broker opens")
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", d.Address)
	if err != nil {
		return nil, err
	}
	h := &webhook{listener: netutil.LimitListener(listener, maxConnections), arrivals: make(chan arrival, maxConnections)}
	h.ctx, h.stop = context.WithCancelCause(ctx)
	h.serving.Go(func() {
		for {
			socket, err := h.listener.Accept()
			if err != nil {
				h.stop(err)
				return
			}
			h.serving.Go(func() { h.serve(link.Adopt(h.ctx, socket, w, framing)) })
		}
	})
	return h, nil
}

func (h *webhook) serve(c *link.Conn) {
	defer func() { _ = c.Leave(nil) }()
	verified := make(chan struct{}, 1)
	for {
		request, err := c.Next(true)
		if err != nil {
			// The broker may drop a connection, and must then post again what it had no answer for.
			if _, broken := errors.AsType[net.Error](err); !broken && !errors.Is(err, link.ErrHungUp) {
				h.stop(err)
			}
			return
		}
		h.arrivals <- arrival{bodyOf(request), verified}
		err = c.Send(accepted)
		select {
		case <-verified:
		case <-h.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (h *webhook) Receive() ([][]byte, error) {
	select {
	case first := <-h.arrivals:
		h.taken = append(h.taken[:0], first)
	case <-h.ctx.Done():
		return nil, context.Cause(h.ctx)
	}
	for range len(h.arrivals) {
		h.taken = append(h.taken, <-h.arrivals)
	}
	h.payloads = h.payloads[:0]
	for _, a := range h.taken {
		h.payloads = append(h.payloads, a.payload)
	}
	return h.payloads, nil
}

func (h *webhook) Acknowledge() error {
	for _, a := range h.taken {
		a.verified <- struct{}{}
	}
	return nil
}

func (h *webhook) Close() error {
	h.stop(nil)
	err := h.listener.Close()
	h.serving.Wait()
	return err
}
