package router

import (
	"crypto/rand"
	"slices"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// maxIdleSeries is how many series without a connection a username keeps. Past
// that, each new one displaces the one that has been idle longest.
const maxIdleSeries = 10_000

// Series is a connection's hold on a run of requests that are numbered from 1,
// and take effect once each, across reconnections and crashes. Its methods are
// for the goroutine that publishes.
type Series struct {
	// Name resumes it, for the same username.
	Name string
	// History is as of its opening.
	History state.History

	client *Client
	hold   state.Hold
	// last is the highest number that has been proposed.
	last uint64
}

// MayOpenFlow authorizes one more publisher flow for a client that has that many.
func (c *Client) MayOpenFlow(open int) error {
	if limit := config.ProfileMaxIngressFlows.Of(c.Profile()); int64(open) >= limit {
		return core.TooManyFlows.With("the client profile allows %d publisher flows", limit)
	}
	return c.allows(config.ProfileSend)
}

// OpenSeries starts a series or, given a name, resumes one. What its earlier
// holder sends from then on is refused as TakenOver. It waits for one sync.
func (c *Client) OpenSeries(name string) (*Series, error) {
	v := c.vpn
	record := &state.OpenSeries{VPN: v.id, Name: name, Owner: c.username, Resume: name != ""}
	known := false
	if !record.Resume {
		record.Name = rand.Text()
		v.displaceIdleSeries(c.username)
	} else if v.viewStored(func(stored *state.VPN) { known = stored.Series(name) != nil }); !known {
		return nil, core.UnknownSeries // which keeps arbitrary names out of the log
	}
	outcome := v.router.spool.Commit(record)
	if outcome.Reason != core.OK {
		return nil, outcome.Reason
	}
	var s *Series
	v.viewStored(func(stored *state.VPN) {
		if found := stored.Series(record.Name); found != nil {
			s = &Series{Name: found.Name, History: found.History, client: c, last: found.Last}
			s.hold, s.History.Refusals = state.Hold{Series: found.ID, Epoch: outcome.Epoch}, slices.Clone(found.Refusals)
		}
	})
	if s == nil {
		return nil, core.UnknownSeries
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.idleSeries[c.username], s.hold.Series)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series = append(c.series, s)
	return s, nil
}

// ID is unique in the data folder, and the same after a resume.
func (s *Series) ID() uint64 { return uint64(s.hold.Series) }

// Next is the number of the first request that has not been made.
func (s *Series) Next() uint64 { return s.last + 1 }

// Publish is PublishConfirmed for a message whose number is at most Next. One
// below is a Duplicate, with the error of its first attempt.
func (s *Series) Publish(m *core.Message, number uint64, to Confirmer, tag uint64) {
	_ = s.client.publish(m, sender{series: s, number: number}, to, tag)
}

// Refuse is Publish for a message that its adapter could not take in.
func (s *Series) Refuse(cause error, number uint64, to Confirmer, tag uint64) {
	if number > s.last {
		s.client.CountDiscard(core.ReasonOf(cause))
	}
	p := s.client.publishing()
	p.confirm(&state.SeriesPublish{Step: s.step(number, cause)}, pending{result: Result{Err: cause}, to: to, tag: tag})
}

func (s *Series) step(number uint64, refusal error) state.Step {
	if number == s.last+1 {
		s.last++
	}
	return state.Step{Hold: s.hold, Number: number, Refusal: core.ReasonOf(refusal)}
}

// End forgets the series, which can then not be resumed.
func (s *Series) End() {
	if s.letGo() {
		s.client.vpn.router.spool.Propose(&state.CloseSeries{Hold: s.hold})
	}
}

// Release leaves the series to be resumed, as closing its client does.
func (s *Series) Release() {
	if s.letGo() {
		s.client.vpn.markIdle(s.client.username, s.hold)
	}
}

func (s *Series) letGo() (held bool) {
	c, before := s.client, len(s.client.series)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series = slices.DeleteFunc(c.series, func(other *Series) bool { return other == s })
	return len(c.series) < before
}

// idleSeries is one that its last holder has let go. Should it have been resumed
// meanwhile, displacing it does nothing, as the epoch has moved on.
type idleSeries struct {
	epoch uint32
	// since orders those of a VPN.
	since uint64
}

func (v *vpn) markIdle(owner string, hold state.Hold) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.idleSeries[owner] == nil {
		v.idleSeries[owner] = map[state.SeriesID]idleSeries{}
	}
	if idle := v.idleSeries[owner]; idle[hold.Series].epoch < hold.Epoch {
		v.idled++
		idle[hold.Series] = idleSeries{hold.Epoch, v.idled}
	}
}

func (v *vpn) displaceIdleSeries(owner string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	idle := v.idleSeries[owner]
	if len(idle) < maxIdleSeries {
		return
	}
	oldest, since := state.Hold{}, v.idled+1
	for id, each := range idle {
		if each.since < since {
			oldest, since = state.Hold{Series: id, Epoch: each.epoch}, each.since
		}
	}
	delete(idle, oldest.Series)
	v.router.spool.Propose(&state.CloseSeries{Hold: oldest})
}

// restoreSeries follows a restart, which has left them all idle.
func (r *Router) restoreSeries() {
	var all []state.Series
	r.spool.View(func(s *state.State) {
		for _, series := range s.AllSeries() {
			all = append(all, *series)
		}
	})
	for _, series := range all {
		r.vpn(series.VPN.Name).markIdle(series.Owner, state.Hold{Series: series.ID, Epoch: series.Epoch})
	}
}
