package amqp

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"sluice/core/config"
	"sluice/protocols/amqp/frame"
	"sluice/spool/vfs/simfs"
)

// scene is one connection in a synctest bubble, over a disk whose syncs can be held.
type scene struct {
	t      *testing.T
	socket net.Conn
	gate   atomic.Pointer[chan error]
	// handle is that of the latest transfer.
	handle atomic.Uint32

	mu    sync.Mutex
	heard []string
}

func play(t *testing.T, start []byte, script func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s, disk := &scene{t: t}, simfs.New()
		disk.Before = func(op, _ string) error {
			if gate := s.gate.Load(); gate != nil && op == "sync" {
				return <-*gate
			}
			return nil
		}
		s.socket, _ = pipe(t, newServer(t, disk))
		go readFrames(s.socket, s.hear) //nolint:errcheck // it ends with the connection
		s.write(start)
		s.news()
		script(s)
	})
}

func (s *scene) hear(body frame.Body) bool {
	name := strings.TrimPrefix(fmt.Sprintf("%T", body), "*frame.")
	if c, ok := body.(*frame.Close); ok && c.Error != nil {
		name += ":" + string(c.Error.Condition)
	} else if t, ok := body.(*frame.Transfer); ok {
		s.handle.Store(t.Handle)
	} else if body == nil {
		name = "heartbeat"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, name)
	return true
}

// write returns once the broker can do no more without time passing.
func (s *scene) write(b []byte) {
	s.t.Helper()
	_, err := s.socket.Write(b)
	check(s.t, err)
	synctest.Wait()
}

func (s *scene) news() string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	heard := strings.Join(s.heard, " ")
	s.heard = nil
	return heard
}

// expect checks what the broker has sent since the last call, after a wait.
func (s *scene) expect(wait time.Duration, want string) {
	s.t.Helper()
	time.Sleep(wait)
	if got := s.news(); got != want {
		s.t.Errorf("the broker sent %q, want %q", got, want)
	}
}

// holdDisk stops syncs until release gives the first of them its result.
func (s *scene) holdDisk() (release func(error)) {
	gate := make(chan error, 1)
	s.gate.Store(&gate)
	return func(result error) {
		gate <- result
		close(gate)
	}
}

func TestSilenceIsAllowedForTwiceTheAnnouncedTimeout(t *testing.T) {
	announced := time.Duration(new(conn).ourOpen().IdleTimeoutMillis) * time.Millisecond
	play(t, opening("q", 0, frame.Unsettled), func(s *scene) {
		for range 5 {
			s.expect(announced, "")
			s.write(frame.AppendEmpty(nil))
		}
		s.expect(2*announced-time.Millisecond, "")
		s.expect(time.Millisecond, "Close:amqp:resource-limit-exceeded")
	})
}

func TestHeartbeatsComeAtHalfTheClientsTimeoutWhileTheDiskIsStuck(t *testing.T) {
	play(t, opening("q", 2000, frame.Unsettled), func(s *scene) {
		release := s.holdDisk()
		s.write(frames(publish(0, 1), &frame.Detach{Closed: true}))
		for range 100 { // past the broker's own timeout, as the delay is not the client's
			s.expect(time.Second-time.Millisecond, "")
			s.expect(time.Millisecond, "heartbeat")
		}
		release(nil)
		s.expect(0, "Disposition Detach")
	})
}

func TestUnfinishedLoginIsCutOff(t *testing.T) {
	play(t, []byte(frame.AMQPHeader), func(s *scene) {
		for range 9 {
			s.expect(time.Second, "")
			s.write(frame.AppendEmpty(nil))
		}
		s.expect(time.Second, "Open Close:amqp:resource-limit-exceeded")
	})
}

func TestNoAnswerComesBeforeTheSyncOrAfterAFailedOne(t *testing.T) {
	for name, c := range map[string]struct {
		request []frame.Body
		answer  string
	}{
		"publish":         {[]frame.Body{publish(1, 1), publish(2, 1), publish(3, 1)}, "Disposition"},
		"settling second": {[]frame.Body{acceptance(0, 0, false)}, "Disposition"},
		"detach":          {[]frame.Body{acceptance(0, 0, true), &frame.Detach{Handle: 1}}, "Detach"},
		"end":             {[]frame.Body{acceptance(0, 0, true), &frame.End{}}, "End"},
		"close":           {[]frame.Body{acceptance(0, 0, true), &frame.Close{}}, "Close"},
	} {
		for result, answer := range map[error]string{nil: c.answer, errors.New("disk fault"): "Close:amqp:internal-error"} {
			t.Run(fmt.Sprint(name, "/", result), func(t *testing.T) {
				play(t, opening("q", 0, frame.Unsettled), func(s *scene) {
					s.write(frames(publish(0, 1)))
					s.write(frames(credit(1)))
					s.expect(time.Second, "Disposition Transfer")
					release := s.holdDisk()
					s.write(frames(c.request...))
					s.expect(time.Second, "")
					release(result)
					s.expect(0, answer)
				})
			})
		}
	}
}

func TestPresettledMessageLeavesItsQueueBeforeItIsSent(t *testing.T) {
	play(t, opening("q", 0, frame.Settled), func(s *scene) {
		s.write(frames(publish(0, 1), publish(1, 1), credit(1)))
		time.Sleep(time.Second)
		s.news()
		release := s.holdDisk()
		s.write(frames(credit(2)))
		s.expect(time.Second, "")
		release(nil)
		s.expect(0, "Transfer")
	})
}

