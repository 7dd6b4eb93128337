package state

import (
	"cmp"
	"slices"

	"sluice/core"
)

// SeriesID identifies a series. Ids are never reused.
type SeriesID uint64

// RememberedRefusals is how many of its latest refusals a series keeps.
const RememberedRefusals = 255

// Series is one client's run of requests, numbered from 1, of which each takes
// effect once however often it is sent: the messages of a publisher flow, or the
// transactions of a transacted session.
type Series struct {
	ID          SeriesID
	VPN         *VPN
	Name, Owner string
	// Epoch counts the times it was opened. Only the latest holder's steps apply.
	Epoch uint32
	History
}

// History is what became of a series' requests.
type History struct {
	// Last is the number of the latest.
	Last uint64
	// Refusals are in order, and complete for the numbers above Forgotten.
	Refusals  []Refusal
	Forgotten uint64
}

// Refusal is a request that used up its number and did nothing else.
type Refusal struct {
	Number uint64
	Reason core.Reason
}

// Outcome returns why a request up to Last was refused, or OK. One that is too
// old to tell counts as refused.
func (h *History) Outcome(number uint64) core.Reason {
	at, refused := slices.BinarySearchFunc(h.Refusals, number, func(r Refusal, n uint64) int { return cmp.Compare(r.Number, n) })
	if refused {
		return h.Refusals[at].Reason
	} else if number <= h.Forgotten {
		return core.InvalidRequest
	}
	return core.OK
}

func (h *History) add(outcome core.Reason) {
	if h.Last++; outcome == core.OK {
		return
	}
	if len(h.Refusals) == RememberedRefusals {
		h.Forgotten, h.Refusals = h.Refusals[0].Number, h.Refusals[1:]
	}
	h.Refusals = append(h.Refusals, Refusal{h.Last, outcome})
}

// Series returns the series of that name, or nil.
func (v *VPN) Series(name string) *Series { return v.series[name] }

// AllSeries returns every VPN's series, oldest first.
func (s *State) AllSeries() []*Series { return inKeyOrder(s.series) }

func (s *State) addSeries(series *Series) {
	s.series[series.ID], series.VPN.series[series.Name] = series, series
}

func (s *State) codeSeries(series *Series, c *coder) {
	number(c, &series.ID)
	s.codeVPNOf(&series.VPN, c)
	c.text(&series.Name)
	c.text(&series.Owner)
	number(c, &series.Epoch)
	number(c, &series.Last)
	number(c, &series.Forgotten)
	list(c, &series.Refusals, func(r *Refusal, c *coder) {
		number(c, &r.Number)
		number(c, &r.Reason)
	})
	if c.reading && c.err == nil {
		s.addSeries(series)
	}
}

// OpenSeries starts a series, or takes an owner's over from whoever held it. The
// Outcome has the new epoch.
type OpenSeries struct {
	VPN         VPNID
	Name, Owner string
	Resume      bool
}

func (r *OpenSeries) code(c *coder) {
	number(c, &r.VPN)
	c.text(&r.Name)
	c.text(&r.Owner)
	c.flags(&r.Resume)
}

func (r *OpenSeries) apply(s *State) Outcome {
	v := s.vpns[r.VPN]
	if v == nil {
		return Outcome{Reason: core.VPNUnavailable}
	}
	series := v.series[r.Name]
	if series == nil && !r.Resume {
		s.lastID++
		series = &Series{ID: SeriesID(s.lastID), VPN: v, Name: r.Name, Owner: r.Owner}
		s.addSeries(series)
	}
	if series == nil || series.Owner != r.Owner {
		return Outcome{Reason: core.UnknownSeries}
	}
	series.Epoch++
	return Outcome{Epoch: series.Epoch}
}

// Hold is one holder's claim to a series.
type Hold struct {
	Series SeriesID
	Epoch  uint32
}

func (h *Hold) code(c *coder) {
	number(c, &h.Series)
	number(c, &h.Epoch)
}

func (s *State) held(h Hold) *Series {
	if series := s.series[h.Series]; series != nil && series.Epoch == h.Epoch {
		return series
	}
	return nil
}

// CloseSeries forgets a series, unless it has been opened again since.
type CloseSeries struct{ Hold }

func (r *CloseSeries) apply(s *State) Outcome {
	if series := s.held(r.Hold); series != nil {
		delete(s.series, series.ID)
		delete(series.VPN.series, series.Name)
	}
	return Outcome{}
}

// Step is a request's place in its series. A repeat is a Duplicate with the
// first one's Reason, and one from an earlier holder is TakenOver.
type Step struct {
	Hold
	Number uint64
	// Refusal, if set, is the proposer's verdict, and nothing else is applied.
	Refusal core.Reason
}

func (t *Step) code(c *coder) {
	t.Hold.code(c)
	number(c, &t.Number)
	number(c, &t.Refusal)
}

func (t *Step) take(s *State, request Record) Outcome {
	series := s.held(t.Hold)
	switch {
	case series == nil:
		return Outcome{Reason: core.TakenOver}
	case t.Number <= series.Last:
		return Outcome{Reason: series.Outcome(t.Number), Duplicate: true}
	case t.Number != series.Last+1:
		return Outcome{Reason: core.InvalidRequest}
	}
	outcome := Outcome{Reason: t.Refusal}
	if t.Refusal == core.OK {
		outcome = request.apply(s)
	}
	series.add(outcome.Reason)
	return outcome
}

// SeriesPublish is a Publish that is a step of a series.
type SeriesPublish struct {
	Step    Step
	Publish Publish
}

func (r *SeriesPublish) code(c *coder) {
	r.Step.code(c)
	r.Publish.code(c)
}

func (r *SeriesPublish) apply(s *State) Outcome { return r.Step.take(s, &r.Publish) }

// SeriesTransaction is a Transaction that is a step of a series.
type SeriesTransaction struct {
	Step        Step
	Transaction Transaction
}

func (r *SeriesTransaction) code(c *coder) {
	r.Step.code(c)
	r.Transaction.code(c)
}

func (r *SeriesTransaction) apply(s *State) Outcome { return r.Step.take(s, &r.Transaction) }
