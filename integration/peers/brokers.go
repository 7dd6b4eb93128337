package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
)

const loopback = "127.0.0.1"

// site is where one broker runs: an empty folder and two free ports.
type site struct{ dir, mqttPort, otherPort string }

// broker is how to run one product.
type broker struct {
	name, binary string
	// versionFlag makes the binary print its version before any other.
	versionFlag string
	// settings describes, for the report, what configure sets.
	settings string
	// configure writes what the broker needs into the site, and returns its arguments.
	configure func(site) ([]string, error)
	ready     func(context.Context, site) bool
}

func sluiceBroker(binary string) *broker {
	return &broker{
		name: "Sluice", binary: binary, versionFlag: "--version",
		settings: "default settings; syncs before it acknowledges",
		configure: func(s site) ([]string, error) {
			return []string{
				"serve", "--data", filepath.Join(s.dir, "data"), "--mqtt-port", s.mqttPort, "--admin-port", s.otherPort,
				"--mqtt-ws-port", "off", "--amqp-port", "off", "--amqp-ws-port", "off",
				"--smf-port", "off", "--smf-compressed-port", "off", "--smf-ws-port", "off", "--rest-port", "off",
			}, nil
		},
		ready: func(ctx context.Context, s site) bool {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(loopback, s.otherPort)+"/readyz", nil)
			if err != nil {
				return false
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return false
			}
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		},
	}
}

func mosquittoBroker(binary string) *broker {
	return &broker{
		name: "Mosquitto", binary: binary, versionFlag: "-h",
		settings: "persistence on, 1,024 in flight, 100,000 queued; does not sync before it acknowledges",
		configure: func(s site) ([]string, error) {
			// Started by root, Mosquitto would become a user who cannot write to the folder.
			me, err := user.Current()
			if err != nil {
				return nil, err
			}
			return s.configFile(`listener %s %s
allow_anonymous true
user %s
persistence true
persistence_location %s/
max_inflight_messages 1024
max_queued_messages 100000
`, s.mqttPort, loopback, me.Username, s.dir)
		},
		ready: acceptsMQTT,
	}
}

func natsBroker(binary string) *broker {
	return &broker{
		name: "nats-server", binary: binary, versionFlag: "-v",
		settings: "MQTT on a JetStream file store; does not sync before it acknowledges",
		configure: func(s site) ([]string, error) {
			return s.configFile(`server_name: bench
listen: %q
jetstream { store_dir: %q }
mqtt { listen: %q }
`, net.JoinHostPort(loopback, s.otherPort), s.dir, net.JoinHostPort(loopback, s.mqttPort))
		},
		ready: acceptsMQTT,
	}
}

// configFile writes a peer's configuration, and returns the arguments that name it.
func (s site) configFile(format string, args ...any) ([]string, error) {
	path := filepath.Join(s.dir, "broker.conf")
	return []string{"-c", path}, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600)
}

func acceptsMQTT(ctx context.Context, s site) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, s.mqttPort))
	return err == nil && conn.Close() == nil
}
