// Package state is the spool's state machine: the records of the log, and what
// applying them builds.
//
// Applying reads no clock, randomness, file or map order, so the same log gives
// the same state on every replica and after every restart. The package does no
// locking. Outside it, exported fields are for reading only, and change through
// records alone.
package state

import (
	"fmt"
	"maps"
	"slices"

	"sluice/core/config"
)

// State is all that the broker keeps, except the bodies of messages, which stay
// in the log.
type State struct {
	Config *config.Object

	lastID     uint64 // of VPNs, endpoints and series alike
	vpns       map[VPNID]*VPN
	vpnsByName map[string]*VPN
	endpoints  map[EndpointID]*Endpoint
	series     map[SeriesID]*Series
	entryCount int
	cluster    membership

	end uint64 // the address after the latest batch

	// While a batch is applied:
	in      coder
	records []Record
	touched []*Endpoint
}

// New returns the state of an empty log.
func New() *State {
	return &State{
		Config: config.Empty(), records: newRecords(),
		vpns: map[VPNID]*VPN{}, vpnsByName: map[string]*VPN{}, endpoints: map[EndpointID]*Endpoint{},
		series: map[SeriesID]*Series{},
	}
}

// Blank reports that there has never been a VPN.
func (s *State) Blank() bool { return s.lastID == 0 }

// VPN returns the VPN with that id, or nil.
func (s *State) VPN(id VPNID) *VPN { return s.vpns[id] }

// VPNNamed returns the VPN with that name, or nil.
func (s *State) VPNNamed(name string) *VPN { return s.vpnsByName[name] }

// Applied returns an address above that of every body so far, and below every later one.
func (s *State) Applied() uint64 { return s.end }

// Endpoint returns the endpoint with that id, or nil.
func (s *State) Endpoint(id EndpointID) *Endpoint { return s.endpoints[id] }

// Endpoints returns all endpoints, oldest first.
func (s *State) Endpoints() []*Endpoint { return inKeyOrder(s.endpoints) }

func inKeyOrder[K ~uint64, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// Usage returns the size of all live bodies, and an estimate of a checkpoint's.
func (s *State) Usage() (bodyBytes, checkpointBytes int64) {
	items := s.entryCount + 8*len(s.endpoints) + 3*len(s.series) + 3*len(s.cluster.notes)
	for _, v := range s.vpns {
		bodyBytes += v.Bytes
		items += 3*v.retainedCount + 2*len(v.stamps)
	}
	return bodyBytes, 24 * int64(items)
}

// Effects are what applying a batch has to tell. Apply appends to them.
type Effects struct {
	// Outcomes has one per record.
	Outcomes []Outcome
	// Touched lists the endpoints whose messages or reach changed.
	Touched []EndpointID
}

// Apply applies a Batch whose first byte has that log address. It keeps nothing
// of data. An error means that the log is not one that this build wrote, and
// leaves the state unusable.
func (s *State) Apply(address uint64, data []byte, effects *Effects) error {
	s.in, s.end = coder{buf: data, reading: true}, address+uint64(len(data))
	for len(s.in.buf) > 0 {
		at, tag := s.address(), s.in.buf[0]
		if tag == 0 || int(tag) >= len(s.records) {
			return fmt.Errorf("record at log address %016x has unknown type %d", at, tag)
		}
		s.in.buf = s.in.buf[1:]
		r := s.records[tag]
		if r.code(&s.in); s.in.err == nil {
			effects.Outcomes = append(effects.Outcomes, r.apply(s))
		}
		if s.in.err != nil {
			return fmt.Errorf("record at log address %016x: %w", at, s.in.err)
		}
		forgetInput(r)
	}
	for _, ep := range s.touched {
		ep.touched = false
		effects.Touched = append(effects.Touched, ep.ID)
	}
	clear(s.touched)
	s.touched, s.in = s.touched[:0], coder{}
	return nil
}

// forgetInput keeps a reused record from pinning the buffer it was read from.
func forgetInput(r Record) {
	switch r := r.(type) {
	case *Publish:
		r.Message.Header, r.Message.Payload = nil, nil
	case *Transaction:
		*r = Transaction{}
	case *SeriesPublish:
		forgetInput(&r.Publish)
	case *SeriesTransaction:
		forgetInput(&r.Transaction)
	case *Forwarded:
		forgetInput(&r.Publish)
	case *Configure:
		r.Changes = nil
	}
}

// address is that of the next byte to be read.
func (s *State) address() uint64 { return s.end - uint64(len(s.in.buf)) }

func (s *State) touch(ep *Endpoint) {
	if !ep.touched {
		ep.touched = true
		s.touched = append(s.touched, ep)
	}
}
