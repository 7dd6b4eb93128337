package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"sluice/spool/internal/diskfile"
	"sluice/spool/internal/seglog"
	"sluice/spool/state"
	"sluice/spool/vfs"
)

// Damage is a place in a folder that is not as it was written.
type Damage = diskfile.Damage

// Diagnosis is what Check or Repair has found.
type Diagnosis struct {
	// Damage is empty for a sound folder, and otherwise in order of file and offset.
	Damage []Damage
	// Torn, if it has a File, is where the last write before a crash breaks off.
	// That is no damage: the write was never acknowledged.
	Torn Damage
	// CheckpointLost says that the state had to be rebuilt without one.
	CheckpointLost bool
	// InGroup says that the folder is a member's. What Repair writes is a single broker's.
	InGroup bool
	state.Findings
}

// ErrNoSpool is returned for a folder that has none of a spool's files.
var ErrNoSpool = errors.New("it holds no broker's data")

// Check reads all of a folder that no broker is using, and reports its damage and
// what Repair would lose. It changes nothing.
func Check(folder vfs.FS) (*Diagnosis, error) { return Repair(folder, nil) }

// Repair is Check, and then writes all that can be kept into an empty folder. A
// broker refuses that folder if Repair was interrupted.
func Repair(folder, into vfs.FS) (*Diagnosis, error) {
	lock, err := folder.Lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if names, err := folder.List(); err != nil {
		return nil, err
	} else if !slices.ContainsFunc(names, Owns) {
		return nil, ErrNoSpool
	} else if slices.Contains(names, installFile) {
		return nil, errors.New("a copy was being installed in it; start the broker, which finishes that")
	}
	r := &repair{folder: folder, salvage: state.NewSalvage(), at: emptyLog}
	if err := r.read(); err != nil {
		return nil, err
	}
	if into != nil {
		if err := r.write(into); err != nil {
			return nil, fmt.Errorf("writing the new folder: %w", err)
		}
	}
	return &r.report, nil
}

// repair is the seglog.Visitor that passes a log on to a state.Salvage.
type repair struct {
	folder   vfs.FS
	report   Diagnosis
	salvage  *state.Salvage
	survey   *seglog.Survey
	snapshot *state.Snapshot
	// from is the checkpoint's address, and at the latest entry so far.
	from uint64
	at   mark
	// counting says that the next entry's index must follow that of at.
	counting bool
}

func (r *repair) read() error {
	if err := r.readCheckpoint(); err != nil {
		return err
	}
	var err error
	r.survey, err = seglog.NewSurvey(r.folder, seglog.Content{
		Wanted: r.salvage.Bodies(), Bodies: state.FindBodies, OnlyBodiesDiffer: state.OnlyBodiesDiffer,
	})
	if err != nil {
		return err
	}
	r.from, r.counting = r.at.address, true
	tail, err := r.survey.Walk(r.from, r)
	if err != nil {
		return err
	}
	r.at.address, r.report.Torn = tail.End, Damage{File: tail.TornFile, Offset: tail.TornOffset}
	if err := errors.Join(r.checkVote(), r.checkIdentity()); err != nil {
		return err
	}
	for _, d := range r.survey.Damage {
		if d.File != "" || !r.report.CheckpointLost { // without which, what is absent may have been compacted
			r.damage(d)
		}
	}
	if r.snapshot, r.report.Findings, err = r.salvage.Finish(r.bodyChecker()); err != nil {
		return err
	}
	r.concludeDamage()
	return nil
}

// concludeDamage runs once all is read.
func (r *repair) concludeDamage() {
	report := &r.report
	for _, d := range r.survey.Damage { // a second reading may have failed
		if d.Bytes > 0 && !slices.Contains(report.Damage, d) {
			report.Damage = append(report.Damage, d)
		}
	}
	// A young log is complete, and needs no checkpoint.
	if report.CheckpointLost = report.CheckpointLost && report.InDoubt; report.CheckpointLost && !r.damaged(checkpointFile) {
		r.damage(Damage{Problem: "the file " + checkpointFile + " is missing"})
	}
	slices.SortStableFunc(report.Damage, func(a, b Damage) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Offset, b.Offset)) })
}

func (r *repair) damage(d Damage) { r.report.Damage = append(r.report.Damage, d) }

