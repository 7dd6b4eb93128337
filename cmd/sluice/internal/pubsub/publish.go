package pubsub

import (
	"cmp"
	"context"
	"fmt"

	"sluice/cmd/sluice/internal/driver"
)

// Bounds on the messages that are sent and not yet confirmed. One message may
// be larger.
const (
	windowMessages = 255
	windowBytes    = 16 << 20
)

type input struct {
	payload []byte
	err     error
}

// answer is the outcome of one publish.
type answer struct {
	confirm driver.Confirm
	bytes   int
	err     error
}

// publication is one run of Publish. Only its own goroutine uses it.
type publication struct {
	sent, answered, confirmed int
	pendingBytes              int
	// err is the first failure, which stops the sending.
	err error
}

// Publish sends a message for each payload, in order, and returns once the
// broker has answered them all. After a failure or an interrupt it sends no
// more, but still waits for the answers, so that its error can count them.
func (s *Session) Publish(ctx context.Context, template *Template, payloads Payloads) error {
	return s.connected(ctx, func(conn driver.Conn) error {
		// An interrupt does not cut a message short.
		work, stop := context.WithCancelCause(context.WithoutCancel(ctx))
		defer stop(nil)
		inputs := readAhead(work, payloads)
		pending, answers := make(chan answer, windowMessages), make(chan answer, windowMessages)
		defer close(pending)
		go s.collect(work, stop, pending, answers)

		var p publication
		for interrupt := ctx.Done(); inputs != nil && p.err == nil || p.answered < p.sent; {
			next := inputs
			if p.err != nil || p.sent-p.answered == windowMessages || p.pendingBytes > windowBytes {
				next = nil
			}
			select {
			case <-interrupt:
				p.err, interrupt = cmp.Or(p.err, context.Cause(ctx)), nil
			case a := <-answers:
				p.note(a)
			case in, more := <-next:
				if p.err = in.err; !more || in.err != nil {
					inputs = nil
					continue
				}
				a := answer{bytes: len(in.payload)}
				a.err = s.step(work, func(ctx context.Context) (err error) {
					a.confirm, err = conn.Publish(ctx, template.With(in.payload))
					return err
				})
				if a.err != nil {
					inputs = nil // It is reported in its turn, after those before it.
				}
				p.sent, p.pendingBytes = p.sent+1, p.pendingBytes+a.bytes
				pending <- a
			}
		}
		return p.result()
	})
}

// readAhead reads on a goroutine of its own, since a read cannot be interrupted.
func readAhead(ctx context.Context, payloads Payloads) <-chan input {
	inputs := make(chan input)
	go func() {
		defer close(inputs)
		for payload, err := range payloads {
			select {
			case inputs <- input{payload, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return inputs
}

// collect waits for each confirmation in turn. Once one has timed out, the rest
// are not waited for.
func (s *Session) collect(ctx context.Context, giveUp context.CancelCauseFunc, pending <-chan answer, answers chan<- answer) {
	for a := range pending {
		if a.err == nil {
			a.err = s.step(ctx, a.confirm)
		}
		if failedAs(a.err, driver.TimedOut) {
			giveUp(a.err)
		}
		answers <- a
	}
}

func (p *publication) note(a answer) {
	p.answered, p.pendingBytes = p.answered+1, p.pendingBytes-a.bytes
	if a.err == nil {
		p.confirmed++
	} else if p.confirmed == p.answered-1 { // The first one explains more than an interrupt or bad input behind it.
		p.err = fmt.Errorf("message %d: %w", p.answered, a.err)
	}
}

func (p *publication) result() error {
	if p.err == nil || p.confirmed == 0 {
		return p.err
	}
	return fmt.Errorf("%w (%d sent, %d of them published)", p.err, p.sent, p.confirmed)
}
