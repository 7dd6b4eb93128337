// Package protocols opens and closes each VPN's ports as the configuration
// changes. The packages below it speak one protocol each.
package protocols

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/core/config"
)

// retryInterval is how often a configured port that is taken is tried again.
const retryInterval = 5 * time.Second

// Serve serves one VPN's clients on ln until ctx ends, whose cause is the
// core.Reason to give them. It returns once their connections are closed.
type Serve func(ctx context.Context, ln net.Listener, vpn string)

// PortError is a port that could not be opened.
type PortError struct {
	// Service is the label of what was to listen there.
	Service string
	Address netip.AddrPort
	Err     error
}

func (e *PortError) Error() string {
	return fmt.Sprintf("cannot listen for %s on %s: %v", e.Service, e.Address, e.Err)
}

func (e *PortError) Unwrap() error { return e.Err }

// Listen opens a port, or any free one for port 0, and says which. An error is a *PortError.
func Listen(service string, address netip.AddrPort) (net.Listener, uint16, error) {
	ln, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		if cause, ok := errors.AsType[*os.SyscallError](err); ok {
			err = cause.Err
		}
		return nil, 0, &PortError{service, address, err}
	}
	return &freeing{ln, sync.OnceValue(ln.Close)}, ln.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}

// freeing is a listener whose port is free when any call of Close returns. A plain
// one's second call returns at once, while the first may still be at work.
type freeing struct {
	net.Listener
	closeOnce func() error
}

func (l *freeing) Close() error { return l.closeOnce() }

// binding is one port's purpose.
type binding struct {
	vpn     string
	service *config.Service
	port    uint16
}

// bindings returns the ports that a configuration wants open, and that have a server.
func (l *Listeners) bindings(root *config.Object) map[binding]bool {
	wanted := map[binding]bool{}
	for _, vpn := range root.Children(config.VPN) {
		for _, service := range config.Services {
			if config.VPNEnabled.Of(vpn) && service.Enabled.Of(vpn) && l.servers[service] != nil {
				wanted[binding{vpn.Name, service, uint16(service.Port.Of(vpn))}] = true
			}
		}
	}
	return wanted
}

func compareBindings(a, b binding) int {
	return cmp.Or(cmp.Compare(a.vpn, b.vpn), cmp.Compare(a.port, b.port))
}

type listener struct {
	socket net.Listener
	stop   context.CancelCauseFunc
}

// Listeners keeps the open ports in line with a configuration.
type Listeners struct {
	address netip.Addr
	servers map[*config.Service]Serve
	log     zerolog.Logger
	serving sync.WaitGroup

	mu     sync.Mutex
	wanted map[binding]bool
	open   map[binding]listener
	// reserved are sockets for a configuration that is yet to be followed.
	reserved map[uint16]net.Listener
	retry    *time.Timer
	closed   bool
}

// NewListeners returns a set with no ports, which will all be on address.
func NewListeners(address netip.Addr, servers map[*config.Service]Serve, log zerolog.Logger) *Listeners {
	return &Listeners{address: address, servers: servers, log: log, open: map[binding]listener{}, reserved: map[uint16]net.Listener{}}
}

// Reserve opens a port ahead of the next Follow, which uses or closes it. Port 0
// is any free one; the result says which.
func (l *Listeners) Reserve(service *config.Service, port uint16) (uint16, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reserve(service, port)
}

func (l *Listeners) reserve(service *config.Service, port uint16) (uint16, error) {
	if l.reserved[port] != nil {
		return port, nil
	}
	socket, port, err := Listen(service.Label, netip.AddrPortFrom(l.address, port))
	if err == nil {
		l.reserved[port] = socket
	}
	return port, err
}

// Check reserves the ports that a configuration adds, so that a change whose
// port is taken can be refused before it is stored. An error is a *PortError.
func (l *Listeners) Check(next *config.Object) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ours := map[uint16]bool{}
	for b := range l.open {
		ours[b.port] = true
	}
	for b := range l.bindings(next) {
		if !l.wanted[b] && !ours[b.port] {
			if _, err := l.reserve(b.service, b.port); err != nil {
				return err
			}
		}
	}
	return nil
}

// Follow opens the ports of a configuration and closes all others, with their
// clients. A port that is taken is logged, and tried again until it opens.
func (l *Listeners) Follow(current *config.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	before := l.wanted
	l.wanted = l.bindings(current)
	l.closeUnwanted(core.VPNUnavailable)
	l.openWanted(before)
	l.dropReserved()
}

func (l *Listeners) closeUnwanted(why error) {
	for b, open := range l.open {
		if !l.wanted[b] {
			open.stop(why)
			_ = open.socket.Close() // here too, so that the port is free on return
			delete(l.open, b)
			if !l.closed {
				l.event(l.log.Info(), b).Msg("stopped listening")
			}
		}
	}
}

// openWanted logs failures, but for the bindings in known.
func (l *Listeners) openWanted(known map[binding]bool) {
	missing := false
	for _, b := range slices.SortedFunc(maps.Keys(l.wanted), compareBindings) {
		if _, isOpen := l.open[b]; isOpen {
			continue
		}
		if _, err := l.reserve(b.service, b.port); err != nil {
			if missing = true; !known[b] {
				l.event(l.log.Error(), b).Err(err).Msg("a port is not open; it will be tried again")
			}
			continue
		}
		ctx, stop := context.WithCancelCause(context.Background())
		socket := l.reserved[b.port]
		delete(l.reserved, b.port)
		l.open[b] = listener{socket, stop}
		l.serving.Go(func() { l.servers[b.service](ctx, socket, b.vpn) })
		l.event(l.log.Info(), b).Msg("listening")
	}
	if missing && l.retry == nil {
		l.retry = time.AfterFunc(retryInterval, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.retry = nil
			l.openWanted(l.wanted)
		})
	}
}

func (l *Listeners) event(e *zerolog.Event, b binding) *zerolog.Event {
	return e.Str("service", b.service.Label).Stringer("address", netip.AddrPortFrom(l.address, b.port)).Str("vpn", b.vpn)
}

func (l *Listeners) dropReserved() {
	for _, socket := range l.reserved {
		_ = socket.Close()
	}
	clear(l.reserved)
}

// Address returns where a VPN's service listens, if it does.
func (l *Listeners) Address(vpn string, service *config.Service) (netip.AddrPort, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for b := range l.open {
		if b.vpn == vpn && b.service == service {
			return netip.AddrPortFrom(l.address, b.port), true
		}
	}
	return netip.AddrPort{}, false
}

// Close closes every port, and waits until their connections have ended.
func (l *Listeners) Close() {
	l.mu.Lock()
	l.closed, l.wanted = true, nil
	l.closeUnwanted(core.ShuttingDown)
	l.dropReserved()
	if l.retry != nil {
		l.retry.Stop()
	}
	l.mu.Unlock()
	l.serving.Wait()
}
