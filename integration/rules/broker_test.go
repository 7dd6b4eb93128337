package rules_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/config"
	"sluice/integration/harness"
	"sluice/internal/fakeclock"
	"sluice/protocols"
	"sluice/protocols/amqp"
	"sluice/protocols/mqtt"
	"sluice/protocols/rest"
	"sluice/protocols/rest/webhook"
	"sluice/protocols/smf"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/state"
	"sluice/spool/vfs"
	"sluice/spool/vfs/simfs"
	"sluice/translate"
)

const (
	vpnName   = "v"
	deadQueue = config.DefaultDeadMessageQueue
)

var (
	vpnPath     = config.At(config.VPN, vpnName)
	profilePath = vpnPath.Child(config.ClientProfile, config.DefaultName)
)

type settings = config.Values

// endpoint names a queue or a topic endpoint.
type endpoint struct {
	kind *config.Kind
	name string
}

func queue(name string) endpoint         { return endpoint{config.Queue, name} }
func topicEndpoint(name string) endpoint { return endpoint{config.TopicEndpoint, name} }

func (e endpoint) path() config.Path { return vpnPath.Child(e.kind, e.name) }

// broker is the real parts, wired as in package sluice, on a simulated disk and
// a fake clock. It belongs to the goroutine of one scenario.
type broker struct {
	*testing.T
	ctx   context.Context
	disk  *simfs.FS
	clock promptClock

	store     *spool.Spool
	router    *router.Router
	listeners *protocols.Listeners
	webhooks  *webhook.DeliveryPoints
	// smf is the address of the one SMF port, which no VPN owns.
	smf     string
	stopSMF func()

	// from and to are the drivers that the scenario runs over.
	from *publisherDriver
	to   *consumerDriver
	// publisher is connected by the first message.
	publisher publisher
	// clients end the connections to this run of the broker.
	clients []func()
	names   int
}

func newBroker(t *testing.T, from *publisherDriver, to *consumerDriver) *broker {
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	t.Cleanup(cancel)
	b := &broker{T: t, ctx: ctx, disk: simfs.New(), clock: promptClock{fakeclock.At(time.Unix(1_800_000_000, 0))}, from: from, to: to}
	b.start()
	t.Cleanup(b.stop)
	b.set(vpnPath.Child(config.ClientUsername, config.DefaultName), settings{"enabled": true})
	b.set(profilePath, settings{
		config.ProfileSend.Name: true, config.ProfileReceive.Name: true, config.ProfileCreate.Name: true, config.ProfileShare.Name: true,
	})
	return b
}

func (b *broker) start() {
	var err error
	b.store, err = spool.Open(spool.Options{FS: vfs.WithReserve(b.disk), SegmentBytes: 64 << 10})
	b.check(err)
	r, err := router.New(router.Options{
		Spool: b.store, Clock: b.clock, AllowAnonymous: true, Content: translate.Content, MayHaveKey: translate.MayHaveGroupID,
	})
	b.check(err)
	b.router = r

	log := zerolog.Nop()
	servers := map[*config.Service]protocols.Serve{
		config.MQTT: (&mqtt.Server{Router: r, Log: log}).Serve,
		config.AMQP: (&amqp.Server{Router: r, Log: log}).Serve,
		config.REST: (&rest.Server{Router: r, Log: log}).Serve,
	}
	b.listeners = protocols.NewListeners(netip.MustParseAddr("127.0.0.1"), servers, log)
	vpn := settings{"enabled": true, "maxMsgSpoolUsage": 1000}
	for service := range servers {
		port, err := b.listeners.Reserve(service, 0)
		b.check(err)
		vpn[service.Enabled.Name], vpn[service.Port.Name] = true, int(port)
	}
	vpn[config.VPNSMF.Name] = true
	b.serveSMF(&smf.Server{Router: r, Log: log})
	b.set(vpnPath, vpn)
	// The servers of an earlier run's webhooks ended with it.
	for _, point := range r.Config().Child(config.VPN, vpnName).Children(config.DeliveryPoint) {
		b.remove(vpnPath.Child(config.DeliveryPoint, point.Name))
	}
	r.Guard(b.listeners.Check)
	r.Follow(b.listeners.Follow)
	b.webhooks = webhook.New(r, log)
	r.Follow(b.webhooks.Follow)
}

