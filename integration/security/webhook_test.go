package security_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// mock is a server on loopback that counts its connections.
type mock struct {
	*httptest.Server
	connections atomic.Int64
	requests    chan *http.Request
}

func newMock(t testing.TB, answer http.HandlerFunc) *mock {
	m := &mock{requests: make(chan *http.Request, 100)}
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case m.requests <- r:
		default:
		}
		answer(w, r)
	}))
	m.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	m.Start()
	t.Cleanup(m.Close)
	return m
}

func accept(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the reply") }

func (s *scene) pointPath() string { return vpn + "/restDeliveryPoints/" + s.name }

// addWebhook posts the scene's queue to a mock, under the scene's profiles.
func (s *scene) addWebhook(to *mock, target string, consumer object) {
	s.addUser()
	s.CreateQueue(s.name, nil, s.topic(">"))
	s.put(s.pointPath(), object{"enabled": true, "clientProfileName": s.name, "aclProfileName": s.name})
	s.put(s.pointPath()+"/queueBindings/"+s.name, object{"postRequestTarget": target})
	attributes := object{"enabled": true, "remoteHost": "127.0.0.1", "remotePort": to.Listener.Addr().(*net.TCPAddr).Port}
	maps.Copy(attributes, consumer)
	s.put(s.pointPath()+"/restConsumers/c", attributes)
}

// shows waits until the state of a part of the delivery point has that text.
func (s *scene) shows(part, text string) {
	s.Helper()
	harness.Eventually(s, part+" shows "+text, func() bool { return strings.Contains(fmt.Sprint(s.Monitor(s.pointPath() + part)["data"]), text) })
}

func TestAWebhookIsDeniedLikeAnyConsumer(t *testing.T) {
	b := start(t)
	for _, denial := range []struct {
		attribute string
		path      func(*scene) string
		off, on   any
	}{
		{"permission", func(s *scene) string { return harness.QueuePath(s.name) }, "read-only", "consume"},
		{"allowGuaranteedMsgReceiveEnabled", (*scene).profilePath, false, true},
	} {
		b.onEach(t, denial.attribute, b.plain()[3:], func(s *scene) {
			hook := newMock(s, accept)
			s.addWebhook(hook, "/", nil)
			s.patch(denial.path(s), object{denial.attribute: denial.off})
			s.send(s.topic("a"))
			s.shows("/queueBindings/"+s.name, denial.attribute)
			equal(s, "requests", len(hook.requests), 0)
			s.patch(denial.path(s), object{denial.attribute: denial.on})
			harness.Receive(s, "the request", hook.requests)
		})
	}
}

func TestAWebhookRepliesOnlyWhereItsACLAllows(t *testing.T) {
	b := start(t)
	s := b.scene(t, port{})
	s.addWebhook(newMock(t, accept), "/", object{"outgoingConnectionCount": 1})
	s.except(publishing, "secret")
	c := s.stranger()
	replies, err := c.Subscribe(c.ctx, client.SubscribeOptions{}, "*")
	check(t, err)
	for _, replyTo := range []string{"secret", "open"} {
		check(t, c.Publish(c.ctx, &client.Message{Destination: client.Topic(s.topic("a")), Mode: client.Persistent, ReplyTo: client.Topic(replyTo)}))
	}
	reply, err := replies.Receive(c.ctx)
	check(t, err)
	equal(t, "the first reply's topic", reply.Destination.Name, "open")
}

func TestNothingIsDialledThatThePolicyForbids(t *testing.T) {
	b := start(t, "--outbound-deny", "127.0.0.0/8,::1")
	const refusal = "address policy forbids"
	forbidden := newMock(t, accept)
	for _, host := range []string{"127.0.0.1", "localhost", "::ffff:127.0.0.1"} {
		s := b.scene(t, port{})
		s.addWebhook(forbidden, "/", object{"remoteHost": host})
		s.send(s.topic("a"))
		s.shows("/restConsumers/c", refusal)
		equal(t, "depth", s.Depth(s.name), 1)
	}
	s := b.scene(t, b.plain()[0])
	s.addWebhook(forbidden, "/", oauthFrom(forbidden))
	s.send(s.topic("a"))
	s.shows("/restConsumers/c", refusal)
	i := b.acceptTokens(t)
	s.refusesLogin(i.sign(t, "ann", nil), busy)
	equal(t, "connections", forbidden.connections.Load()+i.fetches.Load(), 0)

	b.Stop()
	b.Args = append(b.Args, "--outbound-allow", "127.0.0.1")
	b.Start()
	harness.Receive(t, "a request, once it is allowed", forbidden.requests)
	s.connect(i.sign(t, "ann", nil))
}

func oauthFrom(tokens *mock) object {
	return object{
		"authenticationScheme": "oauth-client", "authenticationOauthClientId": "id", "authenticationOauthClientSecret": "secret",
		"authenticationOauthClientTokenEndpoint": tokens.URL,
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	b := start(t)
	elsewhere := newMock(t, accept)
	redirecting := newMock(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	for _, consumer := range []object{nil, oauthFrom(redirecting)} {
		s := b.scene(t, port{})
		s.addWebhook(redirecting, "/", consumer)
		s.send(s.topic("a"))
		s.shows("/restConsumers/c", " 307")
	}
	i := b.acceptTokens(t)
	b.patch(issuerPath, object{"endpointJwks": redirecting.URL})
	b.scene(t, b.plain()[0]).refusesLogin(i.sign(t, "ann", nil), busy)
	equal(t, "connections elsewhere", elsewhere.connections.Load(), 0)
}
