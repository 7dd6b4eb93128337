package amqp

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/protocols/amqp/frame"
	"sluice/protocols/internal/wire"
	"sluice/router"
	"sluice/spool"
	"sluice/spool/vfs"
	"sluice/translate"
	"sluice/translate/amqptype"
)

// The tests here need a clock or a disk that they control. The rest are in
// integration/amqp.

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newServer returns a server whose default VPN has the queue "q".
func newServer(t testing.TB, disk vfs.FS) *Server {
	store, err := spool.Open(spool.Options{FS: disk, Log: zerolog.Nop()})
	check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	r, err := router.New(router.Options{Spool: store, Log: zerolog.Nop(), AllowAnonymous: true, Content: translate.Content})
	check(t, err)
	t.Cleanup(r.Close)
	vpn := config.At(config.VPN, config.DefaultName)
	check(t, r.Configure(func(edit *config.Edit) error {
		return errors.Join(
			edit.Create(vpn, config.Values{config.VPNEnabled.Name: true, config.VPNSpoolMB.Name: config.MaxSpoolMB}),
			edit.Update(vpn.Child(config.ClientUsername, config.DefaultName), config.Values{config.UsernameEnabled.Name: true}),
			edit.Update(vpn.Child(config.ClientProfile, config.DefaultName), config.Values{
				config.ProfileSend.Name: true, config.ProfileReceive.Name: true, config.ProfileCreate.Name: true,
				config.ProfileShare.Name: true, config.ProfileTransactions.Name: true,
			}),
			edit.Create(vpn.Child(config.Queue, "q"), config.Values{
				config.QueueIngress.Name: true, config.QueueEgress.Name: true, config.QueuePermission.Name: "consume",
			}),
		)
	}))
	return &Server{Router: r, Log: zerolog.Nop()}
}

// pipe returns the client's end of a connection. Unlike wire.Serve, it lets a
// panic fail the test.
func pipe(t testing.TB, s *Server) (net.Conn, *conn) {
	ours, theirs := net.Pipe()
	c, done := newConn(s, config.DefaultName, wire.NewConn(theirs)), make(chan struct{})
	go func() {
		defer close(done)
		c.serve()
	}()
	t.Cleanup(func() {
		_ = ours.Close()
		<-done
	})
	return ours, c
}

// readFrames passes each frame after the protocol header to each, a heartbeat as
// nil, until that returns false or the input ends.
func readFrames(from io.Reader, each func(frame.Body) bool) error {
	in := bufio.NewReaderSize(from, maxFrameBytes)
	var decoder frame.Decoder
	for {
		b, err := in.Peek(frame.HeaderBytes)
		if err != nil {
			return err
		}
		h := frame.Header{Size: frame.HeaderBytes}
		if string(b) != frame.AMQPHeader && string(b) != frame.SASLHeader {
			if h, err = frame.ParseHeader(b, maxFrameBytes); err != nil {
				return err
			}
			if b, err = in.Peek(h.Size); err != nil {
				return err
			}
			if body, err := decoder.Decode(h, b); err != nil || !each(body) {
				return err
			}
		}
		_, _ = in.Discard(h.Size)
	}
}

func frames(bodies ...frame.Body) (b []byte) {
	for _, body := range bodies {
		b = body.Append(b, 0)
	}
	return b
}

// opening has a session on which handle 0 sends to an address, and 1 receives from it.
func opening(address string, idleMillis uint32, mode frame.SenderSettleMode) []byte {
	node := frame.Terminus{Address: address}
	return slices.Concat([]byte(frame.AMQPHeader), frames(
		&frame.Open{ContainerID: "c", MaxFrameSize: math.MaxInt32, ChannelMax: math.MaxUint16, IdleTimeoutMillis: idleMillis},
		&frame.Begin{IncomingWindow: math.MaxInt32, HandleMax: 9},
		&frame.Attach{Name: "in", SenderSettleMode: frame.Mixed, Target: &frame.Target{Terminus: node}},
		&frame.Attach{Name: "out", Handle: 1, Role: frame.Receiver, SenderSettleMode: mode, Source: &frame.Source{Terminus: node}},
	))
}

func publish(id uint32, bodyBytes int) *frame.Transfer {
	durable := []byte{0x00, 0x53, 0x70, 0xc0, 0x02, 0x01, 0x41}
	sections := amqptype.AppendBinary(amqptype.AppendDescriptor(durable, amqptype.Data), make([]byte, bodyBytes))
	return &frame.Transfer{DeliveryID: frame.Some(id), DeliveryTag: []byte{0}, Payload: sections}
}

// firstTxnID is the id of a connection's first transaction.
const firstTxnID = "\x00\x00\x00\x00\x00\x00\x00\x01"

// transacting declares a transaction on handle 2, and posts to handle 0 in it.
func transacting() []byte {
	posting := publish(11, 1)
	posting.State = frame.State{Transactional: true, TxnID: firstTxnID}
	return frames(&frame.Attach{Name: "control", Handle: 2, Target: &frame.Target{Coordinator: true}}, control(10, amqptype.Declare, nil), posting)
}

func commit() *frame.Transfer {
	return control(12, amqptype.Discharge, amqptype.AppendBinary(nil, firstTxnID))
}

func control(id uint32, descriptor uint64, fields []byte) *frame.Transfer {
	b := amqptype.AppendDescriptor(amqptype.AppendDescriptor(nil, amqptype.AMQPValue), descriptor)
	return &frame.Transfer{Handle: 2, DeliveryID: frame.Some(id), DeliveryTag: []byte{0}, Payload: amqptype.EndFields(append(b, fields...), len(b))}
}

func credit(n uint32) *frame.Flow {
	return &frame.Flow{IncomingWindow: math.MaxInt32, Handle: frame.Some[uint32](1), LinkCredit: frame.Some(n)}
}

func acceptance(first, last uint32, settled bool) *frame.Disposition {
	return &frame.Disposition{Role: frame.Receiver, First: first, Last: last, Settled: settled, State: frame.State{Code: amqptype.Accepted}}
}
