package amqp

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate"
)

// The capabilities of a source by which the JMS mapping shares a subscription
// among links: of one container, or with global of all.
const (
	capabilityShared = "shared"
	capabilityGlobal = "global"
)

// nameDelimiter ends a shared subscription's name within a link's, and a
// container id within an endpoint's.
const nameDelimiter = "|"

// subscription is one that links find by its name.
type subscription struct {
	name string
	// scoped says that each container has its own of that name.
	scoped bool
	shared bool
}

// subscriptionOf returns the subscription of a link whose source has those
// capabilities. One that is not shared belongs to its container only if that has
// its id to itself, as a JMS client does: others' ids are often random.
func (c *conn) subscriptionOf(linkName string, capabilities []string) subscription {
	if !slices.Contains(capabilities, capabilityShared) {
		return subscription{name: linkName, scoped: c.sole}
	}
	name, _, _ := strings.Cut(linkName, nameDelimiter)
	return subscription{name: name, scoped: !slices.Contains(capabilities, capabilityGlobal), shared: true}
}

// capabilities are those of a source for which subscriptionOf gives s.
func (s subscription) capabilities() []string {
	switch {
	case !s.shared:
		return nil
	case s.scoped:
		return []string{capabilityShared}
	}
	return []string{capabilityShared, capabilityGlobal}
}

// endpointName returns a valid name for an endpoint, and another for every
// other subscription.
func (s subscription) endpointName(containerID string) string {
	const maxNameChars, keptChars = 200, 130
	name := escapeName(s.name)
	if s.scoped {
		name = escapeName(containerID) + nameDelimiter + name
	}
	if chars := []rune(name); len(chars) > maxNameChars { // no escaped name has "%%"
		return fmt.Sprintf("%s%%%%%x", string(chars[:keptChars]), sha256.Sum256([]byte(name)))
	}
	return name
}

// escapeName percent-encodes what an endpoint's name cannot have, and what would
// make two names the same.
func escapeName(name string) string {
	var escaped strings.Builder
	for i := 0; i < len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		emptyLevel := r == '/' && (i == 0 || i == len(name)-1 || name[i-1] == '/')
		if emptyLevel || r == '#' && i == 0 || r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`'<>*?&;%`+nameDelimiter, r) {
			for _, b := range []byte(name[i : i+size]) {
				fmt.Fprintf(&escaped, "%%%02X", b)
			}
		} else {
			escaped.WriteRune(r)
		}
		i += size
	}
	return escaped.String()
}

// durable is the topic endpoint of a durable subscription.
type durable struct {
	endpoint string
	router.DurableSubscription
}

// findDurable returns a subscription's own endpoint or, failing that, one that an
// operator has made with its very name. If there is neither, it is the one to make.
func (c *conn) findDurable(s subscription) durable {
	own := s.endpointName(c.containerID)
	if state, err := c.client.DurableSubscription(own); err == nil {
		return durable{own, state}
	}
	if state, err := c.client.DurableSubscription(s.name); err == nil && state.ByOperator {
		return durable{s.name, state}
	}
	return durable{endpoint: own}
}

func (l *link) bindDurable(s subscription, filter core.Filter, opts router.BindOptions) (router.Source, error) {
	c := l.session.conn
	d := c.findDurable(s)
	if d.Shared && !s.shared && !d.ByOperator {
		return nil, core.AlreadyExists.With("durable subscription %q is a shared one", d.endpoint)
	}
	source, err := c.client.BindDurable(d.endpoint, filter, s.shared, opts)
	if err == nil && !d.ByOperator {
		l.endpoints.subscription = d.endpoint
	}
	return source, err
}

// lookUp finds the durable subscription of a link that attaches with no source,
// to resume it or, as JMS unsubscribes, to close it. Nothing says whether that
// one is shared, unless it is global.
func (c *conn) lookUp(theirs *frame.Attach) (endpoint string, source *frame.Source, err error) {
	candidates := []subscription{{name: theirs.Name, scoped: true}, c.subscriptionOf(theirs.Name, nil)}
	if slices.Contains(theirs.DesiredCapabilities, capabilityShared) {
		candidates = []subscription{c.subscriptionOf(theirs.Name, theirs.DesiredCapabilities)}
	}
	for _, s := range candidates {
		d := c.findDurable(s)
		if d.Filter == "" {
			continue
		}
		s.shared = d.Shared
		source = &frame.Source{Filter: selectorFilter(d.Selector), Terminus: frame.Terminus{
			Address: translate.TopicPrefix + d.Filter, Durable: frame.DurableConfiguration, ExpiryPolicy: frame.ExpireNever,
			Capabilities: append([]string{"topic"}, s.capabilities()...),
		}}
		return d.endpoint, source, nil
	}
	return "", nil, core.SubscriptionNotFound.With("link %.200q has no source, and no durable subscription has its name", theirs.Name)
}
