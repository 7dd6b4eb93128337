// Package mqttdriver connects the benchmark to any broker over MQTT 3.1.1.
package mqttdriver

import (
	"crypto/rand"
	"errors"
	"fmt"

	"sluice/cmd/sluice/internal/bench/link"
	"sluice/protocols/mqtt/packet"
	"sluice/translate/mqttprop"
)

const version = packet.V311

// Driver is a bench.Driver for one run.
type Driver struct {
	options link.Options
	runID   string
}

// New checks the options and returns a Driver.
func New(options link.Options) (*Driver, error) {
	if options.Topic == "" {
		options.Topic = "_P2P/QUE/" + options.Queue
	}
	if topic := options.Topic; !mqttprop.ValidString(topic) || mqttprop.HasWildcard(topic) {
		return nil, fmt.Errorf("cannot publish to %.100q: it has a wildcard, or is not an MQTT string", topic)
	}
	if options.Password != "" && options.Username == "" {
		return nil, errors.New("in MQTT 3.1.1 a password needs a username")
	}
	return &Driver{options, rand.Text()[:8]}, nil
}

// clientID is at most 23 letters and digits, which every broker must accept
// (MQTT 3.1.1 [MQTT-3.1.3-5]).
func (d *Driver) clientID(role string, index int) string {
	return fmt.Sprintf("bench%s%s%d", d.runID, role, index)
}
