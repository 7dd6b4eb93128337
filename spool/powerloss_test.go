package spool

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/core"
	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

const sessionID state.EndpointID = 4

// world is what the script has made true, worked out without the state machine.
type world struct {
	Configured, Session, Subscribed bool
	A, B, Retained                  []int
	// Held is the message whose exactly-once packet id the session holds.
	Held int
}

type step struct {
	record state.Record
	// after describes the world once the record is applied.
	after string
	held  int
}

func packetID(n int) uint16 { return uint16(n) }

func exactlyOnce(n int) *state.Publish {
	r := publication(n, queueA)
	r.Session, r.PacketID = sessionID, packetID(n)
	return r
}

// script leaves a few old messages behind while many pass, so that segments die,
// thin out and are merged.
func script(t *testing.T) []step {
	var w world
	steps := []step{{after: fmt.Sprint(w)}}
	add := func(r state.Record) { steps = append(steps, step{r, fmt.Sprint(w), w.Held}) }
	w.Configured = true
	add(setUp(t))
	w.Session = true
	add(&state.Connect{VPN: vpnID, ClientID: "c", ExpirySeconds: 60})
	filter, err := core.ParseFilter(core.MQTT, "x/#")
	check(t, err)
	w.Subscribed = true
	add(&state.Subscribe{Session: sessionID, Subscription: state.Subscription{Filter: filter, QoS: 1}})

	for n := 1; n <= 110; n++ {
		w.A = append(w.A, n)
		switch {
		case n%25 == 1:
			w.B = append(w.B, n)
			add(publication(n, queueA, queueB))
		case n%20 == 0:
			r := publication(n, queueA)
			r.Message.Retain, w.Retained = true, []int{n}
			add(r)
		case n%3 == 0:
			w.Held = n
			add(exactlyOnce(n))
			w.Held = 0
			add(&state.Forget{Session: sessionID, PacketID: packetID(n)})
		default:
			add(publication(n, queueA))
		}
		if len(w.A) > 3 {
			oldest := w.A[0]
			w.A = w.A[1:]
			add(removal(queueA, oldest))
		}
	}

	// In the end everything goes, and with it the packs.
	for len(w.A) > 0 {
		oldest := w.A[0]
		w.A = w.A[1:]
		add(removal(queueA, oldest))
	}
	for seq := 1; len(w.B) > 0; seq++ {
		w.B = w.B[1:]
		add(removal(queueB, seq))
	}
	w.Retained = nil
	add(&state.Publish{VPN: vpnID, Message: core.Message{Destination: core.Topic("t"), Retain: true}})
	return steps
}

func observe(s *Spool) (w world, err error) {
	var retained []state.Body
	s.View(func(st *state.State) {
		if w.Configured = st.VPN(vpnID) != nil; w.Configured && st.VPN(vpnID).Retained("t") != nil {
			retained = append(retained, st.VPN(vpnID).Retained("t").Body)
		}
		if ep := st.Endpoint(sessionID); ep != nil {
			w.Session, w.Subscribed = true, len(ep.Session.Subscriptions) == 1
			for n := range 200 {
				if ep.Session.Holds(packetID(n)) {
					w.Held += n
				}
			}
		}
	})
	if w.Retained, err = numbers(s, retained); err != nil {
		return w, err
	}
	if w.A, err = contents(s, queueA); err != nil {
		return w, err
	}
	w.B, err = contents(s, queueB)
	return w, err
}

// crash is a disk after a power failure, and how far the script had come.
type crash struct {
	during                 string
	disk                   *simfs.FS
	acknowledged, proposed int
}

// recorder takes the disk's possible states before every write and sync.
type recorder struct {
	acknowledged, proposed atomic.Int64

	mu      sync.Mutex
	rng     *rand.Rand
	crashes []crash
}

func (r *recorder) watch(disk *simfs.FS, survivals ...float64) {
	disk.Before = func(op, name string) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, survival := range survivals {
			acknowledged, after := r.acknowledged.Load(), disk.PowerLoss(r.rng, survival)
			r.crashes = append(r.crashes, crash{op + " " + name, after, int(acknowledged), int(r.proposed.Load())})
		}
		return nil
	}
}

