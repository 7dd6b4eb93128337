package manage

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice"
	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin"
	"sluice/protocols/admin/configfile"
)

var vpns = &resource{
	kind: config.VPN,
	columns: []column{
		textColumn("Name", config.VPN.NameAttribute), textColumn("State", "state"), numberColumn("Clients", "clientCount"), numberColumn("Queues", "queueCount"),
		numberColumn("Messages", "msgSpoolMsgCount"), bytesColumn("Size", "msgSpoolUsage"), numberColumn("In/s", "rxMsgRate"), numberColumn("Out/s", "txMsgRate"),
		{"Discarded", discardedTotal, true}, {"Ports", openPorts, false},
	},
	more: []column{
		countsColumn("Clients by protocol", "clientCountByProtocol"),
		countsColumn("Discarded for", "discardedMsgCountByReason"), countsColumn("Dead for", "toDmqMsgCountByReason"),
	},
}

func isUp(vpn record, service *config.Service) bool { return vpn.flag("service" + service.ID + "Up") }

func openPorts(vpn record) string {
	var open []string
	for _, port := range configfile.Ports {
		if isUp(vpn, port.Service) {
			open = append(open, port.Name+":"+vpn.text(port.Service.Port.Name))
		}
	}
	return strings.Join(open, " ")
}

func (p Program) vpnCommand() *cobra.Command {
	return Group("vpn", "Manage message VPNs, the broker's tenants", []string{"vpns", "tenant"},
		p.listCommand(vpns), p.showCommand(vpns), p.createVPNCommand(), p.updateCommand(vpns, addVPNFlags), p.deleteVPNCommand(),
		p.switchCommand(vpns, "enable", "Let clients into a message VPN", config.VPNEnabled, true),
		p.switchCommand(vpns, "disable", "Close a message VPN's ports, and disconnect its clients", config.VPNEnabled, false))
}

func addVPNFlags(given *settings) {
	given.flag("quota", config.VPNSpoolMB.Attribute, "most that its queues hold together, as a `size` such as 20GB", parseMegabytes)
	given.flag("max-connections", config.VPNMaxConnections.Attribute, "`number` of clients at a time", nil)
	for _, port := range configfile.Ports {
		given.flag(port.Name+"-port", port.Service.Port.Attribute, "`port` for "+port.Service.Label+", or off", configfile.ParsePort)
	}
}

// usualPorts are those that a new VPN gets, some way above the default ones.
var usualPorts = map[*config.Service]sluice.Service{
	config.MQTT: sluice.MQTT, config.AMQP: sluice.AMQP, config.REST: sluice.REST,
	config.MQTTTLS: sluice.MQTTTLS, config.AMQPTLS: sluice.AMQPTLS, config.RESTTLS: sluice.RESTTLS,
}

// maxPortTries bounds the search for ports that no other program has.
const maxPortTries = 20

func (p Program) createVPNCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a message VPN that is ready to use, with ports and a username",
		Long: `Make a message VPN that is ready to use, with a username whose password is made
up and shown once, unless it is given.

Without a port flag it gets the next free ports for those of MQTT, AMQP and REST,
with TLS or without, that the VPN "default" serves. With any, it gets only those
given. SMF has one port for all VPNs.`,
		Example: "  sluice vpn create shop\n  sluice vpn create plant --mqtt-port 1900 --quota 20GB --user sensors",
	}
	given := newSettings(cmd, config.VPN)
	username := cmd.Flags().String("user", "", "`name` of its first client username (default: the VPN's)")
	password := newPasswordFlags(cmd)
	addVPNFlags(given)
	declared := given.addSetFlags().creation()
	return p.about(vpns, cmd, func(s *session, at declare.Path, _ []string) error {
		user := declare.Object{Path: at.Child(config.ClientUsername, cmp.Or(*username, at.Name())), Attributes: config.Values{}}
		if err := config.VPN.CheckName(at.Name()); err != nil {
			return driver.Usage.Errorf("the name of a message VPN %w", err)
		} else if err := config.ClientUsername.CheckName(user.Path.Name()); err != nil {
			return driver.Usage.Errorf("the username %q %w; give another with --user", user.Path.Name(), err)
		}
		vpn := declared(at)
		if ended, err := s.refuseOrLeave(vpn); ended {
			return err
		}
		existing, err := vpns.matching(s, "*", false)
		if err != nil {
			return err
		}
		madeUp, err := password.give(s, user)
		if err != nil {
			return err
		}
		vpn.IfExists = declare.Refuse // so that a race cannot replace its user's password
		chooser, own := newPortChooser(existing, vpn.Attributes), vpn.Attributes
		for try := 1; ; try++ {
			vpn.Attributes = chooser.next()
			maps.Copy(vpn.Attributes, own)
			done, err := s.submit(user, vpn)
			if err == nil {
				s.report(done.withPassword(user.Path, madeUp))
				return nil
			} else if try == maxPortTries || !chooser.caused(err) {
				return err
			}
		}
	})
}

// portChooser proposes ports that no VPN has, all at one distance above the default ones.
type portChooser struct {
	services []*config.Service
	taken    map[int64]bool
	distance int64
}

func newPortChooser(existing []record, given config.Values) *portChooser {
	c := &portChooser{taken: map[int64]bool{}}
	if slices.ContainsFunc(config.Services, func(service *config.Service) bool { return given[service.Port.Name] != nil }) {
		return c
	}
	for _, vpn := range existing {
		for _, service := range config.Services {
			c.taken[vpn.number(service.Port.Name)] = true
			if usualPorts[service] != "" && vpn.text(config.VPN.NameAttribute) == config.DefaultName && isUp(vpn, service) {
				c.services = append(c.services, service)
			}
		}
	}
	return c
}

func (c *portChooser) port(service *config.Service) int64 {
	return int64(usualPorts[service].DefaultPort()) + c.distance
}

func (c *portChooser) next() config.Values {
	for c.distance++; slices.ContainsFunc(c.services, func(service *config.Service) bool { return c.taken[c.port(service)] }); {
		c.distance++
	}
	ports := config.Values{}
	for _, service := range c.services {
		ports[service.Port.Name] = c.port(service)
	}
	return ports
}

// caused reports whether the broker refused one of the ports last proposed.
func (c *portChooser) caused(err error) bool {
	return semp.StatusOf(err) == "NOT_ALLOWED" && slices.ContainsFunc(c.services, func(service *config.Service) bool {
		return regexp.MustCompile(fmt.Sprintf(`\b%d\b`, c.port(service))).MatchString(err.Error())
	})
}

func (p Program) deleteVPNCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a message VPN, with all that is in it"}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return p.about(vpns, cmd, func(s *session, at declare.Path, _ []string) error {
		vpn, err := s.monitor(at)
		if err == nil {
			err = s.confirm(*yes, fmt.Sprintf("%s with its users, its queues and %s", at, count(vpn.number("msgSpoolMsgCount"), "message"))+
				choose(s.member != "", " on this member, and all on the others", ""))
		}
		if err != nil {
			return err
		}
		result, err := s.declare(admin.ApplyRequest{Declaration: declare.Declaration{Delete: []declare.Path{at}}, DiscardMessages: true})
		if err == nil {
			s.answer(outcome{Changes: result.Changes}, func() { s.out.line("deleted %s", nameOf(at)) })
		}
		return err
	})
}
