package spool

import (
	"slices"
	"sort"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"sluice/spool/internal/seglog"
)

// mark is a point in the log, just after an entry.
type mark struct{ index, term, address uint64 }

// entries is the log as Raft sees it. Applied entries are not kept in memory: a
// member that lags gets them from the files.
type entries struct {
	log *seglog.Log
	// marks has the point before the first entry that is still on offer, and then
	// the point after each. It is never empty.
	marks []mark
	// unapplied are the last entries, which are synced.
	unapplied []seglog.Frame
	// fault is the first error in reading one back.
	fault error
}

func (e *entries) first() mark { return e.marks[0] }
func (e *entries) last() mark  { return e.marks[len(e.marks)-1] }

// at returns the point after an entry, if that is known.
func (e *entries) at(index uint64) (mark, bool) {
	if index < e.first().index || index > e.last().index {
		return mark{}, false
	}
	return e.marks[index-e.first().index], true
}

// holds reports whether the log has the entry of that index and term.
func (e *entries) holds(index, term uint64) bool {
	m, ok := e.at(index)
	return ok && m.term == term
}

// after returns the first point at or after an address, or the last.
func (e *entries) after(address uint64) mark {
	return e.marks[sort.Search(len(e.marks)-1, func(i int) bool { return e.marks[i].address >= address })]
}

func (e *entries) add(frames ...seglog.Frame) {
	for _, f := range frames {
		e.marks = append(e.marks, mark{f.Index, f.Term, f.End()})
	}
	e.unapplied = append(e.unapplied, frames...)
}

// forget takes the entries up to an applied index off offer.
func (e *entries) forget(index uint64) {
	if index > e.first().index {
		e.marks = slices.Delete(e.marks, 0, int(index-e.first().index))
	}
}

// truncate durably drops the entries from an index on, none of which is applied.
func (e *entries) truncate(index uint64) error {
	dropped := int(e.last().index + 1 - index)
	if dropped <= 0 {
		return nil
	}
	e.marks = e.marks[:len(e.marks)-dropped]
	e.unapplied = slices.Delete(e.unapplied, len(e.unapplied)-dropped, len(e.unapplied))
	return e.log.Truncate(e.last().address)
}

func (e *entries) FirstIndex() (uint64, error) { return e.first().index + 1, nil }
func (e *entries) LastIndex() (uint64, error)  { return e.last().index, nil }

func (e *entries) Term(index uint64) (uint64, error) {
	if m, ok := e.at(index); ok {
		return m.term, nil
	} else if index < e.first().index {
		return 0, raft.ErrCompacted
	}
	return 0, raft.ErrUnavailable
}

func (e *entries) Entries(from, to, maxBytes uint64) (found []*raftpb.Entry, _ error) {
	if from <= e.first().index {
		return nil, raft.ErrCompacted
	}
	start, _ := e.at(from - 1)
	for before := start; before.index+1 < to; {
		after, _ := e.at(before.index + 1)
		if len(found) > 0 && after.address-start.address > maxBytes {
			break
		}
		var f seglog.Frame
		if at := len(e.unapplied) - 1 - int(e.last().index-after.index); at >= 0 {
			f = e.unapplied[at]
		} else if f, e.fault = e.readBack(before, after); e.fault != nil {
			return nil, raft.ErrCompacted // any other error is a panic in Raft
		}
		found = append(found, &raftpb.Entry{Term: new(f.Term), Index: new(f.Index), Type: new(raftpb.EntryType(f.Type)), Data: f.Data})
		before = after
	}
	return found, nil
}

func (e *entries) readBack(before, after mark) (seglog.Frame, error) {
	if e.fault != nil {
		return seglog.Frame{}, e.fault
	}
	return e.log.ReadFrame(before.address, after.address)
}
