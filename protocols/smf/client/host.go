package client

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// A scheme is a way of carrying frames.
type scheme struct {
	port                          string
	secure, compressed, webSocket bool
}

var schemes = map[string]scheme{
	"smf":     {port: "55555"},
	"smfz":    {port: "55003", compressed: true},
	"smfs":    {port: "55443", secure: true},
	"smf+ws":  {port: "8008", webSocket: true},
	"smf+wss": {port: "1443", webSocket: true, secure: true},
}

// A host is one of the URLs given to Dial.
type host struct {
	scheme
	name, address           string
	username, password, vpn string
}

// parseHost's errors never repeat the URL, which may hold a password.
func parseHost(text string, opts *Options) (host, error) {
	u, err := url.Parse(text)
	if err != nil {
		return host{}, errors.New("is not of the form smf://[user:password@]host[:port][/vpn]")
	}
	s, known := schemes[u.Scheme]
	switch {
	case !known || u.Opaque != "":
		return host{}, errors.New("must start with smf://, smfz://, smfs://, smf+ws:// or smf+wss://")
	case u.Hostname() == "":
		return host{}, errors.New("names no host")
	case u.RawQuery != "" || u.Fragment != "" || strings.Contains(u.EscapedPath(), "@"):
		return host{}, errors.New("has a '?', '#' or '@' after its host; in a name or password, escape these and '/' with %")
	}
	h := host{
		scheme: s, name: u.Hostname(), address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), s.port)),
		username: cmp.Or(u.User.Username(), opts.Username), password: opts.Password, vpn: cmp.Or(strings.Trim(u.Path, "/"), opts.VPN),
	}
	if password, given := u.User.Password(); given {
		h.password = password
	}
	return h, nil
}
