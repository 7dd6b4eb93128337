package state

import (
	"testing"

	"sluice/core"
)

func (m *machine) openSeries(name string, resume bool) Hold {
	epoch := m.do(&OpenSeries{VPN: m.vpn().ID, Name: name, Owner: "u", Resume: resume}).Epoch
	return Hold{m.vpn().Series(name).ID, epoch}
}

func (m *machine) checkpointed(t *testing.T) {
	var err error
	if m.State, err = restore(sections(m.State)); err != nil {
		t.Fatal(err)
	}
}

func TestAStepOfASeriesAppliesOnceAndInItsTurn(t *testing.T) {
	m := newMachine(t, 1)
	q, hold := m.queue("q", nil), m.openSeries("s", false)
	for _, step := range []struct {
		number    uint64
		bytes     int
		want      core.Reason
		duplicate bool
	}{
		{1, 10, core.OK, false}, {1, 10, core.OK, true}, {3, 10, core.InvalidRequest, false},
		{2, 2 << 20, core.SpoolFull, false}, {3, 10, core.OK, false}, {2, 10, core.SpoolFull, true},
	} {
		got := m.do(&SeriesPublish{Step{Hold: hold, Number: step.number}, *m.publication(step.bytes, q)})
		if got.Reason != step.want || got.Duplicate != step.duplicate {
			t.Errorf("%+v: got %+v", step, got)
		}
		m.checkpointed(t)
	}
	expect(t, "messages stored", m.entryCount, 2)
}

func TestOnlyTheLatestHolderOfASeriesCounts(t *testing.T) {
	m := newMachine(t, 1)
	q, old := m.queue("q", nil), m.openSeries("s", false)
	expect(t, "another owner", m.do(&OpenSeries{VPN: m.vpn().ID, Name: "s", Owner: "other", Resume: true}).Reason, core.UnknownSeries)
	latest := m.openSeries("s", true)
	m.checkpointed(t)
	commit := func(hold Hold) core.Reason {
		return m.do(&SeriesTransaction{Step{Hold: hold, Number: 1}, Transaction{Publishes: []Publish{*m.publication(1, q)}}}).Reason
	}
	m.do(&CloseSeries{old})
	expect(t, "the old holder's commit", commit(old), core.TakenOver)
	expect(t, "the latest holder's", commit(latest), core.OK)
	expect(t, "messages stored", m.entryCount, 1)
	m.do(&CloseSeries{latest})
	expect(t, "resuming once closed", m.do(&OpenSeries{VPN: m.vpn().ID, Name: "s", Owner: "u", Resume: true}).Reason, core.UnknownSeries)
}

func TestASeriesNeverPassesAForgottenRefusalOffAsSuccess(t *testing.T) {
	m := newMachine(t, 1)
	hold := m.openSeries("s", false)
	for number := range uint64(RememberedRefusals + 1) {
		m.do(&SeriesPublish{Step: Step{hold, number + 1, core.PublishDenied}})
	}
	m.checkpointed(t)
	history := &m.vpn().Series("s").History
	expect(t, "refusals kept", len(history.Refusals), RememberedRefusals)
	expect(t, "the forgotten one", history.Outcome(1), core.InvalidRequest)
	expect(t, "the oldest kept", history.Outcome(2), core.PublishDenied)
}
