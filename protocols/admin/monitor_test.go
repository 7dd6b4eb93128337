package admin

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/vfs/simfs"
	"sluice/translate"
)

// fixture is the API over a router with an open VPN, whose clients the test plays.
type fixture struct {
	t       testing.TB
	router  *router.Router
	broker  *Broker
	handler http.Handler
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{t: t}
	store, err := spool.Open(spool.Options{FS: simfs.New(), SegmentBytes: 64 << 10})
	f.check(err)
	f.router, err = router.New(router.Options{Spool: store, AllowAnonymous: true, Content: translate.Content})
	f.check(err)
	t.Cleanup(func() {
		f.router.Close()
		f.check(store.Close())
	})
	s := &Server{Password: "secret"}
	f.broker = &Broker{Router: f.router, Listeners: &protocols.Listeners{}}
	s.SetBroker(f.broker)
	f.handler = s.routes()
	f.configure(http.MethodPut, "", `{"enabled": true, "maxMsgSpoolUsage": 10}`)
	f.configure(http.MethodPatch, "/clientUsernames/default", `{"enabled": true}`)
	f.configure(http.MethodPatch, "/clientProfiles/default", `{"allowGuaranteedMsgSendEnabled": true, "allowTransactedSessionsEnabled": true,
		"allowGuaranteedMsgReceiveEnabled": true, "allowGuaranteedEndpointCreateEnabled": true}`)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

type reply struct {
	Data any
	Meta struct {
		Count int
		Error refusal
	}
}

// send makes a request for a path below the VPN.
func (f *fixture) send(a api, method, path, body string) (r reply) {
	f.t.Helper()
	w, request := httptest.NewRecorder(), httptest.NewRequest(method, a.base()+"/msgVpns/v"+path, strings.NewReader(body))
	request.SetBasicAuth(Username, "secret")
	f.handler.ServeHTTP(w, request)
	f.check(json.Unmarshal(w.Body.Bytes(), &r))
	return r
}

func (f *fixture) configure(method, path, body string) {
	f.t.Helper()
	if refused := f.send(configAPI, method, path, body).Meta.Error; refused.Code != 0 {
		f.t.Fatalf("%s %s: %v", method, path, refused)
	}
}

func (f *fixture) expect(a api, path, want string) {
	f.t.Helper()
	var decoded any
	f.check(json.Unmarshal([]byte(want), &decoded))
	if r := f.send(a, http.MethodGet, path, ""); !reflect.DeepEqual(r.Data, decoded) {
		f.t.Errorf("%s %s: got %+v, want %s", a, path, r, want)
	}
}

type idlePeer struct{}

func (idlePeer) Wake()            {}
func (idlePeer) Disconnect(error) {}

func (f *fixture) connect() *router.Client {
	f.t.Helper()
	c, err := f.router.Connect(router.Login{VPN: "v"}, idlePeer{})
	f.check(err)
	f.t.Cleanup(c.Close)
	return c
}

func (f *fixture) publish(c *router.Client, to core.Destination) {
	f.t.Helper()
	f.check(c.PublishAndWait(&core.Message{Destination: to, Mode: core.Persistent, Payload: []byte("m")}).Err)
}

func TestMonitorSaysWhoMadeAnEndpointAndWhetherItLasts(t *testing.T) {
	f := newFixture(t)
	c := f.connect()
	for _, kind := range []*config.Kind{config.Queue, config.TopicEndpoint} {
		f.configure(http.MethodPut, "/"+kind.Collection+"/operators", `{"permission": "modify-topic"}`)
		f.check(c.CreateEndpoint(kind, "clients", nil))
		_, err := c.CreateTemporary(kind, "brief", nil)
		f.check(err)
		f.configure(http.MethodPatch, "/"+kind.Collection+"/clients", `{"maxTtl": 1}`)
		f.expect(monitorAPI, "/"+kind.Collection+"?select=durable,createdByManagement", `[{"durable": false, "createdByManagement": false},
			{"durable": true, "createdByManagement": false}, {"durable": true, "createdByManagement": true}]`)
	}
	f.expect(monitorAPI, "/queues?select=networkTopic", `[{"networkTopic": "#P2P/QTMP/v:sluice/brief"},
		{"networkTopic": "#P2P/QUE/clients"}, {"networkTopic": "#P2P/QUE/operators"}]`)

	f.check(c.AddSubscription("operators", "a"))
	f.configure(http.MethodPost, "/queues/operators/subscriptions", `{"subscriptionTopic": "b"}`)
	f.expect(monitorAPI, "/queues/operators/subscriptions?select=createdByManagement", `[{"createdByManagement": false}, {"createdByManagement": true}]`)
}

func TestConfigAPINeitherListsNorChangesTemporaryEndpoints(t *testing.T) {
	f := newFixture(t)
	c := f.connect()
	for _, kind := range []*config.Kind{config.Queue, config.TopicEndpoint} {
		collection := "/" + kind.Collection
		f.configure(http.MethodPut, collection+"/lasting", "")
		name, err := c.CreateTemporary(kind, "brief", nil)
		f.check(err)
		path := collection + "/" + url.PathEscape(name)
		type request struct{ method, path, body string }
		refusals := map[request]errorCode{
			{http.MethodGet, path, ""}:                notFound,
			{http.MethodPut, path, ""}:                notAllowed,
			{http.MethodPatch, path, `{"maxTtl": 1}`}: notAllowed,
			{http.MethodDelete, path, ""}:             notAllowed,
			{http.MethodPost, collection, `{"` + kind.NameAttribute + `": "` + name + `"}`}: notAllowed,
		}
		if kind == config.Queue {
			f.check(c.AddSubscription(name, "a"))
			refusals[request{http.MethodGet, path + "/subscriptions", ""}] = notFound
			refusals[request{http.MethodPost, path + "/subscriptions", `{"subscriptionTopic": "b"}`}] = notAllowed
			refusals[request{http.MethodDelete, path + "/subscriptions/a", ""}] = notAllowed
		}

		before := f.router.Config()
		for r, want := range refusals {
			if got := f.send(configAPI, r.method, r.path, r.body).Meta.Error; got.Code != want.number || !strings.Contains(got.Description, "temporary") {
				t.Errorf("%v: got %+v, want %s", r, got, want.status)
			}
		}
		if f.router.Config() != before {
			t.Errorf("a refused request changed a temporary %s", kind.Noun)
		}
		f.expect(configAPI, collection+"?count=1&select="+kind.NameAttribute, `[{"`+kind.NameAttribute+`": "lasting"}]`)
		f.expect(monitorAPI, path+"?select=durable", `{"durable": false}`)
		for a, want := range map[api]int{configAPI: 1, monitorAPI: 2} {
			if got := f.send(a, http.MethodGet, collection, "").Meta.Count; got != want {
				t.Errorf("%s %s: a count of %d, want %d", a, collection, got, want)
			}
		}
	}
}

func TestMonitorShowsATopicEndpointsSubscriptionAndWhatItDrops(t *testing.T) {
	f := newFixture(t)
	consumer, publisher := f.connect(), f.connect()
	f.check(consumer.CreateEndpoint(config.TopicEndpoint, "e", nil))
	bind := func(text string, opts router.BindOptions) router.Source {
		filter, err := core.ParseFilter(core.SMF, text)
		f.check(err)
		opts.Wake = func() {}
		source, err := consumer.BindTopicEndpoint("e", filter, opts)
		f.check(err)
		return source
	}
	const state = "/topicEndpoints/e?select=destinationTopic,selector,spooledMsgCount,noLocal*,deletedMsgCount"

	source := bind("a/>", router.BindOptions{Selector: "x IS NULL", NoLocal: true})
	f.publish(consumer, core.Topic("a/b"))
	f.publish(publisher, core.Topic("a/b"))
	f.publish(publisher, core.Topic("a/c"))
	f.expect(monitorAPI, state, `{"destinationTopic": "a/>", "selector": "x IS NULL",
		"spooledMsgCount": 2, "noLocalDeliveryDiscardedMsgCount": 1, "deletedMsgCount": 0}`)

	source.Close(router.Released)
	bind("b", router.BindOptions{})
	f.expect(monitorAPI, state, `{"destinationTopic": "b", "selector": "",
		"spooledMsgCount": 2, "noLocalDeliveryDiscardedMsgCount": 1, "deletedMsgCount": 2}`)
	f.expect(monitorAPI, "?select=discardedRxMsgCount,discardedTxMsgCount", `{"discardedRxMsgCount": 1, "discardedTxMsgCount": 2}`)
}

func TestRolledBackMessagesCountAsDiscardedOnArrival(t *testing.T) {
	f := newFixture(t)
	tx, err := f.connect().Begin()
	f.check(err)
	f.check(tx.Publish(&core.Message{Destination: core.Topic("a"), Mode: core.Persistent}))
	tx.Rollback()
	f.expect(monitorAPI, "?select=discarded*", `{"discardedRxMsgCount": 1, "discardedTxMsgCount": 0, "discardedMsgCountByReason": {"rolled back": 1}}`)
}

func TestEveryBindIsCountedByItsOutcome(t *testing.T) {
	f := newFixture(t)
	c := f.connect()
	// Each outcome happens a different number of times, so that no two counters can be confused.
	bind := func(times int, queue, selector string, want error) {
		t.Helper()
		for range times {
			if _, err := c.BindQueue(queue, router.BindOptions{Wake: func() {}, Selector: selector}); !errors.Is(err, want) {
				t.Fatalf("binding to %s: got %v, want %v", queue, err, want)
			}
		}
	}
	f.configure(http.MethodPut, "/queues/q", `{"egressEnabled": true, "maxBindCount": 1}`)
	bind(2, "q", "", core.NotAuthorized)
	f.configure(http.MethodPatch, "/queues/q", `{"egressEnabled": false, "permission": "consume"}`)
	bind(3, "q", "", core.QueueDisabled)
	f.configure(http.MethodPatch, "/queues/q", `{"egressEnabled": true}`)
	bind(4, "q", "a =", core.InvalidSelector)
	bind(1, "q", "", nil)
	bind(5, "q", "", core.TooManyFlows)
	const counts = "?select=bindRequestCount,bindSuccessCount,*BindFailureCount"
	f.expect(monitorAPI, "/queues/q"+counts, `{"bindRequestCount": 15, "bindSuccessCount": 1, "otherBindFailureCount": 2, "disabledBindFailureCount": 3,
		"invalidSelectorBindFailureCount": 4, "maxBindCountExceededBindFailureCount": 5, "alreadyBoundBindFailureCount": 0}`)

	name, err := c.CreateTemporary(config.Queue, "", nil)
	f.check(err)
	bind(1, name, "", nil)
	bind(2, name, "", core.AlreadyBound)
	f.expect(monitorAPI, "/queues/"+url.PathEscape(name)+counts, `{"bindRequestCount": 3, "bindSuccessCount": 1, "otherBindFailureCount": 0,
		"disabledBindFailureCount": 0, "invalidSelectorBindFailureCount": 0, "maxBindCountExceededBindFailureCount": 0, "alreadyBoundBindFailureCount": 2}`)
}
