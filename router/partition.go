package router

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"sluice/core"
)

// partitionKey is the user property whose messages stay together and in order.
const partitionKey = "JMSXGroupID"

// keyHash is random for a message without a key. It must never change for one
// with a key, whose earlier messages may still be stored.
func (in *inspection) keyHash(r *Router, m *core.Message) uint32 {
	if len(m.Header) == 0 || r.opts.MayHaveKey != nil && !r.opts.MayHaveKey(m) {
		return rand.Uint32()
	}
	for _, p := range in.of(r, m).Properties {
		if p.Name == partitionKey && p.Value != nil {
			h := fnv.New64a()
			_, _ = fmt.Fprint(h, p.Value)
			return uint32(h.Sum64() * 0x9e3779b97f4a7c15 >> 32) // FNV alone spreads similar keys poorly
		}
	}
	return rand.Uint32()
}

// partitions say which flow has each lane of a partitioned queue. They and the
// methods below need queue.mu.
type partitions struct {
	all []partition
	// rebalanceAt is zero unless a rebalance is planned.
	rebalanceAt core.Millis
}

type partition struct {
	owner *flow
	// leaving counts the unsettled messages of it that earlier owners have. The
	// owner gets none until they are settled, or until that time.
	leaving map[*flow]int
	until   core.Millis
}

func (q *queue) resetPartitions() {
	q.partitions = partitions{all: make([]partition, q.rules.order.partitions)}
	for _, f := range q.flows {
		f.partitions = nil
		q.startHandoff(f, func(int) bool { return true })
		f.wake()
	}
	q.planRebalance()
}

// startHandoff has the lanes that a flow has lost wait for what it holds of them.
func (q *queue) startHandoff(f *flow, lost func(lane int) bool) {
	if len(q.partitions.all) == 0 || q.rules.handoffTime == 0 {
		return
	}
	until := q.vpn.router.Now() + q.rules.handoffTime
	for _, c := range f.unsettled {
		if lane := q.rules.order.laneOf(c.rank); lost(lane) {
			p := &q.partitions.all[lane]
			if p.leaving == nil {
				p.leaving = map[*flow]int{}
			}
			p.leaving[f]++
			p.until = until
			q.wakeAt(until)
		}
	}
}

// planRebalance waits for consumers that come or go together. A later change
// does not put it off, or constant coming and going would stop the queue.
func (q *queue) planRebalance() {
	switch p := &q.partitions; {
	case len(p.all) == 0 || len(q.flows) == 0:
		p.rebalanceAt = 0
	case q.rules.rebalanceDelay == 0:
		q.rebalance()
	case p.rebalanceAt == 0:
		p.rebalanceAt = q.vpn.router.Now() + q.rules.rebalanceDelay
		q.wakeAt(p.rebalanceAt)
	}
}

// rebalance evens out the flows' shares, moving as few partitions as it can.
func (q *queue) rebalance() {
	all := q.partitions.all
	q.partitions.rebalanceAt = 0
	here := len(all)
	for lane := range all {
		if !q.spread.elsewhere(lane) {
			continue
		}
		if here--; all[lane].owner != nil {
			f := all[lane].owner
			f.partitions = append(slices.DeleteFunc(f.partitions, func(each int) bool { return each == lane }), lane)
			q.takePartitions(f, len(f.partitions)-1)
		}
	}
	flows := slices.Clone(q.flows)
	slices.SortStableFunc(flows, func(a, b *flow) int { return cmp.Compare(len(b.partitions), len(a.partitions)) })
	share := func(i int) int { return (here + len(flows) - 1 - i) / len(flows) }

	for i, f := range flows {
		if len(f.partitions) > share(i) {
			q.takePartitions(f, share(i))
		}
	}
	lane := 0
	for i, f := range flows {
		for ; len(f.partitions) < share(i); lane++ {
			if all[lane].owner == nil && !q.spread.elsewhere(lane) {
				q.givePartition(lane, f)
			}
		}
	}
}

// takePartitions leaves a flow its first keep partitions.
func (q *queue) takePartitions(f *flow, keep int) {
	lost := map[int]bool{}
	for _, lane := range f.partitions[keep:] {
		q.partitions.all[lane].owner, lost[lane] = nil, true
	}
	q.startHandoff(f, func(lane int) bool { return lost[lane] })
	f.partitions = f.partitions[:keep]
	f.giveBack(0)
	f.wake()
}

func (q *queue) givePartition(lane int, to *flow) {
	p := &q.partitions.all[lane]
	p.owner = to
	delete(p.leaving, to)
	to.partitions = append(to.partitions, lane)
	to.wake()
}

// passPartitionsOn follows an unbind. A flow without partitions takes over at once.
func (q *queue) passPartitionsOn(f *flow) {
	spare := slices.IndexFunc(q.flows, func(f *flow) bool { return len(f.partitions) == 0 })
	for lane := range q.partitions.all {
		p := &q.partitions.all[lane]
		delete(p.leaving, f)
		if p.owner == f {
			if p.owner = nil; spare >= 0 {
				q.givePartition(lane, q.flows[spare])
			}
		}
	}
	f.partitions = nil
	q.planRebalance()
}

// countHandoff notes that a flow has settled a message.
func (q *queue) countHandoff(f *flow, c claim) {
	if len(q.partitions.all) == 0 {
		return
	}
	switch p := &q.partitions.all[q.rules.order.laneOf(c.rank)]; p.leaving[f] {
	case 0:
	case 1:
		if delete(p.leaving, f); p.owner != nil {
			p.owner.wake()
		}
	default:
		p.leaving[f]--
	}
}

// advancePartitions does what has come due, and sets the alarm for the rest.
func (q *queue) advancePartitions(now core.Millis) {
	if at := q.partitions.rebalanceAt; at > now {
		q.wakeAt(at)
	} else if at != 0 {
		q.rebalance()
	}
	for lane := range q.partitions.all {
		if p := &q.partitions.all[lane]; p.until > now {
			q.wakeAt(p.until)
		} else {
			*p = partition{owner: p.owner}
		}
	}
}
