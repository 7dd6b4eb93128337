package smf

import (
	"math"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// defaultWindow is that of a consumer that asks for none.
const defaultWindow = 255

func (c *conn) bind(request *frame.AssuredCtrl) error {
	f := &consumer{conn: c, id: c.newID(), wantsChanges: request.WantFlowChange}
	if err := f.open(request); err != nil {
		return c.refuse(err, binding)
	}
	terms, err := c.client.Terms(f.kind, f.endpoint)
	if err != nil {
		f.source.Close(router.Released)
		return c.refuse(err, binding)
	}
	f.window, f.active = router.NewWindow(f.source, windowSize(request.AnyWindow().Or(defaultWindow))), f.source.Active()
	response := &frame.AssuredCtrl{
		FlowID: frame.Some(f.id), AccessType: frame.NonExclusive, ActiveFlow: frame.Some(f.active),
		GrantedPermission: frame.Some(frame.Permission(terms.Rights)), MaxUnacked: frame.Some(uint32(terms.MaxUnacked)),
		EndpointID: frame.Some(uint32(terms.ID)), MessagesSpooled: frame.Some(uint32(min(int64(terms.Messages), math.MaxUint32))),
	}
	if terms.Exclusive {
		response.AccessType = frame.Exclusive
	}
	if isTemporary(request) && f.kind == config.Queue {
		response.QueueName = f.endpoint
	} else if isTemporary(request) {
		response.TopicEndpointName = f.endpoint
	}
	err = c.succeed(response)
	f.due.Store(true)
	c.wire.WithoutProducer(func() { c.consumers.add(f) })
	return err
}

// open binds the flow to its endpoint, which it first makes or takes back if that is temporary.
func (f *consumer) open(request *frame.AssuredCtrl) (err error) {
	client := f.conn.client
	if f.kind, f.endpoint, err = endpointOf(request); err != nil {
		return err
	}
	if f.session, err = f.conn.joinedSession(request); err != nil {
		return err
	}
	filter, err := checkBind(request, f.kind)
	if err != nil {
		return err
	}
	if isTemporary(request) {
		if f.endpoint, err = f.conn.create(f.kind, f.endpoint, request); err != nil {
			return err
		}
	}
	opts := router.BindOptions{Wake: f.wake, Selector: request.Selector, NoLocal: request.NoLocal}
	switch {
	case f.kind == config.TopicEndpoint:
		f.source, err = client.BindTopicEndpoint(f.endpoint, filter, opts)
	case request.FlowType == frame.Browser:
		f.source, err = client.Browse(f.endpoint, opts)
	default:
		f.source, err = client.BindQueue(f.endpoint, opts)
	}
	if err != nil && isTemporary(request) { // not deleted, as it may have been taken back with messages
		client.Linger(f.kind, f.endpoint)
	}
	return err
}

// checkBind refuses whatever would deliver other messages than the client expects
// if it were ignored. It returns a topic endpoint's subscription.
func checkBind(request *frame.AssuredCtrl, kind *config.Kind) (filter core.Filter, err error) {
	switch browses := request.FlowType == frame.Browser; {
	case request.StartReplay.Set:
		err = notImplemented("replay")
	case request.FlowType > frame.Browser:
		err = core.InvalidRequest.With("there is no flow type %d", request.FlowType)
	case browses && (kind != config.Queue || isTemporary(request) || request.SessionID.Set || request.NoLocal):
		err = core.InvalidRequest.With("a browser is for an existing queue, without a transacted session or no-local")
	case kind == config.TopicEndpoint:
		return core.ParseFilter(core.SMF, request.TopicName)
	case request.TopicName != "":
		err = core.InvalidRequest.With("a queue gets its subscriptions by SMP, not from a bind")
	}
	return filter, err
}

func (c *conn) unbind(request *frame.AssuredCtrl) error {
	f := c.consumers.find(request.FlowID.Value)
	err := errUnknownFlow
	if f != nil && f.stop() {
		err = f.unbind(request.Linger)
	}
	switch {
	case !c.frame.Tag.Set: // it confirms the broker's own
		return nil
	case err != nil:
		return c.refuse(err, nil)
	}
	return c.succeed(&frame.AssuredCtrl{FlowID: request.FlowID})
}

// unbind waits until the flow's settlements are durable.
func (f *consumer) unbind(linger bool) error {
	client := f.conn.client
	if linger {
		f.source.Close(router.Released)
		client.Linger(f.kind, f.endpoint)
	} else if err := client.Unbind(f.source, router.Released); err != nil {
		return err
	}
	return f.conn.server.Router.Sync()
}
