package smf

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"sluice/core/config"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/vfs/simfs"
	"sluice/translate"
)

// FuzzConnection gives a real router two connections' bytes. Whatever they are,
// each connection ends, is sent only frames that decode, and leaves no client behind.
func FuzzConnection(f *testing.F) {
	recorded := recordClient(f)
	f.Add(recorded, recorded, uint8(255))
	f.Add(recorded[:len(recorded)*3/4], recorded, uint8(40))
	f.Fuzz(func(t *testing.T, first, second []byte, readBytes uint8) {
		server, store := fuzzedServer(t)
		for _, input := range [][]byte{first, second} {
			socket := &replayedSocket{input: bytes.NewReader(input), readBytes: int64(readBytes) + 1, store: store}
			newConn(server, wire.NewConn(socket)).serve(router.Login{Service: &config.VPNSMF})
			for output := socket.output; len(output) > 0; {
				size, err := frame.Size(output, maxMessageBytes)
				if err != nil || size > len(output) || frame.Fatal(new(frame.Frame).Decode(output[:size])) {
					t.Fatalf("the broker sent %x", output)
				}
				output = output[size:]
			}
		}
		if status, err := server.Router.VPNStatus(config.DefaultName); err != nil || status.Clients != 0 {
			t.Fatalf("%d clients are left: %v", status.Clients, err)
		}
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fuzzedServer(t testing.TB) (*Server, *spool.Spool) {
	store := must(spool.Open(spool.Options{FS: simfs.New(), SegmentBytes: 64 << 10}))
	r := must(router.New(router.Options{Spool: store, AllowAnonymous: true, Content: translate.Content}))
	t.Cleanup(func() {
		r.Close()
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	vpn := config.At(config.VPN, config.DefaultName)
	if err := r.Configure(func(edit *config.Edit) error {
		return errors.Join(
			edit.Create(vpn, config.Values{config.VPNEnabled.Name: true, config.VPNSpoolMB.Name: config.MaxSpoolMB, config.VPNSMF.Name: true}),
			edit.Update(vpn.Child(config.ClientProfile, config.DefaultName), config.Values{
				config.ProfileSend.Name: true, config.ProfileReceive.Name: true, config.ProfileCreate.Name: true,
				config.ProfileShare.Name: true, config.ProfileTransactions.Name: true,
			}),
			edit.Update(vpn.Child(config.ClientUsername, config.DefaultName), config.Values{config.UsernameEnabled.Name: true}),
		)
	}); err != nil {
		t.Fatal(err)
	}
	return &Server{Router: r}, store
}

// recordClient returns what the Go client sends while it uses each kind of flow.
func recordClient(f *testing.F) []byte {
	ctx, cancel := context.WithTimeout(f.Context(), 30*time.Second)
	defer cancel()
	server, _ := fuzzedServer(f)
	ln, recorded := must(net.Listen("tcp", "127.0.0.1:0")), make(chan []byte, 1)
	defer ln.Close()
	go func() {
		socket := &recordedSocket{Conn: must(ln.Accept())}
		newConn(server, wire.NewConn(socket)).serve(router.Login{Service: &config.VPNSMF})
		recorded <- socket.input
	}()

	c := must(client.Dial(ctx, client.Options{Name: "c", ReconnectFor: -1}, "smf://"+ln.Addr().String()))
	m := &client.Message{Destination: client.Topic("a/b"), Body: "x", Properties: client.Map{{Key: "n", Value: int32(1)}}}
	must(c.Subscribe(ctx, client.SubscribeOptions{}, "a/*", "#share/g/a/>"))
	err := errors.Join(c.CreateQueue(ctx, "q", client.EndpointOptions{NonExclusive: true}), c.SubscribeQueue(ctx, "q", "a/>"), c.Publish(ctx, m))
	temporary := must(c.Consume(ctx, "", client.ConsumeOptions{Temporary: true, Topic: "a/b", Selector: "n = 1"}))
	m.Mode = client.Persistent
	err = errors.Join(err, c.Publish(ctx, m), must(temporary.Receive(ctx)).Fail(), must(temporary.Receive(ctx)).Ack())
	browser, session := must(c.Browse(ctx, "q", client.BrowseOptions{})), must(c.OpenSession(ctx))
	err = errors.Join(err, browser.Delete(must(browser.Receive(ctx))), browser.Close(ctx))
	consumer := must(session.Consume(ctx, "q", client.ConsumeOptions{}))
	for _, end := range []func(context.Context) error{session.Rollback, session.Commit} {
		must(consumer.Receive(ctx))
		err = errors.Join(err, session.Publish(ctx, m), end(ctx))
	}
	if err := errors.Join(err, session.Close(ctx), c.DeleteQueue(ctx, "q"), c.Close(ctx)); err != nil {
		f.Fatal(err)
	}
	return <-recorded
}

type recordedSocket struct {
	net.Conn
	input []byte
}

func (s *recordedSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	s.input = append(s.input, p[:n]...)
	return n, err
}

// replayedSocket is a client that sends its input and hangs up.
type replayedSocket struct {
	net.Conn
	input     io.Reader
	output    []byte
	readBytes int64
	store     *spool.Spool
}

// Read first lets the broker catch up, so that later input meets deliveries in progress.
func (s *replayedSocket) Read(p []byte) (int, error) {
	defer runtime.Gosched()
	if err := s.store.Drain(); err != nil {
		return 0, err
	}
	return io.LimitReader(s.input, s.readBytes).Read(p)
}

func (s *replayedSocket) Write(p []byte) (int, error) {
	s.output = append(s.output, p...)
	return len(p), nil
}

func (*replayedSocket) Close() error                     { return nil }
func (*replayedSocket) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*replayedSocket) SetReadDeadline(time.Time) error  { return nil }
func (*replayedSocket) SetWriteDeadline(time.Time) error { return nil }
