package sluice

import (
	"fmt"
	"maps"
	"slices"

	"sluice/core/config"
	"sluice/core/declare"
)

var defaultVPN = config.At(config.VPN, config.DefaultName)

// reserver is protocols.Listeners.Reserve.
type reserver func(*config.Service, uint16) (uint16, error)

// setDefaultPorts applies the ports in the options to the VPN, and opens its ports:
// unlike another VPN's, they must be free for the broker to start.
func (b *Broker) setDefaultPorts(edit *config.Edit, firstBoot bool, reserve reserver) error {
	vpn := edit.Root().Child(config.VPN, config.DefaultName)
	if vpn == nil { // the operator has deleted it
		return nil
	}
	changes := config.Values{}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		service := services[name].ofVPN
		port, chosen := b.opts.port(name)
		if service == nil {
			continue
		}
		switch byDefault := firstBoot && !chosen && !b.declaresPort(service); {
		case byDefault && !b.opts.canServe(name) && slices.Contains(slices.Collect(maps.Values(b.opts.Ports)), port):
			port = PortOff // a default that is not in use gives way
		case byDefault && assigned(edit.Root(), port):
			port = PortOff // and so does any, to the file
		case chosen || byDefault:
		case service.Enabled.Of(vpn):
			port = Port(service.Port.Of(vpn))
		default:
			continue
		}
		if port != PortOff && b.opts.canServe(name) && (port == AnyPort || config.VPNEnabled.Of(vpn)) {
			reserved, err := reserve(service, uint16(port))
			if err != nil {
				return &PortError{name, err}
			}
			port = Port(reserved)
		}
		changes[service.Enabled.Name], changes[service.Port.Name] = port != PortOff, max(port, 0)
	}
	if err := edit.Update(defaultVPN, changes); err != nil {
		return fmt.Errorf("setting the ports: %w", err)
	}
	return nil
}

// createDefaultVPN allows everything. Who may log in depends on the options at
// each start, not on anything stored: see admitsAnonymous.
func createDefaultVPN(edit *config.Edit) error {
	vpn := declare.Path(defaultVPN)
	first := declare.Declaration{Objects: []declare.Object{{Path: vpn}, {Path: vpn.Child(config.ClientUsername, config.DefaultName)}}}
	return first.Apply(edit)
}

func (b *Broker) admitsAnonymous() bool { return b.opts.Listen.IsLoopback() || b.opts.AllowAnonymous }

// warnIfClosed tells the operator of a broker on the network who can get in.
func (b *Broker) warnIfClosed(root *config.Object) {
	if b.opts.Listen.IsLoopback() {
		return
	}
	if b.opts.AllowAnonymous {
		b.opts.Log.Warn().Msg("anyone who can reach this address may connect without a password")
		return
	}
	canLogIn := func(user *config.Object) bool {
		return config.UsernameEnabled.Of(user) && config.UsernamePassword.Of(user) != ""
	}
	for _, vpn := range root.Children(config.VPN) {
		needsPassword := config.VPNAuthType.Of(vpn) != "none" && !config.VPNCert.Of(vpn) && !config.VPNOAuth.Of(vpn)
		if needsPassword && !slices.ContainsFunc(vpn.Children(config.ClientUsername), canLogIn) {
			b.opts.Log.Warn().Str("vpn", vpn.Name).Msg("no client can connect, as this is not a loopback address: " +
				"add a client username with a password, or start with --allow-anonymous")
		}
	}
}
