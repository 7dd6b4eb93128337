package admin_test

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
)

type mqttClient struct {
	*paho.Client
	ack      *paho.Connack
	messages chan *paho.Publish
}

// connectMQTT returns a client that may have been refused.
func connectMQTT(t *testing.T, b *harness.Broker, hello paho.Connect, options ...func(*paho.ClientConfig)) *mqttClient {
	t.Helper()
	c := tryMQTT(t, b, hello, options...)
	if c.ack == nil {
		t.Fatal("no CONNACK")
	}
	return c
}

// tryMQTT returns one that may even have been cut off before its answer.
func tryMQTT(t *testing.T, b *harness.Broker, hello paho.Connect, options ...func(*paho.ClientConfig)) *mqttClient {
	t.Helper()
	conn, err := net.Dial("tcp", b.MQTT)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	c := &mqttClient{messages: make(chan *paho.Publish, 100)}
	settings := paho.ClientConfig{Conn: conn, OnPublishReceived: []func(paho.PublishReceived) (bool, error){
		func(r paho.PublishReceived) (bool, error) {
			c.messages <- r.Packet
			return true, nil
		},
	}}
	for _, option := range options {
		option(&settings)
	}
	c.Client = paho.NewClient(settings)
	hello.UsernameFlag = hello.Username != ""
	c.ack, _ = c.Connect(patient(t), &hello)
	return c
}

func mqttHello(clientID string) paho.Connect {
	return paho.Connect{ClientID: clientID, CleanStart: true}
}

func (c *mqttClient) subscribe(t *testing.T, filter string, qos byte) {
	t.Helper()
	_, err := c.Subscribe(patient(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}})
	harness.Check(t, err)
}

func (c *mqttClient) expect(t *testing.T, topics ...string) {
	t.Helper()
	for _, want := range topics {
		if got := harness.Receive(t, want, c.messages).Topic; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

const (
	monitored     = "/monitor" + harness.DefaultVPN
	notAuthorized = 0x87
)

func expectData(t *testing.T, b *harness.Broker, path, want string) {
	t.Helper()
	expectJSON(t, semp(t, b, get, path, "").at("data"), want)
}

// awaitData is expectData for what the broker learns of in its own time.
func awaitData(t *testing.T, b *harness.Broker, path, attribute string, want any) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has %s %v", path, attribute, want), func() bool {
		return send(t, get, base(b)+path, "", asAdmin).at("data", attribute) == want
	})
}

func TestDeclaredSessionCollectsBeforeItsClientComes(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const session = "/mqttSessions/pump%2C7,auto"
	semp(t, b, put, defaultVPN+"/clientUsernames/plant", `{"enabled": true}`)
	expectJSON(t, semp(t, b, put, defaultVPN+session+"?select=mqtt*", `{"queueMaxMsgSize": 100}`).at("data"),
		`{"mqttSessionClientId": "pump,7", "mqttSessionVirtualRouter": "auto"}`)
	semp(t, b, post, defaultVPN+session+"/subscriptions", `{"subscriptionTopic": "cmd/+", "subscriptionQos": 1, "mqttSessionVirtualRouter": "auto"}`)
	expectRefusal(t, b, post, defaultVPN+session+"/subscriptions", `{"subscriptionTopic": "$share/g/a"}`, "INVALID_PARAMETER", "shared")
	expectPublish(t, http.StatusOK, b.REST, "/cmd/1")
	for range 2 { // from the log, and from a checkpoint
		b.Crash()
		b.Stop()
		b.Start()
	}
	if dial(t, b, "large", "").Publish(patient(t), persistent("cmd/large", make([]byte, 200))) == nil {
		t.Error("a message above queueMaxMsgSize was accepted")
	}
	expectData(t, b, monitored+session+"?select=depth,durable,createdByManagement,discarded*",
		`{"depth": 1, "durable": true, "createdByManagement": true, "discardedMsgCountByReason": {"message too large": 1}}`)

	hello := paho.Connect{ClientID: "pump,7", Username: "plant"}
	for _, change := range []string{`{"enabled": true}`, `{"enabled": false, "owner": "plant"}`} {
		semp(t, b, patch, defaultVPN+session, change)
		if code := connectMQTT(t, b, hello).ack.ReasonCode; code != notAuthorized {
			t.Errorf("with %s: CONNACK %#x", change, code)
		}
	}
	semp(t, b, patch, defaultVPN+session, `{"enabled": true}`)
	b.Crash()
	c := connectMQTT(t, b, hello)
	if c.expect(t, "cmd/1"); !c.ack.SessionPresent {
		t.Error("the session was not present")
	}

	semp(t, b, put, defaultVPN+session+"/subscriptions/news", `{"subscriptionQos": 1}`)
	semp(t, b, remove, defaultVPN+session+"/subscriptions/cmd%2F+", "")
	expectPublish(t, http.StatusOK, b.REST, "/cmd/2")
	expectPublish(t, http.StatusOK, b.REST, "/news")
	c.expect(t, "news")
	awaitData(t, b, monitored+session, "depth", 0.0)

	semp(t, b, patch, defaultVPN+session, `{"enabled": false}`)
	harness.Receive(t, "the client to be dropped", c.Done())
	expectPublish(t, http.StatusOK, b.REST, "/news")
	expectData(t, b, monitored+session+"?select=depth,clientName,expiryTime", `{"depth": 1, "clientName": "", "expiryTime": 0}`)

	semp(t, b, remove, defaultVPN+session, "")
	b.Crash()
	expectData(t, b, monitored+"/mqttSessions", `[]`)
	expectData(t, b, monitored+"?select=msgSpoolMsgCount,subscriptionCount", `{"msgSpoolMsgCount": 0, "subscriptionCount": 0}`)
}

