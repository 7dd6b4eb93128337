//go:build torture

// Package torture_test kills a single broker, and breaks a group and a cluster, again and
// again under the traffic of package traffic. The method is in docs/testing.md.
package torture_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/integration/torture/history"
	"sluice/integration/torture/traffic"
)

var (
	kills = flag.Int("kills", 200, "how often to kill the broker")
	seed  = flag.Uint64("seed", 1, "the source of every choice; 0 picks one")
	pace  = flag.Duration("pace", 30*time.Millisecond, "the time between one publisher's messages")
)

func TestMain(m *testing.M) { harness.Main(m) }

func options() traffic.Options {
	return traffic.Options{Seed: cmp.Or(*seed, rand.Uint64N(1e9)+1), Pace: *pace}
}

func TestKillsCutsAndStallsLoseReorderAndRepeatNothing(t *testing.T) {
	opts := options()
	t.Logf("seed %d, %d kills", opts.Seed, *kills)
	b := harness.Start(t)
	r := traffic.New(t, opts, b)
	r.Start()

	k := &killer{Run: r, t: t, broker: b, rng: r.Random("killer"), recovery: 10 * time.Millisecond}
	k.kill()
	round := []func(){k.inTraffic, k.inTraffic, k.inTraffic, k.inTraffic, k.inRecovery, k.inRecovery, k.atCheckpoint}
	for done := 1; done < *kills && !t.Failed(); done++ {
		if (done-1)%len(round) == 0 {
			k.rng.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		if round[(done-1)%len(round)](); (done+1)%20 == 0 {
			now := r.Tally()
			t.Logf("%d kills, %d cuts, %d acknowledged, %d delivered", done+1, now[string(history.Cut)], now[string(history.Ack)], now[string(history.Deliver)])
		}
	}
	least := history.Tally{
		string(history.Kill): *kills, string(history.RecoveryKill): max(1, *kills/10),
		string(history.CheckpointKill): *kills / 8, string(history.HalfWritten): *kills / 100,
	}
	// On a busy machine, a kill that is meant for recovery can come too late.
	for spare := 20; spare > 0 && r.Tally()[string(history.RecoveryKill)] < least[string(history.RecoveryKill)]; spare-- {
		k.inRecovery()
	}
	b.Start()
	r.Finish(*kills, least)
}
