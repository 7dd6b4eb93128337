package amqp

import (
	"errors"

	"github.com/nats-io/nuid"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate"
	"sluice/translate/amqptype"
)

// endpoints are those that may end with a link. The reader owns it.
type endpoints struct {
	// node is the temporary queue that was made for a dynamic terminus.
	node string
	// consumer is bound to a queue that no link of the connection made. If that
	// is a temporary queue which the bind took back, it ends with this link.
	consumer router.Source
	// subscription is the topic endpoint that the link is bound to.
	subscription string
}

// endpointSettings are those of an endpoint that is made for a client. It lets
// messages expire, as AMQP expects (§3.2.1), and is its owner's alone.
func endpointSettings() config.Values {
	return config.Values{config.QueueRespectTTL.Name: true, config.QueuePermission.Name: config.NoAccess.String()}
}

// deleteOnClose is the lifetime of every dynamic node, whichever was asked for (§3.5.9).
func deleteOnClose() frame.Fields {
	b := amqptype.AppendDescriptor(nil, amqptype.DeleteOnClose)
	return frame.Fields{"lifetime-policy": amqptype.EndList(b, len(b))}
}

// createNode makes the node of a dynamic terminus (§3.5.3), and describes it in
// ours. A temporary topic is only a name that nobody else is given.
func (l *link) createNode(kind translate.NodeKind, ours *frame.Terminus) error {
	c, node := l.session.conn, translate.TemporaryTopic(nuid.Next())
	if kind != translate.TopicNode && kind != translate.TemporaryTopicNode {
		name, err := c.client.CreateTemporary(config.Queue, "", endpointSettings())
		if err != nil {
			return err
		}
		node, l.endpoints.node, c.nodes[name] = core.Queue(name), name, true
	}
	ours.Address, ours.Dynamic, ours.NodeProperties = translate.FormatAddress(node), true, deleteOnClose()
	return nil
}

func (l *link) bindQueue(name string, opts router.BindOptions) (router.Source, error) {
	c := l.session.conn
	source, err := c.client.BindQueue(name, opts)
	if err == nil && !c.nodes[name] {
		l.endpoints.consumer = source
	}
	return source, err
}

// bindDurable binds to a topic endpoint, which it makes if there is none.
func (l *link) bindDurable(name string, filter core.Filter, opts router.BindOptions) (router.Source, error) {
	client := l.session.conn.client
	source, err := client.BindTopicEndpoint(name, filter, opts)
	if errors.Is(err, core.QueueNotFound) {
		err = client.CreateEndpoint(config.TopicEndpoint, name, endpointSettings())
		created := err == nil
		if !created && !errors.Is(err, core.AlreadyExists) {
			return nil, err
		}
		source, err = client.BindTopicEndpoint(name, filter, opts)
		// A refusal leaves nothing behind, unless another link got there first.
		if err != nil && created && !errors.Is(err, core.AlreadyBound) {
			err = errors.Join(err, client.DeleteEndpoint(config.TopicEndpoint, name))
		}
	}
	if err == nil {
		l.endpoints.subscription = name
	}
	return source, err
}

// keepEndpoints leaves them for the link that takes this one's place.
func (l *link) keepEndpoints() {
	delete(l.session.conn.nodes, l.endpoints.node)
	l.endpoints = endpoints{}
}

// deleteEndpoints deletes what ends with a link that has stopped, and waits for
// the disk. It is not for a lost connection, whose temporary queues linger.
func (l *link) deleteEndpoints(unsubscribe bool) (err error) {
	c, e := l.session.conn, l.endpoints
	l.endpoints = endpoints{}
	switch {
	case e.node != "":
		delete(c.nodes, e.node)
		err = c.client.DeleteEndpoint(config.Queue, e.node)
	case e.consumer != nil:
		err = c.client.Unbind(e.consumer, router.Released)
	case e.subscription != "" && unsubscribe:
		err = c.client.DeleteEndpoint(config.TopicEndpoint, e.subscription)
	}
	if errors.Is(err, core.QueueNotFound) || errors.Is(err, core.NotAuthorized) { // gone, or not the client's to delete
		return nil
	}
	return err
}
