package router

import (
	"cmp"
	"context"
	"crypto/x509"
	"slices"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/router/authn"
)

// The refusals of a way to log in that the VPN does not have enabled.
var (
	ErrBasicDisabled       = core.NotAuthorized.With("the message VPN has basic authentication disabled")
	ErrCertificateDisabled = core.NotAuthorized.With("the message VPN has client certificate authentication disabled")
	errOAuthDisabled       = core.BadCredentials.With("the message VPN has OAuth authentication disabled")
)

var errNameUnproved = core.NotAuthorized.With("the message VPN no longer takes a client's word for its name")

// verifiers are a VPN's settings, with what they say about certificates and tokens.
type verifiers struct {
	settings *config.Object
	trust    *authn.Trust
	issuers  authn.Issuers
}

func (v *vpn) refreshVerifiers(settings *config.Object) {
	before := cmp.Or(v.verifiers.Load(), &verifiers{})
	fetcher := authn.Fetcher{Policy: v.router.opts.Outbound, Log: v.router.opts.Log.With().Str("vpn", v.name).Logger()}
	v.verifiers.Store(&verifiers{settings, authn.TrustOf(settings, before.trust), authn.IssuersOf(settings, before.issuers, fetcher)})
}

// proof is the result of authenticating.
type proof struct {
	// user is the client username that applies, and owner the name under which the
	// client owns things. Identity has the name that ACLs see, and no end for a password.
	user  *config.Object
	owner string
	authn.Identity
	credential credential
}

// credential is how a client proved who it is. vpn.mu guards it.
type credential interface {
	// withdrawn says why that would no longer do, if it would not.
	withdrawn(now *verifiers, user *config.Object, at time.Time) error
}

// authenticate goes by a token, or else a password, or else a certificate.
func (v *vpn) authenticate(login *Login) (p proof, err error) {
	by, now := v.verifiers.Load(), v.router.opts.Clock.Now()
	token := login.Token
	if inPassword, found := authn.TokenIn(login.Password); found && config.VPNOAuth.Of(by.settings) {
		token = inPassword
	}
	usesPassword := login.Password != "" && config.VPNBasic.Of(by.settings)
	switch {
	case token != "" && !config.VPNOAuth.Of(by.settings):
		return p, errOAuthDisabled
	case token != "":
		var issuer *authn.Issuer
		p.Identity, issuer, err = by.issuers.Verify(context.Background(), token, now)
		p.credential = tokenCredential{issuer}
	case login.ByCertificate && !config.VPNCert.Of(by.settings):
		return p, ErrCertificateDisabled
	case login.ByCertificate || len(login.Certificates) > 0 && config.VPNCert.Of(by.settings) && !usesPassword:
		p.Identity, err = by.trust.Verify(login.Certificates, now)
		p.credential = &certificateCredential{login.Certificates, by.trust, p.Username}
	default:
		return v.authenticateBasic(by.settings, login)
	}
	if p.user, p.owner = usernameFor(by.settings, p.Username), p.Username; err == nil && !config.UsernameEnabled.Of(p.user) {
		err = core.BadCredentials.With("no enabled client username stands for %q", p.Username)
	}
	return p, err
}

func (v *vpn) authenticateBasic(settings *config.Object, login *Login) (p proof, err error) {
	p.user = usernameFor(settings, login.Username)
	// A name that fell back on the default username is only a claim. It owns
	// nothing, and must not pass for one that a certificate or token proves.
	if p.owner, p.Username = p.user.Name, cmp.Or(login.Username, p.user.Name); provesNames(settings) {
		p.Username = p.owner
	}
	c := passwordCredential{stored: config.UsernamePassword.Of(p.user), unchecked: config.VPNAuthType.Of(settings) == "none", claimed: p.Username != p.owner}
	switch p.credential = c; {
	case !config.VPNBasic.Of(settings):
		return p, ErrBasicDisabled
	case !config.UsernameEnabled.Of(p.user):
		return p, core.BadCredentials
	case c.unchecked, c.stored == "" && v.router.opts.AllowAnonymous && !needsProof(settings, p.user):
		return p, nil
	}
	return p, v.passwords.check(v.router, p.user.Name, c.stored, login.Password)
}

func provesNames(settings *config.Object) bool {
	return config.VPNCert.Of(settings) || config.VPNOAuth.Of(settings)
}

// needsProof reports whether a username is one that a certificate or token could
// stand for. Having no password then does not open it to anonymous clients.
func needsProof(settings, user *config.Object) bool {
	return provesNames(settings) && user.Name != config.DefaultName
}

type passwordCredential struct {
	stored string
	// unchecked says that the VPN admitted anyone, and claimed that ACLs see a name
	// that is not the client username's.
	unchecked, claimed bool
}

func (c passwordCredential) withdrawn(now *verifiers, user *config.Object, _ time.Time) error {
	switch {
	case !config.VPNBasic.Of(now.settings):
		return ErrBasicDisabled
	case c.claimed && provesNames(now.settings):
		return errNameUnproved
	case config.VPNAuthType.Of(now.settings) == "none":
	case c.stored != config.UsernamePassword.Of(user):
		return core.NotAuthorized.With("the password was changed")
	case c.unchecked:
		return core.NotAuthorized.With("the message VPN now checks passwords")
	case c.stored == "" && needsProof(now.settings, user):
		return errNameUnproved
	}
	return nil
}

type certificateCredential struct {
	chain    []*x509.Certificate
	trust    *authn.Trust // that last verified it
	username string
}

func (c *certificateCredential) withdrawn(now *verifiers, _ *config.Object, at time.Time) error {
	if !config.VPNCert.Of(now.settings) {
		return ErrCertificateDisabled
	} else if c.trust == now.trust {
		return nil
	}
	if who, err := now.trust.Verify(c.chain, at); err != nil || who.Username != c.username {
		return core.NotAuthorized.With("the message VPN no longer accepts the client's certificate")
	}
	c.trust = now.trust
	return nil
}

type tokenCredential struct{ issuer *authn.Issuer }

func (c tokenCredential) withdrawn(now *verifiers, _ *config.Object, _ time.Time) error {
	if !config.VPNOAuth.Of(now.settings) || !slices.Contains(now.issuers, c.issuer) {
		return core.NotAuthorized.With("the token's OAuth profile was changed or disabled")
	}
	return nil
}
