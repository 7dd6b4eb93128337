// Package acl answers what an ACL profile allows. It knows no client, only the
// names and addresses that it is asked about.
package acl

import (
	"net/netip"
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// The levels of an exception that stand for a client's own names.
const (
	usernameLevel = "$client-username"
	clientIDLevel = "$client-id"
)

// Names are a client's values for those levels. An empty one matches nothing.
type Names struct {
	Username, ClientID string
	// UsernameLost says that it is no longer known, for something that was allowed
	// while it was. The doubt then goes in the client's favour.
	UsernameLost bool
}

func (n *Names) value(level string) (string, bool) {
	if level == usernameLevel {
		return n.Username, true
	}
	return n.ClientID, level == clientIDLevel
}

// Profile is a compiled ACL profile. It never changes, and the zero value allows everything.
type Profile struct {
	Publish, Subscribe, Share Topics

	onlyNetworks bool
	networks     []netip.Prefix
}

// Nothing is the profile that allows nothing.
var Nothing = &Profile{
	Publish: Topics{onlyExceptions: true}, Subscribe: Topics{onlyExceptions: true}, Share: Topics{onlyExceptions: true}, onlyNetworks: true,
}

// Compile reads an ACL profile. One that is nil allows everything.
func Compile(o *config.Object) *Profile {
	p := &Profile{}
	if o == nil {
		return p
	}
	p.Publish.compile(o, config.ACLPublish)
	p.Subscribe.compile(o, config.ACLSubscribe)
	p.Share.compile(o, config.ACLShare)
	p.onlyNetworks = config.ACLConnect.Default.Of(o) == config.Disallow
	for _, exception := range o.Children(config.ACLConnect.Exceptions) {
		network, _ := netip.ParsePrefix(exception.Name) // checked before it was stored
		p.networks = append(p.networks, network)
	}
	return p
}

// AllowsAddress reports whether a client may connect from there.
func (p *Profile) AllowsAddress(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return slices.ContainsFunc(p.networks, func(n netip.Prefix) bool { return n.Contains(address) }) == p.onlyNetworks
}

// Topics is a rule about topics, or about the names of groups.
type Topics struct {
	// onlyExceptions says that the default action is to disallow.
	onlyExceptions bool
	// personal are the exceptions that depend on the client, and plain the others.
	personal, plain []core.Filter
	index           core.Trie[int]
}

func (t *Topics) compile(profile *config.Object, rule config.ACLRule) {
	t.onlyExceptions = rule.Default.Of(profile) == config.Disallow
	for i, exception := range profile.Children(rule.Exceptions) {
		f, _ := config.ParseException(exception.Name) // checked before it was stored
		if f.HasLevel(usernameLevel) || f.HasLevel(clientIDLevel) {
			t.personal = append(t.personal, f)
		} else {
			t.plain = append(t.plain, f)
			t.index.Add(f, i)
		}
	}
}

// Open reports whether the rule allows everything.
func (t *Topics) Open() bool { return !t.onlyExceptions && len(t.personal)+len(t.plain) == 0 }

// Allows decides on one topic.
func (t *Topics) Allows(topic string, names *Names) bool {
	if t.Open() {
		return true
	}
	var found [4]int
	excepted := len(t.index.Match(topic, found[:0])) > 0 || t.anyPersonal(names, func(f core.Filter) bool { return f.Matches(topic) })
	return excepted == t.onlyExceptions
}

// AllowsAll decides on a subscription as a whole: no exception that forbids may
// overlap it, or else one that allows must cover it.
func (t *Topics) AllowsAll(filter core.Filter, names *Names) bool {
	applies := filter.Overlaps
	if t.onlyExceptions {
		applies = func(exception core.Filter) bool { return exception.Covers(filter) }
	}
	return (slices.ContainsFunc(t.plain, applies) || t.anyPersonal(names, applies)) == t.onlyExceptions
}

func (t *Topics) anyPersonal(names *Names, applies func(core.Filter) bool) bool {
	return slices.ContainsFunc(t.personal, func(f core.Filter) bool {
		if names.UsernameLost && t.onlyExceptions {
			f = f.Widen(usernameLevel)
		}
		f, ok := f.Replace(names.value)
		return ok && applies(f)
	})
}
