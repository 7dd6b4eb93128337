package state

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"sluice/core/config"
)

// Snapshot is the state at one moment, which may be written out while the state
// moves on. It refers to bodies and holds none. Equal states give equal bytes.
//
// It is stored as a first section with everything small, then each VPN's
// retained messages and each endpoint's entries, in sections of bounded size.
type Snapshot struct {
	head     []byte
	retained [][]*Retained // by VPN
	entries  []index       // by endpoint
	notes    []notes       // likewise
}

// Snapshot captures the state. Unlike reading, it must not run beside Apply.
func (s *State) Snapshot() *Snapshot {
	snap := &Snapshot{}
	c := &coder{}
	vpns, endpoints, _ := s.codeHead(c)
	snap.head = c.buf
	for _, v := range vpns {
		snap.retained = append(snap.retained, slices.Collect(v.retained.All()))
	}
	for _, ep := range endpoints {
		snap.entries = append(snap.entries, ep.entries.snapshot())
		snap.notes = append(snap.notes, ep.notes.clone())
	}
	return snap
}

// codeHead codes all but the lists of retained messages and of entries. It
// returns their owners in order, and the length of each list.
func (s *State) codeHead(c *coder) (vpns []*VPN, endpoints []*Endpoint, lengths []int) {
	number(c, &s.lastID)
	configuration := s.Config.Encode()
	if c.bytes(&configuration); c.reading && c.err == nil {
		s.Config, c.err = config.Empty().Apply(configuration)
	}
	length := func(n int) {
		number(c, &n)
		lengths = append(lengths, n)
	}

	vpns = inKeyOrder(s.vpns)
	list(c, &vpns, func(at **VPN, c *coder) {
		if c.reading {
			*at = &VPN{}
		}
		number(c, &(*at).ID)
		if c.text(&(*at).Name); c.reading {
			*at = s.addVPN((*at).ID, (*at).Name)
		}
		(*at).Discards.code(c)
		length((*at).retainedCount)
	})

	endpoints = s.Endpoints()
	list(c, &endpoints, func(at **Endpoint, c *coder) {
		if c.reading {
			*at = &Endpoint{}
		}
		s.codeEndpoint(*at, c)
		length((*at).Len())
	})

	// The head ends after the last of these two parts that it has.
	if series := s.AllSeries(); len(series) > 0 || s.cluster.present() || c.reading && len(c.buf) > 0 {
		list(c, &series, func(at **Series, c *coder) {
			if c.reading {
				*at = &Series{}
			}
			s.codeSeries(*at, c)
		})
	}
	if s.cluster.present() || c.reading && len(c.buf) > 0 {
		s.cluster.code(c, vpns)
	}
	return vpns, endpoints, lengths
}

// codeVPNOf codes a reference to a VPN that has been coded before.
func (s *State) codeVPNOf(v **VPN, c *coder) {
	var id VPNID
	if !c.reading {
		id = (*v).ID
	}
	if number(c, &id); c.reading {
		if *v = s.vpns[id]; *v == nil && c.err == nil {
			c.err, c.buf = errors.New("an object belongs to no VPN"), nil
		}
	}
}

func (s *State) codeEndpoint(ep *Endpoint, c *coder) {
	number(c, &ep.ID)
	s.codeVPNOf(&ep.VPN, c)
	number(c, &ep.Kind)
	c.text(&ep.Name)
	optional(c, &ep.Session, (*Session).code)
	number(c, &ep.Last)
	number(c, &ep.Reach)
	number(c, &ep.PeakBytes)
	number(c, &ep.SpooledBytes)
	ep.Discards.code(c)
	ep.Topic.code(c)
	if !c.reading || c.err != nil {
		return
	}
	ep.Settings, s.endpoints[ep.ID] = clientSettings(ep.Kind), ep
	if ep.Kind.Configured() {
		ep.VPN.configured[endpointName{ep.Kind, ep.Name}] = ep
	} else if ep.Session != nil {
		ep.VPN.sessions[ep.Name] = ep
	}
}

const sectionBytes = 1 << 20

// Head returns the first section. The caller must not change it.
func (snap *Snapshot) Head() []byte { return snap.head }

