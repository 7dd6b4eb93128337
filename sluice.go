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
	"sync"

	"sluice/core/budget"
	"sluice/core/config"
	"sluice/internal/dial"
	"sluice/protocols"
	"sluice/protocols/admin"
	"sluice/protocols/rest/webhook"
	"sluice/router"
	"sluice/spool"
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
	transport  protocols.Transport
	buffers    *budget.Pool
	management admin.Server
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
// serving. On first boot it creates the message VPN "default".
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
	memory := opts.Memory()
	b.buffers = budget.NewPool(memory)
	b.transport.LimitLogins(memory, b.buffers)
	store, err := b.openSpool()
	if err == nil {
		err = b.serve(store)
	}
	if err != nil {
		return nil, errors.Join(err, b.stop())
	}
	go func() {
		select {
		case <-b.stopping:
		case <-store.Done():
		}
		b.err = b.stop()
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

func (b *Broker) stop() (err error) {
	for i := len(b.undo) - 1; i >= 0; i-- {
		err = errors.Join(err, b.undo[i]())
	}
	return err
}

// openSpool starts management first, so that /healthz answers during recovery.
func (b *Broker) openSpool() (*spool.Spool, error) {
	folder, err := vfs.Dir(b.opts.DataDir)
	var store *spool.Spool
	if err == nil {
		store, err = spool.Open(spool.Options{FS: vfs.WithReserve(folder), Log: b.opts.Log, Claimed: b.startManagement})
	}
	if _, aboutPort := errors.AsType[*PortError](err); aboutPort {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("data folder %s: %w", b.opts.DataDir, markDiskFull(err))
	}
	b.undo = append(b.undo, func() error { return markDiskFull(store.Close()) })
	b.makePrivate()
	return store, nil
}

func (b *Broker) serve(store *spool.Spool) error {
	log, policy := b.opts.Log, dial.Policy{Allow: b.opts.OutboundAllow, Deny: b.opts.OutboundDeny}
	r, err := router.New(router.Options{
		Spool: store, Log: log, AllowAnonymous: b.admitsAnonymous(), Outbound: policy, Buffers: b.buffers,
		Content: translate.Content, MayHaveKey: translate.MayHaveGroupID,
	})
	if err != nil {
		return err
	}
	b.onStop(r.Close)

	b.listeners = protocols.NewListeners(b.opts.Listen, b.vpnServers(r), log)
	b.onStop(b.listeners.Close)

	var firstBoot bool
	store.View(func(s *state.State) { firstBoot = s.Blank() })
	if err := r.Configure(func(edit *config.Edit) error { return b.prepareDefaultVPN(edit, firstBoot) }); err != nil {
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

	b.warnIfClosed(r.Config())
	b.management.SetBroker(&admin.Broker{Router: r, Listeners: b.listeners, DeliveryStatus: webhooks.Status})
	b.onStop(func() { b.management.SetBroker(nil) })
	return nil
}

// Address returns where a shared service, or one of the VPN "default", listens.
// The result is not valid if it is off.
func (b *Broker) Address(service Service) netip.AddrPort {
	if services[service].ofVPN == nil {
		return b.shared[service]
	}
	address, _ := b.listeners.Address(config.DefaultName, services[service].ofVPN)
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