func TestLinksTakeTurnsAtASmallWindow(t *testing.T) {
	play(t, opening("topic://t", 0, frame.Settled), func(s *scene) {
		s.write(frames(&frame.Attach{
			Handle: 2, Role: frame.Receiver, SenderSettleMode: frame.Settled, Source: &frame.Source{Terminus: frame.Terminus{Address: "topic://t"}},
		}))
		for handle := range uint32(2) {
			s.write(frames(&frame.Flow{Handle: frame.Some(handle + 1), LinkCredit: frame.Some[uint32](10)}))
		}
		s.write(frames(publish(0, 1), publish(1, 1), publish(2, 1)))
		s.news()
		for sent := range uint32(6) {
			s.write(frames(&frame.Flow{NextIncomingID: frame.Some(sent), IncomingWindow: 1}))
			if s.expect(0, "Transfer"); s.handle.Load() != 1+sent%2 {
				t.Errorf("transfer %d is on handle %d", sent, s.handle.Load())
			}
		}
	})
}

func TestMessagesThatWaitForWindowsAreBounded(t *testing.T) {
	const bodyBytes, sessions = 8 << 20, maxHeldBytes/(8<<20) + 1
	play(t, opening("topic://t", 0, frame.Settled), func(s *scene) {
		oneFrame := credit(1)
		oneFrame.IncomingWindow = 1
		link := &frame.Attach{Handle: 1, Role: frame.Receiver, Source: &frame.Source{Terminus: frame.Terminus{Address: "topic://t"}}}
		for channel := range uint16(sessions) {
			link.Name = fmt.Sprint(channel)
			for _, body := range []frame.Body{&frame.Begin{}, link, oneFrame} {
				s.write(body.Append(nil, channel+1))
			}
		}
		s.news()
		part := publish(0, bodyBytes)
		for part.Payload = range slices.Chunk(part.Payload, maxFrameBytes/2) {
			part.More, part.Settled = len(part.Payload) == maxFrameBytes/2, true
			s.write(frames(part))
		}
		s.expect(time.Second, strings.TrimSpace(strings.Repeat("Transfer ", sessions-1)))

		for channel := range uint16(sessions) {
			s.write((&frame.Flow{IncomingWindow: 1000}).Append(nil, channel+1))
		}
		const framesEach = bodyBytes/(maxFrameBytes-frame.TransferOverhead) + 1
		s.expect(time.Second, strings.TrimSpace(strings.Repeat("Transfer ", sessions*framesEach-(sessions-1))))
	})
}

// Whatever a client says, the broker answers in valid frames, and in the end
// has freed all that the connection held.
func FuzzConnection(f *testing.F) {
	first, last := publish(2, 600), publish(2, 600)
	first.Payload, first.More, last.Payload = first.Payload[:9], true, last.Payload[9:]
	drain := credit(9)
	drain.Drain, drain.IncomingWindow = true, 2
	talk := frames(publish(0, 1), publish(1, 1), first, last, &frame.Detach{Closed: true}, drain, acceptance(0, 1, false), &frame.End{}, &frame.Close{})
	sasl := slices.Concat([]byte(frame.SASLHeader), frames(&frame.SASLInit{Mechanism: mechanismPlain}, &frame.SASLResponse{Response: []byte("\x00u\x00p")}))
	f.Add(slices.Concat(opening("q", 0, frame.Unsettled), talk))
	f.Add(slices.Concat(opening("topic://t", 100, frame.Mixed), talk))
	f.Add(slices.Concat(opening("", 0, frame.Mixed), talk))
	f.Add(slices.Concat(sasl, opening("topic://t", 0, frame.Settled), talk))
	consumed := acceptance(0, 0, false)
	consumed.State.Transactional, consumed.State.TxnID = true, firstTxnID
	f.Add(slices.Concat(opening("q", 0, frame.Unsettled), frames(publish(0, 1), credit(9)), transacting(), frames(consumed, commit())))
	shared := &frame.Source{Terminus: frame.Terminus{Address: "dsub://t", Capabilities: []string{capabilityShared}}, Filter: selectorFilter("a = 1")}
	f.Add(slices.Concat(opening("q", 0, frame.Unsettled), transacting(), frames(
		&frame.Attach{Name: "out", Handle: 3, Role: frame.Receiver, Source: shared},
		&frame.Attach{Name: "out", Handle: 4, Role: frame.Receiver}, &frame.Detach{Handle: 4, Closed: true},
		&frame.Attach{Name: "in", Handle: 5, Target: &frame.Target{Terminus: frame.Terminus{Dynamic: true}}},
	)))

	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			server := newServer(t, simfs.New())
			socket, c := pipe(t, server)
			read := make(chan error, 1)
			go func() { read <- readFrames(socket, func(frame.Body) bool { return true }) }()
			for part := range slices.Chunk(input, 16) { // so that the producer gets its turns
				_, _ = socket.Write(part)
				synctest.Wait()
			}
			if err := <-read; !errors.Is(err, io.EOF) { // which the idle timeout brings at the latest
				t.Fatalf("reading the broker's frames: %v", err)
			}
			vpn, err := server.Router.VPNStatus(config.DefaultName)
			check(t, err)
			queue, err := server.Router.EndpointStatus(config.DefaultName, config.Queue, "q")
			check(t, err)
			held := []int{
				vpn.Clients, queue.Consumers, queue.Unacknowledged, c.links, c.partialBytes, c.unsettled, c.producer.heldBytes,
				len(c.producer.links), len(c.transactions), len(server.containers.byKey),
			}
			if c.container != nil {
				held = append(held, len(c.container.links))
			}
			if slices.Min(held) != 0 || slices.Max(held) != 0 {
				t.Fatalf("left behind: %v", held)
			}
		})
	})
}
