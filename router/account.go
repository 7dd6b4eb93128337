package router

import (
	"cmp"
	"sync/atomic"

	"sluice/core/acl"
	"sluice/core/config"
)

// account follows one client username, or one delivery point, through changes of
// the configuration. It lasts as long as its VPN, as a session may outlive the object.
type account struct {
	accountName
	access atomic.Pointer[access]
}

type accountName struct {
	kind *config.Kind
	name string
}

// access is what an account may do, as of one configuration. It never changes.
type access struct {
	// object is the client username or delivery point, and nil once that is deleted.
	object, profile *config.Object
	acl             *acl.Profile

	enabled, ownsEndpoints bool
	// These repeat the profile, for the path that every message takes.
	maySendGuaranteed, mayReceiveGuaranteed, rejectsUnmatched bool
}

// accounts are a VPN's. vpn.accounting guards them.
type accounts struct {
	byName map[accountName]*account
	acls   map[string]compiledACL
}

type compiledACL struct {
	from    *config.Object
	profile *acl.Profile
}

// usernameFor returns the client username that stands for a name: its own, or the default one.
func usernameFor(settings *config.Object, name string) *config.Object {
	return cmp.Or(settings.Child(config.ClientUsername, name), settings.Child(config.ClientUsername, config.DefaultName))
}

// account returns that of an object that the VPN has, or has just had.
func (v *vpn) account(o *config.Object) *account {
	v.accounting.Lock()
	defer v.accounting.Unlock()
	name := accountName{o.Kind, o.Name}
	a := v.accounts.byName[name]
	if a == nil {
		a = &account{accountName: name}
		a.access.Store(&access{profile: v.settings.Load().Child(config.ClientProfile, config.DefaultName), acl: acl.Nothing})
		v.accounts.byName[name] = a
		v.refreshAccount(a)
	}
	return a
}

// refreshAccount reports whether anything has changed. The caller holds accounting.
func (v *vpn) refreshAccount(a *account) bool {
	settings, before := v.settings.Load(), a.access.Load()
	next := *before
	if next.object = settings.Child(a.kind, a.name); next.object == nil {
		next.enabled, next.acl = false, acl.Nothing
	} else {
		// A delivery point's attributes have the same names, or are absent and so false.
		o := next.object
		next.profile, next.acl = settings.Child(config.ClientProfile, config.UsernameProfile.Of(o)), v.compileACL(settings, config.UsernameACL.Of(o))
		next.enabled, next.ownsEndpoints = config.UsernameEnabled.Of(o), config.UsernameOwnsEndpoints.Of(o)
		next.maySendGuaranteed, next.mayReceiveGuaranteed = config.ProfileSend.Of(next.profile), config.ProfileReceive.Of(next.profile)
		next.rejectsUnmatched = config.ProfileRejectNoMatch.Of(next.profile)
	}
	if next == *before {
		return false
	}
	a.access.Store(&next)
	return true
}

func (v *vpn) compileACL(settings *config.Object, name string) *acl.Profile {
	o, known := settings.Child(config.ACLProfile, name), v.accounts.acls[name]
	if known.from != o || known.profile == nil {
		known = compiledACL{o, acl.Compile(o)}
		v.accounts.acls[name] = known
	}
	return known.profile
}

// reconcileAccess puts a change in force for all who are connected, and for what
// others have left behind. Once it returns, no message is routed by the old rules.
func (v *vpn) reconcileAccess(before, after *config.Object) {
	relevant := before == nil || !before.SameSettings(after)
	for _, kind := range config.VPN.Children {
		if kind != config.Queue && kind != config.TopicEndpoint && kind != config.MQTTSession {
			config.Diff(before, after, kind, func(_, _ *config.Object) { relevant = true })
		}
	}
	if !relevant {
		return
	}
	v.refreshVerifiers(after)
	changed := map[*account]bool{}
	v.accounting.Lock()
	for _, a := range v.accounts.byName {
		if v.refreshAccount(a) {
			changed[a] = true
		}
	}
	v.accounting.Unlock()
	v.routes.change(func() {})

	var affected []*Client
	v.disconnect(func(c *Client) error {
		if changed[c.account] {
			affected = append(affected, c)
		}
		return v.admits(c)
	})
	for _, c := range affected {
		c.recheckSources()
		c.peer.Wake() // what was held back may be allowed now
	}
}
