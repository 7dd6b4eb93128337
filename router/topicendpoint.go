package router

import (
	"sluice/core"
	"sluice/core/config"
	"sluice/core/selector"
	"sluice/spool/state"
)

// BindTopicEndpoint starts consuming from a topic endpoint. The filter and the
// selector become its one subscription. If it had another, that needs
// modify-topic rights, and deletes its messages. No-local holds for the client's
// name, if it has one, until the next bind or a restart.
func (c *Client) BindTopicEndpoint(name string, filter core.Filter, opts BindOptions) (Source, error) {
	q, err := c.endpointToBind(config.TopicEndpoint, name)
	if err != nil {
		return nil, err
	}
	if filter.Syntax() != core.SMF || filter.Share() != "" {
		return nil, core.InvalidFilter.With("a topic endpoint's subscription is in SMF syntax, and not shared")
	}
	if err := c.mayListen(filter); err != nil {
		return nil, err
	}
	defer c.vpn.router.cluster.settle()
	q.binding.Lock()
	defer q.binding.Unlock()
	q.retopic.Lock()
	defer q.retopic.Unlock()
	current := q.topic()
	next := state.Topic{Filter: filter.String(), Selector: opts.Selector, Epoch: current.Epoch}
	right := config.Consume
	if next != current {
		right = config.ModifyTopic
		next.Epoch++
	}

	f := &flow{wake: opts.Wake, client: c, loan: loan{account: &c.outbound}, stats: flowStats{bound: c.newBound(&opts)}}
	q.mu.Lock()
	if next != current && len(q.flows) > 0 {
		err = q.stats.countBind(core.AlreadyBound.With("topic endpoint %q has consumers with another subscription", name))
	} else if _, err = q.admitConsumer(c, right, &opts); err == nil {
		q.attach(f) // it gets nothing before its first Take
	}
	q.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if next != current {
		if err := q.setTopic(next); err != nil {
			f.Close(Released)
			return nil, err
		}
	}
	c.vpn.routes.change(func() {
		if q.subscriber.notFromName = ""; opts.NoLocal {
			q.subscriber.notFromName = c.name
		}
	})
	return c.bound(f, &filter, opts.NoLocal), nil
}

func (q *queue) topic() (topic state.Topic) {
	q.view(func(ep *state.Endpoint) { topic = ep.Topic })
	return topic
}

func (q *queue) setTopic(topic state.Topic) error {
	if err := q.vpn.router.spool.Commit(&state.SetTopic{Endpoint: q.id, Topic: topic}).Reason.Err(); err != nil {
		return err
	}
	q.vpn.routes.change(func() { q.routeTopic(topic) })
	return nil
}

// routeTopic is for use within routes.change. Both texts were checked before they were stored.
func (q *queue) routeTopic(topic state.Topic) {
	q.unrouteAll()
	if topic == (state.Topic{}) || q.subscriptions == nil { // it has had none, or was deleted meanwhile
		return
	}
	if q.claimTopic(topic); topic.Filter == "" {
		return
	}
	q.subscriber.mark = topic.Mark()
	q.subscriber.selector, _ = selector.Parse(topic.Selector)
	filter, _ := core.ParseFilter(core.SMF, topic.Filter)
	q.route(topic.Filter, filter, false, false)
}
