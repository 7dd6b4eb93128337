package sluice

import (
	"errors"
	"slices"

	"sluice/core/config"
	"sluice/core/declare"
	"sluice/protocols/admin/configfile"
	"sluice/router"
)

// readConfigFile returns an empty file if the options name none.
func (o *Options) readConfigFile() (*configfile.File, error) {
	if o.ConfigFile == "" {
		return &configfile.File{}, nil
	}
	return configfile.Load(o.ConfigFile)
}

// configureAtStart stores, as one change, what the first boot, the file and the options' ports call for.
func (b *Broker) configureAtStart(r *router.Router, firstBoot bool) error {
	before := r.Config()
	if (b.node != nil && !firstBoot || r.Joined()) && len(b.declared.Objects) > 0 { // or a restart would undo later changes
		b.opts.Log.Info().Str("file", b.opts.ConfigFile).Msg("an HA group or a cluster takes its configuration file only at first boot; use sluice apply")
		b.declared = &configfile.File{}
	}
	if r.Joined() { // the VPNs' ports are then the cluster's
		return nil
	}
	err := r.Configure(func(edit *config.Edit) error {
		if firstBoot {
			if err := createDefaultVPN(edit); err != nil {
				return err
			}
		}
		if err := b.declared.Apply(edit); err != nil {
			return err
		}
		return b.setDefaultPorts(edit, firstBoot, b.listeners.Reserve)
	})
	if refused, ok := errors.AsType[*declare.Error](err); ok {
		return b.declared.Refusal(refused.Index, err)
	} else if err == nil && len(b.declared.Objects) > 0 {
		b.opts.Log.Info().Str("file", b.opts.ConfigFile).Int("changed", len(declare.Diff(before, r.Config()))).Msg("applied the configuration file")
	}
	return err
}

// declaresPort reports whether the file settles one of the default VPN's ports.
func (b *Broker) declaresPort(service *config.Service) bool {
	return slices.ContainsFunc(b.declared.Objects, func(o declare.Object) bool {
		return slices.Equal(config.Path(o.Path), defaultVPN) && (o.Attributes[service.Port.Name] != nil || o.Attributes[service.Enabled.Name] != nil)
	})
}

// assigned reports whether any VPN has the port.
func assigned(root *config.Object, port Port) bool {
	return slices.ContainsFunc(root.Children(config.VPN), func(vpn *config.Object) bool {
		return slices.ContainsFunc(config.Services, func(service *config.Service) bool { return Port(service.Port.Of(vpn)) == port })
	})
}
