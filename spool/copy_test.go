package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"sluice/spool/state"
	"sluice/spool/vfs/simfs"
)

func filled(t *testing.T, messages int) (s *Spool, want []int) {
	s = open(t, simfs.New())
	t.Cleanup(func() { check(t, s.Close()) })
	commit(t, s, setUp(t))
	for n := 1; n <= messages; n++ {
		commit(t, s, publication(n, queueA))
		want = append(want, n)
	}
	return s, want
}

func restore(disk *simfs.FS, backup []byte) error {
	return Restore(disk, bytes.NewReader(backup), func(*state.State) {})
}

func expectRestored(t *testing.T, disk *simfs.FS, want []int) {
	t.Helper()
	s := open(t, disk)
	defer s.Close()
	commit(t, s, publication(0, queueA))
	if got, err := contents(s, queueA); err != nil || !slices.Equal(got, append(slices.Clone(want), 0)) {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestABackupKeepsWhatIsConsumedWhileItIsWritten(t *testing.T) {
	s, want := filled(t, 200)
	r, w := io.Pipe()
	go func() { w.CloseWithError(s.Backup(w)) }()
	first := make([]byte, 1)
	_, err := io.ReadFull(r, first)
	check(t, err)
	for _, n := range want {
		commit(t, s, removal(queueA, n))
	}
	rest, err := io.ReadAll(r)
	check(t, err)

	disk := simfs.New()
	check(t, restore(disk, append(first, rest...)))
	expectRestored(t, disk, want)
	if err := restore(disk, nil); err == nil {
		t.Error("a restore went over a broker's data")
	}
	expectRestored(t, disk, append(want, 0))
	eventually(t, "compaction catches up", func() bool { return len(filesWith(t, s.opts.FS, ".log")) <= 3 })
}

func TestADamagedBackupRestoresNothing(t *testing.T) {
	s, want := filled(t, 30)
	var backup bytes.Buffer
	check(t, s.Backup(&backup))
	whole, rng, refused := backup.Bytes(), rand.New(rand.NewPCG(1, 1)), 0
	for round := range 400 {
		damaged, at := slices.Clone(whole), rng.IntN(len(whole))
		if damaged[at] ^= 1 << rng.IntN(8); round%2 == 0 {
			damaged = damaged[:at]
		}
		disk := simfs.New()
		if err := restore(disk, damaged); err == nil { // the archive's padding
			expectRestored(t, disk, want)
		} else if refused++; len(filesWith(t, disk, "")) > 0 {
			t.Fatalf("after %v, the folder has %v", err, filesWith(t, disk, ""))
		}
	}
	if refused < 300 {
		t.Errorf("only %d were refused", refused)
	}
}

func TestAnInterruptedRestoreIsWholeOrRefused(t *testing.T) {
	s, want := filled(t, 30)
	var backup bytes.Buffer
	check(t, s.Backup(&backup))
	var crashes []*simfs.FS
	disk, rng := simfs.New(), rand.New(rand.NewPCG(2, 2))
	disk.Before = func(string, string) error {
		crashes = append(crashes, disk.PowerLoss(rng, 0.5))
		return nil
	}
	check(t, restore(disk, backup.Bytes()))
	finished := 0
	for _, crashed := range crashes {
		if slices.Contains(filesWith(t, crashed, ""), installFile) || slices.Contains(filesWith(t, crashed, ""), checkpointFile) {
			finished++
		} else {
			if len(filesWith(t, crashed, ".part")) > 0 {
				if _, err := Open(Options{FS: crashed}); !errors.Is(err, errHalfRestored) {
					t.Fatalf("opening it: %v", err)
				}
			}
			check(t, restore(crashed, backup.Bytes()))
		}
		expectRestored(t, crashed, want)
	}
	if finished == 0 || finished == len(crashes) {
		t.Errorf("%d of %d power losses came after the decision", finished, len(crashes))
	}
}
