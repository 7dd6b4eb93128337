package security_test

import (
	"crypto/sha1" //nolint:gosec // the thumbprint's definition
	"crypto/x509"
	"errors"
	"fmt"
	"testing"
	"time"

	paho3 "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
)

// acceptCertificates returns the authority of the default VPN's clients.
func (b *broker) acceptCertificates(t *testing.T) *harness.Identity {
	authority := harness.Issue(t, "clients", nil)
	b.patch(vpn, object{"authenticationClientCertEnabled": true, "authenticationClientCertAuthorities": authority.CertificatePEM})
	return authority
}

// isKnownAsItsUser connects, and requires that the scene's username and ACL apply.
func (s *scene) isKnownAsItsUser(who login) conn {
	s.Helper()
	s.addUser()
	s.allowOnly(publishing, "$client-username/>")
	c := s.connect(who)
	s.stays(c)
	s.refused(c.publish("other/a", guaranteed), forbidden)
	return c
}

func TestACertificateLogsInOnEveryTLSPort(t *testing.T) {
	b := start(t)
	authority := b.acceptCertificates(t)
	intermediate := harness.Issue(t, "intermediate", authority, harness.AsAuthority)
	b.onEach(t, "Accepted", b.secure(), func(s *scene) {
		own := harness.Issue(s, s.name, intermediate)
		s.refusesLogin(login{certificate: own}, badCredentials)
		own.Certificate.Certificate = append(own.Certificate.Certificate, intermediate.Leaf.Raw)
		s.isKnownAsItsUser(login{certificate: own})
		s.patch(s.userPath(), object{"enabled": false})
		s.refusesLogin(login{certificate: own}, badCredentials)
	})
	b.onEach(t, "Refused", b.secure(), func(s *scene) {
		s.addUser()
		for _, bad := range []*harness.Identity{
			harness.Issue(s, s.name, nil),
			harness.Issue(s, s.name, s.tls.Authority),
			harness.Issue(s, s.name, harness.Issue(s, "clients", nil)),
			harness.Issue(s, "", authority),
			harness.Issue(s, "two\nlines", authority),
			harness.Issue(s, s.name, authority, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
			harness.Issue(s, s.name, authority, func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }),
		} {
			s.refusesLogin(login{certificate: bad}, badCredentials)
		}
	})
	b.onEach(t, "Revoked", b.secure(), func(s *scene) {
		lost, kept := login{certificate: harness.Issue(s, s.name, authority)}, login{certificate: harness.Issue(s, s.name, authority)}
		first, second := s.connect(lost), s.connect(kept)
		s.patch(vpn, object{"authenticationClientCertRevocationLists": authority.Revoke(s, lost.certificate)})
		s.isThrownOut(first)
		s.refusesLogin(lost, badCredentials)
		s.stays(second)
	})
	b.onEach(t, "AuthorityReplaced", b.secure(), func(s *scene) {
		successor := harness.Issue(s, "successor", nil)
		trust := func(text string) { s.patch(vpn, object{"authenticationClientCertAuthorities": text}) }
		trust(authority.CertificatePEM)
		old := s.connect(login{certificate: harness.Issue(s, s.name, authority)})
		for _, bad := range []string{"nonsense", successor.CertificatePEM[:200], successor.CertificatePEM + successor.KeyPEM, ""} {
			status, _ := s.SEMP("PATCH", "/config"+vpn, object{"authenticationClientCertAuthorities": bad})
			equal(s, "status for bad authorities", status, 400)
		}
		trust(authority.CertificatePEM + successor.CertificatePEM)
		renewed := s.connect(login{certificate: harness.Issue(s, s.name, successor)})
		s.stays(old)
		trust(successor.CertificatePEM)
		s.isThrownOut(old)
		s.stays(renewed)
	})
	b.patch(vpn, object{"authenticationClientCertAuthorities": authority.CertificatePEM, "authenticationClientCertUsernameSource": "certificate-thumbprint"})
	b.onEach(t, "Thumbprint", b.secure()[:1], func(s *scene) {
		own := harness.Issue(s, "anything", authority)
		s.addUser()
		s.allowOnly(publishing, "$client-username")
		s.patch(vpn+"/clientUsernames/default", object{"aclProfileName": s.name})
		check(s, s.connect(login{certificate: own}).publish(fmt.Sprintf("%x", sha1.Sum(own.Leaf.Raw)), guaranteed)) //nolint:gosec // as above
	})
}

// Anonymous clients are admitted here, as the broker is on loopback.
func TestANameThatCanBeProvedCannotBeClaimed(t *testing.T) {
	b := start(t)
	b.onEach(t, "WithItsOwnUsername", b.plain(), func(s *scene) {
		s.patch(vpn, object{"authenticationClientCertEnabled": false})
		who := s.addUser()
		early := s.connect(who)
		s.acceptCertificates(s.T)
		s.isThrownOut(early)
		s.refusesLogin(who, badCredentials)
	})
	b.onEach(t, "InARule", b.plain(), func(s *scene) {
		s.addUser()
		s.allowOnly(publishing, "$client-username")
		s.patch(vpn+"/clientUsernames/default", object{"aclProfileName": s.name})
		c := s.connect(login{username: "ann"})
		s.refused(c.publish("ann", guaranteed), forbidden)
		check(s, c.publish("default", guaranteed))
	})
}

// The SMF ports are where a client chooses its VPN.
func TestOneVPNsCredentialsOpenNoOther(t *testing.T) {
	b := start(t)
	s, authority, i := b.scene(t, b.secure()[0]), b.acceptCertificates(t), b.acceptTokens(t)
	b.put(vpn+"/clientUsernames/ann", object{"enabled": true, "password": "secret"})
	b.put("/msgVpns/other", object{
		"enabled": true, "authenticationOauthEnabled": true,
		"authenticationClientCertEnabled": true, "authenticationClientCertAuthorities": harness.Issue(t, "clients", nil).CertificatePEM,
	})
	b.put("/msgVpns/other/clientUsernames/ann", object{"enabled": true, "password": "another"})
	for _, who := range []login{{username: "ann", password: "secret"}, {certificate: harness.Issue(t, "ann", authority)}, i.sign(t, "ann", nil)} {
		s.port.address = b.tls.SMF
		s.connect(who)
		s.port.address += "/other"
		s.refusesLogin(who, badCredentials)
	}
	s.connect(login{username: "ann", password: "another"})
}

func TestMQTT3LogsInByCertificateOrToken(t *testing.T) {
	b := start(t)
	authority, i, p := b.acceptCertificates(t), b.acceptTokens(t), b.secure()[2]
	b.patch(vpn, object{"authenticationBasicEnabled": false})
	for who, want := range map[login]error{
		{certificate: harness.Issue(t, "ann", authority)}: nil,
		{certificate: harness.Issue(t, "ann", nil)}:       packets.ErrorRefusedBadUsernameOrPassword,
		i.sign(t, "ann", nil):                             nil,
		i.sign(t, "ann", object{"aud": "other"}):          packets.ErrorRefusedBadUsernameOrPassword,
		{}:                                                packets.ErrorRefusedNotAuthorised,
	} {
		options := paho3.NewClientOptions().AddBroker(p.url("mqtt")).SetTLSConfig(p.tlsFor(who)).SetProtocolVersion(4)
		c := paho3.NewClient(options.SetUsername("any").SetPassword(who.token))
		connecting := c.Connect()
		harness.Receive(t, "the CONNACK", connecting.Done())
		if err := connecting.Error(); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		c.Disconnect(0)
	}
}
