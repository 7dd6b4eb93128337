// Package budget shares out the memory that a broker may use for buffers: a Pool
// among its VPNs' Budgets, and each Budget among its clients' Accounts.
//
// It only counts. Whoever holds bytes takes them from an account first, and gives
// them back afterwards. Nobody may have all that is left, at either level, so a
// newcomer finds room however much the others hold.
package budget

import (
	"sync/atomic"

	"sluice/core"
)

// Pool is a broker's memory for buffers.
type Pool struct {
	limit int64
	used  atomic.Int64
}

// NewPool returns the pool of a broker that may use that much memory in all. The
// rest is for the spool, the subscriptions, the program, and garbage.
func NewPool(memoryBytes int64) *Pool { return &Pool{limit: memoryBytes / 8 * 3} }

// Budget is one VPN's part of a pool.
type Budget struct {
	pool    *Pool
	limit   atomic.Int64
	used    atomic.Int64
	crowded func()
	// round is odd while the accounts are being watched for progress.
	round atomic.Uint64
}

// NewBudget adds a budget to the pool. When it has refused somebody because it
// is nearly full, it calls crowded, if that is set, under the caller's locks. It
// does not do so again before Relieve.
func (p *Pool) NewBudget(crowded func()) *Budget { return &Budget{pool: p, crowded: crowded} }

// SetLimit caps the budget. Zero leaves it to the pool.
func (b *Budget) SetLimit(bytes int64) { b.limit.Store(bytes) }

// Used is how many bytes the budget's accounts hold.
func (b *Budget) Used() int64 { return b.used.Load() }

// Size is how many they may hold now: seven eighths of what other budgets leave.
func (b *Budget) Size() int64 {
	size := max(0, b.pool.limit-b.pool.used.Load()+b.used.Load()) / 8 * 7
	if limit := b.limit.Load(); limit > 0 {
		return min(size, limit)
	}
	return size
}

// Refusal is the error for whoever found no room.
func (b *Budget) Refusal() error {
	return core.MemoryFull.With("the message VPN may buffer %d bytes; see maxBufferUsage and --memory-limit", b.Size())
}

// A level is how full a budget may get for some purpose, in eighths.
type level int64

const (
	// forSpare is for room that only saves time.
	forSpare level = 2
	// relieved is where disconnecting stalled clients stops, and crowded where it starts.
	relieved level = 4
	crowded  level = 5
	// forLarge leaves the rest, forSmall, to accounts that hold little.
	forLarge level = 6
	forSmall level = 8
)

func (b *Budget) at(l level) int64 { return b.Size() / 8 * int64(l) }

func (b *Budget) add(n int64) int64 {
	b.pool.used.Add(n)
	return b.used.Add(n)
}

// take adds n if that leaves at least margin below the level.
func (b *Budget) take(n, margin int64, l level) bool {
	ceiling := b.at(l) - margin
	if b.used.Load()+n <= ceiling {
		if b.add(n) <= ceiling {
			return true
		}
		b.add(-n)
	}
	if l != forSpare && b.used.Load() > b.at(crowded) {
		b.Watch()
	}
	return false
}

// Watch calls crowded, unless an earlier call still awaits its Relieve.
func (b *Budget) Watch() {
	if round := b.round.Load(); round%2 == 0 && b.crowded != nil && b.round.CompareAndSwap(round, round+1) {
		b.crowded()
	}
}

// Relieve answers a call of crowded, some time later. It returns how many bytes
// should be freed, by ending the accounts that are Stalled.
func (b *Budget) Relieve() int64 {
	b.round.Add(1)
	return b.used.Load() - b.at(relieved)
}
