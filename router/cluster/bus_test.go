package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"sluice/integration/harness"
	"sluice/router"
)

func start(t *testing.T, address string, peers ...string) *Bus {
	t.Helper()
	b, err := Start(Options{
		Address: address, Listen: netip.MustParseAddrPort(address), Peers: peers, Secret: harness.ClusterSecret, Folder: t.TempDir(), Log: zerolog.Nop(),
	})
	harness.Check(t, err)
	t.Cleanup(b.Close)
	return b
}

func second(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func awaitValue(t *testing.T, b *Bus, want string) (sequence uint64) {
	t.Helper()
	harness.Eventually(t, b.Address()+" reads "+want, func() bool {
		value, at, err := b.Read(second(t))
		sequence = at
		return err == nil && string(value) == want
	})
	return sequence
}

// copies counts the nodes that have the latest value.
func copies(t *testing.T, b *Bus) (count int) {
	stream, err := b.stream.Stream(second(t), "KV_"+bucketName)
	if err != nil || stream.CachedInfo().Cluster.Leader == "" {
		return 0
	}
	for _, replica := range stream.CachedInfo().Cluster.Replicas {
		if replica.Current {
			count++
		}
	}
	return count + 1
}

func TestNodesShareOneValueAsTheyComeAndGo(t *testing.T) {
	var addresses []string
	for range 3 {
		addresses = append(addresses, harness.Address(harness.FreePort(t)))
	}
	a, b := start(t, addresses[0], addresses[1]), start(t, addresses[1], addresses[0])
	if got, want := peerID(a.Address()), a.server.Node(); got != want {
		t.Errorf("the peer id is %s, and the server's own %s", got, want)
	}
	awaitValue(t, a, "")
	harness.Eventually(t, "the first write", func() bool {
		err := a.Write(second(t), []byte("first"), 0)
		value, _, _ := a.Read(second(t))
		return err == nil || string(value) == "first"
	})
	sequence := awaitValue(t, b, "first")
	if err := b.Write(t.Context(), []byte("stale"), sequence-1); !errors.Is(err, router.ErrConflict) {
		t.Errorf("a write on an old value: %v", err)
	}

	c := start(t, addresses[2], addresses[0])
	awaitValue(t, c, "first")
	if stored, err := c.server.Jsz(nil); err != nil || stored.Messages != 1 {
		t.Errorf("the new node read the value before it had a copy: %+v, %v", stored, err)
	}
	harness.Eventually(t, "all three have a copy", func() bool { return copies(t, c) == 3 })
	packets := make(chan string, 1)
	stop := b.Listen(3, 2, func(packet []byte) {
		select {
		case packets <- string(packet):
		default:
		}
	})
	defer stop()
	harness.Eventually(t, "a packet reaches a node that was not named", func() bool {
		harness.Check(t, errors.Join(c.Send(3, 1, []byte("for another")), c.Send(3, 2, []byte("hello"))))
		return len(packets) > 0
	})
	if got := <-packets; got != "hello" {
		t.Errorf("got the packet %q", got)
	}

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	harness.Check(t, a.Retire(ctx, []string{c.Address(), "one that never was"}))
	harness.Eventually(t, "two are left", func() bool {
		peers := append(a.server.JetStreamClusterPeers(), b.server.JetStreamClusterPeers()...)
		return len(peers) == 2 && !slices.Contains(peers, c.Address())
	})
	awaitValue(t, b, "first")
}
