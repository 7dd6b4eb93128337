//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

const (
	mib = 1 << 20
	// queued is the standard guaranteed load, through the queue "bench".
	queued     = "--qos 1 --in smf://{1} --queue bench"
	publishers = 16
)

// counted is queued for about that many messages, whose payloads another run can verify.
func counted(messages int) string {
	return fmt.Sprintf("%s --count %d --seed 1 --duration 24h", queued, (messages+publishers-1)/publishers)
}

// backlog fills a queue, kills the broker, and drains the queue after the restart.
func backlog(ctx context.Context, t *trial) (figures, error) {
	n, messages := t.nodes[0], t.scaled(10_000_000)
	if err := t.needDisk(messages << 10); err != nil {
		return nil, err
	}
	var rates []float64
	for range t.runs {
		steady, err := t.bench(ctx, "", 0, queued+" --duration "+t.duration.String())
		if err != nil {
			return nil, err
		}
		rates = append(rates, steady.DeliveredPerSecond)
	}
	f := figures{steadyRate: median(rates)}
	expected := min(time.Duration(float64(messages)/f[steadyRate]*float64(time.Second))/2, time.Minute)
	fill, err := t.bench(ctx, "fill", expected, counted(messages)+" --only publish")
	if err = errors.Join(err, t.profile(ctx, n, "heap", "heap?gc=1")); err != nil {
		return nil, err
	}
	f[fillRate], f[peakMiB], f[diskMiB] = fill.SentPerSecond, n.memory("VmHWM")/mib, diskUsage(n)/mib

	n.kill()
	start := time.Now()
	if err := errors.Join(n.launch(ctx), t.awaitServing(ctx, t.nodes)); err != nil {
		return nil, err
	}
	f[readySeconds] = time.Since(start).Seconds()
	drain, err := t.bench(ctx, "drain", expected/2, counted(messages)+" --only consume")
	f[drainRate], f[peakMiB] = drain.DeliveredPerSecond, max(f[peakMiB], n.memory("VmHWM")/mib)
	return f, err
}

// pinned leaves one message in a queue while others pass through the spool, and then verifies it.
func pinned(ctx context.Context, t *trial) (figures, error) {
	const messageBytes, one = 64 << 10, "--qos 1 --in smf://{1} --queue pinned --publishers 1 --count 1 --seed 1"
	n, bytes := t.nodes[0], t.scaled(10<<30)
	if err := t.needDisk(bytes); err != nil {
		return nil, err
	}
	if _, err := t.bench(ctx, "", 0, one+" --only publish"); err != nil {
		return nil, err
	}
	done := make(chan error)
	go func() {
		_, err := t.bench(ctx, "cpu", t.duration, fmt.Sprintf("%s --size %d --undelivered 256", counted(bytes/messageBytes), messageBytes))
		done <- err
	}()
	for f := (figures{}); ; {
		f[diskMiB] = max(f[diskMiB], diskUsage(n)/mib)
		select {
		case <-time.After(100 * time.Millisecond):
		case err := <-done:
			f[diskMiB] = max(f[diskMiB], diskUsage(n)/mib)
			if err == nil {
				_, err = t.bench(ctx, "", 0, one+" --only consume")
			}
			return f, err
		}
	}
}

// failover kills the leader of a group that has a backlog, and verifies that at the next.
func failover(ctx context.Context, t *trial) (figures, error) {
	messages := t.scaled(1_000_000)
	if err := t.needDisk(len(t.nodes) * messages << 10); err != nil {
		return nil, err
	}
	if _, err := t.bench(ctx, "fill", t.duration, counted(messages)+" --only publish"); err != nil {
		return nil, err
	}
	start, leader := time.Now(), t.nodes[0]
	t.nodes, t.helpers = t.nodes[1:], append(t.helpers, leader)
	leader.kill()
	if err := t.awaitServing(ctx, t.nodes); err != nil {
		return nil, err
	}
	f := figures{readySeconds: time.Since(start).Seconds()}
	_, err := t.bench(ctx, "", 0, counted(messages)+" --only consume")
	return f, err
}

// diskUsage is the bytes that the files in a node's folder occupy. It passes over any that vanish meanwhile.
func diskUsage(n *node) (bytes float64) {
	_ = filepath.Walk(n.path("data"), func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			bytes += float64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return nil
	})
	return bytes
}
