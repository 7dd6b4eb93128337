package main

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"sluice"
)

// The types here are pflag.Values. Each ignores white space around its value,
// which a variable from a file with Windows line endings has.

type portFlag struct {
	ports   map[sluice.Service]sluice.Port
	service sluice.Service
}

func (f portFlag) Type() string   { return "port" }
func (f portFlag) String() string { return strconv.Itoa(int(f.service.DefaultPort())) }

func (f portFlag) Set(text string) error {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "off") {
		f.ports[f.service] = sluice.PortOff
		return nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return errors.New(`want a number up to 65535, or "off"`)
	}
	f.ports[f.service] = sluice.Port(port)
	return nil
}

type addressFlag struct{ address *netip.Addr }

func (f addressFlag) Type() string   { return "IP" }
func (f addressFlag) String() string { return "127.0.0.1" }

func (f addressFlag) Set(text string) (err error) {
	if *f.address, err = netip.ParseAddr(strings.Trim(strings.TrimSpace(text), "[]")); err != nil {
		return errors.New("want an IP address without a port, such as 127.0.0.1, or 0.0.0.0 for all")
	}
	return nil
}

// secondsFlag is a duration that may also be given as a bare number of seconds.
type secondsFlag struct{ duration *time.Duration }

func (f secondsFlag) Type() string   { return "seconds" }
func (f secondsFlag) String() string { return "0" }

func (f secondsFlag) Set(text string) (err error) {
	text = strings.TrimSpace(text)
	if _, notBare := strconv.Atoi(text); notBare == nil {
		text += "s"
	}
	*f.duration, err = time.ParseDuration(text)
	return err
}

// listFlag is a list, separated by commas or spaces, that grows if it is repeated.
type listFlag struct{ items *[]string }

func (f listFlag) Type() string   { return "list" }
func (f listFlag) String() string { return "" }

func (f listFlag) Set(text string) error {
	*f.items = append(*f.items, splitList(text)...)
	return nil
}

func splitList(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// networksFlag is a listFlag of networks.
type networksFlag struct{ networks *[]netip.Prefix }

func (f networksFlag) Type() string   { return "networks" }
func (f networksFlag) String() string { return "" }

func (f networksFlag) Set(text string) error {
	for _, each := range splitList(text) {
		network, err := netip.ParsePrefix(each)
		if address, notBare := netip.ParseAddr(each); notBare == nil {
			network, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		if err != nil || network.Addr().Is4In6() {
			return errors.New("want networks such as 10.0.0.0/8, or single addresses; names are not allowed")
		}
		*f.networks = append(*f.networks, network)
	}
	return nil
}
