package admin

import (
	"cmp"
	"maps"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

// The config API has the MQTT sessions and subscriptions that an operator declared.
// The monitor has those that exist, whoever made them.

func (c *call) seesSessions(k *config.Kind) bool {
	return c.api == monitorAPI && (k == config.MQTTSession || k == config.MQTTSubscription)
}

// find returns the object at a path.
func (c *call) find(root *config.Object, path config.Path) (*config.Object, error) {
	if len(path) == 0 || !c.seesSessions(path.Last().Kind) {
		return root.Find(path)
	}
	parent, err := c.find(root, path.Parent())
	if err != nil {
		return nil, err
	}
	step := path.Last()
	_, found := c.broker.Router.SessionStatus(path[0].Name, path[1].Name)
	if step.Kind == config.MQTTSubscription {
		_, found = c.broker.Router.SessionQoS(path[0].Name, path[1].Name, step.Name)
	}
	if !found {
		return nil, notFound.with("%s %.250q does not exist", step.Kind.Noun, step.Name)
	}
	return declaredOrNot(parent, step.Kind, step.Name), nil
}

// children returns the target's collection, in order.
func (c *call) children(parent *config.Object) (all []*config.Object) {
	kind := c.target.kind
	if !c.seesSessions(kind) {
		return c.api.listed(parent.Children(kind))
	}
	var names []string
	if kind == config.MQTTSession {
		names = c.broker.Router.SessionIDs(parent.Name)
	} else {
		names = c.broker.Router.SessionFilters(c.vpn(), parent.Name)
	}
	for _, name := range names {
		all = append(all, declaredOrNot(parent, kind, name))
	}
	return all
}

func declaredOrNot(parent *config.Object, k *config.Kind, name string) *config.Object {
	return cmp.Or(parent.Child(k, name), &config.Object{Kind: k, Name: name, Origin: config.ByClient})
}

// delete also takes a session that is not declared, as an operator has no other way to end one.
func (c *call) delete() error {
	r := c.broker.Router
	if c.target.kind == config.MQTTSession && r.EndSession(c.vpn(), c.target.name) {
		return r.Sync()
	}
	return r.Configure(func(edit *config.Edit) error { return edit.Delete(c.target.path()) })
}

// addSessionState is addState for a session or one of its subscriptions. It describes one that has gone too.
func (b *Broker) addSessionState(v view, path config.Path, o *config.Object) error {
	var found bool
	v.data["createdByManagement"] = o.Origin == config.ByOperator
	if o.Kind == config.MQTTSubscription {
		var qos core.QoS
		qos, found = b.Router.SessionQoS(path[0].Name, path[1].Name, o.Name)
		v.data[config.SubscriptionQoS.Name] = int64(qos)
	} else {
		var status router.SessionStatus
		status, found = b.Router.SessionStatus(path[0].Name, o.Name)
		describeSession(v, o, &status)
	}
	if !found {
		return errDeleted
	}
	return nil
}

func describeSession(v view, o *config.Object, status *router.SessionStatus) {
	maps.Copy(v.data, attributes{
		"clean": !status.Durable, "durable": status.Durable, "clientName": status.Client, "queueName": "", "expiryTime": seconds(status.Ends),
		"will": status.HasWill, "depth": int64(status.Messages), "msgSpoolUsage": status.Bytes,
	})
	if o.Origin == config.ByClient {
		v.data[config.SessionEnabled.Name], v.data["owner"], v.data[config.SessionMaxMessageSize.Name] = true, status.Owner, int64(core.MaxGuaranteedMessageBytes)
	}
	addDiscardsByReason(v.data, status.Discards)
	v.collections[config.MQTTSubscription.Collection] = attributes{"count": int64(status.Subscriptions)}
}
