package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"sluice/router"
)

const (
	bucketName, keyName = "sluice", "directory"
	// maxReplicas is the most that JetStream allows.
	maxReplicas = 5
	// copyTimeout is for a node that gets no replica, as when another that is down has the last.
	copyTimeout = 15 * time.Second
)

func bucketConfig(replicas int) jetstream.KeyValueConfig {
	return jetstream.KeyValueConfig{Bucket: bucketName, Replicas: min(replicas, maxReplicas)}
}

// open returns nil if the bucket does not exist yet.
func (b *Bus) open(ctx context.Context) (jetstream.KeyValue, error) {
	b.mu.Lock()
	bucket := b.bucket
	b.mu.Unlock()
	if bucket != nil {
		return bucket, nil
	} else if b.server.NumRemotes() == 0 && !b.server.JetStreamIsLeader() { // as the last of a cluster is, until it restarts
		return nil, errors.New("no other broker is in reach")
	}
	// A request that is made during an election is never answered.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	bucket, err := b.stream.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, plain(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bucket = bucket
	return bucket, nil
}

// plain spares operators the many ways in which NATS says that there is no leader.
func plain(err error) error {
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	if answered && refusal.Code != 503 {
		return errors.New(refusal.Description)
	}
	return errors.New("they have not agreed on a leader yet")
}

// Read implements router.Bus.
func (b *Bus) Read(ctx context.Context) ([]byte, uint64, error) {
	bucket, err := b.open(ctx)
	if bucket == nil {
		return nil, 0, err
	}
	entry, err := bucket.Get(ctx, keyName)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	} else if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.bucket = nil // it may be gone with its last replica
		return nil, 0, plain(err)
	} else if b.awaitsCopy() {
		return nil, 0, errors.New("it is getting its copy of the configuration")
	}
	return entry.Value(), entry.Revision(), nil
}

// awaitsCopy keeps a new node from joining before its vote counts, which that of an
// empty replica does not. Whoever sees it serve may then stop another.
func (b *Bus) awaitsCopy() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isNew {
		b.firstRead = cmp.Or(b.firstRead, time.Now())
		stored, err := b.server.Jsz(nil)
		b.isNew = err == nil && stored.Messages == 0 && b.server.NumRemotes() < maxReplicas && time.Since(b.firstRead) < copyTimeout
	}
	return b.isNew
}

// Write implements router.Bus.
func (b *Bus) Write(ctx context.Context, value []byte, sequence uint64) error {
	if len(value) > maxPacketBytes-1<<10 {
		return fmt.Errorf("a cluster's configuration has at most %d MiB", maxPacketBytes>>20-1)
	}
	bucket, err := b.open(ctx)
	if bucket == nil && err == nil {
		bucket, err = b.stream.CreateKeyValue(ctx, bucketConfig(b.server.NumRemotes()+1))
	}
	if err == nil {
		_, err = bucket.Update(ctx, keyName, value, sequence)
	}
	refusal, answered := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, jetstream.ErrBucketExists), answered && server.IsNatsErr(&server.ApiError{ErrCode: uint16(refusal.ErrorCode)},
		server.JSStreamWrongLastSequenceErrF, server.JSStreamWrongLastSequenceConstantErr):
		return router.ErrConflict
	}
	return plain(err)
}

// keepReplicas has JetStream's leader add replicas as nodes come.
func (b *Bus) keepReplicas(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if nodes := min(len(b.server.JetStreamClusterPeers()), maxReplicas); nodes > 0 {
			if err := b.growTo(ctx, nodes); err != nil {
				b.opts.Log.Debug().Err(err).Msg("adding a replica of the cluster's configuration")
			}
		}
	}
}

func (b *Bus) growTo(ctx context.Context, replicas int) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	bucket, err := b.open(ctx)
	if bucket == nil {
		return err
	}
	status, err := bucket.Status(ctx)
	if err == nil && status.Config().Replicas < replicas {
		_, err = b.stream.UpdateKeyValue(ctx, bucketConfig(replicas))
	}
	return err
}

// Retire implements router.Bus.
func (b *Bus) Retire(ctx context.Context, servers []string) error {
	for _, name := range servers {
		for err := b.retire(ctx, name); err != nil; err = b.retire(ctx, name) {
			select {
			case <-ctx.Done():
				return fmt.Errorf("%s still counts towards the majority: %w", name, err)
			case <-time.After(100 * time.Millisecond):
			}
		}
	}
	return nil
}

func (b *Bus) retire(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, _ := json.Marshal(server.JSApiMetaServerRemoveRequest{Peer: peerID(name)}) // plain fields cannot fail
	answer, err := b.system.RequestWithContext(ctx, server.JSApiRemoveServer, request)
	if err != nil {
		return plain(err)
	}
	var response server.JSApiMetaServerRemoveResponse
	if err := json.Unmarshal(answer.Data, &response); err != nil || server.IsNatsErr(response.Error, server.JSClusterServerNotMemberErr) {
		return err
	}
	return response.ToError()
}

// peerID is JetStream's for a server's name, which its leader may never have heard.
func peerID(name string) string {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	sum := sha256.Sum256([]byte(name))
	id := sum[:8]
	for i, b := range id {
		id[i] = digits[int(b)%len(digits)]
	}
	return string(id)
}
