package router

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/netip"

	"sluice/core"
	"sluice/core/acl"
	"sluice/core/config"
)

// Login is who a connection says it is.
type Login struct {
	// VPN is named by the client, or by the port that it connected to.
	VPN string
	// Username may be empty or unknown, and then stands for the VPN's default one.
	Username string
	Password string
	// Address is where the connection comes from.
	Address netip.Addr
	// ClientID is that of the session that the client will open, if any.
	ClientID string
	// Priority ranks the client for deliver-to-one messages, from 1, the highest
	// and the default, to 4.
	Priority int
	// Service, if set, is the VPN's attribute that must be on for as long as the
	// client stays. It is for a port that all VPNs share.
	Service *config.Setting[bool]
	// Compressed says that the connection is.
	Compressed bool
}

// ErrBasicDisabled refuses a login by username and password.
var ErrBasicDisabled = core.NotAuthorized.With("the message VPN has basic authentication disabled")

// Connect authenticates a connection and admits it to its VPN. Every client of
// every protocol passes through here. It may be slow, when it hashes a password.
func (r *Router) Connect(login Login, peer Peer) (*Client, error) {
	v := r.vpn(login.VPN)
	if v == nil || !config.VPNEnabled.Of(v.settings.Load()) {
		return nil, core.VPNUnavailable
	}
	settings := v.settings.Load()
	user := usernameFor(settings, login.Username)
	if err := v.authenticate(settings, user, login.Password); err != nil {
		return nil, err
	}
	c := &Client{
		principal: principal{v.account(user), acl.Names{Username: cmp.Or(login.Username, user.Name), ClientID: login.ClientID}},
		vpn:       v, peer: peer, username: user.Name, address: login.Address, service: login.Service, priority: max(1, min(login.Priority, 4)),
	}
	c.credential = passwordCredential{config.UsernamePassword.Of(user), config.VPNAuthType.Of(settings) == "none"}
	if login.Compressed {
		if err := c.allows(config.ProfileCompression); err != nil {
			return nil, err
		}
	}
	return v.admit(c)
}

// ConnectInternal admits a REST delivery point, which has profiles and no username.
func (r *Router) ConnectInternal(vpnName, deliveryPoint string, peer Peer) (*Client, error) {
	v := r.vpn(vpnName)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	point := v.settings.Load().Child(config.DeliveryPoint, deliveryPoint)
	if point == nil {
		return nil, core.NotAuthorized.With("REST delivery point %q does not exist", deliveryPoint)
	}
	return v.admit(&Client{principal: principal{account: v.account(point)}, vpn: v, peer: peer})
}

// credential is how a client proved who it is.
type credential interface {
	// withdrawn says why that would no longer do, if it would not.
	withdrawn(settings, user *config.Object) error
}

type passwordCredential struct {
	stored string
	// unchecked says that the VPN admitted anyone.
	unchecked bool
}

func (p passwordCredential) withdrawn(settings, user *config.Object) error {
	switch {
	case !config.VPNBasic.Of(settings):
		return ErrBasicDisabled
	case config.VPNAuthType.Of(settings) == "none":
	case p.stored != config.UsernamePassword.Of(user):
		return core.NotAuthorized.With("the password was changed")
	case p.unchecked:
		return core.NotAuthorized.With("the message VPN now checks passwords")
	}
	return nil
}

func (v *vpn) authenticate(settings, user *config.Object, password string) error {
	stored := config.UsernamePassword.Of(user)
	switch {
	case !config.VPNBasic.Of(settings):
		return ErrBasicDisabled
	case !config.UsernameEnabled.Of(user):
		return core.BadCredentials
	case config.VPNAuthType.Of(settings) == "none", stored == "" && v.router.opts.AllowAnonymous:
		return nil
	case stored == "" || !v.checkPassword(user.Name, stored, password):
		return core.BadCredentials
	}
	return nil
}

// checkedPassword is a quick digest of a password that matched, with the stored
// hash that it matched. There is at most one per client username.
type checkedPassword [sha256.Size]byte

func (v *vpn) checkPassword(username, stored, password string) bool {
	digest := checkedPassword(sha256.Sum256([]byte(stored + password)))
	known := func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		checked := v.passwords[username]
		return subtle.ConstantTimeCompare(checked[:], digest[:]) == 1
	}
	if known() {
		return true
	}
	v.router.hashing <- struct{}{}
	defer func() { <-v.router.hashing }()
	if known() { // a fleet that shares a username tends to connect all at once
		return true
	}
	if !config.PasswordMatches(stored, password) {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.passwords[username] = digest
	return true
}

func (v *vpn) forgetPassword(username string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.passwords, username)
}

// admit checks under the lock that a change of configuration also takes, so that
// a client is either refused or seen by that change.
func (v *vpn) admit(c *Client) (*Client, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.admits(c); err != nil {
		return nil, err
	}
	if limit := config.VPNMaxConnections.Of(v.settings.Load()); int64(len(v.clients)) >= limit {
		return nil, core.TooManyConnections.With("the message VPN allows %d", limit)
	}
	v.clients[c] = struct{}{}
	return c, nil
}

// admits says why an authenticated client may not be, or stay, connected.
func (v *vpn) admits(c *Client) error {
	settings, access := v.settings.Load(), c.access()
	switch {
	case v.router.closing.Load():
		return core.ShuttingDown
	case v.stopped.Load() || !config.VPNEnabled.Of(settings):
		return core.VPNUnavailable
	case c.service != nil && !c.service.Of(settings):
		return core.VPNUnavailable.With("it does not have %s", c.service.Name)
	case c.credential == nil: // a delivery point follows the configuration by itself
		return nil
	case !access.enabled:
		return errAccountGone
	case usernameFor(settings, c.names.Username).Name != c.account.name:
		return core.NotAuthorized.With("the name now has a client username of its own")
	case !access.acl.AllowsAddress(c.address):
		return core.NotAuthorized.With("the ACL profile does not allow connecting from %s", c.address)
	}
	return c.credential.withdrawn(settings, access.object)
}
