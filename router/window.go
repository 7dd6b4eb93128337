package router

import (
	"cmp"
	"slices"
	"sync"
)

// browsedTags is how many of a browser's latest messages can still be named.
const browsedTags = 1 << 16

// Window paces a Source for a protocol with two levels of acknowledgement, and
// numbers its deliveries from 1. The first level, Received, frees the window and
// removes nothing. The second is Settle.
//
// Take is for one goroutine at a time; the other methods may run beside it.
type Window struct {
	source Source

	mu             sync.Mutex
	size           int
	sent, received uint64
	// unsettled is in order. The source's own limit bounds it.
	unsettled []numbered
}

type numbered struct{ number, tag uint64 }

// NewWindow returns a window with that many places.
func NewWindow(source Source, size int) *Window { return &Window{source: source, size: size} }

// Resize changes the number of places. With none the flow is stopped.
func (w *Window) Resize(size int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size = size
}

// Take is Source.Take for the free places. Each delivery's Tag is its number.
func (w *Window) Take(maxBytes int) ([]Delivery, error) {
	w.mu.Lock()
	free := w.size - int(w.sent-w.received)
	w.mu.Unlock()
	deliveries, err := w.source.Take(max(0, free), maxBytes)

	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range deliveries {
		w.sent++
		w.unsettled = append(w.unsettled, numbered{w.sent, deliveries[i].Tag})
		deliveries[i].Tag = w.sent
	}
	if _, browses := w.source.(*Browser); browses {
		w.unsettled = w.unsettled[max(0, len(w.unsettled)-browsedTags):]
	}
	return deliveries, err
}

// Received frees the places of the deliveries up to that number.
func (w *Window) Received(number uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.received = max(w.received, min(number, w.sent))
}

// Settle ends the deliveries from first to last that are unsettled. For a
// browser, Accepted removes their messages, which may be refused.
func (w *Window) Settle(first, last uint64, outcome Outcome) (err error) {
	browser, browses := w.source.(*Browser)
	w.end(first, last, func(tag uint64) {
		if browses && outcome == Accepted && err == nil {
			err = browser.Remove(tag)
		}
		w.source.Settle(tag, outcome)
	})
	return err
}

// SettleIn accepts them as of a transaction's commit, and returns how many there were.
func (w *Window) SettleIn(tx *Transaction, first, last uint64) int {
	return w.end(first, last, func(tag uint64) { tx.Settle(w.source, tag, Accepted) })
}

func (w *Window) end(first, last uint64, each func(tag uint64)) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	from, _ := slices.BinarySearchFunc(w.unsettled, first, func(d numbered, n uint64) int { return cmp.Compare(d.number, n) })
	to := from
	for ; to < len(w.unsettled) && w.unsettled[to].number <= last; to++ {
		each(w.unsettled[to].tag)
	}
	// The shorter side moves, so one message that is held for long costs little.
	if from < len(w.unsettled)-to {
		copy(w.unsettled[to-from:], w.unsettled[:from])
		w.unsettled = w.unsettled[to-from:]
	} else {
		w.unsettled = slices.Delete(w.unsettled, from, to)
	}
	return to - from
}
