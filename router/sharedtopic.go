package router

import (
	"cmp"

	"sluice/core"
	"sluice/core/selector"
	"sluice/spool/state"
)

// sharedTopic is a subscription that consumers find by its name and share. Unlike
// a group it may have a selector. vpn.sharing guards it.
type sharedTopic struct {
	sub       *subscription
	selector  string
	consumers int
}

// BindSharedTopic is BindTopic for a subscription that all who give its name
// consume from in turn. It ends with the last of them, and until then keeps its
// filter and selector.
func (c *Client) BindSharedTopic(name string, filter core.Filter, opts BindOptions) (Source, error) {
	options := Subscription{Filter: filter, QoS: core.AtLeastOnce}
	wanted, err := selector.Parse(opts.Selector)
	if err == nil && (opts.NoLocal || filter.Share() != "") {
		err = core.InvalidRequest.With("a named shared subscription can have neither no-local nor a group's filter")
	}
	if err = cmp.Or(err, c.mayShare(name), c.maySubscribe(&options, false), c.roomForSource()); err != nil {
		return nil, err
	}
	v := c.vpn
	defer v.router.cluster.settle()
	v.sharing.Lock()
	defer v.sharing.Unlock()
	shared := v.sharedTopics[name]
	if shared == nil {
		owner := &subscriber{selector: wanted, role: &role{protocol: c.protocol, name: name}}
		shared = &sharedTopic{sub: &subscription{Subscription: options, owner: owner}, selector: opts.Selector}
		if err := c.startSharedTopic(shared.sub); err != nil {
			return nil, err
		}
		v.sharedTopics[name] = shared
	} else if shared.sub.Filter.Key() != filter.Key() || shared.selector != opts.Selector {
		return nil, core.AlreadyBound.With("shared subscription %.250q has consumers with another topic or selector", name)
	}
	f, err := shared.sub.owner.queue.bind(c, opts.Wake)
	if err != nil { // the VPN has ended, and the subscription with it
		return nil, err
	}
	shared.consumers++
	granted := grant{filter: &filter, share: name, queue: f.queue}
	return c.track(&boundSource{Source: f, client: c, flow: f, grant: granted, undo: func() { v.leaveSharedTopic(name) }}), nil
}

func (c *Client) startSharedTopic(sub *subscription) error {
	v := c.vpn
	if err := v.reserveSubscription(c, c.sourceCount()); err != nil {
		return err
	}
	q, err := v.createQueue(state.Temporary, sub.Filter.String(), "")
	if err != nil {
		v.subscriptions.Add(-1)
		return err
	}
	q.mu.Lock()
	q.rules.exclusive = false
	q.mu.Unlock()
	sub.owner.endpoint, sub.owner.queue = q.id, q
	v.routes.change(func() { v.routes.add(sub) })
	return nil
}

func (v *vpn) leaveSharedTopic(name string) {
	v.sharing.Lock()
	defer v.sharing.Unlock()
	shared := v.sharedTopics[name]
	if shared.consumers--; shared.consumers == 0 {
		delete(v.sharedTopics, name)
		v.routes.change(func() { v.routes.remove(shared.sub) })
		v.subscriptions.Add(-1)
		shared.sub.owner.queue.delete()
	}
}
