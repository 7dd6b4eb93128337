package router

import (
	"cmp"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// Config returns the configuration in force.
func (r *Router) Config() *config.Object { return r.config.Load() }

// Guard has check called before each change is stored. Its error refuses the change.
func (r *Router) Guard(check func(next *config.Object) error) {
	r.configuring.Lock()
	defer r.configuring.Unlock()
	r.guards = append(r.guards, check)
}

// Follow calls follow with the configuration now, and again after each change
// that reached the guards, stored or not. The calls come one at a time, before
// Configure returns, and must not call Configure.
func (r *Router) Follow(follow func(current *config.Object)) {
	r.configuring.Lock()
	defer r.configuring.Unlock()
	r.followers = append(r.followers, follow)
	follow(r.Config())
}

// Configure stores the changes that change makes, all or none. When it returns
// nil they are synced and in force. An error is change's, a guard's, or a core.Reason.
//
// In a cluster, change may be called again on a newer configuration, and the members
// in reach have the result too when Configure returns.
func (r *Router) Configure(change func(*config.Edit) error) error {
	err := r.configure(change)
	if err == nil {
		r.cluster.awaitRevision()
	}
	return err
}

func (r *Router) configure(change func(*config.Edit) error) error {
	r.configuring.Lock()
	defer r.configuring.Unlock()
	if r.closing.Load() {
		return core.ShuttingDown
	}
	base := r.Config()
	edit := config.NewEdit(base)
	if err := change(edit); err != nil || edit.Encode() == nil {
		return err
	}
	defer r.tellFollowers()
	if !r.cluster.governs(base, edit.Root()) {
		if err := r.guard(edit); err != nil {
			return err
		}
		return r.store(edit.Encode())
	}
	return r.cluster.change(func(*directory) (*config.Object, []byte, error) {
		if base != r.Config() {
			base, edit = r.Config(), config.NewEdit(r.Config())
			if err := change(edit); err != nil || edit.Encode() == nil {
				return nil, nil, err
			}
		}
		return edit.Root(), edit.Encode(), r.guard(edit)
	})
}

func (r *Router) guard(edit *config.Edit) error {
	for _, check := range r.guards {
		if err := check(edit.Root()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Router) store(changes []byte) error {
	if err := r.spool.Commit(&state.Configure{Changes: changes}).Reason.Err(); err != nil {
		return err
	}
	r.reconcile()
	return nil
}

func (r *Router) tellFollowers() {
	for _, follow := range r.followers {
		follow(r.Config())
	}
}

// reconcile brings the router in line with the spool's configuration.
func (r *Router) reconcile() {
	var next *config.Object
	r.spool.View(func(s *state.State) { next = s.Config })
	config.Diff(r.Config(), next, config.VPN, r.reconcileVPN)
	config.Diff(r.Config(), next, config.ManagementUser, func(before, after *config.Object) { r.managers.forget(cmp.Or(before, after).Name) })
	r.config.Store(next)
}

func (r *Router) reconcileVPN(before, after *config.Object) {
	if after == nil {
		v := r.vpn(before.Name)
		r.mu.Lock()
		delete(r.vpns, v.name)
		r.mu.Unlock()
		if v.stop(); r.cluster != nil {
			r.cluster.forgetVPN(v)
		}
		v.disconnect(v.admits)
		return
	}
	v := r.vpn(after.Name)
	if v == nil {
		var id state.VPNID
		r.spool.View(func(s *state.State) { id = s.VPNNamed(after.Name).ID })
		v = newVPN(r, id, after.Name)
	}
	v.settings.Store(after)
	v.buffers.SetLimit(config.VPNBufferMB.Of(after) * config.MB)
	v.reconcileAccess(before, after)
	v.followClusteredTopics(before, after)
	for _, kind := range endpointKinds {
		config.Diff(before, after, kind, v.reconcileEndpoint)
	}
	if r.restored { // until then, the stored sessions are not yet known
		v.reconcileSessions(before, after)
	}
	config.Diff(before, after, config.ClientUsername, func(before, _ *config.Object) {
		if before != nil {
			v.passwords.forget(before.Name)
		}
	})
	r.mu.Lock()
	r.vpns[v.name] = v
	r.mu.Unlock()
}

var endpointKinds = []*config.Kind{config.Queue, config.TopicEndpoint}

func (v *vpn) reconcileEndpoint(before, after *config.Object) {
	o := cmp.Or(before, after)
	name := endpointName{o.Kind, o.Name}
	q, _ := v.routes.find(o.Kind, o.Name)
	switch {
	case after == nil:
		v.routes.change(func() {
			q.unrouteAll()
			q.subscriptions = nil
			delete(v.routes.configured, name)
		})
		q.close(core.QueueNotFound.With("the %s was deleted", o.Kind.Noun))
		if q.leave(); o.Origin == config.Temporary && o.Kind == config.Queue {
			v.unclaim(claimTemporary, o.Name)
		}
		return
	case before == nil:
		q = v.openConfigured(after)
	case !before.SameSettings(after):
		q.configure(after)
	}
	var owner *principal
	if after.Origin != config.ByOperator {
		owner = v.absentOwner(config.QueueOwner.Of(after), "")
	}
	v.routes.change(func() {
		v.routes.configured[name], q.subscriber.principal = q, owner
		config.Diff(before, after, config.QueueSubscription, func(removed, added *config.Object) {
			if removed != nil {
				v.routes.remove(q.subscriptions[removed.Name])
				delete(q.subscriptions, removed.Name)
			}
			if added != nil {
				filter, exception, _ := core.ParseQueueFilter(added.Name) // checked before it was stored
				q.route(added.Name, filter, exception, added.Origin == config.ByOperator)
			}
		})
	})
}

func (v *vpn) openConfigured(o *config.Object) *queue {
	var (
		id   state.EndpointID
		kind = state.KindOf(o.Kind)
	)
	v.viewStored(func(stored *state.VPN) { id = stored.Configured(kind, o.Name).ID })
	target := string(forQueue) + o.Name
	if o.Origin == config.Temporary {
		target = ""
	} else if kind == state.TopicEndpoint {
		target = string(forTopicEndpoint) + o.Name
	}
	q := v.openQueue(id, kind, o, target)
	q.subscriber, q.subscriptions = subscriber{endpoint: id, queue: q, uniform: target != "", spread: q.spread, role: &role{configured: endpointName{o.Kind, o.Name}}}, map[string]*subscription{}
	if topic := q.topic(); topic.Filter != "" {
		v.routes.change(func() { q.routeTopic(topic) })
	}
	if o.Origin == config.Temporary {
		if q.startLinger(); kind == state.Queue { // until its client holds it
			v.claim(claimTemporary, o.Name, "")
		}
	}
	return q
}

// route and unrouteAll are for use within routes.change.
func (q *queue) route(name string, filter core.Filter, exception, trusted bool) {
	sub := &subscription{Subscription: Subscription{Filter: filter, QoS: core.AtLeastOnce}, owner: &q.subscriber, exception: exception, trusted: trusted || exception}
	q.subscriptions[name] = sub
	q.vpn.routes.add(sub)
}

func (q *queue) unrouteAll() {
	for _, sub := range q.subscriptions {
		q.vpn.routes.remove(sub)
	}
	clear(q.subscriptions)
}
