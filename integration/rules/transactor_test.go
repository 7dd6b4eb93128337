package rules_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"sluice/core/config"
	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate/amqptype"
)

// transactor is a connection that is always within a transaction, and consumes
// from one queue. Each call returns once the broker has acted on it.
type transactor struct {
	// consume accepts the next delivery as of the commit.
	consume func() delivery
	// post leaves a refusal for the commit to report.
	post     func(message)
	commit   func() error
	rollBack func()
	cut      func()
}

type transactors map[*consumerDriver]func(*broker, endpoint) transactor

var (
	anyTransactor      = transactors{toAPI: transactAPI, toSMF: transactSMF, toAMQP: transactAMQP}
	delayingTransactor = transactors{toAPI: transactAPI, toAMQP: transactAMQP}
)

// runTransacted gives the scenario a fresh broker for each of those ways to have
// a transaction. The transactor's queue is "in".
func runTransacted(t *testing.T, ways transactors, scenario func(b *broker, in endpoint, open func() transactor)) {
	t.Parallel()
	for to, open := range ways {
		t.Run(to.name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t, fromAPI, to)
			b.set(profilePath, settings{config.ProfileTransactions.Name: true})
			in := b.queue("in", nil)
			scenario(b, in, func() transactor { return open(b, in) })
		})
	}
}

func transactAPI(b *broker, from endpoint) transactor {
	client := b.login("")
	cut := sync.OnceFunc(client.Close)
	b.onStop(cut)
	tx, err := client.Begin()
	b.check(err)
	source, err := client.BindQueue(from.name, router.BindOptions{Wake: func() {}})
	b.check(err)
	return transactor{
		consume: func() delivery {
			var taken []router.Delivery
			await(b, "the number of deliveries", func() int {
				if len(taken) == 0 {
					taken, err = source.Take(1, 1)
					b.check(err)
				}
				return len(taken)
			}, 1)
			tx.Settle(source, taken[0].Tag, router.Accepted)
			return (&apiFlow{router: b.router}).describe(&taken[0])
		},
		post:     func(m message) { _ = tx.Publish(encodeAPI(b, m)) },
		commit:   func() error { return apiRefusal(tx.Commit()) },
		rollBack: tx.Rollback,
		cut:      cut,
	}
}

// amqpController speaks in frames, since go-amqp has no transactions.
type amqpController struct {
	b              *broker
	socket         net.Conn
	in             *bufio.Reader
	sent, received uint32
	txnID          string
}

// The handles of an amqpController.
const (
	controlLink = iota
	postingLink
	consumingLink
)

func transactAMQP(b *broker, from endpoint) transactor {
	socket, err := net.Dial("tcp", b.address(config.AMQP))
	b.check(err)
	b.check(socket.SetDeadline(time.Now().Add(harness.Patience)))
	c, cut := &amqpController{b: b, socket: socket, in: bufio.NewReader(socket)}, func() { _ = socket.Close() }
	b.onStop(cut)
	_, err = io.WriteString(socket, frame.AMQPHeader)
	b.check(err)
	_, err = c.in.Discard(frame.HeaderBytes)
	b.check(err)
	c.send(&frame.Open{MaxFrameSize: math.MaxInt32})
	c.send(&frame.Begin{IncomingWindow: math.MaxInt32, HandleMax: consumingLink})
	c.send(&frame.Attach{Name: "control", Handle: controlLink, Target: &frame.Target{Coordinator: true}})
	c.send(&frame.Attach{Name: "post", Handle: postingLink})
	c.send(&frame.Attach{Handle: consumingLink, Role: frame.Receiver, Source: &frame.Source{Terminus: frame.Terminus{Address: from.name}}})
	c.declare()
	return transactor{
		consume: c.consume,
		post: func(m message) {
			sections, err := encodeAMQP(m).MarshalBinary()
			b.check(err)
			c.deliver(postingLink, sections, frame.State{Transactional: true, TxnID: c.txnID})
		},
		commit:   func() error { return c.discharge(false) },
		rollBack: func() { b.check(c.discharge(true)) },
		cut:      cut,
	}
}

func (c *amqpController) send(body frame.Body) {
	_, err := c.socket.Write(body.Append(nil, 0))
	c.b.check(err)
}

// nextFrame returns the next T, whatever comes before it.
func nextFrame[T frame.Body](c *amqpController) T {
	for {
		start, err := c.in.Peek(frame.HeaderBytes)
		c.b.check(err)
		header, err := frame.ParseHeader(start, math.MaxInt32)
		c.b.check(err)
		whole := make([]byte, header.Size)
		_, err = io.ReadFull(c.in, whole)
		c.b.check(err)
		body, err := new(frame.Decoder).Decode(header, whole)
		c.b.check(err)
		if wanted, ok := body.(T); ok {
			return wanted
		}
	}
}

func (c *amqpController) deliver(handle uint32, sections []byte, state frame.State) (outcome frame.State) {
	c.send(&frame.Transfer{Handle: handle, DeliveryID: frame.Some(c.sent), DeliveryTag: []byte{0}, State: state, Payload: sections})
	c.sent++
	return nextFrame[*frame.Disposition](c).State
}

func (c *amqpController) control(request uint64, fields []byte) frame.State {
	body := amqptype.AppendDescriptor(amqptype.AppendDescriptor(nil, amqptype.AMQPValue), request)
	return c.deliver(controlLink, amqptype.EndFields(append(body, fields...), len(body)), frame.State{})
}

func (c *amqpController) declare() { c.txnID = c.control(amqptype.Declare, nil).TxnID }

func (c *amqpController) discharge(fail bool) error {
	problem := c.control(amqptype.Discharge, amqptype.AppendBool(amqptype.AppendBinary(nil, c.txnID), fail)).Error
	if c.declare(); problem != nil {
		return fmt.Errorf("%w: %s", refusal(problem.Condition), problem.Description)
	}
	return nil
}

func (c *amqpController) consume() delivery {
	received := frame.Some(c.received)
	c.send(&frame.Flow{
		NextIncomingID: received, IncomingWindow: math.MaxInt32, NextOutgoingID: c.sent,
		Handle: frame.Some[uint32](consumingLink), DeliveryCount: received, LinkCredit: frame.Some[uint32](1),
	})
	var m amqp.Message
	c.b.check(m.UnmarshalBinary(nextFrame[*frame.Transfer](c).Payload))
	accepted := frame.State{Code: amqptype.Accepted, Transactional: true, TxnID: c.txnID}
	c.send(&frame.Disposition{Role: frame.Receiver, First: c.received, Last: c.received, State: accepted})
	nextFrame[*frame.Disposition](c)
	c.received++
	return describeAMQP(&m)
}
