package main

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/bench/amqpdriver"
	"sluice/cmd/sluice/internal/bench/link"
	"sluice/cmd/sluice/internal/bench/mqttdriver"
	"sluice/cmd/sluice/internal/bench/natsdriver"
	"sluice/cmd/sluice/internal/bench/restdriver"
	"sluice/cmd/sluice/internal/bench/smfdriver"
	"sluice/cmd/sluice/internal/driver"
)

var benchSchemes = map[string]struct {
	protocol, defaultPort string
	secure                bool
}{
	"smf": {"smf", "55555", false}, "smfs": {"smf", "55443", true},
	"mqtt": {"mqtt", "1883", false}, "mqtts": {"mqtt", "8883", true},
	"amqp": {"amqp", "5672", false}, "amqps": {"amqp", "5671", true},
	"http": {"rest", "9000", false}, "https": {"rest", "9443", true},
	"nats": {"nats", "4222", false}, "natss": {"nats", "4222", true},
	"webhook": {"webhook", "3000", false},
}

// benchRoute holds the flags that say how messages get into the broker and out of it.
type benchRoute struct {
	address, in, out, caFile string
	options                  link.Options
}

func (r benchRoute) driver(w bench.Workload) (route bench.Route, err error) {
	switch o := &r.options; {
	case o.Topic == "" && o.Queue == "":
		o.Topic = "bench/" + rand.Text()[:8]
	case o.Topic == "" && o.NewTopics:
		return route, errors.New("--new-topics with --queue needs the --topic below which the queue subscribes")
	case o.Queue != "" && w.Subscribers > 1:
		return route, errors.New("a queue gives each message to only one subscriber")
	}
	in := cmp.Or(r.in, "mqtt://"+r.address)
	if w.Only != bench.OnlyConsume {
		if route.In, err = r.open(in, "webhook", "a webhook only consumes; publish with http://"); err != nil {
			return route, fmt.Errorf("--in: %w", err)
		}
	}
	if w.Only != bench.OnlyPublish {
		if route.Out, err = r.open(cmp.Or(r.out, in), "rest", "REST only publishes; consume with another protocol or webhook://"); err != nil {
			return route, fmt.Errorf("--out: %w", err)
		}
	}
	return route, nil
}

// open returns the driver for a URL, unless its protocol is the one that is unfit
// for this side. An error never quotes the URL, which may hold a password.
func (r benchRoute) open(text, unfit, why string) (_ bench.Driver, err error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("want scheme://[username:password@]host[:port]")
	}
	scheme, known := benchSchemes[u.Scheme]
	if !known {
		return nil, errors.New("it must start with one of " + strings.Join(slices.Sorted(maps.Keys(benchSchemes)), "://, ") + "://")
	}
	o := r.options
	password, _ := u.User.Password()
	o.Username, o.Password = cmp.Or(u.User.Username(), o.Username), cmp.Or(password, o.Password)
	o.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.defaultPort))
	if scheme.secure {
		o.TLS = &tls.Config{ServerName: u.Hostname()}
		if r.caFile != "" {
			if o.TLS.RootCAs, err = driver.ReadAuthorities(r.caFile); err != nil {
				return nil, err
			}
		}
	}
	switch scheme.protocol {
	case unfit:
		return nil, errors.New(why)
	case "smf":
		return smfdriver.Driver{Options: o}, nil
	case "mqtt":
		return mqttdriver.New(o)
	case "amqp":
		return amqpdriver.Driver{Options: o}, nil
	case "nats":
		return natsdriver.Driver{Options: o}, nil
	}
	return restdriver.Driver{Options: o}, nil
}
