package spool

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"sluice/core"
	"sluice/spool/vfs"
	"sluice/spool/vfs/simfs"
)

// roomySegmentBytes makes a reserve that can be given up in several steps.
const roomySegmentBytes = 256 << 10

func openReserved(t *testing.T, disk vfs.FS) *Spool {
	t.Helper()
	s, err := Open(Options{FS: vfs.WithReserve(disk), SegmentBytes: roomySegmentBytes})
	check(t, err)
	return s
}

// publishUntil stores messages after the first count, and returns the new count.
func publishUntil(t *testing.T, s *Spool, count int, done func(count int) bool) int {
	for !done(count) {
		for range 50 {
			count++
			s.Propose(publication(count, queueA))
		}
		check(t, s.Drain())
	}
	return count
}

func drainAll(t *testing.T, s *Spool, count int) {
	t.Helper()
	if got, err := contents(s, queueA); len(got) != count {
		t.Fatalf("%d of %d messages: %v", len(got), count, err)
	}
	for n := 1; n <= count; n++ {
		if s.Propose(removal(queueA, n)); n%50 == 0 {
			check(t, s.Drain())
		}
	}
}

func TestADiskThatAnotherProgramFilledStillRestartsAndDrains(t *testing.T) {
	t.Parallel()
	disk := simfs.New()
	s := openReserved(t, disk)
	commit(t, s, setUp(t))
	count := publishUntil(t, s, 0, func(count int) bool { return count >= 4000 })

	disk.Leave(0)
	count = publishUntil(t, s, count, func(int) bool { return s.DiskFull() })
	disk.Leave(0)
	check(t, s.Close())
	disk.Leave(0)
	if s = openReserved(t, disk); !s.DiskFull() {
		t.Error("the spool takes messages after the restart")
	}
	drainAll(t, s, count)
	eventually(t, "there is room again", func() bool { return !s.DiskFull() })
	eventually(t, "the reserve is whole again", func() bool { return len(dump(t, clone(disk))[vfs.ReserveFile]) >= 2*roomySegmentBytes })
	check(t, s.Close())
}

// The dead segments that are kept for reuse are most of a small disk.
func TestASmallDiskHasRoomAgainOnceDrained(t *testing.T) {
	t.Parallel()
	disk := simfs.New()
	disk.Capacity = 7 * roomySegmentBytes
	s := openReserved(t, disk)
	commit(t, s, setUp(t))
	drainAll(t, s, publishUntil(t, s, 0, func(int) bool { return s.DiskFull() }))
	eventually(t, "there is room again", func() bool { return !s.DiskFull() })
	check(t, s.Close())
}

// quotaDisk reports the room that the disk has, and not what its user may take.
type quotaDisk struct{ *simfs.FS }

func (quotaDisk) Free() (int64, error) { return 1 << 40, nil }

func TestAQuotaThatTheDiskDoesNotReportIsNoticed(t *testing.T) {
	t.Parallel()
	disk := simfs.New()
	disk.Capacity = 10 * roomySegmentBytes
	s := openReserved(t, quotaDisk{disk})
	commit(t, s, setUp(t))
	drainAll(t, s, publishUntil(t, s, 0, func(int) bool { return s.DiskFull() }))
	eventually(t, "there is room again", func() bool { return !s.DiskFull() })
	check(t, s.Close())
}

func TestWithTheReserveUsedUpTheSpoolStopsAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := simfs.New()
	var greedy atomic.Bool
	disk.Before = func(op, _ string) error {
		if op == "write" && greedy.Load() {
			disk.Leave(0)
		}
		return nil
	}
	s := openReserved(t, disk)
	commit(t, s, setUp(t))
	count := publishUntil(t, s, 0, func(count int) bool { return count >= 100 })
	greedy.Store(true)
	if got := s.Commit(publication(count+1, queueA)).Reason; got != core.SpoolUnavailable {
		t.Errorf("got %v", got)
	}
	if err := s.Close(); !vfs.IsFull(err) {
		t.Errorf("stopped with %v", err)
	}

	disk = disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 1)
	disk.Leave(0)
	if _, err := Open(Options{FS: vfs.WithReserve(disk)}); !vfs.IsFull(err) {
		t.Fatalf("started with %v", err)
	}
	disk.Leave(roomySegmentBytes)
	s = openReserved(t, disk)
	drainAll(t, s, count)
	check(t, s.Close())
}

func TestTheReserveNeverRepeatsAFailedSync(t *testing.T) {
	disk := simfs.New()
	var armed atomic.Bool
	disk.Before = func(op, name string) error {
		if op == "sync" && strings.Contains(name, ".log") && armed.Swap(false) {
			return syscall.ENOSPC
		}
		return nil
	}
	s := openReserved(t, disk)
	armed.Store(true)
	if got := s.Commit(setUp(t)).Reason; got != core.SpoolUnavailable || !errors.Is(s.Close(), syscall.ENOSPC) {
		t.Errorf("got %v and %v", got, s.Close())
	}
}

func TestTheSpoolKnowsItsOwnFiles(t *testing.T) {
	for _, name := range filesWith(t, crashed(t), "") {
		if !Owns(name) {
			t.Errorf("%s is not its own", name)
		}
	}
	for _, name := range []string{"server.log", "1.log", "notes.tmp", "0000000000000000.txt"} {
		if Owns(name) {
			t.Errorf("%s is its own", name)
		}
	}
}
