package ha_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/harness"
	smf "sluice/protocols/smf/client"
)

// port is one of a node's, and how to get through to the protocol on it.
type port struct {
	number    string
	tls       *tls.Config
	webSocket string
}

func (p port) on(n node) string { return net.JoinHostPort(n.Host(), p.number) }

func (p port) dial(t *testing.T, n node) (conn net.Conn) {
	t.Helper()
	var err error
	switch {
	case p.webSocket != "":
		var ws *websocket.Conn
		//nolint:bodyclose // The library closes it.
		ws, _, err = websocket.Dial(t.Context(), p.url(n), &websocket.DialOptions{Subprotocols: []string{p.webSocket}, HTTPClient: p.client()})
		harness.Check(t, err)
		conn = websocket.NetConn(t.Context(), ws, websocket.MessageBinary)
	case p.tls != nil:
		conn, err = tls.Dial("tcp", p.on(n), p.tls)
	default:
		conn, err = net.Dial("tcp", p.on(n))
	}
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (p port) url(n node) string {
	if p.tls != nil {
		return "https://" + p.on(n)
	}
	return "http://" + p.on(n)
}

func (p port) client() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: p.tls, DisableKeepAlives: true}, CheckRedirect: stays.CheckRedirect}
}

// addTLS gives every node the same TLS ports, which it returns by their flags' first words.
func addTLS(t *testing.T, g *harness.Group) (ports map[string]string, trust *tls.Config) {
	authority, ports := harness.Issue(t, "brokers", nil), map[string]string{}
	certificate, key := harness.Issue(t, "broker", authority, func(c *x509.Certificate) {
		for _, n := range g.Nodes {
			c.IPAddresses = append(c.IPAddresses, net.ParseIP(n.Host()))
		}
	}).Save(t, t.TempDir())
	args := []string{"--tls-cert", certificate, "--tls-key", key}
	for _, flag := range []string{"smf-tls", "smf-wss", "mqtt-tls", "mqtt-wss", "amqp-tls", "amqp-wss", "rest-tls", "admin-tls"} {
		ports[flag] = strconv.Itoa(harness.FreePort(t))
		args = append(args, "--"+flag+"-port", ports[flag])
	}
	for _, n := range g.Nodes {
		n.Args = append(n.Args, args...)
	}
	return ports, authority.Trusted()
}

func connectMQTT(t *testing.T, conn net.Conn) *paho.Connack {
	t.Helper()
	connack, err := paho.NewClient(paho.ClientConfig{Conn: conn}).Connect(t.Context(), &paho.Connect{CleanStart: true})
	if connack == nil {
		t.Fatal(err)
	}
	return connack
}

func refusalOfAMQP(t *testing.T, conn net.Conn, sasl amqp.SASLType) *amqp.Error {
	t.Helper()
	c, err := amqp.NewConn(t.Context(), conn, &amqp.ConnOptions{SASLType: sasl})
	if err == nil {
		_, err = c.NewSession(t.Context(), nil)
	}
	refusal, ok := errors.AsType[*amqp.Error](err)
	if !ok {
		t.Fatalf("got %v, want the broker's error", err)
	}
	return refusal
}

