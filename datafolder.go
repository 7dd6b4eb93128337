package sluice

import (
	"errors"
	"fmt"

	"sluice/spool"
	"sluice/spool/vfs"
)

// ErrDamaged is wrapped by the error of Start or Shutdown when data that had been
// synced is damaged or missing. `sluice spool repair` salvages the rest.
var ErrDamaged = spool.ErrCorrupt

// ErrDiskFull is wrapped likewise when the disk is full, and the broker has used
// up the room that it holds for that. Nothing acknowledged is lost.
var ErrDiskFull = errors.New("the disk is full")

func markDiskFull(err error) error {
	if vfs.IsFull(err) {
		return fmt.Errorf("%w: %w", ErrDiskFull, err)
	}
	return err
}

// makePrivate mends the modes of a folder that somebody else made, or copied.
func (b *Broker) makePrivate() {
	ours := func(name string) bool { return name == adminPasswordFile || spool.Owns(name) }
	if err := vfs.MakePrivate(b.opts.DataDir, ours); err != nil {
		b.opts.Log.Warn().Err(err).Msg("the data folder could not be made private to its owner")
	}
}
