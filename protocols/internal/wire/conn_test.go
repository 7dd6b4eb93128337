package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"sluice/core"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// pipe has no buffer of its own, so a peer that does not read blocks the writer at once.
func pipe(t *testing.T) (*Conn, net.Conn) {
	ours, theirs := net.Pipe()
	c := NewConn(ours)
	t.Cleanup(func() {
		_ = theirs.Close()
		c.Close(nil)
	})
	return c, theirs
}

func adding(text string) func([]byte) []byte {
	return func(b []byte) []byte { return append(b, text...) }
}

func TestFramesOfAnySizeArriveWholeHoweverTheyAreCut(t *testing.T) {
	c, peer := pipe(t)
	stream := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(stream)
	size := func(rng *rand.Rand, left int) int { return min(left, 1+rng.IntN(1<<rng.IntN(19))) }
	go func() {
		for rng, rest := rand.New(rand.NewPCG(1, 1)), stream; len(rest) > 0; {
			n, err := peer.Write(rest[:size(rng, len(rest))])
			if rest = rest[n:]; err != nil {
				return
			}
		}
	}()
	for rng, rest := rand.New(rand.NewPCG(2, 2)), stream; len(rest) > 0; {
		n := size(rng, len(rest))
		if err := c.Fill(n); err != nil || !bytes.Equal(c.Buffered()[:n], rest[:n]) {
			t.Fatalf("at offset %d: %v", len(stream)-len(rest), err)
		}
		c.Discard(n)
		rest = rest[n:]
	}
}

func TestAClaimedLengthCostsNoMemory(t *testing.T) {
	c, peer := pipe(t)
	go func() {
		_, _ = peer.Write(make([]byte, 1000))
		_ = peer.Close()
	}()
	if err := c.Fill(64 << 20); !errors.Is(err, io.EOF) || len(c.in.buf) > 4096 {
		t.Errorf("got %v with a buffer of %d bytes", err, len(c.in.buf))
	}
}

func TestSilenceAndInterruptsEndAFill(t *testing.T) {
	c, _ := pipe(t)
	c.SetIdleTimeout(time.Millisecond)
	if err := c.Fill(1); !errors.Is(err, ErrTimeout) {
		t.Errorf("silence: got %v", err)
	}
	c.SetIdleTimeout(0)
	go c.Interrupt(core.TakenOver)
	for range 2 {
		if err := c.Fill(1); !errors.Is(err, core.TakenOver) {
			t.Errorf("interrupt: got %v", err)
		}
		c.Interrupt(core.ShuttingDown)
	}
}

func TestDrainingYieldsWhatWasAlreadySent(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	peer, _ := net.Dial("tcp", ln.Addr().String())
	socket, _ := ln.Accept()
	c := NewConn(socket)
	defer c.Close(nil)
	defer peer.Close()
	_, _ = peer.Write(make([]byte, 5000))
	c.InterruptWhenDrained(core.TakenOver)
	if err := c.Fill(5000); err != nil {
		t.Errorf("what was sent: got %v", err)
	}
	if err := c.Fill(5001); !errors.Is(err, core.TakenOver) {
		t.Errorf("beyond it: got %v", err)
	}
}

func TestRepliesHaveRoomWhenMessagesHaveNone(t *testing.T) {
	c, peer := pipe(t)
	for i, want := range []core.Reason{core.OK, core.OK, core.SlowSubscriber} {
		if got := c.Offer(4, 8, adding("data")); got != want {
			t.Errorf("message %d: got %v, want %v", i, got, want)
		}
	}
	c.Reply(adding("pong"))
	c.Wake()
	go c.Close([]byte("bye"))
	if got, _ := io.ReadAll(peer); string(got) != "datadatapongbye" {
		t.Errorf("got %q", got)
	}
	if got := c.Offer(1, 8, adding("x")); got != core.ConsumerGone {
		t.Errorf("after Close: got %v", got)
	}
}

func TestMessagesThatALostPeerNeverGotAreCounted(t *testing.T) {
	c, peer := pipe(t)
	_ = c.Offer(1, 8, adding("1"))
	c.Wake()
	_, _ = peer.Read(make([]byte, 1))
	_ = c.Offer(1, 8, adding("2"))
	_ = c.Offer(1, 8, adding("3"))
	_ = peer.Close()
	if c.Close(nil); c.Unsent() != 2 {
		t.Errorf("got %d", c.Unsent())
	}
}

func TestAPeerThatNeverReadsItsRepliesIsDropped(t *testing.T) {
	c, _ := pipe(t)
	reply := adding(string(make([]byte, 1024)))
	for range maxReplyBytes/1024 + 1 {
		c.Reply(reply)
		c.Wake()
	}
	if err := c.Fill(1); !errors.Is(err, core.SlowSubscriber) {
		t.Errorf("got %v", err)
	}
}

func TestTheProducerGoesAtThePeersPace(t *testing.T) {
	c, peer := pipe(t)
	produced := 0
	c.SetProducer(func() {
		produced++
		c.Push(adding("x"))
	})
	c.Wake()
	if _, err := io.ReadFull(peer, make([]byte, 10)); err != nil {
		t.Fatal(err)
	}
	if c.SetProducer(nil); produced > 11 {
		t.Errorf("produced %d for a peer that read 10", produced)
	}
}

func TestAPanicClosesOnlyItsOwnConnection(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan struct{})
	go func() {
		defer close(served)
		Serve(ctx, ln, zerolog.Nop(), func(c *Conn) {
			if c.Fill(1) == nil && c.Buffered()[0] == '!' {
				panic("a bug")
			}
			c.Close([]byte("fine"))
		})
	}()
	for _, c := range []struct{ send, want string }{{"!", ""}, {"?", "fine"}} {
		socket, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(socket, c.send)
		if got, err := io.ReadAll(socket); string(got) != c.want || err != nil {
			t.Errorf("after %q: got %q, %v", c.send, got, err)
		}
		_ = socket.Close()
	}
	stop()
	<-served
}

func TestSendNeverWaitsAndKeepsTheStreamWholeWhenTheSocketIsFull(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	peer, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer peer.Close()
	socket, err := ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	c, stream := NewConn(socket), make([]byte, 4000*3001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(stream)
	for part := range slices.Chunk(stream, 3001) {
		if reason := c.Offer(len(part), len(stream), adding(string(part))); reason != core.OK {
			t.Fatal(reason)
		}
		c.Send()
	}
	got := make([]byte, len(stream))
	if _, err := io.ReadFull(peer, got); err != nil || !bytes.Equal(got, stream) {
		t.Errorf("the stream differs: %v", err)
	}
	_ = peer.Close()
	if c.Close(nil); c.out.offered != 0 || c.out.charged != 0 || c.Unsent() != 0 {
		t.Errorf("%d bytes offered, %d charged and %d messages unsent", c.out.offered, c.out.charged, c.Unsent())
	}
}
