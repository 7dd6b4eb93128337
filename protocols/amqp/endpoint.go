package amqp

import (
	"errors"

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
	// subscription is the topic endpoint that a closing detach unsubscribes from.
	// lookedUp says that the client attached for that, and must hear if it fails.
	subscription string
	lookedUp     bool
}

// nodeSettings are those of a temporary queue. It lets messages expire, as AMQP
// expects (§3.2.1), and is its owner's alone, who may have several consumers.
func nodeSettings() config.Values {
	return config.Values{
		config.QueueRespectTTL.Name: true, config.QueuePermission.Name: config.NoAccess.String(), config.QueueAccessType.Name: config.NonExclusive,
	}
}

// deleteOnClose is the lifetime of every dynamic node, whichever was asked for (§3.5.9).
func deleteOnClose() frame.Fields {
	b := amqptype.AppendDescriptor(nil, amqptype.DeleteOnClose)
	return frame.Fields{"lifetime-policy": amqptype.EndList(b, len(b))}
}

// createNode makes the node of a dynamic terminus (§3.5.3), and describes it in
// ours. A temporary topic is only a name to which nobody else can subscribe.
func (l *link) createNode(kind translate.NodeKind, ours *frame.Terminus) error {
	c, node := l.session.conn, l.session.conn.client.TemporaryTopic()
	if kind != translate.TopicNode && kind != translate.TemporaryTopicNode {
		name, err := c.client.CreateTemporary(config.Queue, "", nodeSettings())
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
	opts.Alongside = c.nodes[name]
	source, err := c.client.BindQueue(name, opts)
	if err == nil && !c.nodes[name] {
		l.endpoints.consumer = source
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
		if err = c.client.DeleteDurable(e.subscription); e.lookedUp {
			return err
		}
	}
	if errors.Is(err, core.QueueNotFound) || errors.Is(err, core.NotAuthorized) || errors.Is(err, core.AlreadyBound) {
		// It is gone, not the client's to delete, or shared with links that go on.
		return nil
	}
	return err
}