// Encode passes the snapshot's sections to write, which must not keep them.
func (snap *Snapshot) Encode(write func(section []byte)) {
	write(snap.head)
	c := &coder{}
	flush := func(from int) {
		if len(c.buf) >= from {
			write(c.buf)
			c.buf = c.buf[:0]
		}
	}
	for _, all := range snap.retained {
		for _, r := range sortRetained(all) {
			r.code(c)
			flush(sectionBytes)
		}
	}
	for i := range snap.entries {
		for e := range snap.entries[i].from(0) {
			e.code(c)
			snap.notes[i].code(e.Seq, c)
			flush(sectionBytes)
		}
	}
	flush(1)
}

// References yields the body of each retained message and each entry.
func (snap *Snapshot) References() iter.Seq[Body] {
	return func(yield func(Body) bool) {
		for _, all := range snap.retained {
			for _, r := range all {
				if !yield(r.Body) {
					return
				}
			}
		}
		for i := range snap.entries {
			for e := range snap.entries[i].from(0) {
				if !yield(e.Body()) {
					return
				}
			}
		}
	}
}

// Bodies returns those, each once, in order.
func (snap *Snapshot) Bodies() []Body {
	count := 0
	for _, all := range snap.retained {
		count += len(all)
	}
	for i := range snap.entries {
		count += snap.entries[i].count
	}
	return slices.Compact(sortBodies(slices.AppendSeq(make([]Body, 0, count), snap.References())))
}

func sortBodies(bodies []Body) []Body {
	slices.SortFunc(bodies, func(a, b Body) int { return cmp.Compare(a.Address, b.Address) })
	return bodies
}

// Restore builds the state whose Snapshot gave the sections that read returns.
func Restore(read func() ([]byte, error)) (*State, error) {
	s, _, err := restorePart(read)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// lacks counts what a snapshot's first section promises, and its others did not give.
type lacks struct {
	entries  map[*Endpoint]int
	retained map[*VPN]int
	// vpns are those that lack either.
	vpns map[*VPN]bool
}

// restorePart returns a state in spite of an error if it could read the first section.
func restorePart(read func() ([]byte, error)) (*State, lacks, error) {
	s, c := New(), &coder{reading: true}
	lacking := lacks{map[*Endpoint]int{}, map[*VPN]int{}, map[*VPN]bool{}}
	more := func() bool {
		if c.err == nil && len(c.buf) == 0 {
			c.buf, c.err = read()
		}
		return c.err == nil
	}
	if !more() {
		return nil, lacking, c.err
	}
	vpns, endpoints, lengths := s.codeHead(c)
	if c.err != nil {
		return nil, lacking, c.err
	}

	held := map[*VPN][]Body{}
	for i, v := range vpns {
		for n := lengths[i]; n > 0 && more(); n-- {
			r := &Retained{}
			r.code(c)
			v.retain(r)
			held[v] = append(held[v], r.Body)
		}
		if n := lengths[i] - v.retainedCount; n > 0 {
			lacking.retained[v], lacking.vpns[v] = n, true
		}
	}
	for i, ep := range endpoints {
		for n := lengths[len(vpns)+i]; n > 0 && more(); n-- {
			var e Entry
			e.code(c)
			ep.notes.code(e.Seq, c)
			ep.entries.push(e)
			ep.Bytes += int64(e.size)
		}
		bodies := slices.Grow(held[ep.VPN], ep.Len())
		for e := range ep.From(0) {
			bodies = append(bodies, e.Body())
		}
		held[ep.VPN] = bodies
		s.entryCount += ep.Len()
		if n := lengths[len(vpns)+i] - ep.Len(); n > 0 {
			lacking.entries[ep], lacking.vpns[ep.VPN] = n, true
		}
	}

	// Usage, reference counts and settings follow from the rest.
	for v, bodies := range held {
		for i, body := range sortBodies(bodies) {
			if i > 0 && body == bodies[i-1] {
				v.share(body)
			} else {
				v.store(body)
			}
		}
	}
	config.Diff(nil, s.Config, config.VPN, s.configureVPN)
	return s, lacking, c.err
}
