// Package sluice embeds the Sluice event broker in a Go program. It is the same
// broker that `sluice serve` runs: SMF, MQTT, AMQP 1.0 and REST clients share one
// topic space and one set of durable queues.
//
// The module's public Go API is this package, sluice/protocols/smf/client, and the
// types of sluice/core that they expose. The rest may change in any release.
package sluice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"sluice/core/budget"
	"sluice/core/config"
	"sluice/internal/dial"
	"sluice/protocols"
	"sluice/protocols/admin"
	"sluice/protocols/admin/configfile"
	"sluice/protocols/rest/webhook"
	"sluice/router"
	"sluice/router/cluster"
	"sluice/spool"
	"sluice/spool/group"
	"sluice/spool/state"
	"sluice/spool/vfs"
	"sluice/translate"
)

// PortError is the error of Start for a port that cannot be opened.
type PortError struct {
	Service Service
	Err     error
}

func (e *PortError) Error() string { return e.Err.Error() }
func (e *PortError) Unwrap() error { return e.Err }

// Broker is a running broker. Several may live in one process, each with its
// own folder and ports.
type Broker struct {
	opts       Options
	declared   *configfile.File
	transport  protocols.Transport
	buffers    *budget.Pool
	management admin.Server
	// node is nil for a single broker.
	node *group.Node
	// refusing waits for a standby's connections.
	refusing sync.WaitGroup
	// bus is nil for one in no cluster.
	bus *cluster.Bus

	portsMu sync.Mutex
	// shared has the open ports that belong to no VPN.
	shared    map[Service]netip.AddrPort
	listeners *protocols.Listeners

	// undo stops the parts, last started first.
	undo     []func() error
	stopOnce sync.Once
	stopping chan struct{}
	done     chan struct{}
	err      error
}

// Start recovers the data folder, opens the ports and returns a broker that is
// serving. On first boot it creates the message VPN "default". A node of a group
// returns without waiting for the others, and serves whenever it leads.
func Start(opts Options) (*Broker, error) {
	opts.DataDir = cmp.Or(opts.DataDir, DefaultDataDir)
	opts.Listen = cmp.Or(opts.Listen.Unmap(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if err := opts.check(); err != nil {
		return nil, err
	}
	transport, err := opts.transport()
	if err != nil {
		return nil, err
	}
	b := &Broker{opts: opts, transport: transport, shared: map[Service]netip.AddrPort{}, stopping: make(chan struct{}), done: make(chan struct{})}
	if b.declared, err = opts.readConfigFile(); err != nil {
		return nil, err
	}
	memory := opts.Memory()
	b.buffers = budget.NewPool(memory)
	b.transport.LimitLogins(memory, b.buffers)
	run, err := b.start()
	if err != nil {
		return nil, errors.Join(err, b.undoTo(0))
	}
	go func() {
		b.err = errors.Join(run(), b.undoTo(0))
		close(b.done)
	}()
	return b, nil
}

func (b *Broker) onStop(undo func()) {
	b.undo = append(b.undo, func() error {
		undo()
		return nil
	})
}

// undoTo stops all but the first so many parts.
func (b *Broker) undoTo(kept int) (err error) {
	for _, undo := range slices.Backward(b.undo[kept:]) {
		err = errors.Join(err, undo())
	}
	b.undo = slices.Delete(b.undo, kept, len(b.undo))
	return err
}

// start opens management first, so that /healthz answers during recovery. run
// returns when it is time to stop.
func (b *Broker) start() (run func() error, _ error) {
	folder, err := vfs.Dir(b.opts.DataDir)
	if err != nil {
		return nil, b.aboutFolder(err)
	}
	storage := spool.Options{FS: vfs.WithReserve(folder), Log: b.opts.Log, Claimed: b.startManagement}
	if b.opts.Group != nil {
		return b.joinGroup(storage)
	}
	store, err := spool.Open(storage)
	if err != nil {
		return nil, b.aboutFolder(err)
	}
	b.undo = append(b.undo, func() error { return markDiskFull(store.Close()) })
	b.makePrivate()
	if err := b.joinCluster(); err != nil {
		return nil, err
	}
	return func() error {
		select {
		case <-b.stopping:
		case <-store.Done():
		}
		return nil
	}, b.serve(store)
}

func (b *Broker) aboutFolder(err error) error {
	if _, aboutPort := errors.AsType[*PortError](err); aboutPort {
		return err
	}
	return fmt.Errorf("data folder %s: %w", b.opts.DataDir, markDiskFull(err))
}

func (b *Broker) serve(store *spool.Spool) error {
	log, policy := b.opts.Log, dial.Policy{Allow: b.opts.OutboundAllow, Deny: b.opts.OutboundDeny}
	r, err := router.New(router.Options{
		Spool: store, Log: log, AllowAnonymous: b.admitsAnonymous(), Outbound: policy, Buffers: b.buffers,
		Content: translate.Content, MayHaveKey: translate.MayHaveGroupID, Cluster: b.membership(),
	})
	if err != nil {
		return err
	}
	b.onStop(r.Close)

	b.listenFor(r)

	var firstBoot bool
	store.View(func(s *state.State) { firstBoot = s.Blank() })
	if err := b.configureAtStart(r, firstBoot); err != nil {
		return err
	}
	if err := b.serveSMF(r); err != nil {
		return err
	}
	r.Guard(b.listeners.Check)
	r.Follow(b.listeners.Follow)
	webhooks := webhook.New(r, log)
	r.Follow(webhooks.Follow)
	b.onStop(r.Shutdown)
	b.onStop(webhooks.Close)
	if b.bus != nil {
		r.StartCluster(b.mqttServer(r).ServeRelayed)
	}

	b.warnIfClosed(r.Config())
	b.management.SetBroker(&admin.Broker{Router: r, Listeners: b.listeners, DeliveryStatus: webhooks.Status, Backup: store.Backup})
	b.onStop(func() { b.management.SetBroker(nil) })
	return nil
}

// Address returns where a shared service, or one of the VPN "default", listens.
// The result is not valid if it is off.
func (b *Broker) Address(service Service) netip.AddrPort {
	b.portsMu.Lock()
	address, listeners := b.shared[service], b.listeners
	b.portsMu.Unlock()
	if ofVPN := services[service].ofVPN; ofVPN != nil && listeners != nil {
		address, _ = listeners.Address(config.DefaultName, ofVPN)
	}
	return address
}

// Shutdown closes the ports, gives each client its pending acknowledgements and
// its protocol's farewell, writes a checkpoint and releases the folder. If ctx
// ends first it returns the context's error, and the rest goes on behind it.
// Otherwise it returns the fault that stopped the broker, if one did.
func (b *Broker) Shutdown(ctx context.Context) error {
	b.stopOnce.Do(func() { close(b.stopping) })
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Done is closed once the broker has stopped: after Shutdown, or by itself when
// the disk fails, as it could then keep no promise. Shutdown returns that fault.
func (b *Broker) Done() <-chan struct{} { return b.done }
