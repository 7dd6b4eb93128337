package webhook

import (
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/router"
)

const cannotBind = "a delivery point cannot consume from a queue; it will keep trying"

// binding is a delivery point's flow from one queue.
type binding struct {
	queue  string
	form   form
	health health
	// source is nil while not bound.
	source   router.Source
	nextBind time.Time
}

func newBinding(o *config.Object, log zerolog.Logger) *binding {
	return &binding{queue: o.Name, form: formOf(o), health: health{log: log.With().Str("queue", o.Name).Logger()}}
}

// bind starts the flow, unless there is one or the last attempt was too recent.
func (b *binding) bind(client *router.Client, wake func(), now time.Time) {
	if b.source != nil || now.Before(b.nextBind) {
		return
	}
	b.nextBind = now.Add(rebindInterval)
	source, err := client.BindQueue(b.queue, router.BindOptions{Wake: wake})
	if err != nil {
		b.health.fail(err, cannotBind)
		return
	}
	b.source = source
	b.health.succeed("a delivery point is consuming from a queue again")
}

// take returns the next message if there is one, valid until the next call. A
// credit of 0 withdraws that of an earlier call.
func (b *binding) take(credit int) *router.Delivery {
	if b.source == nil {
		return nil
	}
	deliveries, err := b.source.Take(credit, 1)
	if err != nil {
		b.unbind()
		b.health.fail(err, cannotBind)
	}
	if len(deliveries) == 0 || err != nil {
		return nil
	}
	return &deliveries[0]
}

func (b *binding) unbind() {
	if b.source != nil {
		b.source.Close(router.Released)
		b.source = nil
		b.health.setUp(false)
	}
}
