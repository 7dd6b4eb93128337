//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// trial is one run of one series.
type trial struct {
	*lab
	*deployment
	row    string
	series series
	number int
}

// figures are a trial's outcome.
type figures map[metric]float64

// measure runs a row's series in turns. One that fails has no figures, and the others go on.
func (l *lab) measure(ctx context.Context, r row) *record {
	chosen := slices.DeleteFunc(slices.Clone(r.series), func(s series) bool {
		p := s.setup.product
		return p != sluice && !slices.Contains(l.peers, strings.ToLower(p.name)) || !strings.Contains(strings.ToLower(s.name), strings.ToLower(l.series))
	})
	runs, method, script := l.runs, fmt.Sprintf("-runs %d -duration %v", l.runs, l.duration), timedLoad
	if r.script != nil {
		runs, method, script = l.longRuns, fmt.Sprintf("-long-runs %d", l.longRuns), r.script
	}
	result := &record{Flags: method, Hardware: hardware(), Versions: map[string]string{}, Figures: map[string]map[metric][]float64{}, Failures: map[string]string{}}

	running := map[*setup]*deployment{}
	stopAll := func() {
		for _, d := range running {
			d.stop()
		}
		clear(running)
	}
	defer stopAll()
	try := func(t *trial) (_ figures, err error) {
		if r.script != nil { // It leaves its broker used.
			defer stopAll()
		}
		if t.deployment = running[t.series.setup]; t.deployment == nil {
			if t.deployment, err = l.deploy(ctx, t.series.setup); err != nil {
				t.stop()
				return nil, err
			}
			running[t.series.setup] = t.deployment
		}
		return script(ctx, t)
	}
	for run := range runs {
		for i := range chosen {
			s := chosen[(i+run)%len(chosen)] // None always goes first.
			if _, failed := result.Failures[s.name]; failed || ctx.Err() != nil {
				continue
			}
			result.Versions[s.setup.product.name] = s.setup.product.version(l)
			start := time.Now()
			got, err := try(&trial{lab: l, row: r.name, series: s, number: run + 1})
			result.add(s.name, got, err)
			fmt.Fprintf(os.Stderr, "%-13s %d/%d  %-28s %3.0f s  %s\n", r.name, run+1, runs, s.name, time.Since(start).Seconds(), got.summary(err))
		}
	}
	return result
}

func (f figures) summary(err error) string {
	if err != nil {
		return "failed: " + err.Error()
	}
	var parts []string
	for _, m := range slices.Sorted(maps.Keys(f)) {
		parts = append(parts, string(m)+"="+number(f[m]))
	}
	return strings.Join(parts, " ")
}

// outcome is the part of `sluice bench --json` that is kept.
type outcome struct {
	Delivered, DeliveredPerSecond, SentPerSecond float64
	SendToDeliveryMicros, SendToAckMicros        struct{ P50, P99 float64 }
}

// bench runs `sluice bench`. In args, {1} and {2} are the first and the last node. Sluice's
// first node is profiled meanwhile, for as long as the load is expected to last.
func (t *trial) bench(ctx context.Context, phase string, expected time.Duration, args string) (o outcome, err error) {
	first, last := t.nodes[0], t.nodes[len(t.nodes)-1]
	fill := strings.NewReplacer("{1}", first.host, "{2}", last.host, "{certificate}", t.certificate)
	line := []string{t.sluice, "bench", "--json", "--timeout", "20s"}
	for arg := range strings.FieldsSeq(args) {
		line = append(line, fill.Replace(arg))
	}
	var group errgroup.Group
	if expected > 0 {
		group.Go(func() error {
			return t.profile(ctx, first, phase, fmt.Sprint("profile?seconds=", math.Ceil(expected.Seconds())))
		})
	}
	group.Go(func() error {
		said, err := output(ctx, nil, line...)
		if err != nil {
			return err
		}
		return json.Unmarshal(said, &o)
	})
	err = group.Wait()
	return o, err
}

// timedLoad is the script of most rows. Costs include the clients' logins.
func timedLoad(ctx context.Context, t *trial) (_ figures, err error) {
	counted := t.series.setup.product == sluice
	var before, after figures
	if counted {
		if before, err = t.counters(ctx, t.nodes[0]); err != nil {
			return nil, err
		}
	}
	all, first := cpuTime(t.nodes...), cpuTime(t.nodes[0])
	o, err := t.bench(ctx, "cpu", t.duration, t.series.args+" --duration "+t.duration.String())
	if err != nil {
		return nil, err
	}
	f := figures{
		rate: o.DeliveredPerSecond, deliveryP50: o.SendToDeliveryMicros.P50, deliveryP99: o.SendToDeliveryMicros.P99,
		cpu:      float64((cpuTime(t.nodes...) - all).Microseconds()) / o.Delivered,
		firstCPU: float64((cpuTime(t.nodes[0]) - first).Microseconds()) / o.Delivered,
	}
	if ack := o.SendToAckMicros; ack.P50 > 0 {
		f[ackP50], f[ackP99] = ack.P50, ack.P99
	}
	if counted {
		if after, err = t.counters(ctx, t.nodes[0]); err != nil {
			return nil, err
		}
		f[allocations] = (after[allocations] - before[allocations]) / o.Delivered
		if sent, clustered := after[crossings]; clustered {
			f[crossings] = (sent - before[crossings]) * 1e6 / o.Delivered
		}
	}
	return f, t.profile(ctx, t.nodes[0], "heap", "heap")
}
