// Package security_test checks who may do what, with real clients of every
// protocol against the real binary.
package security_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = harness.JSON

const vpn = harness.DefaultVPN

var check = harness.Check

// broker has every port, with and without TLS.
type broker struct {
	*harness.Broker
	tls *harness.TLS
}

func start(t *testing.T, args ...string) *broker {
	t.Parallel()
	return startAnother(t, args...)
}

func startAnother(t *testing.T, args ...string) *broker {
	b := harness.New(t, args...)
	secure := b.AddTLS()
	b.Start()
	return &broker{b, secure}
}

func (b *broker) put(path string, attributes object) { b.Configure(http.MethodPut, path, attributes) }
func (b *broker) patch(path string, attributes object) {
	b.Configure(http.MethodPatch, path, attributes)
}

// port is one way in.
type port struct {
	protocol  *protocol
	address   string
	webSocket bool
	// tls is nil for a plain one.
	tls *tls.Config
}

func (p port) String() string {
	return p.protocol.name + map[bool]string{true: "+WebSocket"}[p.webSocket] + map[bool]string{true: "+TLS"}[p.tls != nil]
}

// plain has one port for each protocol, REST's last.
func (b *broker) plain() []port {
	return []port{{protocol: smf, address: b.SMF}, {protocol: mqtt, address: b.MQTT}, {protocol: amqp10, address: b.AMQP}, {protocol: rest, address: b.REST}}
}

// subscribers are the plain ports whose clients stay connected, and can receive.
func (b *broker) subscribers() []port { return b.plain()[:3] }

// secure has every client port with TLS.
func (b *broker) secure() []port {
	s, trust := b.tls, b.tls.Authority.Trusted()
	return []port{
		{smf, s.SMF, false, trust}, {smf, s.SMFWebSocket, true, trust}, {mqtt, s.MQTT, false, trust}, {mqtt, s.WebSocket, true, trust},
		{amqp10, s.AMQP, false, trust}, {amqp10, s.AMQPWebSocket, true, trust}, {rest, s.REST, false, trust},
	}
}

// scene is one test on one port. Its name is unique, and is also that of its
// client username, profiles and queue, and the first level of its topics.
type scene struct {
	*testing.T
	*broker
	port port
	name string
}

// Output is the test's rather than the broker's, so that a scene is a testing.TB.
func (s *scene) Output() io.Writer { return s.T.Output() }

var scenes atomic.Int64

func (b *broker) scene(t *testing.T, p port) *scene {
	own := *b
	own.Broker = b.For(t)
	return &scene{t, &own, p, fmt.Sprint("n", scenes.Add(1))}
}

// onEach runs a scene on each port in turn.
func (b *broker) onEach(t *testing.T, name string, ports []port, play func(*scene)) {
	t.Run(name, func(t *testing.T) {
		for _, p := range ports {
			t.Run(p.String(), func(t *testing.T) { play(b.scene(t, p)) })
		}
	})
}

func (s *scene) patient() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	s.Cleanup(cancel)
	return ctx
}

func (s *scene) topic(rest string) string { return s.name + "/" + rest }
func (s *scene) queueTopic() string       { return queuePrefix + s.name }
func (s *scene) userPath() string         { return vpn + "/clientUsernames/" + s.name }
func (s *scene) profilePath() string      { return vpn + "/clientProfiles/" + s.name }
func (s *scene) aclPath() string          { return vpn + "/aclProfiles/" + s.name }

// addUser makes the scene's client username, which has no password and may do anything.
func (s *scene) addUser() login {
	s.put(s.profilePath(), object{
		"allowGuaranteedMsgSendEnabled": true, "allowGuaranteedMsgReceiveEnabled": true, "allowGuaranteedEndpointCreateEnabled": true,
		"allowSharedSubscriptionsEnabled": true,
	})
	s.put(s.aclPath(), object{"clientConnectDefaultAction": "allow", "publishTopicDefaultAction": "allow", "subscribeTopicDefaultAction": "allow"})
	s.put(s.userPath(), object{"enabled": true, "clientProfileName": s.name, "aclProfileName": s.name})
	return login{username: s.name}
}

// The rules of an ACL profile that have filters.
const (
	publishing  = "publishTopic"
	subscribing = "subscribeTopic"
	sharing     = "subscribeShareName"
)

// except adds an exception, in SMF syntax, to the scene's ACL profile.
func (s *scene) except(rule, filter string) {
	s.Configure(http.MethodPost, s.aclPath()+"/"+rule+"Exceptions", object{rule + "ExceptionSyntax": "smf", rule + "Exception": filter})
}

func (s *scene) dropException(rule, filter string) {
	s.Configure(http.MethodDelete, s.aclPath()+"/"+rule+"Exceptions/smf,"+url.PathEscape(filter), nil)
}

func (s *scene) allowOnly(rule, filter string) {
	s.patch(s.aclPath(), object{rule + "DefaultAction": "disallow"})
	s.except(rule, filter)
}

func (s *scene) dial(who login) (conn, error) { return s.port.protocol.dial(s, s.port, who) }

func (s *scene) connect(who login) conn {
	s.Helper()
	c, err := s.dial(who)
	check(s, err)
	return c
}

// stranger is an anonymous SMF client, which may do anything.
func (s *scene) stranger() *smfConn {
	s.Helper()
	c, err := dialSMF(s, s.plain()[0], login{})
	check(s, err)
	return c.(*smfConn)
}

func (s *scene) listen(c conn, from string, mode mode) <-chan string {
	s.Helper()
	arrivals, err := c.subscribe(from, mode)
	check(s, err)
	return arrivals
}

// send publishes guaranteed messages as a stranger.
func (s *scene) send(topics ...string) {
	s.Helper()
	c := s.stranger()
	for _, topic := range topics {
		check(s, c.publish(topic, guaranteed))
	}
}

// next requires the topic of the next arrival. Messages keep their order, so it
// also shows that those sent before it did not come.
func (s *scene) next(arrivals <-chan string, topic string) {
	s.Helper()
	equal(s, "the next message", harness.Receive(s, topic, arrivals), topic)
}

// refused requires the protocol's code for a refusal.
func (s *scene) refused(err error, why refusal) {
	s.Helper()
	if want := s.port.protocol.codes[why]; err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got %v, want the refusal %s", err, want)
	}
}

func (s *scene) refusesLogin(who login, why refusal) {
	s.Helper()
	_, err := s.dial(who)
	s.refused(err, why)
}

// isThrownOut waits until the connection ends, or over REST a request is refused.
func (s *scene) isThrownOut(c conn) {
	s.Helper()
	harness.Eventually(s, "the client is disconnected", c.ended)
}

func (s *scene) stays(c conn) {
	s.Helper()
	check(s, c.publish(s.topic("still-here"), guaranteed))
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (b *broker) logs(t testing.TB, text string) {
	t.Helper()
	harness.Eventually(t, "the log has "+text, func() bool { return strings.Contains(b.Output(), text) })
}
