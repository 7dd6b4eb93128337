package router

import (
	"crypto/x509"
	"net/netip"
	"slices"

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
	// Token is a JWT, which then says who the client is. Password may hold one too.
	Token string
	// Certificates are those that the client presented over TLS, not yet verified.
	// They say who it is if it gives no password, or with ByCertificate.
	Certificates  []*x509.Certificate
	ByCertificate bool
	Protocol      Protocol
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

// Connect authenticates a connection and admits it to its VPN. Every client of
// every protocol passes through here. It may be slow, when it hashes a password
// or fetches an issuer's keys.
func (r *Router) Connect(login Login, peer Peer) (*Client, error) {
	v := r.vpn(login.VPN)
	if v == nil || !config.VPNEnabled.Of(v.settings.Load()) {
		return nil, core.VPNUnavailable
	}
	who, err := v.authenticate(&login)
	if err != nil {
		return nil, err
	}
	c := &Client{
		principal: principal{v.account(who.user), acl.Names{Username: who.Username, ClientID: login.ClientID}},
		vpn:       v, peer: peer, username: who.owner, credential: who.credential,
		protocol: login.Protocol, address: login.Address, service: login.Service, priority: max(1, min(login.Priority, 4)),
	}
	bytes := connectionBytes
	if login.Compressed {
		bytes += compressorBytes
		if err := c.allows(config.ProfileCompression); err != nil {
			return nil, err
		}
	}
	if c, err = v.admit(c, bytes); err == nil && !who.Until.IsZero() {
		c.stopExpiry = r.opts.Clock.AfterFunc(who.Until.Sub(r.opts.Clock.Now()), func() {
			peer.Disconnect(core.NotAuthorized.With("the client's token or certificate has expired"))
		})
	}
	return c, err
}

// AcceptsCertificates reports whether clients of the named VPN may log in with
// one or, for an empty name, those of any VPN.
func (r *Router) AcceptsCertificates(vpn string) bool {
	return slices.ContainsFunc(r.Config().Children(config.VPN), func(o *config.Object) bool {
		return (vpn == "" || vpn == o.Name) && config.VPNCert.Of(o)
	})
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
	return v.admit(&Client{principal: principal{account: v.account(point)}, vpn: v, peer: peer, protocol: REST}, 0)
}

// admit checks under the lock that a change of configuration also takes, so that
// a client is either refused or seen by that change. bytes is what its connection takes.
func (v *vpn) admit(c *Client, bytes int) (*Client, error) {
	c.number, c.connected = v.router.clientCount.Add(1), v.router.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	if err := v.admits(c); err != nil {
		return nil, err
	}
	if limit := config.VPNMaxConnections.Of(v.settings.Load()); int64(len(v.clients)) >= limit {
		return nil, core.TooManyConnections.With("the message VPN allows %d", limit)
	}
	if err := c.openBuffers(bytes); err != nil {
		return nil, err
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
	case v.router.cluster.draining():
		return core.ShuttingDown.With("it is leaving its cluster; connect to another member")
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
	return c.credential.withdrawn(v.verifiers.Load(), access.object, v.router.opts.Clock.Now())
}
