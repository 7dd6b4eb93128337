package frame

import (
	"bytes"
	"io"
	"math"
	"net"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/Azure/go-amqp"

	"sluice/translate/amqptype"
)

// The test plays a server to go-amqp, so each side decodes the other's bytes.
func TestConversationWithGoAMQP(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		theirs, ours := net.Pipe()
		defer ours.Close()
		message := amqp.NewMessage([]byte("hello"))
		sections, _ := message.MarshalBinary()
		done := make(chan error, 1)
		go func() { done <- sendOne(t, theirs, message) }()

		read := func(n int) []byte {
			b := make([]byte, n)
			if _, err := io.ReadFull(ours, b); err != nil {
				t.Fatal(err, <-done)
			}
			return b
		}
		write := func(b []byte) {
			if _, err := ours.Write(b); err != nil {
				t.Fatal(err, <-done)
			}
		}
		header := func(want string) {
			if got := string(read(HeaderBytes)); got != want {
				t.Fatalf("got header %q, want %q", got, want)
			}
			write([]byte(want))
		}
		exchange := func(want Body, answers ...Body) {
			b := read(HeaderBytes)
			h, _ := ParseHeader(b, math.MaxInt32)
			if got, err := decode(append(b, read(h.Size-HeaderBytes)...)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, %v; want %+v", got, err, want)
			}
			for _, answer := range answers {
				write(answer.Append(nil, 0))
			}
		}

		header(SASLHeader)
		write((&SASLMechanisms{[]string{"ANONYMOUS", "PLAIN"}}).Append(nil, 0))
		exchange(&SASLInit{"PLAIN", []byte("\x00user\x00password")}, &SASLOutcome{SASLOK})
		header(AMQPHeader)
		exchange(
			&Open{ContainerID: "client", Hostname: "host", MaxFrameSize: 1024, ChannelMax: 9, IdleTimeoutMillis: 30_000},
			&Open{ContainerID: "server", MaxFrameSize: 512},
		)
		exchange(
			&Begin{IncomingWindow: 5000, OutgoingWindow: 5000, HandleMax: 3},
			&Begin{RemoteChannel: Some[uint16](0), IncomingWindow: 1},
		)
		target := &Target{Terminus: Terminus{Address: "q", Durable: 1, ExpiryPolicy: ExpireNever, Capabilities: []string{"queue"}}}
		exchange(
			&Attach{Name: "link", SenderSettleMode: Mixed, Source: &Source{}, Target: target},
			&Attach{Name: "link", Role: Receiver, SenderSettleMode: Mixed, Source: &Source{}, Target: target},
			&Flow{NextIncomingID: Some[uint32](0), IncomingWindow: 1, Handle: Some[uint32](0), DeliveryCount: Some[uint32](0), LinkCredit: Some[uint32](1)},
		)
		exchange(
			&Transfer{DeliveryID: Some[uint32](0), DeliveryTag: bytes.Repeat([]byte{0}, 8), Payload: sections},
			&Disposition{Role: Receiver, Settled: true, State: State{Code: amqptype.Rejected, Error: &Error{NotFound, "why", nil}}},
		)
		want := &amqp.Error{Condition: amqp.ErrCondNotFound, Description: "why"}
		if exchange(&Close{}); !reflect.DeepEqual(<-done, want) {
			t.Errorf("the client did not get the rejection")
		}
	})
}

func sendOne(t *testing.T, socket net.Conn, m *amqp.Message) error {
	defer socket.Close()
	conn, err := amqp.NewConn(t.Context(), socket, &amqp.ConnOptions{
		ContainerID: "client", HostName: "host", MaxFrameSize: 1024, MaxSessions: 9, SASLType: amqp.SASLTypePlain("user", "password"),
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(t.Context(), &amqp.SessionOptions{MaxLinks: 4})
	if err != nil {
		return err
	}
	sender, err := session.NewSender(t.Context(), "q", &amqp.SenderOptions{
		Name: "link", TargetCapabilities: []string{"queue"},
		TargetDurability: amqp.DurabilityConfiguration, TargetExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	if err != nil {
		return err
	}
	return sender.Send(t.Context(), m, nil)
}