func (r *repair) damaged(name string) bool {
	return slices.ContainsFunc(r.report.Damage, func(d Damage) bool { return d.File == name })
}

// noteFault records why a file could not be read at an offset, unless that is no fault of the file.
func (r *repair) noteFault(name string, offset int64, err error) error {
	if d, ok := errors.AsType[*Damage](err); ok {
		r.damage(*d)
	} else if errors.Is(err, ErrNewerFormat) || errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		r.damage(Damage{File: name, Offset: offset, Problem: err.Error()})
	}
	return nil
}

func (r *repair) checkVote() error {
	v, err := readVote(r.folder)
	if err == nil && v.term < r.at.term {
		r.damage(Damage{Problem: errStaleVote.Error()})
	}
	return r.noteFault(voteFile, 0, err)
}

func (r *repair) checkIdentity() error {
	var self identity
	stored, err := self.read(r.folder)
	r.report.InGroup = WasMember(r.folder)
	switch {
	case err != nil:
	case stored && self.id == 0:
		r.damage(Damage{Problem: "the broker has found this member's folder damaged, and has begun to set it aside"})
	case !stored && r.report.InGroup:
		r.damage(Damage{Problem: "the file " + identityFile + " is missing"})
	case r.at.index < self.applied:
		r.damage(Damage{Problem: fmt.Sprintf("the log ends at entry %d, and had reached %d", r.at.index, self.applied)})
		r.salvage.Gap(r.at.address)
	}
	return r.noteFault(identityFile, 0, err)
}

func (r *repair) Gap(address uint64) {
	r.salvage.Gap(address)
	r.counting = r.counting && address < r.from
}

func (r *repair) Loose(body state.Body) { r.salvage.Loose(body) }

func (r *repair) Frame(f seglog.Frame) error {
	if f.Address > r.from {
		if f.Index != 0 && r.counting && f.Index != r.at.index+1 {
			r.damage(Damage{Problem: fmt.Sprintf("at log address %016x, entry %d follows entry %d", f.Address, f.Index, r.at.index)})
			r.salvage.Gap(f.Address)
		}
		r.at.index, r.at.term = max(r.at.index+1, f.Index), max(r.at.term, f.Term)
		r.counting = r.counting || f.Index != 0
	}
	if f.Type != 0 { // Raft's own
		return nil
	}
	return r.salvage.Batch(f.Address, f.Data)
}

// bodyChecker reports each bad body that no damage found so far accounts for.
func (r *repair) bodyChecker() func(state.Body) (bool, error) {
	known, absent := slices.Clone(r.report.Damage), false
	return func(body state.Body) (bool, error) {
		data, name, offset, err := r.survey.Body(body)
		if err != nil {
			return false, err
		}
		fault := state.CheckBody(data)
		overlaps := func(d Damage) bool {
			return d.File == name && d.Offset < offset+int64(body.Size) && offset < d.Offset+d.Bytes
		}
		switch {
		case fault == nil:
		case data == nil && !absent: // once for a run of them
			r.damage(Damage{Problem: fmt.Sprintf("no file holds the messages from log address %016x on", body.Address)})
		case data != nil && !slices.ContainsFunc(known, overlaps):
			r.damage(Damage{File: name, Offset: offset, Bytes: int64(body.Size), Problem: "a message is damaged"})
		}
		absent = data == nil
		return fault == nil, nil
	}
}

func (r *repair) write(into vfs.FS) error {
	lock, err := into.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if names, err := into.List(); err != nil {
		return err
	} else if slices.ContainsFunc(names, Owns) {
		return errors.New("it already holds a broker's data")
	}
	// An interrupted repair has this checkpoint, with nothing in it, and is refused as damaged.
	if err := diskfile.Replace(into, checkpointFile, checkpointKind, func(*diskfile.Writer) {}); err != nil {
		return err
	}
	if err := r.survey.CopyTo(into, DefaultSegmentBytes, r.snapshot.Bodies(), r.at.address, state.CheckBody); err != nil {
		return err
	} else if err := writeVote(into, vote{term: r.at.term}); err != nil {
		return err
	}
	return writeCheckpoint(into, capture{at: r.at, state: r.snapshot})
}
