//go:build interop

package interop

import (
	"context"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"sluice/integration/harness"
)

// mosquitto runs Mosquitto's command-line clients in one version of MQTT.
type mosquitto struct {
	t       *testing.T
	broker  *harness.Broker
	version string
}

// try runs a command line, such as "pub -t a -m b", whose words have no spaces.
func (m mosquitto) try(line string) (output string, err error) {
	ctx, cancel := context.WithTimeout(m.t.Context(), harness.Patience)
	defer cancel()
	host, port, _ := net.SplitHostPort(m.broker.MQTT)
	words := strings.Fields(line)
	printed, err := exec.CommandContext(ctx, "mosquitto_"+words[0], append([]string{"-h", host, "-p", port, "-V", m.version}, words[1:]...)...).CombinedOutput()
	return strings.TrimSpace(string(printed)), err
}

func (m mosquitto) expect(line, want string) {
	m.t.Helper()
	if got, err := m.try(line); got != want || err != nil {
		m.t.Errorf("mosquitto_%s: got %q and %v, want %q", line, got, err, want)
	}
}

func TestMosquitto(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"31", "311", "5"} {
		t.Run(version, func(t *testing.T) {
			m := mosquitto{t, harness.Start(t), version}

			m.expect("sub -c -i dashboard -t sensors/# -q 2 -E", "")
			m.expect("pub -t sensors/hall -q 1 -m 21.5", "")
			m.expect("pub -t sensors/roof -q 2 -m 4 -r", "")
			m.broker.Crash()
			m.expect("sub -c -i dashboard -t other -q 2 -C 2 -F %t,%q,%r,%p", "sensors/hall,1,0,21.5\nsensors/roof,2,0,4")
			m.expect("sub -t sensors/+ -C 1 -F %t,%q,%r,%p", "sensors/roof,0,1,4")

			m.broker.Configure(http.MethodPut, harness.DefaultVPN+"/clientUsernames/sensor", harness.JSON{"enabled": true, "password": "secret"})
			m.expect("pub -u sensor -P secret -t a -q 1 -n", "")
			if got, err := m.try("pub -u sensor -P wrong -t a -n"); err == nil || !strings.Contains(strings.ToLower(got), "bad user name or password") {
				t.Errorf("with a wrong password: got %q and %v", got, err)
			}
		})
	}
}

func TestMosquittoRequestAndResponse(t *testing.T) {
	t.Parallel()
	m := mosquitto{t, harness.Start(t), "5"}
	m.expect("sub -c -i service -t requests -q 1 -E", "")
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		m.expect("rr -t requests -e replies/7 -q 1 -m ping -D publish correlation-data 7 -F %D,%P,%p", "7,unit:ms,pong")
	}()
	m.expect("sub -c -i service -t requests -q 1 -C 1 -F %R,%D,%p", "replies/7,7,ping")
	m.expect("pub -t replies/7 -q 1 -m pong -D publish correlation-data 7 -D publish user-property unit ms", "")
	<-answered
}
