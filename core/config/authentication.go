package config

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Thumbprint is the value of VPNCertUsername that names a client by its certificate's SHA-1 digest.
const Thumbprint = "certificate-thumbprint"

// Attributes of a message VPN for clients that log in without a password.
var (
	VPNCert            = VPN.flag("authenticationClientCertEnabled", false, "Whether clients may log in with a TLS certificate.")
	VPNCertAuthorities = VPN.checkedText("authenticationClientCertAuthorities", "", maxPEMLength, checkAuthorities,
		"The certificates, as PEM, that a client's must lead to. The system's are not trusted for this.")
	VPNCertRevocations = VPN.checkedText("authenticationClientCertRevocationLists", "", 512<<10, checkRevocations,
		"Revocation lists, as PEM. A client whose certificate, or an issuer's, is on one is refused or disconnected.")
	VPNCertUsername = VPN.choice("authenticationClientCertUsernameSource", "common-name", []string{"common-name", Thumbprint},
		"What in the certificate is the username.", "common-name-last", "subject-alternate-name-msupn", "uid", "uid-last")
	VPNOAuth = VPN.flag("authenticationOauthEnabled", false, "Whether clients may log in with a JWT that an OAuth profile accepts.")
)

// OAuthProfile is an issuer of tokens.
var OAuthProfile = newKind(VPN, "OAuth profile", "authenticationOauthProfiles", "oauthProfileName", nameRule(32, "*?~"))

// Attributes of an OAuth profile.
var (
	OAuthEnabled = OAuthProfile.flag("enabled", false, "Whether its tokens are accepted. Any change to the profile disconnects those who used one.")
	OAuthIssuer  = OAuthProfile.text("issuer", "", 255, "The `iss` claim of its tokens.")
	OAuthJWKS    = OAuthProfile.checkedText("endpointJwks", "", 2048, checkKeysURL, "The URL of the issuer's public keys.")
	OAuthRefresh = OAuthProfile.number("endpointJwksRefreshInterval", 86_400, 60, 31_536_000,
		"Seconds after which the keys are fetched again. A token with an unknown key has them fetched sooner.")
	OAuthAuthorities = OAuthProfile.checkedText("endpointJwksAuthorities", "", maxPEMLength, checkAuthorities,
		"Certificates, as PEM, to trust for that URL besides the system's.")
	OAuthUsernameClaim = OAuthProfile.text("usernameClaimName", "sub", 32, "The claim that is the username.")
	OAuthCheckAudience = OAuthProfile.flag("resourceServerValidateAudienceEnabled", true, "Whether a token must name the audience.")
	OAuthAudience      = OAuthProfile.text("resourceServerRequiredAudience", "", 200, "What the `aud` claim must hold.")
	OAuthScope         = OAuthProfile.text("resourceServerRequiredScope", "", 200, "Scopes, separated by spaces, that the `scope` or `scp` claim must all hold.")
	_                  = OAuthProfile.choice("oauthRole", "resource-server", []string{"resource-server"}, "Tokens are checked by their signature alone.", "client")
)

func init() {
	OAuthProfile.fixed(true, "disconnectOnTokenExpirationEnabled", "resourceServerParseAccessTokenEnabled",
		"resourceServerValidateIssuerEnabled", "resourceServerValidateScopeEnabled")
}

func checkKeysURL(text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil) {
		return errors.New("must be an https or http URL without credentials")
	}
	return nil
}

func checkOAuthProfile(o *Object) error {
	needed := []Setting[string]{OAuthIssuer, OAuthJWKS, OAuthUsernameClaim}
	if OAuthCheckAudience.Of(o) {
		needed = append(needed, OAuthAudience)
	}
	for _, setting := range needed {
		if OAuthEnabled.Of(o) && setting.Of(o) == "" {
			return errorf(Invalid, "an enabled OAuth profile needs %s", setting.Name)
		}
	}
	return nil
}

func checkCertificateLogin(vpn *Object) error {
	if VPNCert.Of(vpn) && VPNCertAuthorities.Of(vpn) == "" {
		return errorf(Invalid, "%s needs a certificate in %s", VPNCert.Name, VPNCertAuthorities.Name)
	}
	return nil
}

// ParseRevocations reads certificate revocation lists.
func ParseRevocations(text string) (lists []*x509.RevocationList, err error) {
	for block, rest := pem.Decode(pemBytes(text)); block != nil; block, rest = pem.Decode(rest) {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("block %d is no revocation list: %w", len(lists)+1, err)
		}
		lists = append(lists, list)
	}
	if text != "" && len(lists) != max(1, strings.Count(text, "-----BEGIN ")) {
		return nil, errors.New("must be whole PEM revocation lists, line breaks included")
	}
	return lists, nil
}

func checkRevocations(text string) error {
	_, err := ParseRevocations(text)
	return err
}
