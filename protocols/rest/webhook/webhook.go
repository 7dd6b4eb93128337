// Package webhook runs REST delivery points: it consumes from queues and sends
// each message as an HTTP request, whose response may be the message's reply.
//
// It queues nothing. A message leaves its queue only for a connection that is
// free, and goes back unless the answer is 2xx, so order, redelivery limits and
// dead messages are the router's as for any other consumer.
package webhook

import (
	"sync"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/router"
)

// DeliveryPoints runs those of a configuration.
//
// mu is taken under the router's configuration lock, and before a health's.
type DeliveryPoints struct {
	router  *router.Router
	log     zerolog.Logger
	running sync.WaitGroup

	mu       sync.Mutex
	followed *config.Object
	// points holds a stopped one until it has ended, for its successor to wait for.
	points map[pointID]*point
	closed bool
}

type pointID struct{ vpn, name string }

// New returns a set that runs none.
func New(r *router.Router, log zerolog.Logger) *DeliveryPoints {
	return &DeliveryPoints{router: r, log: log, points: map[pointID]*point{}}
}

// Follow is for Router.Follow. It restarts the delivery points whose own settings
// or client profile have changed, and waits for nothing.
func (d *DeliveryPoints) Follow(current *config.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	config.Diff(d.followed, current, config.VPN, func(before, after *config.Object) {
		for _, vpn := range []*config.Object{before, after} {
			for _, o := range vpn.Children(config.DeliveryPoint) {
				wanted, _ := settingsOf(after, o.Name)
				d.reconcile(pointID{vpn.Name, o.Name}, wanted)
			}
		}
	})
	d.followed = current
}

// settings are the objects that a delivery point runs by. As they are immutable,
// equal pointers mean that nothing has changed.
type settings struct{ point, profile *config.Object }

// settingsOf returns those of a delivery point that should run, or else why it should not.
func settingsOf(vpn *config.Object, name string) (_ settings, idle string) {
	o := vpn.Child(config.DeliveryPoint, name)
	switch {
	case o == nil || !config.DeliveryPointEnabled.Of(o):
		return settings{}, "the REST delivery point is disabled"
	case !config.VPNEnabled.Of(vpn):
		return settings{}, "the message VPN is disabled"
	}
	for _, consumer := range o.Children(config.RESTConsumer) {
		if config.ConsumerEnabled.Of(consumer) {
			return settings{o, vpn.Child(config.ClientProfile, config.DeliveryPointProfile.Of(o))}, ""
		}
	}
	return settings{}, "no REST consumer is enabled"
}

func (d *DeliveryPoints) reconcile(id pointID, wanted settings) {
	old := d.points[id]
	if old != nil {
		if old.settings == wanted && old.ctx.Err() == nil {
			return
		}
		old.stop()
	}
	if wanted.point == nil {
		return
	}
	p := newPoint(d.router, id.vpn, wanted, d.log.With().Str("vpn", id.vpn).Str("deliveryPoint", id.name).Logger())
	d.points[id] = p
	d.running.Go(func() {
		if old != nil {
			<-old.done // or both would have requests in flight
		}
		p.run()
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.points[id] == p {
			delete(d.points, id)
		}
	})
}

// Close stops them all and waits.
func (d *DeliveryPoints) Close() {
	d.mu.Lock()
	d.closed = true
	for _, p := range d.points {
		p.stop()
	}
	d.mu.Unlock()
	d.running.Wait()
}
