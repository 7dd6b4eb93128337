package driver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"

	"github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/translate"
)

// amqp10 is AMQP 1.0. It sends over the anonymous relay.
type amqp10 struct{}

type amqpConn struct {
	conn    *amqp.Conn
	session *amqp.Session
	sender  *amqp.Sender
	// spare is an idle link, there once a direct message has been sent. See awaitObjection.
	spare *amqp.Sender

	receiver *amqp.Receiver
	source   Source
	// granted is all the credit given so far, and received what has used it.
	granted, received int
	// held was received and is not yet acknowledged.
	held *amqp.Message
}

func (amqp10) dial(ctx context.Context, b *Broker) (Conn, error) {
	socket, err := b.dialSocket(ctx)
	if err != nil {
		return nil, err
	}
	return openAMQP(ctx, b, socket)
}

func openAMQP(ctx context.Context, b *Broker, socket net.Conn) (_ Conn, err error) {
	options := &amqp.ConnOptions{HostName: b.urls[0].Hostname(), SASLType: amqp.SASLTypeAnonymous()}
	if b.username != "" || b.password != "" {
		options.SASLType = amqp.SASLTypePlain(b.username, b.password)
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	c := new(amqpConn)
	if c.conn, err = amqp.NewConn(ctx, dataFirst{socket}, options); err == nil {
		c.session, err = c.conn.NewSession(ctx, nil)
	}
	if err != nil {
		_ = socket.Close()
		// The library has only text for the outcome of SASL.
		if strings.Contains(err.Error(), "auth failed with code 0x4") { // sys-temp, AMQP 1.0 §5.3.3.6
			return nil, Unreachable.Errorf("the broker takes no login for now: %w", err)
		} else if strings.Contains(err.Error(), "auth failed") {
			return nil, Refused.Errorf("the login was refused: %w", err)
		}
		return nil, amqpFailure(ctx, err)
	}
	return c, nil
}

// dataFirst leaves an error to the next read. TLS 1.2 returns a refusal together with
// the end of the connection, and go-amqp drops what comes with an error.
type dataFirst struct{ net.Conn }

func (d dataFirst) Read(p []byte) (int, error) {
	n, err := d.Conn.Read(p)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func amqpFailure(ctx context.Context, err error) error {
	remote, ok := errors.AsType[*amqp.Error](err)
	// go-amqp reports a wait for credit that ctx has ended as if it were the broker's refusal.
	if !ok || remote == nil || remote.Condition == amqp.ErrCondTransferLimitExceeded && hasEnded(ctx) {
		return lost(ctx, err)
	}
	kind := Refused
	if remote.Condition == amqp.ErrCondConnectionForced {
		kind = Unreachable
	}
	return kind.Errorf("%s (%s)", remote.Description, remote.Condition)
}

func (c *amqpConn) Publish(ctx context.Context, m *Message) (_ Confirm, err error) {
	if c.sender == nil {
		if c.sender, err = c.session.NewSender(ctx, "", nil); err != nil {
			return nil, amqpFailure(ctx, err)
		}
	}
	if m.Mode == core.Direct {
		if c.spare == nil {
			if c.spare, err = c.session.NewSender(ctx, "", nil); err != nil {
				return nil, amqpFailure(ctx, err)
			}
		}
		return confirmed, amqpFailure(ctx, c.sender.Send(ctx, toAMQP(m), &amqp.SendOptions{Settled: true}))
	}
	receipt, err := c.sender.SendWithReceipt(ctx, toAMQP(m), nil)
	return func(ctx context.Context) error {
		outcome, err := receipt.Wait(ctx)
		if rejected, ok := outcome.(*amqp.StateRejected); ok && rejected.Error != nil {
			err = rejected.Error
		} else if _, ok := outcome.(*amqp.StateAccepted); !ok && err == nil {
			return Refused.Errorf("the outcome is %v", outcome)
		}
		return amqpFailure(ctx, err)
	}, amqpFailure(ctx, err)
}

func (c *amqpConn) Subscribe(ctx context.Context, source Source) (Subscription, error) {
	options := new(amqp.ReceiverOptions)
	if source.Selector != "" {
		options.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(source.Selector)}
	}
	if source.Browse {
		options.SourceDistributionMode = amqp.SourceDistributionModeCopy
	}
	if source.Browse || source.From.Kind == core.ToTopic && !source.Guaranteed {
		options.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
	}
	return c, c.attach(ctx, translate.FormatAddress(source.From), source, options)
}

func (c *amqpConn) attach(ctx context.Context, address string, source Source, options *amqp.ReceiverOptions) (err error) {
	c.source, options.Credit = source, -1 // The credit is ours to give.
	if c.receiver, err = c.session.NewReceiver(ctx, address, options); err == nil {
		err = c.grant()
	}
	return amqpFailure(ctx, err)
}

// grant fills the window once half of it is used, but never past the limit.
func (c *amqpConn) grant() error {
	wanted := c.received + c.source.window()
	if c.source.Limit > 0 {
		wanted = min(wanted, c.source.Limit)
	}
	if wanted == c.granted || c.granted-c.received > prefetch/2 {
		return nil
	}
	credit := wanted - c.granted
	c.granted = wanted
	return c.receiver.IssueCredit(uint32(credit))
}

func (c *amqpConn) Receive(ctx context.Context) (_ *Message, err error) {
	if err = c.grant(); err == nil {
		c.held, err = c.receiver.Receive(ctx, nil)
	}
	if err != nil {
		return nil, amqpFailure(ctx, err)
	}
	c.received++
	return fromAMQP(c.held, c.source.From)
}

func (c *amqpConn) Acknowledge(ctx context.Context) error {
	message := c.held
	c.held = nil
	return amqpFailure(ctx, c.receiver.AcceptMessage(ctx, message))
}

func (c *amqpConn) Request(ctx context.Context, m *Message) (*Message, error) {
	if err := c.attach(ctx, "", Source{Limit: 1}, &amqp.ReceiverOptions{DynamicAddress: true}); err != nil {
		return nil, err
	}
	request := *m
	request.ReplyTo = translate.ParseAddress(c.receiver.Address(), translate.UnspecifiedNode, translate.UnspecifiedNode)
	c.source.From = request.ReplyTo
	return exchange(ctx, c, c, &request)
}

// Close closes the links first, since the answer to that follows all that was sent on them.
func (c *amqpConn) Close(ctx context.Context) error {
	var receiving, sending error
	if c.receiver != nil {
		receiving = cmp.Or(c.giveBack(ctx), c.receiver.Close(ctx))
	}
	if c.sender != nil {
		sending = cmp.Or(c.awaitObjection(ctx), c.sender.Close(ctx))
	}
	return amqpFailure(ctx, cmp.Or(receiving, sending, c.hangUp()))
}

// hangUp fails only with the broker's own objection. The library does not wait for the answer
// to its close, so a proxy that hangs up at the end of TLS would pass for a lost connection.
func (c *amqpConn) hangUp() error {
	if closed, ok := errors.AsType[*amqp.ConnError](c.conn.Close()); ok && closed.RemoteErr != nil {
		return closed.RemoteErr
	}
	return nil
}

// awaitObjection talks on another link, so that a detach which refuses a direct
// message arrives first. The library ignores the error of one that crosses its own.
// That link cannot be attached now, as the library may reuse a handle before it has detached it.
func (c *amqpConn) awaitObjection(ctx context.Context) error {
	if c.spare == nil {
		return nil
	}
	return c.spare.Close(ctx)
}

// giveBack releases what was not acknowledged. Left unsettled, each message would
// count as a failed delivery.
func (c *amqpConn) giveBack(ctx context.Context) (err error) {
	if c.granted > c.received {
		err = c.receiver.DrainCredit(ctx, nil)
	}
	message := c.held
	if message == nil {
		message = c.receiver.Prefetched()
	}
	for ; message != nil && err == nil; message = c.receiver.Prefetched() {
		err = c.receiver.ReleaseMessage(ctx, message)
	}
	return err
}
