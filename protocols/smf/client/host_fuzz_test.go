package client

import (
	"net"
	"testing"
)

func FuzzURLGivesAnAddressToDial(f *testing.F) {
	for _, seed := range []string{"smf://h", "smf+wss://u:p%40@[::1]:1/vpn/", "smfz://u:p/w@h", "smf:h", "smf://h?q"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		h, err := parseHost(text, &Options{})
		if err != nil {
			return
		}
		if name, port, err := net.SplitHostPort(h.address); err == nil && (name != h.name || name == "" || port == "") {
			t.Errorf("%q gives the host %q at %q", text, h.name, h.address)
		}
	})
}
