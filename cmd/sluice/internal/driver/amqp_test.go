package driver

import (
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"

	"sluice"
	"sluice/core"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// abruptEnd is a socket whose other side has gone by the time that it is closed.
type abruptEnd struct{ net.Conn }

func (a abruptEnd) Close() error {
	_ = a.Conn.Close()
	return io.EOF
}

func TestAnAbruptEndAfterTheLastAnswerIsNoFailure(t *testing.T) {
	server := must(sluice.Start(sluice.Options{
		DataDir: t.TempDir(), Ports: map[sluice.Service]sluice.Port{sluice.AMQP: sluice.AnyPort}, OnlyListedPorts: true,
	}))
	defer func() { _ = server.Shutdown(t.Context()) }()
	b := must(NewBroker(Options{URL: "amqp://" + server.Address(sluice.AMQP).String()}, t.Logf))
	conn := must(openAMQP(t.Context(), b, abruptEnd{must(b.dialSocket(t.Context()))}))
	must(conn.Publish(t.Context(), &Message{Destination: core.Topic("a"), Mode: core.Direct}))
	if err := conn.Close(t.Context()); err != nil {
		t.Error(err)
	}
}

// recording is a socket that says the same whatever it is told.
type recording struct {
	net.Conn
	says io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.says.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }

func TestARefusalThatComesWithTheEndIsHeard(t *testing.T) {
	const (
		header     = "AMQP\x03\x01\x00\x00"
		mechanisms = "\x00\x00\x00\x19\x02\x01\x00\x00" + "\x00\x53\x40\xc0\x0c\x01\xa3\x09ANONYMOUS"
		refusal    = "\x00\x00\x00\x10\x02\x01\x00\x00" + "\x00\x53\x44\xc0\x03\x01\x50\x01"
	)
	socket, _ := net.Pipe()
	says := iotest.DataErrReader(io.MultiReader(strings.NewReader(header), strings.NewReader(mechanisms), strings.NewReader(refusal)))
	_, err := openAMQP(t.Context(), must(NewBroker(Options{URL: "amqp://127.0.0.1"}, t.Logf)), recording{socket, says})
	if kind, _ := FailureOf(err); kind != Refused {
		t.Errorf("got %v, want a refusal", err)
	}
}
