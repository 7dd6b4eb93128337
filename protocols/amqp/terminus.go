package amqp

import (
	"sluice/protocols/amqp/frame"
	"sluice/translate"
)

// nodeKind returns what a terminus's capabilities say its address names, and
// the capability that says so, as the only one to echo.
func nodeKind(t *frame.Terminus) (translate.NodeKind, []string) {
	for _, capability := range t.Capabilities {
		if kind := translate.CapabilityKind(capability); kind != translate.UnspecifiedNode {
			return kind, []string{capability}
		}
	}
	return translate.UnspecifiedNode, nil
}

// openTarget sets the link up for the client to send, and returns its target.
func (l *link) openTarget(theirs *frame.Attach) (*frame.Target, error) {
	asked := theirs.Target
	switch {
	case asked == nil:
		asked = &frame.Target{}
	case asked.Coordinator:
		return l.openCoordinator(theirs), nil
	}
	kind, capabilities := nodeKind(&asked.Terminus)
	ours := &frame.Target{Terminus: frame.Terminus{Address: asked.Address, Capabilities: capabilities}}
	if asked.Dynamic {
		if err := l.createNode(kind, &ours.Terminus); err != nil {
			return nil, err
		}
	}
	in := newInbound(l, theirs)
	in.relay, in.capability = ours.Address == "", kind
	if !in.relay {
		in.to = translate.ParseAddress(ours.Address, kind, translate.UnspecifiedNode)
		// A dynamic target is often only held, for others to send to.
		if err := l.session.conn.client.PrepareToSend(in.to); err != nil && !asked.Dynamic {
			return nil, err
		}
	}
	l.in = in
	return ours, nil
}
