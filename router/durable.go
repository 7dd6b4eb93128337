package router

import (
	"errors"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// A durable subscription is a topic endpoint that has the subscription's name.

// BindDurable is BindTopicEndpoint for one that is made if it is missing: private
// to the client's username, respecting lifetimes and, if shared, non-exclusive.
func (c *Client) BindDurable(name string, filter core.Filter, shared bool, opts BindOptions) (Source, error) {
	settings := config.Values{config.QueueRespectTTL.Name: true}
	if shared {
		if err := c.mayShare(name); err != nil {
			return nil, err
		}
		if o := c.vpn.settings.Load().Child(config.TopicEndpoint, name); o != nil && o.Origin != config.ByOperator && isExclusive(o) {
			return nil, core.AlreadyExists.With("durable subscription %q is not a shared one", name)
		}
		settings[config.QueueAccessType.Name] = config.NonExclusive
	}
	if err := c.mayListen(filter); err != nil { // before anything is made
		return nil, err
	}
	source, err := c.BindTopicEndpoint(name, filter, opts)
	if !errors.Is(err, core.QueueNotFound) {
		return source, err
	}
	err = c.CreateEndpoint(config.TopicEndpoint, name, settings)
	created := err == nil
	if !created && !errors.Is(err, core.AlreadyExists) {
		return nil, err
	}
	// A refusal leaves nothing behind, unless another consumer got there first.
	if source, err = c.BindTopicEndpoint(name, filter, opts); err != nil && created {
		_ = c.DeleteDurable(name)
	}
	return source, err
}

func isExclusive(endpoint *config.Object) bool {
	return config.QueueAccessType.Of(endpoint) == config.Exclusive
}

// DurableSubscription is the state of one.
type DurableSubscription struct {
	// Filter is empty if an operator's endpoint has no subscription.
	Filter, Selector string
	Shared           bool
	Consumers        int
	// ByOperator says that no client made the endpoint, or can delete it.
	ByOperator bool
}

// DurableSubscription looks one up, which needs consume rights.
func (c *Client) DurableSubscription(name string) (DurableSubscription, error) {
	q, err := c.vpn.routes.find(config.TopicEndpoint, name)
	if err != nil {
		return DurableSubscription{}, err
	}
	topic := q.topic()
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := c.needs(config.Consume, q.settings); err != nil {
		return DurableSubscription{}, err
	}
	return DurableSubscription{topic.Filter, topic.Selector, !q.rules.exclusive, len(q.flows), q.settings.Origin == config.ByOperator}, nil
}

// DeleteDurable deletes a durable subscription that has no consumer. An
// operator's endpoint stays, as with ClearTopicEndpoint.
func (c *Client) DeleteDurable(name string) error { return c.unsubscribe(name, true) }

// ClearTopicEndpoint takes the subscription and the messages from a topic
// endpoint that has no consumer. It needs modify-topic rights.
func (c *Client) ClearTopicEndpoint(name string) error { return c.unsubscribe(name, false) }

func (c *Client) unsubscribe(name string, deleteEndpoint bool) error {
	q, err := c.vpn.routes.find(config.TopicEndpoint, name)
	if err != nil {
		return err
	}
	defer c.vpn.router.cluster.settle()
	q.binding.Lock()
	defer q.binding.Unlock()
	q.mu.Lock()
	settings, consumers := q.settings, len(q.flows)
	q.mu.Unlock()
	switch err := c.needs(config.ModifyTopic, settings); {
	case err != nil:
		return err
	case consumers > 0:
		return core.AlreadyBound.With("topic endpoint %q has consumers", name)
	case deleteEndpoint && settings.Origin != config.ByOperator:
		return c.DeleteEndpoint(config.TopicEndpoint, name)
	}
	q.retopic.Lock()
	defer q.retopic.Unlock()
	return q.setTopic(state.Topic{Epoch: q.topic().Epoch + 1})
}
