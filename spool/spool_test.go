package spool

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"sluice/core"
	"sluice/spool/state"
	"sluice/spool/vfs"
	"sluice/spool/vfs/simfs"
)

var errInjected = errors.New("injected fault")

func TestASecondSpoolOnAFolderIsRefused(t *testing.T) {
	folder, err := vfs.Dir(t.TempDir() + "/a/b")
	check(t, err)
	first := open(t, folder)
	if _, err := Open(Options{FS: folder}); !errors.Is(err, vfs.ErrLocked) {
		t.Errorf("got %v", err)
	}
	check(t, first.Close())
	check(t, open(t, folder).Close())
}

// gate holds up the syncs of a disk's first log segment while it is shut.
type gate struct {
	shut    sync.RWMutex
	arrived atomic.Int64
}

func (g *gate) before(op, name string) error {
	if op == "sync" && strings.Contains(name, ".log") {
		g.arrived.Add(1)
		g.shut.RLock()
		defer g.shut.RUnlock()
	}
	return nil
}

func TestNothingCompletesBeforeItsSyncAndWaitersShareTheNext(t *testing.T) {
	disk, g := simfs.New(), &gate{}
	disk.Before = g.before
	s, err := Open(Options{FS: disk})
	check(t, err)
	commit(t, s, setUp(t))

	g.shut.Lock()
	before := g.arrived.Load()
	tickets := []Ticket{s.Propose(publication(0, queueA))}
	eventually(t, "the sync has begun", func() bool { return g.arrived.Load() > before })
	for n := 1; n < 100; n++ {
		tickets = append(tickets, s.Propose(publication(n, queueA)))
	}
	if visible, _ := contents(s, queueA); len(visible) > 0 || slices.ContainsFunc(tickets, Ticket.Done) {
		t.Errorf("before the sync, messages %v are visible or a ticket is done", visible)
	}
	g.shut.Unlock()
	check(t, s.Drain())
	if syncs := g.arrived.Load() - before; syncs != 2 {
		t.Errorf("100 records took %d syncs, want 2", syncs)
	}
	check(t, s.Close())
}

func TestADiskErrorStopsTheSpoolAndAcknowledgesNothingMore(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		disk := simfs.New()
		var armed atomic.Bool
		disk.Before = func(op, name string) error {
			if op == failing && strings.Contains(name, ".log") && armed.Swap(false) { // a retry would succeed
				return errInjected
			}
			return nil
		}
		s := open(t, disk)
		commit(t, s, setUp(t))
		armed.Store(true)
		for n := range 2 {
			if got := s.Commit(publication(n, queueA)).Reason; got != core.SpoolUnavailable {
				t.Errorf("failed %s, publish %d: got %v", failing, n, got)
			}
		}
		if <-s.Done(); !errors.Is(s.Err(), errInjected) {
			t.Errorf("failed %s: Err is %v", failing, s.Err())
		}
	}
}

func TestDiskUseFollowsLiveData(t *testing.T) {
	disk := simfs.New()
	s := open(t, disk)
	commit(t, s, setUp(t))
	var kept []int
	for n := 1; n <= 5000; n++ { // some 2 MB
		s.Propose(publication(n, queueA))
		if n%1000 == 1 {
			kept = append(kept, n)
		} else {
			s.Propose(removal(queueA, n))
		}
		if n%5 == 0 {
			check(t, s.Drain())
		}
	}
	eventually(t, "the disk holds little more than the five old messages", func() bool {
		return disk.Used() < 10*testSegmentBytes && len(filesWith(t, disk, "")) < 15
	})
	for range 2 {
		if got, err := contents(s, queueA); err != nil || !slices.Equal(got, kept) {
			t.Errorf("got %v, %v", got, err)
		}
		check(t, s.Close())
		s = open(t, disk)
	}
	check(t, s.Close())
}

func TestAFullDiskKeepsRoomToRestartAndDrain(t *testing.T) {
	disk := simfs.New()
	disk.Capacity = 60 * testSegmentBytes
	s := open(t, disk)
	commit(t, s, setUp(t))
	stored := 0
	for !s.DiskFull() {
		stored++
		commit(t, s, publication(stored, queueA))
	}
	check(t, s.Close())
	s = open(t, disk)
	if got, err := contents(s, queueA); len(got) != stored || stored < 100 {
		t.Fatalf("%d of %d messages: %v", len(got), stored, err)
	}
	for n := range stored {
		commit(t, s, removal(queueA, n+1))
	}
	eventually(t, "there is room again", func() bool { return !s.DiskFull() })
	check(t, s.Close())
}

