//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/protocols/mqtt/packet"
)

const (
	// perSource is how many connections share a source address. Beyond half of its ports, Linux is slow to find one.
	perSource = 10_000
	// spareDescriptors are left for a process's other files.
	spareDescriptors = 500
)

// connect adds MQTT clients with clean sessions, until there are that many.
func (d *deployment) connect(ctx context.Context, count int) error {
	from := len(d.clients)
	d.clients = append(d.clients, make([]net.Conn, count-from)...)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := from; i < count && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			var dialer net.Dialer
			if i >= perSource {
				dialer.LocalAddr = &net.TCPAddr{IP: net.IP{127, 0, 0, byte(1 + i/perSource)}}
			}
			if d.clients[i], err = dialer.DialContext(ctx, "tcp", d.nodes[0].at(mqttPort)); err != nil {
				return err
			}
			login := packet.Connect{Peer: packet.Peer{Version: packet.V311}, CleanStart: true, ClientID: fmt.Sprint("crowd", i), KeepAliveSeconds: math.MaxUint16}
			request, err := login.Append(nil)
			return errors.Join(err, exchange(d.clients[i], request, []byte{0x20, 2, 0, 0}))
		})
	}
	err := group.Wait()
	d.clients = slices.DeleteFunc(d.clients, func(c net.Conn) bool { return c == nil })
	if err == nil && len(d.clients) < count {
		return context.Canceled
	}
	return err
}

// exchange sends a request that must get exactly that answer.
func exchange(c net.Conn, request, want []byte) error {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	if _, err := c.Write(request); err != nil {
		return err
	}
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil {
		return err
	} else if !slices.Equal(got, want) {
		return fmt.Errorf("the broker answered % x, not % x", got, want)
	}
	return nil
}

// subscribeCrowd makes a million subscriptions that the load does not match, though they
// share its first level. A tenth have a wildcard for one level, and a tenth for several.
func subscribeCrowd(ctx context.Context, l *lab, d *deployment) error {
	const clients, batch = 100, 100
	if err := d.connect(ctx, clients); err != nil {
		return err
	}
	granted := append([]byte{0x90, 2 + batch, 0, 1}, make([]byte, batch)...)
	for n := 0; n < l.scaled(1_000_000); n += batch {
		subscriptions := make([]packet.Subscription, batch)
		for i := range subscriptions {
			format := "bench/device-%d/state"
			switch i % 10 {
			case 0:
				format = "bench/+/alarm-%d"
			case 1:
				format = "bench/device-%d/#"
			}
			subscriptions[i].Filter = fmt.Sprintf(format, n+i)
		}
		request, err := packet.AppendSubscribe(nil, packet.V311, 1, 0, subscriptions...)
		if err = errors.Join(err, exchange(d.clients[n/batch%clients], request, granted)); err != nil {
			return err
		}
	}
	return nil
}

// idleConnections measures how a fresh broker's resident memory grows with them.
func idleConnections(ctx context.Context, t *trial) (figures, error) {
	n, f := t.nodes[0], figures{}
	empty := n.memory("VmRSS")
	grow := func(m metric, count int) error {
		if err := t.connect(ctx, count); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(t.scaled(int(5 * time.Second)))):
		}
		f[m] = (n.memory("VmRSS") - empty) / 1024 / float64(count)
		if open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.pid)); err != nil || len(open) < count {
			return errors.Join(err, fmt.Errorf("the broker has %d descriptors for %d connections", len(open), count))
		}
		return nil
	}
	some, most := t.scaled(10_000), min(t.scaled(100_000), t.descriptors-spareDescriptors)
	if most < some {
		return nil, fmt.Errorf("a process may open only %d files; see ulimit -Hn", t.descriptors)
	}
	if err := grow(idleKiB, some); err != nil || t.series.setup.product != sluice {
		return f, err
	}
	f[mostConnections] = float64(most)
	if err := grow(idleKiBAtMost, most); err != nil {
		return nil, err
	}
	return f, t.profile(ctx, n, "heap", "heap?gc=1")
}
