// Package amqpdriver connects the benchmark to any broker over AMQP 1.0, with one
// session and one link on each connection. QoS 0 is pre-settled, and QoS 1 durable and unsettled.
package amqpdriver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/amqp/frame"
)

// sessionWindow leaves flow control to the link's credit.
const sessionWindow = math.MaxInt32

// Driver is a bench.Driver. A queue's name is used as an address, just as it is.
type Driver struct{ link.Options }

type conn struct {
	*link.Conn
	decoder frame.Decoder
	// header is that of the frame that was measured last, unless a protocol header is due.
	header            frame.Header
	protocolHeaderDue bool

	// What the broker said in its open, begin and attach.
	maxFrameBytes int
	begin         frame.Begin
	firstDelivery uint32

	stopHeartbeats context.CancelFunc
}

func settleMode(w bench.Workload) frame.SenderSettleMode {
	if w.QoS == 0 {
		return frame.Settled
	}
	return frame.Unsettled
}

// dial returns once the link is attached.
func (c *conn) dial(ctx context.Context, o link.Options, w bench.Workload, attach frame.Attach) error {
	return link.Dial(ctx, o, w, c.measure, func(socket *link.Conn) error {
		c.Conn = socket
		if err := c.authenticate(o); err != nil {
			return err
		}
		if err := c.exchangeHeaders(frame.AMQPHeader); err != nil {
			return err
		}
		attach.Name = "bench-" + rand.Text()
		open, err := ask[*frame.Open](c, &frame.Open{ContainerID: attach.Name, MaxFrameSize: link.ReadBytes})
		if err != nil {
			return err
		}
		c.maxFrameBytes = int(min(max(open.MaxFrameSize, frame.MinMaxFrameSize), math.MaxInt32))
		idle := time.Duration(open.IdleTimeoutMillis) * time.Millisecond
		begin, err := ask[*frame.Begin](c, &frame.Begin{IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow})
		if err != nil {
			return err
		}
		c.begin = *begin
		answer, err := ask[*frame.Attach](c, &attach)
		if err != nil {
			return err
		}
		if attach.Role == frame.Sender && answer.Target == nil || attach.Role == frame.Receiver && answer.Source == nil {
			_, err := ask[*frame.Detach](c, nil) // It has the reason (AMQP 1.0 §2.6.3).
			return err
		}
		c.firstDelivery = answer.InitialDeliveryCount
		ctx, c.stopHeartbeats = context.WithCancel(ctx)
		if idle > 0 {
			go c.sendHeartbeats(ctx, idle/2)
		}
		return nil
	})
}

func (c *conn) authenticate(o link.Options) error {
	if err := c.exchangeHeaders(frame.SASLHeader); err != nil {
		return err
	}
	if _, err := ask[*frame.SASLMechanisms](c, nil); err != nil {
		return err
	}
	choice := frame.SASLInit{Mechanism: "ANONYMOUS", InitialResponse: []byte{}}
	if o.Username != "" {
		choice = frame.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00" + o.Username + "\x00" + o.Password)}
	}
	outcome, err := ask[*frame.SASLOutcome](c, &choice)
	if err == nil && outcome.Code != frame.SASLOK {
		return fmt.Errorf("the broker refused the login, with SASL code %d", outcome.Code)
	}
	return err
}

func (c *conn) exchangeHeaders(header string) error {
	if err := c.Send([]byte(header)); err != nil {
		return err
	}
	c.protocolHeaderDue = true
	answer, err := c.Next(true)
	c.protocolHeaderDue = false
	if err == nil && string(answer) != header {
		return fmt.Errorf("the broker does not speak AMQP 1.0 with SASL: it sent %q", answer)
	}
	return err
}

func (c *conn) sendHeartbeats(ctx context.Context, interval time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			_ = c.Send(frame.AppendEmpty(nil)) // The reader sees a broken connection.
		}
	}
}

// ask sends a request, if it is not nil, and skips to the next frame of type T.
func ask[T frame.Body](c *conn, request frame.Body) (answer T, err error) {
	if request != nil {
		c.Out = request.Append(c.Out, 0)
	}
	for err = c.Flush(); err == nil; {
		var body frame.Body
		body, err = c.next(true)
		if answer, ok := body.(T); ok {
			return answer, nil
		}
	}
	return answer, err
}

func (c *conn) measure(b []byte) (_ int, err error) {
	if c.protocolHeaderDue || len(b) < frame.HeaderBytes {
		return frame.HeaderBytes, nil
	}
	c.header, err = frame.ParseHeader(b, link.ReadBytes)
	return c.header.Size, err
}

// next is Next for a frame's body, and passes over heartbeats. The end of the link,
// session or connection is an error.
func (c *conn) next(wait bool) (frame.Body, error) {
	for {
		whole, err := c.Next(wait)
		if whole == nil {
			return nil, err
		}
		body, err := c.decoder.Decode(c.header, whole)
		if err != nil {
			return nil, err
		}
		switch body := body.(type) {
		case nil:
			continue
		case *frame.Detach:
			return nil, because("the broker detached the link", body.Error)
		case *frame.End:
			return nil, because("the broker ended the session", body.Error)
		case *frame.Close:
			return nil, because("the broker closed the connection", body.Error)
		}
		return body, nil
	}
}

func because(what string, reason *frame.Error) error {
	if reason == nil {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %w", what, reason)
}

// Close waits for the broker's answer, by which time it has stored the outcomes.
func (c *conn) Close() error {
	c.stopHeartbeats()
	return c.Leave(func() { _, _ = ask[*frame.Close](c, new(frame.Close)) })
}
