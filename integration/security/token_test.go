package security_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

const issuerPath = vpn + "/authenticationOauthProfiles/issuer"

// issuer serves its public key, and signs tokens.
type issuer struct {
	key     jose.SigningKey
	url     string
	fetches atomic.Int64
}

func newIssuer(t *testing.T) *issuer {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	key := jose.JSONWebKey{Key: private, KeyID: "first"}
	i := &issuer{key: jose.SigningKey{Algorithm: jose.ES256, Key: key}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		i.fetches.Add(1)
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

// acceptTokens returns the issuer of the default VPN's clients.
func (b *broker) acceptTokens(t *testing.T) *issuer {
	i := newIssuer(t)
	b.put(issuerPath, object{
		"enabled": true, "issuer": "https://issuer.example", "endpointJwks": i.url,
		"resourceServerRequiredAudience": "sluice", "resourceServerRequiredScope": "messaging",
	})
	b.patch(vpn, object{"authenticationOauthEnabled": true})
	return i
}

// sign gives a valid token, unless changes say otherwise.
func (i *issuer) sign(t testing.TB, subject string, changes object) login {
	claims := object{"iss": "https://issuer.example", "sub": subject, "aud": "sluice", "scope": "other messaging", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	signer, err := jose.NewSigner(i.key, nil)
	check(t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	check(t, err)
	return login{token: token}
}

func TestATokenLogsInOnEveryProtocol(t *testing.T) {
	b := start(t)
	i := b.acceptTokens(t)
	b.onEach(t, "Accepted", append(b.plain(), b.secure()...), func(s *scene) {
		who := i.sign(s, s.name, nil)
		who.username = "ignored"
		s.isKnownAsItsUser(who)
		s.patch(s.userPath(), object{"enabled": false})
		s.refusesLogin(who, badCredentials)
	})
	b.onEach(t, "WithAPrefix", b.plain(), func(s *scene) {
		s.isKnownAsItsUser(login{username: "ignored", password: "OAUTH~issuer~" + i.sign(s, s.name, nil).token})
	})
	equal(t, "fetches of the keys", i.fetches.Load(), 1)

	parts := func(subject string) []string { return strings.Split(i.sign(t, subject, nil).token, ".") }
	ann, bob := parts("ann"), parts("bob")
	bad := map[string]login{
		"Expired":        i.sign(t, "ann", object{"exp": time.Now().Add(-time.Second).Unix()}),
		"Everlasting":    i.sign(t, "ann", object{"exp": nil}),
		"Early":          i.sign(t, "ann", object{"nbf": time.Now().Add(time.Hour).Unix()}),
		"OtherIssuer":    i.sign(t, "ann", object{"iss": "https://other.example"}),
		"OtherAudience":  i.sign(t, "ann", object{"aud": "other"}),
		"OtherScope":     i.sign(t, "ann", object{"scope": "other"}),
		"Nameless":       i.sign(t, "", nil),
		"OtherKey":       newIssuer(t).sign(t, "ann", nil),
		"SharedSecret":   (&issuer{key: jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}}).sign(t, "ann", nil),
		"Unsigned":       {token: base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + ann[1] + "."},
		"ChangedSubject": {token: ann[0] + "." + bob[1] + "." + ann[2]},
	}
	for name, who := range bad {
		b.onEach(t, name, b.plain(), func(s *scene) { s.refusesLogin(who, badCredentials) })
	}
	b.onEach(t, "ProfileDisabled", b.plain(), func(s *scene) {
		s.patch(issuerPath, object{"enabled": true})
		c := s.connect(i.sign(s, s.name, nil))
		s.patch(issuerPath, object{"enabled": false})
		s.isThrownOut(c)
	})
}

func TestClientsAreDisconnectedWhenTheirProofExpires(t *testing.T) {
	b := start(t)
	i, authority := b.acceptTokens(t), b.acceptCertificates(t)
	s := b.scene(t, port{})
	var clients []conn
	for _, s.port = range b.secure() {
		for _, prove := range []func(until time.Time) login{
			func(until time.Time) login { return i.sign(t, "ann", object{"exp": until.Unix()}) },
			func(until time.Time) login {
				return login{certificate: harness.Issue(t, "ann", authority, func(c *x509.Certificate) { c.NotAfter = until })}
			},
		} {
			harness.Eventually(t, "a login comes in time", func() bool {
				c, err := s.dial(prove(time.Now().Add(2 * time.Second)))
				if err == nil {
					clients = append(clients, c)
				}
				return err == nil
			})
		}
	}
	for _, c := range clients {
		s.isThrownOut(c)
	}
}

func TestTheGoClientComesBackWithAFreshToken(t *testing.T) {
	b := start(t)
	s, i := b.scene(t, port{}), b.acceptTokens(t)
	tokens := make(chan string, 2)
	tokens <- i.sign(t, "ann", nil).token
	c, err := client.Dial(s.patient(), client.Options{Token: func(ctx context.Context) (token string, _ error) {
		select {
		case token = <-tokens:
		case <-ctx.Done():
		}
		return token, ctx.Err()
	}}, "smf://"+b.SMF)
	check(t, err)
	defer c.Close(s.patient())
	b.patch(issuerPath, object{"resourceServerRequiredAudience": "new"})
	tokens <- i.sign(t, "ann", object{"aud": "new"}).token
	harness.Eventually(t, "the client asks for it", func() bool { return len(tokens) == 0 })
	check(t, c.Publish(s.patient(), &client.Message{Destination: client.Topic("a"), Mode: client.Persistent}))
}

func TestAnIssuerThatIsDownMakesTheBrokerBusy(t *testing.T) {
	b := start(t)
	i := b.acceptTokens(t)
	down := httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	b.patch(issuerPath, object{"endpointJwks": down.URL})
	b.onEach(t, "Login", b.plain(), func(s *scene) { s.refusesLogin(i.sign(s, "ann", nil), busy) })
	b.logs(t, "cannot fetch an issuer's keys")
}
