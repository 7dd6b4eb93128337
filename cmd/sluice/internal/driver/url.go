package driver

import (
	"cmp"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var schemes = map[string]struct {
	protocol    protocol
	defaultPort string
	secure      bool
}{
	"smf": {smf{}, "55555", false}, "smfs": {smf{}, "55443", true}, "smfz": {smf{}, "55003", false},
	"smf+ws": {smf{}, "8008", false}, "smf+wss": {smf{}, "1443", true},
	"mqtt": {mqtt{}, "1883", false}, "mqtts": {mqtt{}, "8883", true},
	"ws": {mqtt{webSocket: true}, "8000", false}, "wss": {mqtt{webSocket: true}, "8443", true},
	"amqp": {amqp10{}, "5672", false}, "amqps": {amqp10{}, "5671", true},
	"http": {rest{}, "9000", false}, "https": {rest{}, "9443", true},
}

// addURL adds one entry of a list. Without a scheme it has that of the one
// before; its credentials and VPN hold for all. An error never quotes the URL,
// which may hold a password.
func (b *Broker) addURL(text string) error {
	if !strings.Contains(text, "://") && len(b.urls) > 0 {
		text = b.urls[len(b.urls)-1].Scheme + "://" + text
	}
	name, _, hasScheme := strings.Cut(text, "://")
	scheme, known := schemes[strings.ToLower(name)]
	if !known || !hasScheme {
		return errors.New("it must start with one of " + strings.Join(slices.Sorted(maps.Keys(schemes)), "://, ") + "://")
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return errors.New("want scheme://[username:password@]host[:port], with any of , / ? # % in a password percent-encoded")
	}
	port, path := cmp.Or(u.Port(), scheme.defaultPort), strings.Trim(u.Path, "/")
	switch _, badPort := strconv.ParseUint(port, 10, 16); {
	case len(b.urls) > 0 && u.Scheme != b.urls[0].Scheme && (scheme.protocol != smf{} || b.protocol != smf{}):
		return errors.New("the hosts of a list have one scheme, or all one of SMF's")
	case badPort != nil:
		return errors.New("the port is over 65535")
	case scheme.protocol == mqtt{webSocket: true}: // A proxy may want a path.
	case scheme.protocol == smf{} && u.RawQuery == "":
		b.vpn, u.Path = cmp.Or(path, b.vpn), ""
	case path != "" || u.RawQuery != "":
		return errors.New("it ends after the port; the topic or queue is an argument")
	}
	if scheme.secure {
		b.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	password, _ := u.User.Password()
	b.username, b.password = cmp.Or(u.User.Username(), b.username), cmp.Or(password, b.password)
	u.User, u.Host = nil, net.JoinHostPort(u.Hostname(), port)
	b.protocol, b.urls = scheme.protocol, append(b.urls, u)
	return nil
}