func TestStandbySendsEveryClientToTheLeader(t *testing.T) {
	t.Parallel()
	g := harness.NewGroup(t, harness.GroupOptions{})
	secure, trust := addTLS(t, g)
	g.Launch()
	settle(t, g.Nodes...)
	leader := g.Leader()
	standby := g.Others(leader)[0]
	leader.CreateQueue("q", nil, "a/b")

	// The port of another VPN opens on a standby as it does on the leader.
	tenant := harness.FreePort(t)
	leader.Configure(http.MethodPut, "/msgVpns/tenant", object{"enabled": true, "serviceMqttPlainTextEnabled": true, "serviceMqttPlainTextListenPort": tenant})
	listens := func() bool {
		conn, err := net.Dial("tcp", port{number: strconv.Itoa(tenant)}.on(standby))
		return err == nil && conn.Close() == nil
	}
	harness.Eventually(t, "the standby has the tenant's port", listens)

	t.Run("MQTT 5", func(t *testing.T) {
		for _, p := range []port{
			{number: portOf(leader.MQTT)}, {number: strconv.Itoa(tenant)}, {portOf(leader.WebSocket), nil, "mqtt"},
			{secure["mqtt-tls"], trust, ""}, {secure["mqtt-wss"], trust, "mqtt"},
		} {
			if got := connectMQTT(t, p.dial(t, standby)); got.ReasonCode != 0x9C || got.Properties.ServerReference != p.on(leader) {
				t.Errorf("%s: got %#x and %q", p.on(standby), got.ReasonCode, got.Properties.ServerReference)
			}
		}
	})
	t.Run("MQTT 3.1.1", func(t *testing.T) {
		options := paho3.NewClientOptions().AddBroker("tcp://" + standby.MQTT).SetProtocolVersion(4)
		if refused := paho3.NewClient(options).Connect(); refused.Wait() && !errors.Is(refused.Error(), packets.ErrorRefusedServerUnavailable) {
			t.Errorf("got %v", refused.Error())
		}
		client := paho3.NewClient(options.AddBroker("tcp://" + leader.MQTT))
		connected := client.Connect()
		connected.Wait()
		harness.Check(t, connected.Error())
		client.Disconnect(0)
	})
	t.Run("AMQP", func(t *testing.T) {
		for _, p := range []port{
			{number: portOf(leader.AMQP)}, {portOf(leader.AMQPWebSocket), nil, "amqp"}, {secure["amqp-tls"], trust, ""}, {secure["amqp-wss"], trust, "amqp"},
		} {
			for _, sasl := range []amqp.SASLType{nil, amqp.SASLTypeAnonymous(), amqp.SASLTypePlain("any", "thing")} {
				got := refusalOfAMQP(t, p.dial(t, standby), sasl)
				number, _ := got.Info["port"].(uint16)
				if got.Condition != amqp.ErrCondConnectionRedirect || got.Info["network-host"] != leader.Host() || strconv.Itoa(int(number)) != p.number {
					t.Errorf("%s: got %v", p.on(standby), got)
				}
			}
		}
	})
	t.Run("REST", func(t *testing.T) {
		for _, p := range []port{{number: portOf(leader.REST)}, {secure["rest-tls"], trust, ""}} {
			for _, path := range []string{"/TOPIC/a//b", "/TOPIC/a%2Fb%20c"} {
				if got := fetch(t, p.client(), http.MethodPost, p.url(standby)+path, nil); got.status != http.StatusTemporaryRedirect || got.header.Get("Location") != p.url(leader)+path {
					t.Errorf("%s: got %v", path, got)
				}
			}
		}
		if got := fetch(t, stays, http.MethodPost, "http://"+standby.REST+"/TOPIC/a/../b", nil); got.status != http.StatusServiceUnavailable {
			t.Errorf("a topic that a redirect would change got %v", got)
		}
		if got := fetch(t, http.DefaultClient, http.MethodPost, "http://"+standby.REST+"/TOPIC/a/b", make([]byte, 3<<20)); got.status != http.StatusOK || leader.Depth("q") != 1 {
			t.Errorf("a client that follows got %v", got)
		}
	})
	t.Run("SMF", func(t *testing.T) {
		for scheme, number := range map[string]string{
			"smf": portOf(leader.SMF), "smfz": portOf(leader.SMFCompressed), "smf+ws": portOf(leader.SMFWebSocket), "smfs": secure["smf-tls"], "smf+wss": secure["smf-wss"],
		} {
			p := port{number: number}
			_, err := smf.Dial(t.Context(), smf.Options{TLS: trust}, scheme+"://"+p.on(standby))
			if got, ok := errors.AsType[*smf.Error](err); !ok || got.Code != 503 || !strings.HasSuffix(got.Detail, p.on(leader)) {
				t.Errorf("%s: got %v", scheme, err)
			}
			client, err := smf.Dial(t.Context(), smf.Options{TLS: trust}, scheme+"://"+p.on(standby), scheme+"://"+p.on(leader))
			harness.Check(t, err)
			harness.Check(t, client.Close(t.Context()))
		}
	})
	t.Run("management", func(t *testing.T) {
		for _, p := range []port{{number: portOf(leader.Admin)}, {secure["admin-tls"], trust, ""}} {
			for _, path := range []string{"/SEMP/v2/config/msgVpns", "/SEMP/v2/config/declaration", "/backup"} {
				got := fetch(t, p.client(), http.MethodGet, strings.Replace(p.url(standby), "://", "://admin:correct%20horse@", 1)+path, nil)
				expect(t, strconv.Itoa(got.status)+got.text, "503{", `"leader": "`+p.url(leader)+`"`)
			}
		}
	})

	leader.Configure(http.MethodPatch, "/msgVpns/tenant", object{"enabled": false})
	harness.Eventually(t, "the standby has closed the tenant's port", func() bool { return !listens() })
}

