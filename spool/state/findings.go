package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// Findings are what a Salvage has lost, changed and kept.
type Findings struct {
	// Lost and LostRetained are the messages whose bodies are damaged or missing.
	Lost         []Loss
	LostRetained []Holder
	// Gaps are where records of unknown content are lost.
	Gaps []Gap
	// Unlisted counts the messages that a damaged checkpoint no longer lists.
	Unlisted []Count
	// Configuration has why each later change could not be made without a lost one.
	Configuration []error
	// Sessions are those that began after a gap, and are left out.
	Sessions map[Holder]bool
	// Strays counts the messages in each queue that was made for those without a place.
	Strays []Count
	// InDoubt says that consumed and refused messages may be back.
	InDoubt bool

	VPNs, Endpoints, Messages, Retained int
}

// Holder is an endpoint or, for retained messages, a topic or with no name all of a VPN's.
type Holder struct {
	VPN  string
	Kind EndpointKind
	Name string
}

func holderOf(ep *Endpoint) Holder { return Holder{ep.VPN.Name, ep.Kind, ep.Name} }

// Count is a number of messages.
type Count struct {
	Holder
	Messages int
}

// Loss has an endpoint's lost messages, in order.
type Loss struct {
	Holder
	Positions []Seq
}

// Gap lies between the publishes at two times, of which each is zero if there is none.
type Gap struct{ After, Before core.Millis }

// strayName is that of the queues for strays, and of their VPN if they need one.
const strayName = "salvaged"

// Finish gives the strays their queues, and drops each message whose body is not
// intact, for which it asks in order. The Salvage is then used up.
func (v *Salvage) Finish(intact func(Body) (bool, error)) (*Snapshot, Findings, error) {
	s := v.state
	if err := v.houseStrays(); err != nil {
		return nil, v.found, err
	}
	lost := map[Body]bool{}
	for _, body := range v.Bodies() {
		if ok, err := intact(body); err != nil {
			return nil, v.found, err
		} else if !ok {
			lost[body] = true
		}
	}
	v.found.InDoubt = v.certain != nil
	for _, ep := range s.Endpoints() {
		if ep.Session != nil && v.found.Sessions[holderOf(ep)] { // a clean start had replaced it
			s.deleteEndpoint(ep)
			continue
		}
		v.dropLost(ep, lost)
		if v.found.InDoubt {
			ep.Reach = ep.Last
		}
		v.found.Endpoints++
		v.found.Messages += ep.Len()
	}
	for _, vpn := range inKeyOrder(s.vpns) {
		for _, r := range sortRetained(slices.Collect(vpn.retained.All())) {
			if lost[r.Body] {
				vpn.clearRetained(r.Topic)
				v.found.LostRetained = append(v.found.LostRetained, Holder{VPN: vpn.Name, Name: r.Topic})
			}
		}
		v.found.VPNs++
		v.found.Retained += vpn.retainedCount
	}
	return s.Snapshot(), v.found, nil
}

func (v *Salvage) dropLost(ep *Endpoint, lost map[Body]bool) {
	loss := Loss{Holder: holderOf(ep)}
	for e := range ep.From(0) {
		if lost[e.Body()] {
			loss.Positions = append(loss.Positions, e.Seq)
		}
	}
	for _, seq := range loss.Positions {
		v.state.drop(ep, seq, core.Deleted)
	}
	if len(loss.Positions) > 0 {
		v.found.Lost = append(v.found.Lost, loss)
	}
}

// houseStrays makes queues that are closed to every client, so that no tenant
// sees a message before an operator has. Those of an unknown VPN go to a new
// one that is disabled, unless the broker has only the VPN that it was born with.
func (v *Salvage) houseStrays() error {
	s, byVPN := v.state, map[string][]Body{}
	for _, stray := range v.strays {
		name := ""
		if vpn := v.vpn(stray.vpn); vpn != nil {
			name = vpn.Name
		} else if stray.vpn == 0 && len(s.vpns) == 1 && s.vpnsByName[config.DefaultName] != nil {
			name = config.DefaultName
		}
		byVPN[name] = append(byVPN[name], stray.body)
	}
	for _, name := range slices.Sorted(maps.Keys(byVPN)) {
		ep, err := v.strayQueue(name)
		if err != nil { // the VPN has all the endpoints that it may
			if ep, err = v.strayQueue(""); err != nil {
				return err
			}
		}
		for _, body := range byVPN[name] {
			s.add(ep, arrival{body: body, rank: NewRank(core.DefaultPriority, 0)}, &Target{QoS: core.AtLeastOnce})
		}
		v.found.Strays = append(v.found.Strays, Count{holderOf(ep), ep.Len()})
	}
	return nil
}

func (v *Salvage) strayQueue(vpn string) (*Endpoint, error) {
	var (
		edit = config.NewEdit(v.state.Config)
		err  error
	)
	if vpn == "" {
		vpn = unusedName(edit.Root(), config.VPN)
		err = edit.Create(config.At(config.VPN, vpn), nil)
	}
	queue := unusedName(edit.Root().Child(config.VPN, vpn), config.Queue)
	if err = cmp.Or(err, edit.Create(config.At(config.Queue, vpn, queue), nil)); err != nil {
		return nil, err
	}
	v.configure(edit.Root())
	return v.state.vpnsByName[vpn].Configured(Queue, queue), nil
}

func unusedName(parent *config.Object, kind *config.Kind) string {
	name := strayName
	for n := 2; parent.Child(kind, name) != nil; n++ {
		name = fmt.Sprint(strayName, "-", n)
	}
	return name
}
