package amqp

import (
	"slices"
	"strings"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate"
	"sluice/translate/amqptype"
)

// sourceKind is what a link on which the client receives is bound to.
type sourceKind uint8

const (
	queueConsumer sourceKind = iota
	queueBrowser
	// A topicSubscriber's messages wait on disk for it alone, a groupMember's for
	// any member, and a directSubscriber's in memory, in a group or not.
	topicSubscriber
	groupMember
	directSubscriber
	// A sharedSubscriber and a durableSubscriber find their subscription by the
	// link's name. The first's ends with its last link.
	sharedSubscriber
	durableSubscriber
)

// holdsMessages reports whether the router keeps a message that was taken until
// it is settled, and so can take it back.
func (k sourceKind) holdsMessages() bool { return k != queueBrowser && k != directSubscriber }

// durableSubscriptionPrefix asks for a durable subscription by address alone.
const durableSubscriptionPrefix = "dsub://"

const outcomeRejected = "amqp:rejected:list"

var supportedOutcomes = []string{"amqp:accepted:list", outcomeRejected, "amqp:released:list", "amqp:modified:list"}

// sourceRequest is what an attach asks to receive.
type sourceRequest struct {
	kind sourceKind
	// queue is set for a queue that exists, and filter for a topic.
	queue  string
	filter core.Filter
	// subscription is set for the kinds that have one. endpoint is set instead if
	// the link has looked it up.
	subscription subscription
	endpoint     string
	options      router.BindOptions
	// applied has the filters that are in force, which are the ones to echo (§3.5.3).
	applied frame.Fields
}

// parseSource refuses whatever would deliver other messages than the client
// expects, or lose some, if it were ignored.
func parseSource(s *frame.Source, address string, node translate.NodeKind, presettled bool) (r sourceRequest, err error) {
	durable := s.Durable != 0 && s.ExpiryPolicy == frame.ExpireNever
	if n := len(durableSubscriptionPrefix); len(address) >= n && strings.EqualFold(address[:n], durableSubscriptionPrefix) {
		address, durable = translate.TopicPrefix+address[n:], true
	}
	from := translate.ParseAddress(address, node, translate.UnspecifiedNode)
	if r.options, r.applied, err = parseFilters(s.Filter, from.Kind); err != nil {
		return r, err
	}
	if from.Kind == core.ToQueue {
		switch r.queue, r.options.CreateIfMissing = from.Name, true; {
		case s.DistributionMode == frame.Copy:
			r.kind = queueBrowser
		case s.DistributionMode != "" && s.DistributionMode != frame.Move:
			err = notImplemented("distribution modes other than move and copy")
		}
		return r, err
	}
	switch r.filter, err = core.ParseFilter(core.SMF, from.Name); {
	case durable:
		r.kind = durableSubscriber
	case slices.Contains(s.Capabilities, capabilityShared):
		r.kind = sharedSubscriber
	case presettled:
		r.kind = directSubscriber
	case r.filter.Share() != "":
		r.kind = groupMember
	default:
		r.kind = topicSubscriber
	}
	return r, err
}

// openSource sets the link up for the client to receive, and returns its source.
func (l *link) openSource(theirs *frame.Attach) (*frame.Source, error) {
	c, asked, endpoint := l.session.conn, theirs.Source, ""
	if asked == nil {
		var err error
		if endpoint, asked, err = c.lookUp(theirs); err != nil {
			return nil, err
		}
	}
	node, capabilities := nodeKind(&asked.Terminus)
	out := &outbound{link: l, presettled: theirs.SenderSettleMode == frame.Settled, maxMessageBytes: theirs.MaxMessageSize}
	ours := &frame.Source{
		Terminus:         frame.Terminus{Address: asked.Address, ExpiryPolicy: frame.ExpireOnDetach, Capabilities: capabilities},
		DistributionMode: frame.Copy, DefaultOutcome: asked.DefaultOutcome, Outcomes: supportedOutcomes,
	}
	if asked.Dynamic {
		if err := l.createNode(node, &ours.Terminus); err != nil {
			return nil, err
		}
	}
	request, err := parseSource(asked, ours.Address, node, out.presettled)
	if err != nil {
		return nil, err
	}
	ours.Filter = request.applied
	if request.kind == sharedSubscriber || request.kind == durableSubscriber {
		request.subscription, request.endpoint = c.subscriptionOf(theirs.Name, asked.Capabilities), endpoint
		ours.Capabilities = append(ours.Capabilities, request.subscription.capabilities()...)
	}
	switch request.kind {
	case queueConsumer:
		ours.DistributionMode = frame.Move
	case durableSubscriber:
		ours.Durable, ours.ExpiryPolicy = frame.DurableConfiguration, frame.ExpireNever
	}
	if _, ok := outcomeOf(ours.DefaultOutcome); !ok || ours.DefaultOutcome.Transactional {
		ours.DefaultOutcome = frame.State{Code: amqptype.Modified, DeliveryFailed: true}
	}
	out.defaultOutcome, _ = outcomeOf(ours.DefaultOutcome)
	out.kind, request.options.Wake = request.kind, out.wake
	if out.source, err = l.bind(&request); err != nil {
		return nil, err
	}
	l.out = out
	return ours, nil
}

func (l *link) bind(r *sourceRequest) (router.Source, error) {
	c := l.session.conn
	client := c.client
	switch r.kind {
	case queueConsumer:
		return l.bindQueue(r.queue, r.options)
	case queueBrowser:
		return client.Browse(r.queue, r.options)
	case durableSubscriber:
		if r.endpoint != "" {
			l.endpoints.subscription, l.endpoints.lookedUp = r.endpoint, true
			return client.BindTopicEndpoint(r.endpoint, r.filter, r.options)
		}
		return l.bindDurable(r.subscription, r.filter, r.options)
	case sharedSubscriber:
		return client.BindSharedTopic(r.subscription.endpointName(c.containerID), r.filter, r.options)
	case directSubscriber:
		return client.BindDirect(r.filter, r.options)
	}
	return client.BindTopic(r.filter, r.options)
}
