package spool

import (
	"strings"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

// room returns how many bytes the spool could still write, and how many of
// those it keeps from messages: enough for those already admitted, for
// acknowledgements, a checkpoint and a compaction. On a vfs.Reserved it holds
// the room for the last three, so that no other program can take it.
func (s *Spool) room() (free, reserve int64, err error) {
	_, checkpointBytes := s.state.Usage()
	toDrain := 2*s.opts.SegmentBytes + 3*checkpointBytes
	if folder, ok := s.opts.FS.(*vfs.Reserved); ok {
		if err := folder.Keep(toDrain); err != nil {
			s.noReserve.Do(func() {
				s.opts.Log.Warn().Err(err).Msg("no room can be held on this disk; if another program fills it, the broker stops")
			})
		}
	}
	free, err = s.opts.FS.Free()
	return free + s.log.SpareBytes(), toDrain + 2*s.opts.SegmentBytes, err
}

// Owns reports whether a file of that name in the folder is the spool's.
func Owns(name string) bool {
	name = strings.TrimSuffix(name, diskfile.TempSuffix)
	return name == identityFile || isData(name)
}
