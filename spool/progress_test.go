package spool

import (
	"errors"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"sluice/spool/vfs"
	"sluice/spool/vfs/simfs"
)

// watchedDisk calls read ahead of every read.
type watchedDisk struct {
	vfs.FS
	read func(bytes int)
}

type watchedFile struct {
	vfs.File
	read func(bytes int)
}

func (d watchedDisk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	return watchedFile{f, d.read}, err
}

func (f watchedFile) ReadAt(p []byte, at int64) (int, error) {
	f.read(len(p))
	return f.File.ReadAt(p, at)
}

func TestALongRecoveryReportsItsProgress(t *testing.T) {
	disk := lived(t).disk
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		slow := watchedDisk{disk, func(int) { time.Sleep(progressInterval) }}
		s := &Spool{opts: Options{FS: slow, SegmentBytes: DefaultSegmentBytes, Log: zerolog.New(&log)}}
		check(t, s.load())
		check(t, s.log.Close())
		for _, want := range []string{"reading the checkpoint", "replaying the log", "replayedBytes"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %q:\n%s", want, &log)
			}
		}
	})
}

func TestAStartReadsTheCheckpointAndNotTheBacklog(t *testing.T) {
	disk := simfs.New()
	s := openReserved(t, disk)
	commit(t, s, setUp(t))
	publishUntil(t, s, 0, func(count int) bool { return count >= 5000 })
	check(t, s.Close())

	var read atomic.Int64
	s = &Spool{opts: Options{FS: watchedDisk{disk, func(bytes int) { read.Add(int64(bytes)) }}, SegmentBytes: roomySegmentBytes}}
	check(t, errors.Join(s.load(), s.log.Close()))
	if backlog, _ := s.state.Usage(); read.Load() > backlog/10 {
		t.Errorf("it read %d bytes, of a backlog of %d", read.Load(), backlog)
	}
}

func TestRecoveryLeavesAloneTheFilesThatItDidNotWrite(t *testing.T) {
	disk, want := crashed(t), map[string]string{}
	for _, name := range []string{"broker.log", "notes.tmp", "tyre.spare", "git.pack", checkpointFile + ".next.tmp"} {
		_, err := disk.Create(name)
		check(t, err)
		if overwrite(t, disk, name, 0, []byte(name)...); !Owns(name) {
			want[name] = name
		}
	}
	check(t, open(t, disk).Close())
	got := dump(t, disk)
	maps.DeleteFunc(got, func(name, content string) bool { return name != content })
	if len(want) != 4 || !maps.Equal(got, want) {
		t.Errorf("%v are left, want %v", got, want)
	}
}
