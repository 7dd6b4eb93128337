package client

import (
	"cmp"
	"errors"
	"fmt"

	"sluice/protocols/smf/frame"
)

// attach asks for a binding, unless the consumer has one or cannot yet.
func (k *Consumer) attach() {
	if k.binding != nil || k.asking || k.err != nil || k.session != nil && !k.session.open {
		return
	}
	request, window := k.bind, k.wantedWindow()
	request.SessionID = k.session.joinID()
	if request.Window = frame.Some(uint8(window)); window > maxWindow {
		request.Window, request.TransportWindow = frame.Optional[uint8]{}, frame.Some(window)
	}
	k.asking = true
	k.client.conn.ask(&request, func(response *frame.AssuredCtrl, err error) {
		k.asking = false
		switch {
		case err == nil:
			k.bound(response, window)
		case k.restoring && passing(err):
			k.attachLater()
		default:
			k.end(err)
		}
	})
}

func (k *Consumer) attachLater() {
	k.asking = true
	k.client.retry(func() {
		k.asking = false
		k.attach()
	})
}

func (k *Consumer) bound(response *frame.AssuredCtrl, window uint32) {
	cn := k.client.conn
	b := &binding{consumer: k, conn: cn, id: response.FlowID.Value, window: window}
	k.binding, cn.bindings[b.id] = b, b
	if k.err != nil { // it was closed in the meantime
		k.end(k.err)
		return
	}
	k.backlog = int(response.MessagesSpooled.Value)
	k.bind.QueueName = cmp.Or(response.QueueName, k.bind.QueueName)
	k.bind.TopicEndpointName = cmp.Or(response.TopicEndpointName, k.bind.TopicEndpointName)
	k.setActive(response.ActiveFlow.Or(true))
	b.owe() // it may have been paused or resumed since it asked
	// A temporary queue that had gone has been made anew.
	for _, filter := range k.filters {
		cn.askQueue(frame.SubscribeQueue, k.bind.QueueName, filter, func(_ *frame.AssuredCtrl, err error) {
			if err != nil && !errors.Is(err, ErrExists) && responseOf(err) != frame.ServiceUnavailable {
				k.end(fmt.Errorf("subscribe to %q: %w", filter, err))
			}
		})
	}
}

func (k *Consumer) wantedWindow() uint32 {
	if k.paused || k.held {
		return 0
	}
	return k.window
}

func (k *Consumer) setActive(active bool) {
	if active != k.active && k.onActive != nil {
		k.client.notify(func() { k.onActive(active) })
	}
	k.active = active
}

// detach drops the binding with what waits in it, all of which the broker takes back.
func (k *Consumer) detach(cause error) {
	if b := k.binding; b != nil {
		if k.session != nil && b.taken > b.ended {
			k.session.doom(cause)
		}
		delete(b.conn.bindings, b.id)
		b.waiting = fifo[arrival]{}
	}
	k.binding, k.asking, k.held, k.restoring = nil, false, false, true
	k.setActive(false)
}

func (k *Consumer) unboundByBroker(cause error) {
	cause = cmp.Or(cause, ErrEndpointShutdown)
	if k.detach(cause); passing(cause) {
		k.attachLater()
	} else {
		k.end(cause)
	}
}

// end returns the request to unbind, if one was needed.
func (k *Consumer) end(cause error) (unbind *call) {
	c := k.client
	if b := k.binding; b != nil {
		unbind = b.conn.ask(&frame.AssuredCtrl{Type: frame.Unbind, FlowID: frame.Some(b.id)}, nil)
	}
	k.detach(cause)
	k.err, c.consumers = cmp.Or(k.err, cause), without(c.consumers, k)
	k.arrived.broadcast()
	c.changed.broadcast()
	return unbind
}
