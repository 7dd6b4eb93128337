//go:build torture

package torture_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/integration/torture/traffic"
	"sluice/spool"
)

// A killer chooses the moments of kills. Each of its kinds leaves the broker down.
type killer struct {
	*traffic.Run
	t      *testing.T
	broker *harness.Broker
	rng    *rand.Rand
	// recovery is the span, from the broker's claim on its folder, in which to kill it.
	recovery time.Duration
}

func (k *killer) pause(atMost time.Duration) {
	time.Sleep(time.Duration(k.rng.Int64N(int64(atMost) + 1)))
}

// spin is a wait whose end comes within microseconds of the condition.
func (k *killer) spin(what string, holds func() bool) {
	for deadline := time.Now().Add(harness.Patience); !holds(); time.Sleep(50 * time.Microsecond) {
		if k.broker.Exited() || time.Now().After(deadline) {
			k.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (k *killer) kill() {
	if k.broker.Exited() {
		k.t.Fatalf("the broker exited by itself: %v", k.broker.Wait())
	}
	k.broker.Kill()
	k.Record(history.Event{Kind: history.Kill})
}

// inTraffic kills in a burst of messages: mostly once all is flowing again, and
// sometimes while the clients are still coming back.
func (k *killer) inTraffic() {
	k.broker.Start()
	if choice := k.rng.IntN(4); choice > 0 {
		if k.AwaitPublishers(); choice == 1 {
			k.AwaitConsumers()
		}
		k.pause(600 * time.Millisecond)
	}
	k.Burst()
	k.pause(20 * time.Millisecond)
	k.kill()
}

// inRecovery kills after the management port has opened, which it does just before
// the spool is read. That counts only if the broker had not said that it was ready.
func (k *killer) inRecovery() {
	readies := func() int { return strings.Count(k.broker.Output(), "Sluice is ready") }
	before := readies()
	k.broker.Launch()
	k.spin("the broker has claimed its folder", func() bool {
		socket, err := net.Dial("tcp", k.broker.Admin)
		return err == nil && socket.Close() == nil
	})
	k.pause(k.recovery)
	if k.kill(); readies() == before {
		k.Record(history.Event{Kind: history.RecoveryKill})
		k.recovery += k.recovery / 4
	} else {
		k.recovery /= 2
	}
}

const ballast = "ballast"

// addBallast fills a queue with enough for its deletion to be worth a checkpoint.
func addBallast(b *harness.Broker) error {
	const pieceBytes = 1 << 20
	b.CreateQueue(ballast, nil)
	by, piece := &http.Client{Transport: &http.Transport{}, Timeout: harness.Patience}, make([]byte, pieceBytes)
	defer by.CloseIdleConnections()
	for range spool.DefaultSegmentBytes/pieceBytes + 2 {
		request, err := http.NewRequest(http.MethodPost, "http://"+b.REST+"/QUEUE/"+ballast, bytes.NewReader(piece))
		if err != nil {
			return err
		}
		request.Header.Set("Solace-Delivery-Mode", "Persistent")
		response, err := by.Do(request)
		if err != nil {
			return err
		} else if response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("the ballast was refused: %s", response.Status)
		}
	}
	return nil
}

// atCheckpoint deletes a queue with enough in it to be worth a checkpoint, and kills
// while that is written, or in the compaction that follows.
func (k *killer) atCheckpoint() {
	k.broker.Start()
	harness.Check(k.t, addBallast(k.broker))
	written := func(name string) (at time.Time) {
		if info, err := os.Stat(filepath.Join(k.broker.DataDir, name)); err == nil {
			at = info.ModTime()
		}
		return at
	}
	before := written("checkpoint")
	k.Burst()
	k.broker.Configure(http.MethodDelete, harness.QueuePath(ballast), nil)
	k.spin("a checkpoint begins", func() bool { return !written("checkpoint.tmp").IsZero() || !written("checkpoint").Equal(before) })
	k.pause(time.Millisecond << k.rng.IntN(7))
	k.kill()
	k.Record(history.Event{Kind: history.CheckpointKill})
	for _, pattern := range []string{"checkpoint.tmp", "*.pack.tmp"} {
		if left, _ := filepath.Glob(filepath.Join(k.broker.DataDir, pattern)); left != nil {
			k.Record(history.Event{Kind: history.HalfWritten})
		}
	}
}