// crashed returns a disk with a checkpoint that holds messages 1 to 30 and, in
// the one segment after it, 31 to 35.
func crashed(t *testing.T) *simfs.FS {
	disk := simfs.New()
	s := open(t, disk)
	commit(t, s, setUp(t))
	for n := 1; n <= 30; n++ {
		commit(t, s, publication(n, queueA))
	}
	check(t, s.Close())
	s, err := Open(Options{FS: disk})
	check(t, err)
	for n := 31; n <= 35; n++ {
		commit(t, s, publication(n, queueA))
	}
	s.Fail(errInjected)
	<-s.Done()
	return disk.PowerLoss(rand.New(rand.NewPCG(0, 0)), 0)
}

func dump(t *testing.T, disk *simfs.FS) map[string]string {
	files := map[string]string{}
	for _, name := range filesWith(t, disk, "") {
		f, err := disk.Open(name)
		check(t, err)
		size, _ := f.Size()
		data := make([]byte, size)
		_, err = f.ReadAt(data, 0)
		check(t, err)
		files[name] = string(data)
	}
	return files
}

func overwrite(t *testing.T, disk *simfs.FS, name string, offset int, data ...byte) {
	f, err := disk.Open(name)
	check(t, err)
	_, err = f.WriteAt(data, int64(offset))
	check(t, err)
}

// damage changes a byte of message n, and returns its file.
func damage(t *testing.T, disk *simfs.FS, n int) string {
	for name, data := range dump(t, disk) {
		if at := strings.Index(data, payload(n)); at >= 0 {
			overwrite(t, disk, name, at+50, '!')
			return name
		}
	}
	t.Fatalf("message %d is in no file", n)
	return ""
}

func TestOnlyATornTailIsTrimmed(t *testing.T) {
	disk := crashed(t)
	damage(t, disk, 35)
	s := open(t, disk)
	commit(t, s, publication(36, queueA))
	got, err := contents(s, queueA)
	if check(t, err); len(got) != 35 || got[33] != 34 || got[34] != 36 {
		t.Errorf("got %v", got)
	}
	check(t, s.Close())
}

func TestOtherDamageIsRefusedAndLeftUntouched(t *testing.T) {
	for name, c := range map[string]struct {
		want error
		// harm returns what the error must name.
		harm func(*testing.T, *simfs.FS) string
	}{
		"a flipped byte before a later write": {ErrCorrupt, func(t *testing.T, d *simfs.FS) string { return damage(t, d, 33) }},
		"a damaged checkpoint": {ErrCorrupt, func(t *testing.T, d *simfs.FS) string {
			overwrite(t, d, checkpointFile, 100, 0xff)
			return checkpointFile
		}},
		"a missing segment": {ErrCorrupt, func(t *testing.T, d *simfs.FS) string {
			check(t, d.Remove(damage(t, d, 15)))
			return "missing"
		}},
		"a missing vote": {ErrCorrupt, func(t *testing.T, d *simfs.FS) string {
			check(t, d.Remove(voteFile))
			return voteFile
		}},
		"a newer segment": {ErrNewerFormat, func(t *testing.T, d *simfs.FS) string {
			name := filesWith(t, d, ".log")[0]
			overwrite(t, d, name, 8, 99)
			return name
		}},
		"a newer checkpoint": {ErrNewerFormat, func(t *testing.T, d *simfs.FS) string {
			overwrite(t, d, checkpointFile, 8, 99)
			return checkpointFile
		}},
	} {
		t.Run(name, func(t *testing.T) {
			disk := crashed(t)
			place := c.harm(t, disk)
			before := dump(t, disk)
			s, err := Open(Options{FS: disk})
			if err == nil {
				_ = s.Close()
			}
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), place) {
				t.Errorf("got %v, want %v naming %q", err, c.want, place)
			}
			if !maps.Equal(dump(t, disk), before) {
				t.Error("the folder was changed")
			}
		})
	}
}

func TestADamagedBodyIsNeverDelivered(t *testing.T) {
	disk := crashed(t)
	s := open(t, disk)
	var compacted error
	for range 2 { // the spool looks for work after each call, and its files then stay as they are
		s.call(func() { compacted = errors.Join(compacted, s.checkpoints.wait()) })
	}
	check(t, compacted)
	name := damage(t, disk, 15)
	if _, err := contents(s, queueA); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v", err)
	}
	_ = s.Close() // compaction may have met the damage too
}

func BenchmarkCommit1KiB(b *testing.B) {
	folder, err := vfs.Dir(b.TempDir())
	check(b, err)
	s, err := Open(Options{FS: folder})
	check(b, err)
	commit(b, s, setUp(b))
	r, done := publication(0, queueA), removal(queueA, 0)
	r.Message.Payload = make([]byte, 1024)
	b.ReportAllocs()
	for seq := state.Seq(1); b.Loop(); seq++ {
		done.Seq = seq
		s.Propose(r)
		if s.Propose(done); seq%256 == 0 {
			check(b, s.Drain())
		}
	}
	check(b, s.Close())
}
