package state

import (
	"bytes"
	"testing"

	"sluice/core"
	"sluice/core/config"
)

func (m *machine) forwarded(previous, seq Seq, payloadBytes int, to *Endpoint) *Forwarded {
	return &Forwarded{From: Origin{7, 9}, Previous: previous, Seq: seq, Waits: true, Publish: *m.publication(payloadBytes, to)}
}

func TestAnOutboxsPositionIsTakenOnceAndInOrderAcrossACheckpoint(t *testing.T) {
	m := newMachine(t, 10)
	q := m.queue("q", config.Values{"maxMsgSpoolUsage": 1})
	m.do(&SetMember{ID: 1})
	m.do(&SetNote{Key: "k", Value: "v"})
	expect(t, "the first", m.do(m.forwarded(0, 1, 600_000, q)), Outcome{})
	expect(t, "without room", m.do(m.forwarded(1, 2, 600_000, q)).Reason, core.QueueFull)
	expect(t, "behind that", m.do(m.forwarded(2, 3, 1, q)).Reason, core.InvalidRequest)

	restored, err := restore(sections(m.State))
	if err != nil || !bytes.Equal(bytes.Join(sections(restored), nil), bytes.Join(sections(m.State), nil)) {
		t.Fatalf("the checkpoint differs: %v", err)
	}
	m.State, q = restored, restored.Endpoint(q.ID)
	expect(t, "note", m.Note("k"), "v")
	expect(t, "a repeat", m.do(m.forwarded(0, 1, 600_000, q)).Duplicate, true)
	m.do(&Remove{Position: Position{q.ID, 1}})
	expect(t, "with room", m.do(m.forwarded(0, 2, 600_000, q)), Outcome{})
	expect(t, "held", q.Len(), 1)
}

func TestASalvageKeepsForwardedMessagesAndGivesUpTheMembersID(t *testing.T) {
	m := newMachine(t, 10)
	q := m.queue("q", nil)
	m.do(&SetMember{ID: 1})
	gap := len(m.log)
	m.do(m.forwarded(0, 1, 10, q))
	after := len(m.log)
	m.do(m.forwarded(1, 2, 10, q))

	v := NewSalvage()
	expect(t, "before the gap", v.Batch(0, m.log[:gap]), nil)
	v.Gap(uint64(gap))
	expect(t, "after it", v.Batch(uint64(after), m.log[after:]), nil)
	expect(t, "held", v.state.Endpoint(q.ID).Len(), 1)
	expect(t, "id", v.state.Member(), 0)
}
