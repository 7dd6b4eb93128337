package smf

import (
	"errors"

	"sluice/core"
	"sluice/protocols/smf/frame"
)

func (c *conn) subscribe(request *frame.SMP) error {
	err := c.changeSubscription(request)
	if request.Flags&frame.SMPResponseRequired == 0 && !errors.Is(err, core.SpoolUnavailable) {
		return nil
	}
	return c.refuse(err, subscribing)
}

func (c *conn) changeSubscription(request *frame.SMP) error {
	switch {
	case request.Flags&frame.SMPFilter != 0:
		return notImplemented("XML content filters")
	case request.Type == frame.SubscribeQueue:
		c.flush()
		return c.client.AddSubscription(request.Name, request.Subscription)
	case request.Type == frame.UnsubscribeQueue:
		c.flush()
		return c.client.RemoveSubscription(request.Name, request.Subscription)
	case request.Type > frame.Unsubscribe:
		return notImplemented("changing another client's subscriptions")
	}
	filter, err := core.ParseFilter(core.SMF, request.Subscription)
	if err != nil {
		return err
	} else if request.Type == frame.Unsubscribe {
		return c.subscriber.Remove(filter)
	}
	c.writerDue = true // a group's queue may have a backlog
	return c.subscriber.Add(filter, request.Flags&frame.SMPDeliverAlways != 0)
}
