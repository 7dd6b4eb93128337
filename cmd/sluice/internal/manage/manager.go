package manage

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/core/config"
	"sluice/core/declare"
)

var globalLevel, vpnLevel = config.ManagementUser.Attribute("globalAccessLevel"), config.VPNAccess.Attribute("accessLevel")

var managers = &resource{
	kind: config.ManagementUser,
	columns: []column{
		textColumn("Name", config.ManagementUser.NameAttribute), textColumn("Level", globalLevel.Name),
		{"In VPNs", func(r record) string {
			var levels []string
			for _, each := range r.parts(config.VPNAccess.Collection) {
				levels = append(levels, each.text(config.VPNAccess.NameAttribute)+"="+each.text(vpnLevel.Name))
			}
			return strings.Join(levels, ", ")
		}, false},
	},
	expandsList: true,
	expand:      func(s *session, at declare.Path, r record) error { return s.attach(r, at, config.VPNAccess.Collection) },
}

func (p Program) managerCommand() *cobra.Command {
	create := &cobra.Command{
		Use: "create NAME", Short: "Make a management user",
		Example: "  sluice manager create grafana --level read-only\n  sluice manager create shop-team --grant shop=admin",
	}
	update := &cobra.Command{Use: "update NAME", Short: "Change a management user's levels"}
	created, grantsAtFirst := levelFlags(create)
	updated, grants := levelFlags(update)
	password, declared := newPasswordFlags(create), created.creation()
	errNoLevel := driver.Usage.Errorf("say what it may do, with --level or --grant")

	return Group("manager", "Manage the users who manage the broker", []string{"managers"},
		p.listCommand(managers), p.showCommand(managers), p.passwordCommand(managers), p.deleteCommand(managers, nil),
		p.about(managers, create, func(s *session, at declare.Path, _ []string) error {
			if len(created.values())+len(grantsAtFirst(at)) == 0 {
				return errNoLevel
			} else if ended, err := s.refuseOrLeave(declared(at)); ended {
				return err
			}
			return password.change(s, declared(at), grantsAtFirst(at)...)
		}),
		p.about(managers, update, func(s *session, at declare.Path, _ []string) error {
			if len(updated.values())+len(grants(at)) == 0 {
				return errNoLevel
			}
			return s.change(append(grants(at), updated.update(at))...)
		}))
}

func levelFlags(cmd *cobra.Command) (given *settings, grants func(manager declare.Path) []declare.Object) {
	given, levels := newSettings(cmd, managers.kind), map[string]string{}
	given.flag("level", globalLevel, "its `level` for the whole broker: none, read-only, read-write or admin", nil)
	cmd.Flags().Func("grant", "its level in one message VPN, as `vpn=level`; may be repeated", func(pair string) error {
		at := strings.LastIndex(pair, "=")
		if at < 0 {
			return errors.New("want vpn=level")
		}
		levels[pair[:at]] = pair[at+1:]
		return vpnLevel.Check(pair[at+1:])
	})
	return given, func(manager declare.Path) (all []declare.Object) {
		for vpn, level := range levels {
			all = append(all, declare.Object{Path: manager.Child(config.VPNAccess, vpn), Attributes: config.Values{vpnLevel.Name: level}})
		}
		return all
	}
}
