package failover_test

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

var (
	backlog = flag.Int("backlog", 1_000_000, "how many messages of 1 KiB wait in the benchmarks")
	rounds  = flag.Int("rounds", 9, "how many failovers of each kind to time")
)

// filled returns a group whose queue "q" has that many messages, each with a deadline.
func filled(b *testing.B, count int) *harness.Group {
	g := harness.StartGroup(b, harness.GroupOptions{})
	g.Patience = 10 * time.Minute
	quotaMB := 100 + count/500
	g.Leader().Configure(http.MethodPatch, harness.DefaultVPN, harness.JSON{"maxMsgSpoolUsage": quotaMB})
	g.Leader().CreateQueue("q", harness.JSON{"maxMsgSpoolUsage": quotaMB, "respectTtlEnabled": true})
	c, m := dialWith(b, client.Options{}, g.Nodes...), persistent(client.Queue("q"), make([]byte, 1024))
	m.TTL = 24 * time.Hour
	for range count {
		_, err := c.PublishAsync(b.Context(), m)
		harness.Check(b, err)
	}
	harness.Check(b, c.Close(b.Context()))
	if depth := g.Leader().Depth("q"); depth != count {
		b.Fatalf("the queue has %d messages of %d", depth, count)
	}
	return g
}

// BenchmarkFailover times from the signal to the first acknowledged publish and the
// first delivery, for a client that tries the other two nodes every 5 ms. A paused
// leader stands for a dead machine, which closes no connection. The processor time
// of the two nodes tells a slow failover from a busy machine.
func BenchmarkFailover(b *testing.B) {
	for _, waiting := range []int{0, *backlog} {
		b.Run(fmt.Sprint("waiting=", waiting), func(b *testing.B) {
			g := filled(b, waiting)
			b.Run("kill", func(b *testing.B) { timeFailovers(b, g, (*harness.Broker).Kill) })
			b.Run("pause", func(b *testing.B) { timeFailovers(b, g, (*harness.Broker).Pause) })
		})
	}
}

func timeFailovers(b *testing.B, g *harness.Group, end func(*harness.Broker)) {
	times := map[string][]float64{}
	for range *rounds {
		old := g.Whole()
		time.Sleep(time.Second) // for the restarted node's checkpoint
		used := func() time.Duration { return g.Others(old)[0].ProcessorTime() + g.Others(old)[1].ProcessorTime() }
		usedBefore, ctx, started := used(), patient(b), time.Now()
		reached := func(what string) { times[what] = append(times[what], time.Since(started).Seconds()) }
		end(old)

		var c *client.Client
		harness.Eventually(b, "a node takes a client", func() bool {
			c, _ = client.Dial(ctx, client.Options{ReconnectFor: -1, ConnectTimeout: time.Second}, urls(g.LeaderAmong(g.Others(old)...))...)
			return c != nil
		})
		harness.Check(b, c.Publish(ctx, persistent(client.Queue("q"), "new")))
		reached("ack")
		consumer, err := c.Consume(ctx, "q", client.ConsumeOptions{})
		harness.Check(b, err)
		d, err := consumer.Receive(ctx)
		harness.Check(b, err)
		reached("delivery")
		times["processor"] = append(times["processor"], (used() - usedBefore).Seconds())
		harness.Check(b, d.Ack())
		harness.Check(b, c.Close(ctx))
		old.Kill()
		old.Launch()
	}
	b.ReportMetric(0, "ns/op")
	for what, seconds := range times {
		slices.Sort(seconds)
		b.ReportMetric(seconds[len(seconds)/2], what+"-median-s")
		b.ReportMetric(seconds[len(seconds)-1], what+"-worst-s")
	}
}

// BenchmarkRebuild times a wiped node until it votes again. Its peak memory stands
// beside that of the standby which has held the same messages all along.
func BenchmarkRebuild(b *testing.B) {
	g := filled(b, *backlog)
	leader := g.Whole()
	wiped, standby := g.Others(leader)[0], g.Others(leader)[1]
	wiped.Wipe()
	before, started := leader.PeakResidentBytes(), time.Now()
	wiped.Launch()
	g.Whole()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(time.Since(started).Seconds(), "s")
	for name, bytes := range map[string]int{
		"rebuilt": wiped.PeakResidentBytes(), "standby": standby.PeakResidentBytes(), "leader-before": before, "leader-after": leader.PeakResidentBytes(),
	} {
		b.ReportMetric(float64(bytes>>20), name+"-MiB")
	}
}
