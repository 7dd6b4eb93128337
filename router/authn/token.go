package authn

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"sluice/core"
	"sluice/core/config"
)

const (
	maxTokenBytes = 16 << 10
	// clockSkew is how far the issuer's clock may be ahead.
	clockSkew = time.Minute
)

// algorithms have public keys. A shared secret would let the key set itself sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// TokenIn returns the token in a password, for protocols that have no other place
// for one. It is bare, and longer than any password, or in the form OAUTH~name~token.
func TokenIn(password string) (token string, found bool) {
	if rest, ok := strings.CutPrefix(password, "OAUTH~"); ok {
		password = rest[strings.LastIndexByte(rest, '~')+1:]
	}
	return password, strings.HasPrefix(password, "eyJ") && int64(len(password)) > config.UsernamePassword.Max && strings.Count(password, ".") == 2
}

// Issuers are a VPN's enabled OAuth profiles.
type Issuers []*Issuer

// Issuer is one of them, as it was configured at one time.
type Issuer struct {
	profile *config.Object
	keys    keySet
}

// IssuersOf returns a VPN's. Those of previous whose profile is unchanged stay, with their keys.
func IssuersOf(vpn *config.Object, previous Issuers, fetcher Fetcher) (all Issuers) {
	for _, profile := range vpn.Children(config.OAuthProfile) {
		if at := slices.IndexFunc(previous, func(i *Issuer) bool { return i.profile == profile }); at >= 0 {
			all = append(all, previous[at])
		} else if config.OAuthEnabled.Of(profile) {
			all = append(all, &Issuer{profile: profile, keys: keySet{profile: profile, fetcher: fetcher}})
		}
	}
	return all
}

// Verify checks a token, and says which issuer accepted it. It may wait for that
// issuer's keys. No error quotes the token.
func (all Issuers) Verify(ctx context.Context, text string, now time.Time) (Identity, *Issuer, error) {
	if len(text) > maxTokenBytes {
		return Identity{}, nil, core.BadCredentials.With("a token may have %d bytes", maxTokenBytes)
	}
	var claimed jwt.Claims
	token, err := jwt.ParseSigned(text, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&claimed) != nil {
		return Identity{}, nil, core.BadCredentials.With("the token is not a JWT signed with a public-key algorithm")
	}
	err = core.BadCredentials.With("no enabled OAuth profile has the token's issuer")
	for _, issuer := range all {
		if config.OAuthIssuer.Of(issuer.profile) != claimed.Issuer {
			continue
		}
		var who Identity
		if who, err = issuer.verify(ctx, token, now); err == nil {
			return who, issuer, nil
		}
	}
	return Identity{}, nil, err
}

func (i *Issuer) verify(ctx context.Context, token *jwt.JSONWebToken, now time.Time) (Identity, error) {
	header := token.Headers[0] // the compact form has exactly one
	keys, err := i.keys.find(ctx, header.KeyID, now)
	if err != nil {
		return Identity{}, err
	}
	var (
		claims jwt.Claims
		all    map[string]any
	)
	signed := slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool {
		return (key.Algorithm == "" || key.Algorithm == header.Algorithm) && token.Claims(key.Key, &claims, &all) == nil
	})
	switch {
	case !signed:
		return Identity{}, core.BadCredentials.With("none of the issuer's keys has signed the token")
	case claims.Expiry == nil || !now.Before(claims.Expiry.Time()):
		return Identity{}, core.BadCredentials.With("the token has expired, or has no exp claim")
	case claims.NotBefore != nil && claims.NotBefore.Time().After(now.Add(clockSkew)):
		return Identity{}, core.BadCredentials.With("the token is not valid yet")
	case config.OAuthCheckAudience.Of(i.profile) && !claims.Audience.Contains(config.OAuthAudience.Of(i.profile)):
		return Identity{}, core.BadCredentials.With("the token is for another audience")
	}
	granted := append(words(all["scope"]), words(all["scp"])...)
	for scope := range strings.FieldsSeq(config.OAuthScope.Of(i.profile)) {
		if !slices.Contains(granted, scope) {
			return Identity{}, core.BadCredentials.With("the token lacks the scope %q", scope)
		}
	}
	claim := config.OAuthUsernameClaim.Of(i.profile)
	username, _ := all[claim].(string)
	return identity(username, "the claim "+claim, claims.Expiry.Time())
}

// words reads a claim that is a list, or one string with spaces.
func words(claim any) (all []string) {
	switch value := claim.(type) {
	case string:
		return strings.Fields(value)
	case []any:
		for _, each := range value {
			word, _ := each.(string)
			all = append(all, word)
		}
	}
	return all
}
