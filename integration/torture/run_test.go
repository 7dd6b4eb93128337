// Package torture_test has clients of all four protocols write a history while the
// real binary is killed and their connections are cut, and then has it checked.
package torture_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	topic = "load"
	// window is how many messages a publisher may have under way.
	window = 8
)

// A run is one broker with its clients, and their history.
type run struct {
	t      *testing.T
	broker *harness.Broker
	seed   uint64

	// ctx ends the clients, and stopping only the publishers' new messages.
	ctx                    context.Context
	end                    context.CancelFunc
	stopping               chan struct{}
	publishing, background sync.WaitGroup
	publishers             []*publisher
	consumers              []string
	// calm ends the cuts and stalls.
	calm atomic.Bool

	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
	// live follows the history for its counts. The verdict comes from the file.
	live *history.Checker
}

func newRun(t *testing.T, seed uint64) *run {
	file, err := os.CreateTemp("", "sluice-history-*.jsonl")
	harness.Check(t, err)
	r := &run{t: t, seed: seed, stopping: make(chan struct{}), file: file, out: bufio.NewWriter(file), live: history.NewChecker()}
	t.Cleanup(func() {
		harness.Check(t, errors.Join(r.out.Flush(), file.Close()))
		if t.Failed() {
			t.Logf("seed %d; the history is in %s", seed, file.Name())
		} else {
			harness.Check(t, os.Remove(file.Name()))
		}
	})
	r.broker = harness.Start(t)
	r.ctx, r.end = context.WithCancel(t.Context())
	t.Cleanup(r.endClients)
	return r
}

func (r *run) endClients() {
	r.end()
	r.publishing.Wait()
	r.background.Wait()
}

// random returns the source of one party's choices.
func (r *run) random(party string) *rand.Rand {
	return rand.New(rand.NewPCG(r.seed, uint64(crc32.ChecksumIEEE([]byte(party)))))
}

func (r *run) record(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := errors.Join(json.NewEncoder(r.out).Encode(e), r.live.Add(e)); err != nil {
		r.t.Error(err)
	}
}

func (r *run) tally() history.Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.live.Tally)
}

// verdict ends the clients, and checks their history.
func (r *run) verdict(least history.Tally) ([]history.Fault, history.Tally) {
	r.endClients()
	r.mu.Lock()
	defer r.mu.Unlock()
	harness.Check(r.t, r.out.Flush())
	faults, tally, err := history.Check(io.NewSectionReader(r.file, 0, math.MaxInt64), least)
	harness.Check(r.t, err)
	return faults, tally
}

// through returns the address of a proxy for one client, which cuts each connection
// at a random byte: some in the login, and some after megabytes.
func (r *run) through(client, target string) string {
	p, random := harness.NewProxy(r.t, harness.Listen(r.t), target), r.random("proxy of "+client)
	p.CutAfter(func() int {
		if r.calm.Load() {
			return math.MaxInt
		}
		return 1 + random.IntN(1<<(9+random.IntN(15)))
	}, func() { r.record(history.Event{Kind: history.Cut}) })
	return p.Address
}

// errBroken marks an error that neither a kill nor a cut explains.
var errBroken = errors.New("the broker broke a promise")

// keep runs a client again after each error, until it is done or the run ends.
func (r *run) keep(group *sync.WaitGroup, name string, client func() error) {
	group.Go(func() {
		for err := client(); err != nil && r.ctx.Err() == nil; err = client() {
			if errors.Is(err, errBroken) {
				r.t.Errorf("%s: %v", name, err)
				return
			}
			r.sleep(10 * time.Millisecond)
		}
	})
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

// await waits until the history reaches the counts of least.
func (r *run) await(least history.Tally) {
	r.t.Helper()
	for deadline := time.Now().Add(harness.Patience); r.tally().Short(least) != nil; time.Sleep(2 * time.Millisecond) {
		if r.t.Failed() || time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %q", r.tally().Short(least))
		}
	}
}

// stopPublishers waits for the verdicts on the messages that are under way.
func (r *run) stopPublishers() {
	r.calm.Store(true)
	close(r.stopping)
	done := make(chan struct{})
	go func() { r.publishing.Wait(); close(done) }()
	harness.Receive(r.t, "the publishers to finish", done)
}

// drain waits until the spool is empty, for as long as it keeps shrinking.
func (r *run) drain() {
	stored := func() float64 {
		return r.broker.Monitor(harness.DefaultVPN)["data"].(harness.JSON)["msgSpoolMsgCount"].(float64)
	}
	for before := stored(); before > 0; before = stored() {
		harness.Eventually(r.t, "the consumers have taken more", func() bool { return stored() < before })
	}
}