func (b *broker) stop() {
	for _, end := range slices.Backward(b.clients) {
		end()
	}
	b.clients, b.publisher = nil, nil
	b.webhooks.Close()
	b.router.Shutdown()
	b.stopSMF()
	b.listeners.Close()
	b.router.Close()
	b.check(b.store.Close())
}

// crash restarts after an outage, on only what was synced and with no clients.
func (b *broker) crash(outage time.Duration) {
	survived := b.disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 0)
	b.stop()
	b.disk = survived
	b.clock.Advance(outage)
	b.start()
}

func (b *broker) onStop(end func()) { b.clients = append(b.clients, end) }

func (b *broker) address(service *config.Service) string {
	address, _ := b.listeners.Address(vpnName, service)
	return address.String()
}

func (b *broker) uniqueName() string {
	b.names++
	return fmt.Sprint("n", b.names)
}

// sync waits until all that was proposed is applied, and the router has seen it.
func (b *broker) sync() {
	b.check(b.router.Sync())
	b.store.Commit(&state.Remove{}) // the watcher of a batch runs before the next is applied
}

func (b *broker) pass(d time.Duration) {
	b.sync()
	b.clock.Advance(d)
	b.sync()
}

// set creates or updates an object.
func (b *broker) set(path config.Path, values settings) {
	b.Helper()
	b.check(b.router.Configure(func(e *config.Edit) error {
		if _, err := e.Root().Find(path); err == nil {
			return e.Update(path, values)
		}
		return e.Create(path, values)
	}))
}

func (b *broker) remove(path config.Path) {
	b.Helper()
	b.check(b.router.Configure(func(e *config.Edit) error { return e.Delete(path) }))
}

// create makes an enabled endpoint that anyone may consume from and subscribe.
func (b *broker) create(e endpoint, values settings, subscriptions ...string) endpoint {
	b.Helper()
	all := settings{"ingressEnabled": true, "egressEnabled": true, "permission": "modify-topic"}
	maps.Copy(all, values)
	b.set(e.path(), all)
	for _, filter := range subscriptions {
		b.set(e.path().Child(config.QueueSubscription, filter), nil)
	}
	return e
}

func (b *broker) queue(name string, values settings, subscriptions ...string) endpoint {
	b.Helper()
	return b.create(queue(name), values, subscriptions...)
}

func (b *broker) status(e endpoint) router.EndpointStatus {
	b.Helper()
	b.sync()
	status, err := b.router.EndpointStatus(vpnName, e.kind, e.name)
	b.check(err)
	return status
}

func (b *broker) vpnStatus() router.VPNStatus {
	b.Helper()
	b.sync()
	status, err := b.router.VPNStatus(vpnName)
	b.check(err)
	return status
}

func (b *broker) exists(e endpoint) bool {
	_, err := b.router.EndpointStatus(vpnName, e.kind, e.name)
	return !errors.Is(err, core.QueueNotFound)
}

func (b *broker) check(err error) {
	b.Helper()
	harness.Check(b, err)
}

func expect[T comparable](b *broker, what string, got, want T) {
	b.Helper()
	if got != want {
		b.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// await is expect for what a client's earlier word will bring about.
func await[T comparable](b *broker, what string, get func() T, want T) {
	b.Helper()
	for deadline := time.Now().Add(harness.Patience); get() != want && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	expect(b, what, get(), want)
}

// awaitHeld waits for an endpoint's depth, and for how many of those are out with consumers.
func (b *broker) awaitHeld(e endpoint, messages, unacknowledged int) {
	b.Helper()
	await(b, "the messages and unacknowledged messages of "+e.name, func() [2]int {
		status := b.status(e)
		return [2]int{status.Messages, status.Unacknowledged}
	}, [2]int{messages, unacknowledged})
}

func (b *broker) expectDepth(e endpoint, want int) {
	b.Helper()
	expect(b, "the depth of "+e.name, b.status(e).Messages, want)
}

// expectDiscards checks all of an endpoint's discard counters.
func (b *broker) expectDiscards(e endpoint, want router.Discards) {
	b.Helper()
	if got := b.status(e).Discards; !maps.Equal(got, want) {
		b.Fatalf("the discards of %s: got %v, want %v", e.name, got, want)
	}
}

func dropped(reason core.Reason) state.Discard { return state.Discard{Reason: reason} }
func moved(reason core.Reason) state.Discard   { return state.Discard{Reason: reason, Fate: state.Moved} }
func notMoved(reason core.Reason) state.Discard {
	return state.Discard{Reason: reason, Fate: state.MoveFailed}
}
