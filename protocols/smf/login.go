package smf

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"
	"unicode/utf8"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

const (
	maxNameBytes = 160
	minKeepAlive = 50 * time.Millisecond
	// silentIntervals is how many of its keep-alive intervals a client may miss.
	silentIntervals = 3
)

var errNoLogin = errors.New("the first frame is not a login")

// login takes a connection from its first byte to the answer to its login.
func (c *conn) login(login router.Login) error {
	var request frame.ClientCtrl
	err := c.read()
	if err == nil && c.frame.Protocol == frame.ProtocolClientCtrl {
		err = request.Decode(c.frame.Body)
	}
	switch {
	case frame.Fatal(err):
		return err
	case err != nil:
		return errUnknownItem
	case c.frame.Protocol != frame.ProtocolClientCtrl || request.Type != frame.Login:
		return errNoLogin
	case c.server.Standby != nil:
		return c.server.Standby(request.VPN)
	case request.AuthScheme != frame.AuthBasic && request.AuthScheme != frame.AuthCertificate && request.AuthScheme != frame.AuthOAuth:
		return notImplemented("this authentication scheme")
	case request.XA:
		return notImplemented("XA transactions")
	}
	login.VPN, login.Priority = cmp.Or(request.VPN, config.DefaultName), int(request.DTOPriority.Value.Local)
	if err := c.present(&login, request.AuthScheme); err != nil {
		return err
	}
	c.vpn = login.VPN[:min(len(login.VPN), maxNameBytes)]
	if c.client, err = c.server.Router.Connect(login, c); errors.Is(err, router.ErrBasicDisabled) {
		return refusalf(frame.BasicAuthShutdown, "%v", err)
	} else if errors.Is(err, router.ErrCertificateDisabled) {
		return refusalf(frame.CertificateAuthShutdown, "%v", err)
	} else if err != nil {
		return err
	}
	c.wire.Admit(c.client)
	if err := c.rename(cmp.Or(request.ClientName, fmt.Sprintf("#smf-%016x", rand.Uint64()))); err != nil {
		return err
	}
	c.client.SetSoftware(router.Software{Platform: request.Platform, Version: request.SoftwareVersion, Description: request.Description.Value})
	c.welcome(&request)
	return nil
}

// present adds the credentials of a scheme to a login.
func (c *conn) present(login *router.Login, scheme frame.AuthScheme) error {
	given := &c.frame.Credentials
	login.Protocol, login.Address, login.Certificates = router.SMF, c.wire.Address(), c.wire.Certificates()
	switch scheme {
	case frame.AuthCertificate:
		login.ByCertificate = true
	case frame.AuthOAuth:
		if login.Token = cmp.Or(given.OAuthAccessToken, given.OIDCIDToken); login.Token == "" {
			return core.BadCredentials.With("the login has no token")
		}
	default:
		login.Username, login.Password = given.Username, given.Password
	}
	return nil
}

func (c *conn) welcome(request *frame.ClientCtrl) {
	// The inbox of a client that has been here before may have messages at once,
	// and none may precede the response.
	c.subscriber = c.client.NewSubscriber(c)
	c.setNoLocal(request)
	c.succeedControl(&frame.ClientCtrl{
		Type: frame.Login, Platform: "Sluice " + runtime.GOOS + "/" + runtime.GOARCH, ClientName: c.name, VPN: c.vpn,
		P2PTopic: c.subscriber.Inbox(), VirtualRouterName: "v:sluice", RouterName: "sluice", Router: c.capabilities(),
	})
	c.direct.limit.Store(int64(c.client.DirectBufferBytes()))

	interval := time.Duration(request.KeepAliveMillis) * time.Millisecond
	if interval != 0 {
		interval = max(interval, minKeepAlive)
	}
	c.wire.SetIdleTimeout(silentIntervals * interval)
	c.wire.SetProducer(c.produce)
}

// gatedFeatures are those that a client has if its profile has the attribute.
var gatedFeatures = map[config.Setting[bool]]frame.Feature{
	config.ProfileSend: frame.FeatureGuaranteedPublish,
	config.ProfileReceive: frame.FeatureGuaranteedConsume | frame.FeatureBrowse | frame.FeatureSelectors | frame.FeatureLongSelectors |
		frame.FeatureFlowChangeUpdates | frame.FeatureFailedOutcomes,
	config.ProfileCreate:       frame.FeatureTemporaryEndpoints | frame.FeatureEndpointManagement,
	config.ProfileTransactions: frame.FeatureTransactedSessions,
	config.ProfileShare:        frame.FeatureSharedSubscriptions,
	config.ProfileCompression:  frame.FeatureCompression,
}

func (c *conn) capabilities() frame.RouterCapabilities {
	features := frame.FeatureEndpointTTL | frame.FeatureQueueSubscriptions | frame.FeatureNoLocal | frame.FeatureDiscardBehaviour |
		frame.FeatureVariableExtended
	for attribute, gated := range gatedFeatures {
		if attribute.Of(c.client.Profile()) {
			features |= gated
		}
	}
	if !c.server.Compression {
		features &^= frame.FeatureCompression
	}
	return frame.RouterCapabilities{
		Features: features, MaxGuaranteedBytes: core.MaxGuaranteedMessageBytes, MaxDirectBytes: core.MaxDirectMessageBytes,
		AssuredCtrl: frame.Versions{Lowest: 3, Highest: 3},
	}
}

func (c *conn) rename(name string) error {
	if len(name) > maxNameBytes || !utf8.ValidString(name) {
		return core.InvalidRequest.With("a client name is UTF-8 of at most %d bytes", maxNameBytes)
	}
	err := c.client.SetName(name)
	if err == nil {
		c.name = name
	}
	return err
}

func (c *conn) setNoLocal(request *frame.ClientCtrl) {
	if request.NoLocal.Set {
		c.subscriber.SetNoLocal(request.NoLocal.Value)
	}
}

func (c *conn) update(request *frame.ClientCtrl) error {
	if request.Type != frame.Update {
		return c.refuse(core.InvalidRequest.With("the client has logged in already"), nil)
	}
	if err := c.rename(cmp.Or(request.ClientName, c.name)); err != nil {
		return c.refuse(err, nil)
	}
	c.setNoLocal(request)
	c.succeedControl(&frame.ClientCtrl{Type: frame.Update, ClientName: c.name})
	return nil
}

func (c *conn) succeedControl(response *frame.ClientCtrl) {
	c.reply(func(b []byte) []byte { return response.Append(b, c.frame.Answer(frame.OK)) })
}
