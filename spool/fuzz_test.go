package spool

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs/simfs"
)

// usedFolder returns the files of a spool that has a checkpoint, a pack and a log
// after them. Queue a holds every tenth message.
func usedFolder(f *testing.F) map[string][]byte {
	disk := simfs.New()
	s := open(f, disk)
	commit(f, s, setUp(f))
	n, removed := 0, 0
	publish := func() {
		if n++; n%10 == 0 {
			commit(f, s, publication(n, queueA))
			return
		}
		removed++
		commit(f, s, publication(n, queueB))
		commit(f, s, removal(queueB, removed))
	}
	eventually(f, "there is a pack", func() bool {
		publish()
		return n >= 40 && len(filesWith(f, disk, ".pack")) > 0
	})
	check(f, s.Close())

	files := map[string][]byte{}
	for _, name := range filesWith(f, disk, "") {
		file, err := disk.Open(name)
		check(f, err)
		size, err := file.Size()
		check(f, err)
		files[name] = make([]byte, size)
		if size > 0 {
			_, err = file.ReadAt(files[name], 0)
		}
		check(f, errors.Join(err, file.Close()))
	}
	return files
}

// FuzzDamagedFolderIsRefusedOrTrue overwrites or cuts one file anywhere. The spool
// then names the damage, or else has its messages right, short of a torn tail.
func FuzzDamagedFolderIsRefusedOrTrue(f *testing.F) {
	files := usedFolder(f)
	names := slices.Sorted(maps.Keys(files))
	for i := range names {
		f.Add(uint8(i), uint16(0), []byte{}, false)
		f.Add(uint8(i), uint16(14), []byte{0xff}, false)
		f.Add(uint8(i), uint16(100), []byte("x"), true)
	}
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, damage []byte, cut bool) {
		disk := simfs.New()
		for name, data := range files {
			if name == names[int(which)%len(names)] {
				at := int(offset) % (len(data) + 1)
				rest := data[min(len(data), at+len(damage)):]
				if cut {
					rest = nil
				}
				data = slices.Concat(data[:at], damage, rest)
			}
			file, err := disk.Create(name)
			check(t, err)
			_, err = file.WriteAt(data, 0)
			check(t, errors.Join(err, file.Close()))
		}
		var found []int
		s, err := Open(Options{FS: disk, SegmentBytes: testSegmentBytes})
		if err == nil {
			found, err = contents(s, queueA)
			_ = s.Close() // it repeats a failed read
		}
		if err != nil && !errors.Is(err, diskfile.ErrCorrupt) && !errors.Is(err, diskfile.ErrNewerFormat) {
			t.Fatalf("the error is not about damage: %v", err)
		}
		for i, n := range found {
			if err == nil && n != 10*(i+1) {
				t.Fatalf("the queue holds %v", found)
			}
		}
	})
}