func TestCleanStartKeepsOnlyWhatIsDeclared(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const session = "/mqttSessions/c,primary"
	before := connectMQTT(t, b, mqttHello("c"))
	semp(t, b, post, defaultVPN+"/mqttSessions", `{"mqttSessionClientId": "c", "mqttSessionVirtualRouter": "primary", "enabled": true}`)
	harness.Receive(t, "a client without a queue to be dropped", before.Done())
	semp(t, b, put, defaultVPN+session+"/subscriptions/declared", `{"subscriptionQos": 1}`)

	c := connectMQTT(t, b, paho.Connect{ClientID: "c"})
	c.subscribe(t, "own", 2)
	expectData(t, b, monitored+session+"/subscriptions?select=subscription*,createdBy*", `[
		{"subscriptionTopic": "declared", "subscriptionQos": 1, "createdByManagement": true},
		{"subscriptionTopic": "own", "subscriptionQos": 2, "createdByManagement": false}]`)
	harness.Check(t, c.Disconnect(&paho.Disconnect{}))
	awaitData(t, b, monitored+session, "clientName", "")
	expectPublish(t, http.StatusOK, b.REST, "/own")
	expectData(t, b, monitored+session+"?select=depth", `{"depth": 1}`)

	if c = connectMQTT(t, b, mqttHello("c")); c.ack.SessionPresent {
		t.Error("a clean start found a session")
	}
	expectPublish(t, http.StatusOK, b.REST, "/own")
	expectPublish(t, http.StatusOK, b.REST, "/declared")
	c.expect(t, "declared")
}

func TestClientsOwnSessionIsMonitoredAndCanBeEnded(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const session = "/mqttSessions/a%2Fb,primary"
	c := connectMQTT(t, b, paho.Connect{
		ClientID: "a/b", Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}, WillMessage: &paho.WillMessage{Topic: "gone"},
	})
	c.subscribe(t, "t/#", 1)
	other := connectMQTT(t, b, mqttHello("brief"))
	other.subscribe(t, "gone", 0)
	page := semp(t, b, get, monitored+"/mqttSessions?count=1&select=mqttSessionClientId,clean,will,clientName,owner,enabled,createdBy*", "")
	expectJSON(t, page.at("data"),
		`[{"mqttSessionClientId": "a/b", "clean": false, "will": true, "clientName": "#mqtt/a/b", "owner": "default", "enabled": true, "createdByManagement": false}]`)
	expectJSON(t, page.at("meta", "count"), "2")
	expectJSON(t, page.at("collections"), `[{"subscriptions": {"count": 1}}]`)
	expectJSON(t, send(t, get, page.at("links", 0, "subscriptionsUri").(string), "", asAdmin).at("data", 0, "subscriptionTopic"), `"t/#"`)
	expectData(t, b, monitored+"/mqttSessions?where=clean==true&select=mqttSessionClientId", `[{"mqttSessionClientId": "brief"}]`)
	expectData(t, b, defaultVPN+"/mqttSessions", `[]`)
	expectRefusal(t, b, get, monitored+session+"/subscriptions/absent", "", "NOT_FOUND", "absent")

	expectData(t, b, monitored+"/mqttSessions/brief,primary/msgs", `[]`)
	expectRefusal(t, b, get, monitored+"/mqttSessions/absent,primary/msgs", "", "NOT_FOUND", "absent")

	semp(t, b, remove, defaultVPN+session, "")
	harness.Receive(t, "the client to be dropped", c.Done())
	other.expect(t, "gone")
	b.Crash()
	expectRefusal(t, b, get, monitored+session, "", "NOT_FOUND", "a/b")
	expectRefusal(t, b, remove, defaultVPN+session, "", "NOT_FOUND", "a/b")
}

