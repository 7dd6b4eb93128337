package router

import (
	"strconv"
	"testing"

	"sluice/core"
	"sluice/spool/state"
)

func (p *peer) series(name string) *Series {
	p.t.Helper()
	s, err := p.OpenSeries(name)
	check(p.t, err)
	return s
}

func (p *peer) step(s *Series, number uint64, payload string) Result {
	return p.ask(func(to Confirmer) { s.Publish(message("t", payload, core.AtLeastOnce), number, to, 0) })
}

func TestASeriesGivesNobodyARepeatOrAnOldHoldersMessage(t *testing.T) {
	b := newBroker(t)
	b.queue("q", nil, "t")
	first := b.connect()
	s := first.series("")
	check(t, first.step(s, 1, "1").Err)
	expectReason(t, "the adapter's refusal", first.ask(func(to Confirmer) { s.Refuse(core.InvalidTopic, 2, to, 0) }).Err, core.InvalidTopic)
	b.crash()

	direct := b.open(SessionOptions{ClientID: "d"}).subscribe("t", core.AtMostOnce)
	old, latest := b.connect(), b.connect()
	fenced, resumed := old.series(s.Name), latest.series(s.Name)
	expect(t, "the next number", resumed.Next(), 3)
	expect(t, "a repeat", latest.step(resumed, 1, "again"), Result{Duplicate: true})
	expectReason(t, "a repeat of the refused one", latest.step(resumed, 2, "again").Err, core.InvalidTopic)
	expectReason(t, "the old holder's", old.step(fenced, 3, "late").Err, core.TakenOver)
	fenced.End()
	check(t, latest.step(resumed, 3, "3").Err)
	expect(t, "stored", take(t, latest.bind("q"), 9).String(), "1 3")
	expect(t, "direct", direct.received(), "3")
}

func TestANewSeriesDisplacesItsUsernamesLongestIdle(t *testing.T) {
	b := newBroker(t)
	p := b.connect()
	b.spool.Propose(&state.OpenSeries{VPN: p.vpn.id, Name: "another's", Owner: "other"})
	for n := range maxIdleSeries {
		b.spool.Propose(&state.OpenSeries{VPN: p.vpn.id, Name: strconv.Itoa(n), Owner: p.username})
	}
	b.settle()
	b.crash()

	p = b.connect()
	p.series("0").Release()
	p.series("")
	p.series("") // with room for it now
	b.settle()
	p.vpn.viewStored(func(stored *state.VPN) {
		for name, kept := range map[string]bool{"another's": true, "0": true, "1": false, "2": true} {
			expect(t, "series "+name+" is kept", stored.Series(name) != nil, kept)
		}
	})
}
