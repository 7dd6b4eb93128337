package rest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// expectHidden looks for a secret in the log and in all that management shows at path.
func expectHidden(t *testing.T, b *harness.Broker, secret, path string) {
	t.Helper()
	_, configured := b.SEMP(http.MethodGet, "/config"+path, nil)
	if shown := fmt.Sprint(configured, b.Monitor(path), b.Monitor(point), b.Output()); strings.Contains(shown, secret) {
		t.Errorf("%q is in %s", secret, shown)
	}
}

// expectWith returns the next request, which must have that body and Authorization.
func (s *script) expectWith(body, authorization string) *call {
	s.t.Helper()
	c := s.expect(body)
	if got := strings.Join(c.Header.Values("Authorization"), ", "); got != authorization {
		s.t.Fatalf("%q came with Authorization %q, want %q", body, got, authorization)
	}
	return c
}

// garble answers with something other than HTTP.
func (c *call) garble(text string) {
	c.answers <- func(w http.ResponseWriter) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			_ = conn.Close()
		}
	}
}

func TestBasicAndHeaderAuthentication(t *testing.T) {
	t.Parallel()
	b, endpoint := startWithBacklog(t, nil), newScript(t)
	deliver(b, "q", endpoint.port, object{
		"authenticationScheme": "http-basic", "authenticationHttpBasicUsername": "ann", "authenticationHttpBasicPassword": "sé:cret",
		"authenticationHttpHeaderName": "X-Api-Key", "authenticationHttpHeaderValue": "k3y-k3y",
	})
	b.Configure(http.MethodPut, point+"/queueBindings/q/requestHeaders/authorization", object{"headerValue": "the binding's"})
	dial(t, b).publish("/QUEUE/q", "1")
	c := endpoint.expectWith("1", "Basic YW5uOnPDqTpjcmV0")
	if c.answer(http.StatusOK); c.Header.Get("X-Api-Key") != "" {
		t.Error("another scheme's secret was sent")
	}
	awaitEmpty(t, b, "q")

	b.Configure(http.MethodPatch, consumer, object{"authenticationScheme": "http-header"})
	dial(t, b).publish("/QUEUE/q", "2")
	c = endpoint.expectWith("2", "the binding's")
	if c.Header.Get("X-Api-Key") != "k3y-k3y" {
		t.Errorf("the headers are %v", c.Header)
	}
	c.garble("k3y-k3y\r\n\r\n")
	awaitFailure(t, b, "malformed HTTP response")
	expectHidden(t, b, "k3y-k3y", consumer)
	expectHidden(t, b, "sé:cret", consumer)
}

const (
	tokenRequest = "grant_type=client_credentials&scope=read+write"
	clientLogin  = "Basic c2hvcCUzQTE6cyUyNmNyZXQ=" // shop%3A1:s%26cret
)

func oauth(tokenURL string) object {
	return object{
		"authenticationScheme": "oauth-client", "authenticationOauthClientId": "shop:1", "authenticationOauthClientSecret": "s&cret",
		"authenticationOauthClientScope": "read write", "authenticationOauthClientTokenEndpoint": tokenURL,
	}
}

func (s *script) issue(token string, seconds any) {
	s.t.Helper()
	s.expectWith(tokenRequest, clientLogin).reply(http.StatusOK, fmt.Sprintf(`{"access_token": %q, "token_type": "bearer", "expires_in": %v}`, token, seconds))
}

func TestOAuthTokenIsSharedAndReplacedWhenRefusedOrOld(t *testing.T) {
	t.Parallel()
	b, endpoint, issuer := startWithBacklog(t, object{"redeliveryEnabled": false}, "a", "a", "a"), newScript(t), newScript(t)
	attributes := oauth("http://" + harness.Address(issuer.port) + "/token")
	attributes["outgoingConnectionCount"], attributes["rejectedStatusCodeList"] = 3, "401"
	deliver(b, "q", endpoint.port, attributes)
	three := func(token string, status int) {
		t.Helper()
		for _, c := range []*call{endpoint.expectWith("a", token), endpoint.expectWith("a", token), endpoint.expectWith("a", token)} {
			c.answer(status)
		}
	}
	issuer.issue("t0ken-1", 3600)
	three("Bearer t0ken-1", http.StatusUnauthorized)
	issuer.issue("t0ken-2", `"3600"`)
	three("Bearer t0ken-2", http.StatusOK)
	awaitEmpty(t, b, "q")

	// A new token that is refused too is the endpoint's verdict. This one is also soon old.
	dial(t, b).publish("/QUEUE/q", "b")
	endpoint.expectWith("b", "Bearer t0ken-2").answer(http.StatusUnauthorized)
	issuer.issue("t0ken-3", 1e-9)
	endpoint.expectWith("b", "Bearer t0ken-3").answer(http.StatusUnauthorized)
	awaitEmpty(t, b, "q")

	dial(t, b).publish("/QUEUE/q", "c")
	issuer.issue("t0ken-4", "null")
	endpoint.expectWith("c", "Bearer t0ken-4").answer(http.StatusOK)
	awaitEmpty(t, b, "q")
	if len(issuer.calls) > 0 {
		t.Error("a token was fetched for nothing")
	}
	expectHidden(t, b, "t0ken", consumer)
}

func TestTokenFailuresUseUpNoRedeliveries(t *testing.T) {
	t.Parallel()
	b, endpoint, issuer := startWithBacklog(t, object{"redeliveryEnabled": false}, "1"), newScript(t), newScript(t)
	deliver(b, "q", endpoint.port, oauth("http://"+harness.Address(issuer.port)+"/token"))
	issuer.next().reply(http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "s&cret is wrong"}`)
	awaitDown(t, b, consumer, "cannot get an OAuth token: the response had status 401, invalid_client")
	expectHidden(t, b, "s&cret", consumer)
	issuer.next().reply(http.StatusTemporaryRedirect, "", "Location: http://"+harness.Address(endpoint.port))
	awaitDown(t, b, consumer, "status 307")
	issuer.next().reply(http.StatusOK, `{"access_token": "`+strings.Repeat("x", 64<<10)+`"}`)
	awaitDown(t, b, consumer, "more than 65536 bytes")
	issuer.issue("good", 60)
	endpoint.expectWith("1", "Bearer good").answer(http.StatusOK)
	awaitEmpty(t, b, "q")
}
