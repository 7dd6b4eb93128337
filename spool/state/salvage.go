package state

import (
	"errors"

	"sluice/core"
	"sluice/core/config"
)

// Salvage rebuilds a state from what is left of a checkpoint and a log.
//
// Up to the first gap it applies records as ever. After that the counters behind
// ids and positions may have moved on unseen, so that a record could name another
// message or endpoint than it meant. From then on it acts only on the ids and
// positions given out before the gap, and errs toward keeping: it refuses nothing,
// detects no duplicate, and holds as a stray each message that it cannot place.
//
// The state's accounts of bytes and references are then wrong. No snapshot has them.
type Salvage struct {
	state   *State
	records []Record
	found   Findings

	// from is the address that the checkpoint covers, and latest the time of the latest publish.
	from   uint64
	latest core.Millis

	// certain has each endpoint's last position before the first gap, and
	// certainID the last id. It is nil until then.
	certain   map[EndpointID]Seq
	certainID uint64

	// Of a checkpoint that ends too early: what it lacks, the bodies that it has,
	// and for each endpoint that is short the address of the last one.
	lacks     lacks
	held      map[uint64]bool
	shortFrom map[*Endpoint]uint64

	strays []stray
}

// stray is a message without an endpoint. Its VPN is zero if that is unknown too.
type stray struct {
	vpn  VPNID
	body Body
}

// NewSalvage starts from an empty log.
func NewSalvage() *Salvage { return &Salvage{state: New(), records: newRecords()} }

// Restore starts instead from as much as read gives of the snapshot at an address,
// and reports whether that was enough to go on from.
func (v *Salvage) Restore(address uint64, read func() ([]byte, error)) (bool, error) {
	s, lacking, err := restorePart(read)
	if s == nil {
		return false, err
	}
	if v.state, v.from, v.lacks = s, address, lacking; err == nil {
		return true, nil
	}
	v.doubt()
	v.held, v.shortFrom = map[uint64]bool{}, map[*Endpoint]uint64{}
	for _, body := range v.Bodies() {
		v.held[body.Address] = true
	}
	for _, ep := range s.Endpoints() {
		if count := lacking.entries[ep]; count > 0 {
			newest, _ := ep.Entry(ep.Newest())
			v.shortFrom[ep] = newest.address
			v.found.Unlisted = append(v.found.Unlisted, Count{holderOf(ep), count})
		}
	}
	for _, vpn := range inKeyOrder(s.vpns) {
		if count := lacking.retained[vpn]; count > 0 {
			v.found.Unlisted = append(v.found.Unlisted, Count{Holder{VPN: vpn.Name}, count})
		}
	}
	return true, err
}

// Bodies returns those that the state refers to so far, in order.
func (v *Salvage) Bodies() []Body { return v.state.Snapshot().Bodies() }

// Gap says that records are lost at an address.
func (v *Salvage) Gap(address uint64) {
	if address < v.from && v.held == nil { // the checkpoint has all that came of them
		return
	}
	if gaps := v.found.Gaps; len(gaps) == 0 || gaps[len(gaps)-1].Before != 0 {
		v.found.Gaps = append(gaps, Gap{After: v.latest})
	}
	v.doubt()
}

func (v *Salvage) doubt() {
	if v.certain != nil {
		return
	}
	s := v.state
	v.certain, v.certainID = map[EndpointID]Seq{}, s.lastID
	for id, ep := range s.endpoints {
		if v.certain[id] = ep.Last; ep.Session != nil {
			ep.Session.held = nil // had its release been lost, an id would swallow a new message
		}
	}
	s.cluster.self = 0 // or the other members would take its outboxes' next messages for repeats
	clear(s.series)
	for _, vpn := range s.vpns {
		clear(vpn.series)
	}
}

// Loose is given a body whose record is lost or was compacted away.
func (v *Salvage) Loose(body Body) {
	if body.Address >= v.from || v.held != nil {
		v.strays = append(v.strays, stray{body: body})
	}
}

var errUndecodable = errors.New("this build cannot decode an intact record")

// Batch is given each batch in order, below the checkpoint too.
func (v *Salvage) Batch(address uint64, data []byte) error {
	s := v.state
	s.end = address + uint64(len(data))
	decoded := eachRecord(data, v.records, func(r Record, publishes []*Publish) {
		for _, p := range publishes {
			if p.Message.Spooled != 0 && CheckBody(data[p.body(s).Address-address:][:p.bodyBytes]) == nil {
				v.sawTime(p.Message.Spooled)
			}
		}
		switch {
		case address < v.from && v.held != nil:
			v.relist(publishes)
		case address >= v.from && v.certain != nil:
			v.applyInDoubt(r, publishes)
		}
	})
	if !decoded {
		return errUndecodable
	} else if address >= v.from && v.certain == nil {
		return s.Apply(address, data, &Effects{})
	}
	return nil
}

func (v *Salvage) sawTime(at core.Millis) {
	if n := len(v.found.Gaps); n > 0 && v.found.Gaps[n-1].Before == 0 {
		v.found.Gaps[n-1].Before = at
	}
	v.latest = at
}

