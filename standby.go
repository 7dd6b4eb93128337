package sluice

import (
	"context"
	"net"
	"time"

	"github.com/rs/zerolog"

	"sluice/core/config"
	"sluice/protocols"
	"sluice/protocols/amqp"
	"sluice/protocols/mqtt"
	"sluice/protocols/rest"
	"sluice/protocols/smf"
	"sluice/spool/state"
)

// standbyFollows is how often a standby looks for a change in the VPNs' ports.
const standbyFollows = 100 * time.Millisecond

// standby has open the ports that a group's node would serve as the leader, and
// sends each client to the node that is.
type standby struct {
	*Broker
	ports *protocols.Listeners
	log   zerolog.Logger
	// followed is the stored configuration that the ports are in line with.
	followed *config.Object
}

// standBy opens the ports. As for a leader, all but those of other VPNs than "default" must be free.
func (b *Broker) standBy() (*standby, error) {
	s := &standby{Broker: b, log: b.opts.Log.Level(max(b.opts.Log.GetLevel(), zerolog.WarnLevel))}
	servers := map[*config.Service]protocols.Serve{}
	for _, service := range config.Services {
		to := func(vpn string) *protocols.NotLeader { return s.notLeader(s.leaderPort(vpn, service)) }
		serve := b.vpnServers(&mqtt.Server{Standby: to, Log: s.log}, &amqp.Server{Standby: to, Log: s.log}, &rest.Server{Standby: to, Log: s.log}, noCertificates)[service]
		if serve != nil {
			servers[service] = func(ctx context.Context, ln net.Listener, vpn string) {
				s.detached(ctx, ln, func() { serve(ctx, ln, vpn) })
			}
		}
	}
	s.ports = b.listen(servers, s.log)
	for _, each := range smfServers {
		server := &smf.Server{Log: s.log, Standby: func(string) *protocols.NotLeader { return s.notLeader(b.Address(each.service).Port()) }}
		serve := func(ctx context.Context, ln net.Listener) {
			s.detached(ctx, ln, func() { each.serve(server, ctx, ln) })
		}
		if err := b.serveShared(each.service, serve, noCertificates, s.log); err != nil {
			return nil, err
		}
	}
	return s, s.follow(s.ports.Reserve)
}

// detached serves until ctx ends, and then returns with the port free. The last
// connections end behind it, so that none can hold up a node that is to lead.
func (s *standby) detached(ctx context.Context, ln net.Listener, serve func()) {
	s.refusing.Go(serve)
	<-ctx.Done()
	_ = ln.Close()
}

func (s *standby) stored() (root *config.Object, blank bool) {
	s.node.Spool().View(func(now *state.State) { root, blank = now.Config, now.Blank() })
	return root, blank
}

// follow opens the ports that the stored configuration has, as this node's options would change it.
func (s *standby) follow(reserve reserver) error {
	root, blank := s.stored()
	if root == s.followed {
		return nil
	}
	s.followed = root
	edit := config.NewEdit(root)
	if blank {
		if err := createDefaultVPN(edit); err != nil {
			return err
		}
	}
	if err := s.setDefaultPorts(edit, blank, reserve); err != nil {
		return err
	}
	s.ports.Follow(edit.Root())
	return nil
}

// keepUp is follow for a running node, which a taken port does not stop.
func (s *standby) keepUp() {
	err := s.follow(func(service *config.Service, port uint16) (uint16, error) {
		if open, isOpen := s.ports.Address(config.DefaultName, service); isOpen && port == 0 {
			return open.Port(), nil
		} else if port == 0 {
			return s.ports.Reserve(service, port)
		}
		return port, nil
	})
	if err != nil {
		s.log.Warn().Err(err).Msg("this standby cannot follow a change of ports")
	}
}

// leaderPort returns 0 if the leader has none for that.
func (s *standby) leaderPort(vpn string, service *config.Service) uint16 {
	root, _ := s.stored()
	if stored := root.Child(config.VPN, vpn); stored != nil && service.Enabled.Of(stored) {
		return uint16(service.Port.Of(stored))
	}
	return 0
}

func (s *standby) notLeader(port uint16) *protocols.NotLeader {
	status := s.node.Status()
	if leader, found := status.LeaderStatus(); found && leader.Address != status.Address && port != 0 {
		return &protocols.NotLeader{Host: leader.Host(), Port: port}
	}
	return &protocols.NotLeader{}
}