func TestNodeWithoutALeaderSaysSoInEveryProtocol(t *testing.T) {
	t.Parallel()
	n := harness.NewGroup(t, harness.GroupOptions{}).Nodes[0]
	n.Launch()
	harness.Eventually(t, "the node has started", func() bool { return strings.Contains(n.Output(), "Sluice has started") })
	if strings.Contains(n.Output(), "is ready") {
		t.Errorf("it claims to be ready:\n%s", n.Output())
	}

	if got := connectMQTT(t, port{number: portOf(n.MQTT)}.dial(t, n)); got.ReasonCode != 0x88 || got.Properties.ServerReference != "" {
		t.Errorf("MQTT: got %#x and %q", got.ReasonCode, got.Properties.ServerReference)
	}
	if got := refusalOfAMQP(t, port{number: portOf(n.AMQP)}.dial(t, n), amqp.SASLTypeAnonymous()); got.Condition != amqp.ErrCondConnectionForced {
		t.Errorf("AMQP: got %v", got)
	}
	if got := fetch(t, stays, http.MethodPost, "http://"+n.REST+"/QUEUE/q", nil); got.status != http.StatusServiceUnavailable || got.header.Get("Retry-After") == "" {
		t.Errorf("REST: got %v", got)
	}
	expect(t, run(t, 3, "pub", "a", "b", "--url", "smf://"+n.SMF), "503", "no leader in reach")
	expect(t, run(t, 3, on("queue list", n)...), "this node does not serve: waiting for")
	expect(t, run(t, 0, on("ha status", n)...), "to found the group")
	expect(t, run(t, 4, on("ha promote", n)...), "no copy of a group's data")
}

func expectHealth(t *testing.T, n node, ready int) {
	t.Helper()
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": ready, "/health-check/guaranteed-active": ready, "/health-check/direct-active": ready} {
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			if got := fetch(t, stays, method, "http://"+n.Admin+path, nil); got.status != want {
				t.Errorf("%s %s on %s: got %d, want %d", method, path, n.Host(), got.status, want)
			}
		}
	}
}

func TestHealthChecksAndPortsFollowTheLead(t *testing.T) {
	g := start(t, harness.GroupOptions{})
	first := g.Leader()
	next := g.Others(first)[0]
	first.CreateQueue("q", nil)
	expectHealth(t, first, http.StatusOK)
	expectHealth(t, next, http.StatusServiceUnavailable)

	// This client never finishes its request, and the standby must not wait for it.
	stalled := port{number: portOf(next.REST)}.dial(t, next)
	_, err := stalled.Write([]byte("POST /QUEUE/q HTTP/1.1\r\nHost: " + next.REST + "\r\nContent-Length: 10\r\n\r\n"))
	harness.Check(t, err)
	expect(t, run(t, 0, on("ha transfer "+statusOf(next).Address, g.Nodes...)...), "now leads")
	g.LeaderAmong(next)
	publish(t, next, "q", "served")
	_, err = stalled.Write([]byte("0123456789"))
	harness.Check(t, err)
	if _, err := stalled.Read(make([]byte, 1)); err != nil {
		t.Errorf("the node served only once its last connection as a standby had been cut: %v", err)
	}

	expectHealth(t, next, http.StatusOK)
	harness.Eventually(t, "the old leader redirects", func() bool {
		response, err := stays.Post("http://"+first.REST+"/QUEUE/q", "", nil)
		return err == nil && response.Body.Close() == nil && response.Header.Get("Location") == "http://"+next.REST+"/QUEUE/q"
	})
	expectHealth(t, first, http.StatusServiceUnavailable)
}

func TestTakenPortStopsANodeAtItsStartAndNotAtAFailover(t *testing.T) {
	t.Parallel()
	n := harness.NewGroup(t, harness.GroupOptions{}).Nodes[0]
	ln, err := net.Listen("tcp", n.MQTT)
	harness.Check(t, err)
	defer ln.Close()
	n.Launch()
	if n.Wait() == nil {
		t.Error("it exited without an error")
	}
	expect(t, n.Output(), "Choose another port with --mqtt-port")
}