// relist gives back to the checkpoint's short endpoints what they may have held.
func (v *Salvage) relist(publishes []*Publish) {
	for _, p := range publishes {
		body, placed := p.body(v.state), false
		for i, t := range p.Targets {
			ep := v.state.endpoints[t.Endpoint]
			if from, short := v.shortFrom[ep]; short && body.Address > from {
				v.add(ep, p, &p.Targets[i])
				placed = true
			}
		}
		// It may have been retained, or have moved on to a short endpoint.
		if vpn := v.state.vpns[p.VPN]; v.lacks.vpns[vpn] && !placed && !v.held[body.Address] && (len(p.Targets) > 0 || p.retains()) {
			v.strays = append(v.strays, stray{p.VPN, body})
		}
	}
}

func (v *Salvage) add(ep *Endpoint, p *Publish, t *Target) {
	m := &p.Message
	v.state.add(ep, arrival{p.body(v.state), m.Spooled, m.Deadline, m.NotBefore, NewRank(m.EffectivePriority(), p.KeyHash), m.DMQEligible}, t)
}

func (v *Salvage) knows(id EndpointID) bool { return id != 0 && uint64(id) <= v.certainID }

func (v *Salvage) isCertain(p Position) bool { return p.Seq <= v.certain[p.Endpoint] }

// applyInDoubt leaves out the records that it does not name: those of series and
// packet ids, bounds on delivery, and the making of clients' endpoints.
func (v *Salvage) applyInDoubt(r Record, publishes []*Publish) {
	if forwarded, ok := r.(*Forwarded); ok && !forwarded.Retains {
		forwarded.Publish.Message.Retain = false
	}
	// A transaction may have been refused, so its removals do not count.
	for _, p := range publishes {
		v.publish(p)
	}
	s, applies := v.state, false
	switch r := r.(type) {
	case *Configure:
		next, refusals := s.Config.ApplyWhatFits(r.Changes)
		v.found.Configuration = append(v.found.Configuration, refusals...)
		v.configure(next)
	case *Remove: // a dead message dies again, when it is known whether it can move
		applies = v.isCertain(r.Position) && r.Reason != core.Expired && r.Reason != core.RedeliveryLimit && r.Reason != core.RejectedByConsumer
	case *Fail:
		applies = v.isCertain(r.Position)
	case *Release:
		applies = v.isCertain(r.Position)
	case *Move:
		applies = v.isCertain(r.Position) && v.knows(r.To.Endpoint)
	case *Redrive:
		applies = v.isCertain(r.Position) && v.knows(r.To)
	case *Export:
		applies = v.isCertain(r.Position) && v.knows(r.To)
	case *Trim:
		applies = v.isCertain(r.Position)
	case *Connect:
		if applies = v.knows(r.Session); r.Session == 0 {
			v.beginSession(r)
		}
	case *Disconnect:
		applies = v.knows(r.Session)
	case *Subscribe:
		applies = v.knows(r.Session)
	case *Unsubscribe:
		applies = v.knows(r.Session)
	case *DeleteEndpoint:
		applies = v.knows(r.Endpoint)
	case *SetTopic:
		applies = v.knows(r.Endpoint)
	case *ExpireRetained: // which names its body
		applies = true
	}
	if applies {
		r.apply(s)
	}
}

func (v *Salvage) configure(next *config.Object) {
	config.Diff(v.state.Config, next, config.VPN, v.state.configureVPN)
	v.state.Config = next
}

// vpn returns nil for one that is gone, or whose id is in doubt.
func (v *Salvage) vpn(id VPNID) *VPN {
	if uint64(id) > v.certainID {
		return nil
	}
	return v.state.vpns[id]
}

// beginSession makes none, as its id would be in doubt. Its client is told so
// when it connects, and subscribes again.
func (v *Salvage) beginSession(r *Connect) {
	holder := Holder{Kind: SessionQueue, Name: r.ClientID}
	if vpn := v.vpn(r.VPN); vpn != nil {
		holder.VPN = vpn.Name
	}
	if v.found.Sessions == nil {
		v.found.Sessions = map[Holder]bool{}
	}
	v.found.Sessions[holder] = true
}

func (v *Salvage) publish(p *Publish) {
	s, m, vpn := v.state, &p.Message, v.vpn(p.VPN)
	if session := s.session(p.Session); p.Will && v.knows(p.Session) && session != nil {
		session.Will = nil
	}
	astray := vpn == nil && p.retains()
	for i, t := range p.Targets {
		ep := s.endpoints[t.Endpoint]
		if !v.knows(t.Endpoint) {
			if ep = nil; vpn != nil && m.Destination.Kind == core.ToQueue {
				ep = vpn.Configured(Queue, m.Destination.Name)
			}
			astray = astray || ep == nil
		}
		if ep != nil && t.Epoch == ep.Topic.Epoch {
			v.add(ep, p, &p.Targets[i])
		} else if ep != nil && t.Epoch > ep.Topic.Epoch {
			astray = true
		}
	}
	if astray {
		v.strays = append(v.strays, stray{p.VPN, p.body(s)})
	}
	if vpn != nil && m.Retain {
		if vpn.clearRetained(m.Destination.Name); p.retains() {
			vpn.retain(&Retained{m.Destination.Name, p.body(s), m.QoS(), m.Deadline, p.Publisher})
		}
	}
}
