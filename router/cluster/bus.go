// Package cluster is the router's Bus on an embedded NATS server. NATS finds the
// other nodes, keeps a link to each, and has a majority agree on one value. It
// knows nothing of topics or queues, and stores no message.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"sluice/internal/peerlink"
	"sluice/spool/state"
)

const (
	// maxPacketBytes has room for a large configuration. The router's packets are small.
	maxPacketBytes = 72 << 20
	// maxPendingBytes bounds what waits for one link or listener. The router's window keeps below it.
	maxPendingBytes = 2 * maxPacketBytes
	// rediscovery is for how many seconds a node that is not among the peers is dialled
	// after its link has broken. Later, it is found again when it connects to any other.
	rediscovery  = 24 * 60 * 60
	startTimeout = time.Minute
)

// Options are a Bus's.
type Options struct {
	// Address is the host and port at which the others reach Listen. It names this node.
	Address string
	Listen  netip.AddrPort
	// Peers are other nodes' addresses. A new cluster needs all of them, since nodes
	// without data must not outvote one that has it.
	Peers  []string
	Secret string
	Folder string
	Log    zerolog.Logger
}

// Bus implements router.Bus.
type Bus struct {
	opts   Options
	server *server.Server
	// packets carries those, and requests the calls to JetStream, which a large packet must not hold up.
	packets, requests, system *nats.Conn
	stream                    jetstream.JetStream

	mu     sync.Mutex
	bucket jetstream.KeyValue
	// isNew is set from the start until awaitsCopy is content.
	isNew     bool
	firstRead time.Time

	stop    context.CancelFunc
	working sync.WaitGroup
}

// Start returns once the port is open, without waiting for any peer.
func Start(opts Options) (*Bus, error) {
	settings, password := &server.Options{}, rand.Text()
	if err := opts.configure(settings, password); err != nil {
		return nil, err
	}
	embedded, err := server.NewServer(settings)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	b, log := &Bus{opts: opts, server: embedded, isNew: true, stop: stop}, newLog(opts.Log)
	embedded.SetLoggerV2(log, false, false, false)
	embedded.Start()
	for deadline := time.Now().Add(startTimeout); err == nil && !embedded.ReadyForConnections(50*time.Millisecond); {
		if err = log.fatal(); time.Now().After(deadline) {
			err = errors.New("the cluster's links did not start")
		}
	}
	connect := func(user string) (conn *nats.Conn) {
		if err == nil {
			conn, err = nats.Connect("", nats.InProcessServer(embedded), nats.UserInfo(user, password), nats.Timeout(startTimeout),
				nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.ReconnectBufSize(-1), nats.NoEcho(),
				nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
		}
		return conn
	}
	if b.packets, b.requests, b.system = connect(memberUser), connect(memberUser), connect(systemUser); err == nil {
		b.stream, err = jetstream.New(b.requests)
	}
	if err != nil {
		b.Close()
		return nil, cmp.Or(log.fatal(), err)
	}
	b.working.Go(func() { b.keepReplicas(ctx) })
	return b, nil
}

const memberUser, systemUser = "member", "system"

func (o *Options) configure(s *server.Options, password string) error {
	secure, err := peerlink.TLS(o.Secret, "sluice cluster link", "sluice-cluster/1")
	system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
	*s = server.Options{
		ServerName: o.Address, NoSigs: true, MaxPayload: maxPacketBytes, MaxPending: maxPendingBytes, NoFastProducerStall: true,
		// Routes start only after the port for clients. Nobody outside this process knows its password.
		Host: "127.0.0.1", Port: server.RANDOM_PORT, MaxConn: 16, AuthTimeout: startTimeout.Seconds(),
		Accounts: []*server.Account{system}, SystemAccount: system.Name,
		Users:     []*server.User{{Username: memberUser, Password: password}, {Username: systemUser, Password: password, Account: system}},
		JetStream: true, StoreDir: o.Folder, SyncAlways: true, DisableJetStreamBanner: true,
		Cluster: server.ClusterOpts{
			Name: "sluice", Host: o.Listen.Addr().String(), Port: int(o.Listen.Port()), Advertise: o.Address,
			TLSConfig: secure, TLSTimeout: 10, AuthTimeout: 10, ConnectRetries: rediscovery, PingInterval: 2 * time.Second, MaxPingsOut: 4,
			PoolSize: -1, Compression: server.CompressionOpts{Mode: server.CompressionOff},
		},
	}
	// JetStream takes the number of routes for that of the founders, so this node's own is among them.
	for _, address := range append([]string{o.Address}, o.Peers...) {
		s.Routes = append(s.Routes, &url.URL{Scheme: "nats-route", Host: address})
	}
	return err
}

// Address is that of the Options.
func (b *Bus) Address() string { return b.opts.Address }

// Close stops the server.
func (b *Bus) Close() {
	b.stop()
	b.working.Wait()
	for _, conn := range []*nats.Conn{b.packets, b.requests, b.system} {
		conn.Close()
	}
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

func subject(from, to state.MemberID) string { return fmt.Sprintf("member.%d.%d", from, to) }

// Send implements router.Bus.
func (b *Bus) Send(from, to state.MemberID, packet []byte) error {
	return b.packets.Publish(subject(from, to), packet)
}

// Listen implements router.Bus.
func (b *Bus) Listen(from, to state.MemberID, receive func(packet []byte)) (stop func()) {
	var (
		receiving sync.Mutex
		stopped   bool
	)
	sub, err := b.packets.Subscribe(subject(from, to), func(m *nats.Msg) {
		receiving.Lock()
		defer receiving.Unlock()
		if !stopped {
			receive(m.Data)
		}
	})
	if err != nil { // the bus has been closed
		return func() {}
	}
	_ = sub.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, maxPendingBytes)
	return func() {
		_ = sub.Unsubscribe()
		receiving.Lock()
		defer receiving.Unlock()
		stopped = true
	}
}