func TestRetainCacheLimitsTheLifetimeOfRetainedMessages(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	c := connectMQTT(t, b, mqttHello("c"))
	semp(t, b, post, defaultVPN+"/mqttRetainCaches", `{"cacheName": "cache", "msgLifetime": 1000}`)
	for _, topic := range []string{"r/lasting", "r/mortal"} {
		_, err := c.Publish(patient(t), &paho.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte("m")})
		harness.Check(t, err)
		semp(t, b, patch, defaultVPN+"/mqttRetainCaches/cache", `{"enabled": true}`)
	}
	c.subscribe(t, "r/#", 1)
	lasting, mortal := harness.Receive(t, "one", c.messages).Properties.MessageExpiry, harness.Receive(t, "another", c.messages).Properties.MessageExpiry
	if lasting != nil || mortal == nil || *mortal > 1000 || *mortal < 900 {
		t.Errorf("the lifetimes are %v and %v", lasting, mortal)
	}
}

func TestDeclaredWindowHoldsDeliveriesBack(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const session = "/mqttSessions/c,primary"
	semp(t, b, put, defaultVPN+session, `{"enabled": true, "queueMaxDeliveredUnackedMsgsPerFlow": 2}`)
	semp(t, b, put, defaultVPN+session+"/subscriptions/t%2F%23", `{"subscriptionQos": 1}`)
	for i := range 3 {
		expectPublish(t, http.StatusOK, b.REST, fmt.Sprint("/t/", i))
	}
	c := connectMQTT(t, b, paho.Connect{ClientID: "c"}, func(c *paho.ClientConfig) { c.EnableManualAcknowledgment = true })
	c.expect(t, "t/0", "t/1")
	expectData(t, b, monitored+"?select=dataTxMsgCount", `{"dataTxMsgCount": 2}`)
	semp(t, b, patch, defaultVPN+session, `{"queueMaxDeliveredUnackedMsgsPerFlow": 3}`)
	c.expect(t, "t/2")
}

func TestDeclarationChangesWhileItsClientKeepsReconnecting(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	const session = "/mqttSessions/c,primary"
	semp(t, b, put, defaultVPN+"/clientUsernames/other", `{"enabled": true}`)
	t.Run("at once", func(t *testing.T) {
		t.Run("client", func(t *testing.T) {
			t.Parallel()
			for i := range 60 {
				tryMQTT(t, b, paho.Connect{ClientID: "c", CleanStart: i%3 == 0, WillMessage: &paho.WillMessage{Topic: "t", QoS: 1}})
			}
		})
		t.Run("operator", func(t *testing.T) {
			t.Parallel()
			for range 10 {
				semp(t, b, put, defaultVPN+session, `{"enabled": true}`)
				semp(t, b, put, defaultVPN+session+"/subscriptions/t", `{"subscriptionQos": 1}`)
				semp(t, b, patch, defaultVPN+session, `{"owner": "other"}`)
				semp(t, b, remove, defaultVPN+session, "")
			}
		})
	})
	semp(t, b, put, defaultVPN+session, `{}`)
	semp(t, b, remove, defaultVPN+session, "")
	for range 2 {
		expectData(t, b, monitored+"/mqttSessions", `[]`)
		expectData(t, b, monitored+"?select=msgSpoolMsgCount,subscriptionCount", `{"msgSpoolMsgCount": 0, "subscriptionCount": 0}`)
		b.Crash()
	}
}
