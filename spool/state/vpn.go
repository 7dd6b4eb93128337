package state

import (
	"cmp"

	"sluice/core"
	"sluice/core/config"
)

// VPNID identifies a message VPN. One that is deleted and created again has a new id.
type VPNID uint64

// VPN is what a message VPN has in the spool.
type VPN struct {
	ID   VPNID
	Name string
	// Bytes and Messages count each body once, however many endpoints hold it.
	Bytes, Messages int64
	// Discards sums those of its endpoints, past and present, and its own.
	Discards Discards

	recent     *recent
	quotaBytes int64
	// reservedBytes is as Endpoint.reserved.
	reservedBytes int64
	// onlyEligible overrules the endpoints' RespectEligible.
	onlyEligible bool
	configured   map[endpointName]*Endpoint
	sessions     map[string]*Endpoint // by client id
	series       map[string]*Series
	retained     core.TopicTree[*Retained]
	// retainMillis, unless zero, limits the lifetime of retained messages.
	retainMillis uint64
	// retainedCount and mortalRetained count all of them, and those with a deadline.
	retainedCount, mortalRetained int
	// stamps has, in a cluster, the latest write to each retained topic, even if that cleared it.
	stamps map[string]stamp
	// extraHolders counts, by address, the references to a body beyond the first.
	extraHolders map[uint64]uint32
}

type endpointName struct {
	kind EndpointKind
	name string
}

// Configured returns the Queue or TopicEndpoint of that name, or nil.
func (v *VPN) Configured(kind EndpointKind, name string) *Endpoint {
	return v.configured[endpointName{kind, name}]
}

// KindOf returns the kind of endpoint that a kind of configuration object makes.
func KindOf(k *config.Kind) EndpointKind {
	if k == config.TopicEndpoint {
		return TopicEndpoint
	}
	return Queue
}

// store accounts for a new body, with one reference.
func (v *VPN) store(body Body) {
	v.Bytes += int64(body.Size)
	v.Messages++
}

func (v *VPN) share(body Body) { v.extraHolders[body.Address]++ }

func (v *VPN) release(body Body) {
	switch n := v.extraHolders[body.Address]; n {
	case 0:
		v.Bytes -= int64(body.Size)
		v.Messages--
	case 1:
		delete(v.extraHolders, body.Address)
	default:
		v.extraHolders[body.Address] = n - 1
	}
}

func (s *State) addVPN(id VPNID, name string) *VPN {
	v := &VPN{ID: id, Name: name, configured: map[endpointName]*Endpoint{}, series: map[string]*Series{}, extraHolders: map[uint64]uint32{}}
	v.sessions = map[string]*Endpoint{}
	s.vpns[id], s.vpnsByName[name] = v, v
	return v
}

// Configure changes the configuration, and with it the set of VPNs and queues.
type Configure struct {
	// Changes come from config.Edit.
	Changes []byte
}

func (r *Configure) code(c *coder) { c.bytes(&r.Changes) }

func (r *Configure) apply(s *State) Outcome {
	next, err := s.Config.Apply(r.Changes)
	if err != nil {
		s.in.err = err
		return Outcome{}
	}
	config.Diff(s.Config, next, config.VPN, s.configureVPN)
	s.Config = next
	return Outcome{}
}

func (s *State) configureVPN(before, after *config.Object) {
	if after == nil {
		v := s.vpnsByName[before.Name]
		for _, ep := range s.endpoints { // in any order: nothing of v remains
			if ep.VPN == v {
				s.deleteEndpoint(ep)
			}
		}
		for _, series := range v.series {
			delete(s.series, series.ID)
		}
		delete(s.vpns, v.ID)
		delete(s.vpnsByName, v.Name)
		return
	}
	v := s.vpnsByName[after.Name]
	if v == nil {
		s.lastID++
		v = s.addVPN(VPNID(s.lastID), after.Name)
	}
	v.quotaBytes, v.onlyEligible = config.VPNSpoolMB.Of(after)*config.MB, !config.VPNEligibleOverride.Of(after)
	v.retainMillis = 1000 * uint64(config.RetainSeconds(after))
	config.Diff(before, after, config.MQTTSession, func(before, after *config.Object) {
		if ep := v.sessions[cmp.Or(before, after).Name]; ep != nil {
			ep.Settings = sessionSettings(after)
		}
	})
	for _, k := range []*config.Kind{config.Queue, config.TopicEndpoint} {
		config.Diff(before, after, k, func(before, after *config.Object) {
			name := endpointName{KindOf(k), cmp.Or(before, after).Name}
			if after == nil {
				s.deleteEndpoint(v.configured[name])
				delete(v.configured, name)
				return
			}
			if v.configured[name] == nil {
				v.configured[name] = s.createEndpoint(v, name.kind, name.name)
			}
			v.configured[name].Settings = configuredSettings(after)
		})
	}
}