// verify recovers a crash, and expects the world as of some record from the last
// acknowledged to the last proposed: nothing lost, reordered, repeated or partial.
func (c crash) verify(t *testing.T, steps []step, retransmit bool) (at int) {
	t.Helper()
	s, err := Open(Options{FS: c.disk, SegmentBytes: testSegmentBytes})
	if err != nil {
		t.Fatalf("after power loss before %q: %v", c.during, err)
	}
	defer func() { check(t, s.Close()) }()
	w, err := observe(s)
	at = slices.IndexFunc(steps[c.acknowledged:c.proposed+1], func(s step) bool { return s.after == fmt.Sprint(w) })
	if err != nil || at < 0 {
		t.Fatalf("after power loss before %q: found %v (%v), want a state from %s to %s",
			c.during, w, err, steps[c.acknowledged].after, steps[c.proposed].after)
	}
	if retransmit && w.Held != 0 && !s.Commit(exactlyOnce(w.Held)).Duplicate {
		t.Fatalf("after power loss before %q: exactly-once message %d was accepted twice", c.during, w.Held)
	}
	return c.acknowledged + at
}

func TestPowerLossAtEveryWriteAndSyncLosesNothingAcknowledged(t *testing.T) {
	steps, disk := script(t), simfs.New()
	r := &recorder{rng: rand.New(rand.NewPCG(5, 6))}
	r.watch(disk, 0, 0.5, 1)

	s := open(t, disk)
	for next := 1; next < len(steps); {
		var last Ticket
		for range min(1+next%3, len(steps)-next) { // several records to a sync
			r.proposed.Store(int64(next))
			last = s.Propose(steps[next].record)
			next++
		}
		s.Flush()
		check(t, last.Wait().Reason.Err())
		r.acknowledged.Store(int64(next - 1))
		if half := len(steps) / 2; next >= half && next < half+3 {
			eventually(t, "a segment is compacted and one is spare", func() bool {
				commit(t, s, removal(queueB, 1000)) // changes nothing, but grows the log
				return len(filesWith(t, disk, ".pack")) > 0 && len(filesWith(t, disk, ".spare")) > 0
			})
			check(t, s.Close())
			s = open(t, disk)
		}
	}
	check(t, s.Close())
	check(t, open(t, disk).Close()) // which compacts, whatever the background had come to

	covered := map[string]bool{}
	for i, c := range r.crashes {
		covered[c.during[:4]+path.Ext(c.during)] = true
		if i%41 != 0 {
			c.verify(t, steps, true)
			continue
		}
		// Recovery must itself survive a power loss at any point.
		again := &recorder{rng: rand.New(rand.NewPCG(uint64(i), 0))}
		again.acknowledged.Store(int64(c.acknowledged))
		again.proposed.Store(int64(c.proposed))
		again.watch(c.disk, 0.5)
		c.verify(t, steps, false)
		for _, second := range again.crashes {
			second.verify(t, steps, true)
		}
	}
	for _, op := range []string{"writ.tmp", "sync.tmp", "rena.tmp", "rena.log", "remo.pack", "sync"} {
		if !covered[op] {
			t.Errorf("the script never came to %q; it covered %v", op, covered)
		}
	}
	t.Logf("recovered from %d power losses", len(r.crashes))
}

// After kill -9 the log's tail may be only in the page cache. What recovery then
// shows to consumers must not vanish in a later power loss.
func TestWhatRecoveryShowsIsSynced(t *testing.T) {
	disk := simfs.New()
	var failSyncs atomic.Bool
	disk.Before = func(op, _ string) error {
		if op == "sync" && failSyncs.Load() {
			return errInjected
		}
		return nil
	}
	s, err := Open(Options{FS: disk}) // with room in the segment, so that the sync that fails is the message's
	check(t, err)
	commit(t, s, setUp(t))
	eventually(t, "the first checkpoint is written", func() (written bool) {
		s.call(func() { written = s.checkpoints.running == nil })
		return written
	})
	failSyncs.Store(true)
	if got := s.Commit(publication(1, queueA)).Reason; got != core.SpoolUnavailable {
		t.Fatalf("without a sync: got %v", got)
	}
	<-s.Done()
	failSyncs.Store(false)

	s = open(t, disk)
	after := open(t, disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 0))
	for _, each := range []*Spool{s, after} {
		if got, err := contents(each, queueA); err != nil || !slices.Equal(got, []int{1}) {
			t.Errorf("got %v, %v", got, err)
		}
		check(t, each.Close())
	}
}
