package router

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/nats-io/nuid"

	"sluice/core"
	"sluice/core/config"
)

// The methods in this file change the configuration for a client, and wait for
// the sync. An endpoint's kind is config.Queue or config.TopicEndpoint.

// CreateEndpoint makes a durable endpoint that the client's username owns. It is
// enabled unless the settings, which are its attributes, say otherwise.
func (c *Client) CreateEndpoint(kind *config.Kind, name string, settings config.Values) error {
	return c.create(kind, name, config.ByClient, settings)
}

// CreateTemporary is CreateEndpoint for one that lasts as long as this client,
// and returns its full name, which is generated if name is empty. Giving the
// name, short or full, of one that the same username has left behind takes that
// one back, as it is.
func (c *Client) CreateTemporary(kind *config.Kind, name string, settings config.Values) (string, error) {
	name = temporaryName(cmp.Or(name, nuid.Next()))
	err := c.create(kind, name, config.Temporary, settings)
	if err == nil || errors.Is(err, core.AlreadyExists) {
		if q, missing := c.vpn.routes.find(kind, name); missing == nil && c.hold(q) {
			return name, nil
		}
	}
	return "", cmp.Or(err, core.QueueNotFound.Err())
}

// PrepareToSend returns the error that any message to that destination would get.
// For a queue it ends with EnsureQueue.
func (c *Client) PrepareToSend(to core.Destination) error {
	if err := c.MayPublishTo(to); err != nil {
		return err
	} else if to.Kind == core.ToQueue {
		return c.EnsureQueue(to.Name)
	}
	return core.CheckTopic(to.Name)
}

// EnsureQueue is CheckQueue, but makes a missing durable queue if the client's
// profile opts in to that.
func (c *Client) EnsureQueue(name string) error {
	err := c.CheckQueue(name)
	if err == nil || !config.ProfileCreateOnAttach.Of(c.Profile()) || strings.HasPrefix(name, core.TemporaryPrefix) {
		return err
	}
	// Whichever of its producers and consumers comes first owns it, so the others need the right.
	err = c.CreateEndpoint(config.Queue, name, config.Values{config.QueueRespectTTL.Name: true, config.QueuePermission.Name: config.Consume.String()})
	if errors.Is(err, core.AlreadyExists) {
		return nil
	}
	return err
}

func (c *Client) create(kind *config.Kind, name string, origin config.Origin, settings config.Values) error {
	if err := c.mayCreate(origin != config.Temporary); err != nil {
		return err
	}
	values := config.Values{config.QueueIngress.Name: true, config.QueueEgress.Name: true}
	if settings[config.QueueAccessType.Name] == config.NonExclusive { // a topic endpoint's default is one
		values[config.QueueMaxBinds.Name] = config.QueueMaxBinds.Default
	}
	maps.Copy(values, settings)
	values[config.QueueOwner.Name] = c.username
	return c.vpn.configure(func(edit *config.Edit, vpn *config.Object) error {
		if limit := config.ProfileMaxEndpoints.Of(c.Profile()); vpn.Child(kind, name) == nil && ownedBy(vpn, c.username) >= limit {
			return core.TooManyEndpoints.With("the client profile allows a username %d", limit)
		}
		edit.Origin = origin
		return edit.Create(config.At(kind, vpn.Name, name), values)
	})
}

func ownedBy(vpn *config.Object, username string) (count int64) {
	for _, kind := range endpointKinds {
		for _, o := range vpn.Children(kind) {
			if config.QueueOwner.Of(o) == username {
				count++
			}
		}
	}
	return count
}

// DeleteEndpoint deletes an endpoint that a client made, and its messages. It needs delete rights.
func (c *Client) DeleteEndpoint(kind *config.Kind, name string) error {
	return c.change(kind, name, config.Delete, func(edit *config.Edit, path config.Path, o *config.Object) error {
		if o.Origin == config.ByOperator {
			return core.NotAuthorized.With("only an operator can delete %s %q", kind.Noun, name)
		}
		return edit.Delete(path)
	})
}

// AddSubscription gives a queue a subscription or an exception. It needs
// modify-topic rights, and no flow.
func (c *Client) AddSubscription(queue, filter string) error {
	parsed, exception, err := core.ParseQueueFilter(filter)
	if err == nil && !exception {
		err = c.mayListen(parsed)
	}
	if err != nil {
		return err
	}
	return c.change(config.Queue, queue, config.ModifyTopic, func(edit *config.Edit, path config.Path, o *config.Object) error {
		if limit := config.ProfileMaxSubscriptions.Of(c.Profile()); int64(len(o.Children(config.QueueSubscription))) >= limit {
			return core.TooManySubscriptions.With("the client profile allows %d", limit)
		}
		edit.Origin = config.ByClient
		return edit.Create(path.Child(config.QueueSubscription, filter), nil)
	})
}

// RemoveSubscription takes away one that a client added. The queue keeps its messages.
func (c *Client) RemoveSubscription(queue, filter string) error {
	return c.change(config.Queue, queue, config.ModifyTopic, func(edit *config.Edit, path config.Path, o *config.Object) error {
		if sub := o.Child(config.QueueSubscription, filter); sub == nil {
			return core.SubscriptionNotFound
		} else if sub.Origin == config.ByOperator {
			return core.NotAuthorized.With("only an operator can remove subscription %q", filter)
		}
		return edit.Delete(path.Child(config.QueueSubscription, filter))
	})
}

// change edits an existing endpoint, if the client has that right to it.
func (c *Client) change(kind *config.Kind, name string, right config.Permission, edit func(*config.Edit, config.Path, *config.Object) error) error {
	return c.vpn.configure(func(e *config.Edit, vpn *config.Object) error {
		o := vpn.Child(kind, name)
		if o == nil {
			return core.QueueNotFound.With("%.250q", name)
		} else if err := c.needs(right, o); err != nil {
			return err
		}
		return edit(e, config.At(kind, vpn.Name, name), o)
	})
}

var problemReasons = map[config.Problem]core.Reason{config.AlreadyExists: core.AlreadyExists, config.TooMany: core.TooManyEndpoints}

// configure is Router.Configure within this VPN. Every error wraps a core.Reason.
func (v *vpn) configure(change func(edit *config.Edit, vpn *config.Object) error) error {
	err := v.router.Configure(func(edit *config.Edit) error {
		if v.stopped.Load() { // another may have its name by now
			return core.VPNUnavailable
		}
		return change(edit, edit.Root().Child(config.VPN, v.name))
	})
	if refusal, ok := errors.AsType[*config.Error](err); ok {
		return cmp.Or(problemReasons[refusal.Problem], core.InvalidRequest).With("%s", refusal.Text)
	}
	return err
}
