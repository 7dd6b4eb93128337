// Package spool is the broker's durable state: one log, replicated by Raft, and
// the state machine that it drives. A single broker is a Raft group of one.
//
// A record is proposed, synced, committed and applied, in that order, and only
// then does its Ticket complete. Records that are proposed while a sync is under
// way share the next one. Any disk error stops the spool for good: see Done.
//
// A group's member takes proposals only from when it leads, and stops when it no
// longer does. Package group then opens the next spool on the same folder.
//
// The spool does not match topics, read the clock or deliver; the router does.
package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"sluice/core"
	"sluice/spool/internal/diskfile"
	"sluice/spool/internal/seglog"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// Errors that Open and Err may wrap.
var (
	ErrCorrupt     = diskfile.ErrCorrupt
	ErrNewerFormat = diskfile.ErrNewerFormat
)

// DefaultSegmentBytes is the size of the log's files.
const DefaultSegmentBytes = 32 << 20

// Options configure a spool.
type Options struct {
	FS  vfs.FS
	Log zerolog.Logger
	// SegmentBytes also scales the spacing of checkpoints and the disk's
	// reserve. Zero means DefaultSegmentBytes.
	SegmentBytes int64
	// Claimed, if set, is called once the folder is this process's and before
	// recovery, which can be long. Its error fails Open.
	Claimed func() error

	// Peers makes the spool a member of a group, or one that waits to be.
	Peers Peers
	// Found, with Peers, makes it the first of a new group.
	Found *Founding
	// Tick is DefaultTick if zero.
	Tick time.Duration
}

// Spool is an open spool. Its methods may be called from any goroutine.
//
// One goroutine commits and applies (commit.go); another writes a checkpoint and
// compacts when one is due (checkpoint.go). The proposal lock may be taken
// under stateMu, and no I/O happens under either.
type Spool struct {
	opts Options
	lock io.Closer
	log  *seglog.Log

	stateMu sync.RWMutex
	state   *state.State

	proposals proposals
	watcher   atomic.Pointer[func([]state.EndpointID)]
	// diskFull is about this node, and memberFull about the others that vote.
	diskFull, memberFull atomic.Bool
	calls                chan func()
	leading              chan struct{}
	noReserve            sync.Once

	// Of the committing goroutine:
	node    raftNode
	self    identity
	roster  Roster
	entries entries
	applied mark
	// tenure is the term in which this spool serves, once it does.
	tenure      uint64
	replica     replica
	checkpoints checkpointer
	markerWaits []markerWait

	stopOnce sync.Once
	stopping chan struct{}
	cause    error // set before stopping is closed; nil for Close
	done     chan struct{}
	err      error // set before done is closed
}

// Open recovers the spool in a folder, or starts one. Without Peers, it is then Leading.
func Open(opts Options) (*Spool, error) {
	opts.SegmentBytes = cmp.Or(opts.SegmentBytes, DefaultSegmentBytes)
	opts.Tick = cmp.Or(opts.Tick, DefaultTick)
	lock, err := opts.FS.Lock()
	if err != nil {
		return nil, err
	}
	s := &Spool{opts: opts, lock: lock, calls: make(chan func()), leading: make(chan struct{}), stopping: make(chan struct{}), done: make(chan struct{})}
	s.checkpoints.copied = map[uint64]uint64{}
	s.proposals.init()
	if err := s.recover(); err != nil {
		_ = s.closeFiles()
		return nil, err
	}
	s.startReplica()
	go s.run()
	return s, nil
}

// Leading is closed once this node leads and has applied all that was ever
// committed. Nothing may be proposed before.
func (s *Spool) Leading() <-chan struct{} { return s.leading }

// Term is that in which a Leading spool leads. It rises with each on the same data.
func (s *Spool) Term() uint64 { return s.tenure }

// Watch has touched called after each batch with the endpoints that it changed,
// once the batch's tickets are complete. It runs on the committing goroutine, so
// it must be quick and must not wait for a ticket or keep the slice.
func (s *Spool) Watch(touched func([]state.EndpointID)) { s.watcher.Store(&touched) }

// View calls read with the applied state, which does not change meanwhile.
// It must be quick and must not call View again.
func (s *Spool) View(read func(*state.State)) {
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	read(s.state)
}

// DiskFull reports that the disk is down to the reserve that lets consumers
// drain and compaction run. Messages must not be proposed meanwhile.
func (s *Spool) DiskFull() bool { return s.diskFull.Load() || s.memberFull.Load() }

// Read decodes bodies into the messages that into returns. Their slices point
// into buf, which is returned for reuse.
//
// It fails for a body that was removed and compacted away meanwhile. For one
// that the state still holds, an error is a fault to pass to Fail.
func (s *Spool) Read(buf []byte, bodies []state.Body, into func(i int) *core.Message) ([]byte, error) {
	return s.log.Read(buf, bodies, func(i int, data []byte) error {
		return state.DecodeBody(into(i), bodies[i], data)
	})
}

// Fail stops the spool because of a fault.
func (s *Spool) Fail(cause error) {
	s.stopOnce.Do(func() {
		s.cause = cause
		close(s.stopping)
	})
}

// Done is closed when the spool has stopped, by Close or because of a fault.
// Every ticket is then complete.
func (s *Spool) Done() <-chan struct{} { return s.done }

// Err returns the fault that stopped the spool, or ErrReopen, once Done is closed.
func (s *Spool) Err() error { return s.err }

// Close commits what has been proposed, writes a checkpoint and releases the folder.
func (s *Spool) Close() error {
	s.Fail(nil)
	<-s.done
	return s.err
}

func (s *Spool) closeFiles() (err error) {
	if s.log != nil {
		err = s.log.Close()
	}
	if err = errors.Join(err, s.lock.Close()); err != nil {
		return fmt.Errorf("closing the spool: %w", err)
	}
	return nil
}
