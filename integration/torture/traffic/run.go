// Package traffic has clients of all four protocols publish and consume, and write
// a history of what they see. It cuts their connections and stalls the consumers.
// What happens to the brokers meanwhile is left to the test that uses it:
//
//	r := traffic.New(t, traffic.Options{Seed: seed}, nodes...)
//	r.Start()
//	for range faults {
//		r.AwaitPublishers()
//		r.Burst()
//		// Kill, pause or partition a node, and mend it.
//	}
//	r.Finish(faults, nil)
//
// A Run's methods are for the test's own goroutine, but for Record and Tally.
package traffic

import (
	"bufio"
	"cmp"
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

// Options configure a Run.
type Options struct {
	// Seed is the source of every choice. Timing still differs from run to run.
	Seed uint64
	// Pace is the time between one publisher's messages, by default 30 ms.
	Pace time.Duration
	// Cluster says that the nodes are the members of one, which all serve.
	Cluster bool
	// Patience bounds the waits for the clients and the replicas, by default to harness.Patience.
	Patience time.Duration
}

// A Run is the clients of one broker, group or cluster, and their history.
type Run struct {
	t     testing.TB
	opts  Options
	nodes []*harness.Broker

	// ctx ends the clients, and stopping only the publishers' new messages.
	ctx                    context.Context
	end                    context.CancelFunc
	stopping               chan struct{}
	publishing, background sync.WaitGroup
	publishers             []*publisher
	consumers              []string
	// calm ends the cuts and stalls.
	calm atomic.Bool
	// held keeps the publishers from new messages.
	held atomic.Bool
	// probings counts the calls of Outnumber.
	probings int

	mu   sync.Mutex
	file *os.File
	out  *bufio.Writer
	// live follows the history for its counts. The verdict comes from the file.
	live *history.Checker
}

// New returns a run without clients. The nodes are one broker, those of a group of
// which one serves at a time, or a cluster's. If the test fails, the history's file is kept.
func New(t testing.TB, opts Options, nodes ...*harness.Broker) *Run {
	file, err := os.CreateTemp("", "sluice-history-*.jsonl")
	harness.Check(t, err)
	opts.Pace, opts.Patience = cmp.Or(opts.Pace, 30*time.Millisecond), cmp.Or(opts.Patience, harness.Patience)
	r := &Run{t: t, opts: opts, nodes: nodes, stopping: make(chan struct{}), file: file, out: bufio.NewWriter(file), live: history.NewChecker()}
	r.ctx, r.end = context.WithCancel(t.Context())
	t.Cleanup(func() {
		r.endClients()
		r.mu.Lock()
		defer r.mu.Unlock()
		harness.Check(t, errors.Join(r.out.Flush(), file.Close()))
		if t.Failed() {
			t.Logf("seed %d; the history is in %s", opts.Seed, file.Name())
		} else {
			harness.Check(t, os.Remove(file.Name()))
		}
	})
	return r
}

func (r *Run) endClients() {
	r.end()
	r.publishing.Wait()
	r.background.Wait()
}

// Random returns the source of one party's choices.
func (r *Run) Random(party string) *rand.Rand {
	return rand.New(rand.NewPCG(r.opts.Seed, uint64(crc32.ChecksumIEEE([]byte(party)))))
}

// Record adds an event to the history. The checker only counts a kind that it does not know.
func (r *Run) Record(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := errors.Join(json.NewEncoder(r.out).Encode(e), r.live.Add(e)); err != nil {
		r.t.Error(err)
	}
}

// Tally returns the counts so far.
func (r *Run) Tally() history.Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.live.Tally)
}

// await waits until the history reaches the counts of least.
func (r *Run) await(least history.Tally) {
	r.t.Helper()
	for deadline := time.Now().Add(r.opts.Patience); r.Tally().Short(least) != nil; time.Sleep(2 * time.Millisecond) {
		if r.t.Failed() || time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %q", r.Tally().Short(least))
		}
	}
}

// verdict ends the clients, and checks their history.
func (r *Run) verdict(least history.Tally) ([]history.Fault, history.Tally) {
	r.endClients()
	r.mu.Lock()
	defer r.mu.Unlock()
	harness.Check(r.t, r.out.Flush())
	faults, tally, err := history.Check(io.NewSectionReader(r.file, 0, math.MaxInt64), least)
	harness.Check(r.t, err)
	return faults, tally
}

// errBroken marks an error that neither a kill nor a cut explains.
var errBroken = errors.New("the broker broke a promise")

// keep runs a client again after each error, until it is done or the run ends.
func (r *Run) keep(group *sync.WaitGroup, name string, client func() error) {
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

func (r *Run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}
