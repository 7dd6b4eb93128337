// Package bench_test checks `sluice bench` against the broker.
package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type result struct {
	Sent, Delivered                       int
	Seconds                               float64
	SendToDeliveryMicros, SendToAckMicros struct{ P50 float64 }
}

func command(format string, args ...any) (stdout, stderr string, err error) {
	var complaints strings.Builder
	cmd := harness.Command(strings.Fields("bench --duration 1m --timeout 30s " + fmt.Sprintf(format, args...))...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	return string(out), complaints.String(), err
}

// verify runs a benchmark that must send and deliver that many messages.
func verify(t *testing.T, sent, delivered int, format string, args ...any) (r result) {
	t.Helper()
	stdout, stderr, err := command("--json "+format, args...)
	if err != nil || json.Unmarshal([]byte(stdout), &r) != nil || r.Sent != sent || r.Delivered != delivered {
		t.Errorf("%s: %v\n%s%s", fmt.Sprintf(format, args...), err, stdout, stderr)
	}
	return r
}

func urls(b *harness.Broker) (in, out []string) {
	out = []string{"smf://" + b.SMF, "mqtt://" + b.MQTT, "amqp://" + b.AMQP}
	return append([]string{"http://" + b.REST}, out...), out
}

func TestEveryIngressReachesEveryEgress(t *testing.T) {
	t.Parallel()
	ins, outs := urls(harness.Start(t))
	for _, in := range ins {
		for _, out := range outs {
			for qos := range 2 {
				r := verify(t, 200, 400, "--in %s --out %s --qos %d --publishers 2 --subscribers 2 --count 100", in, out, qos)
				if r.SendToDeliveryMicros.P50 <= 0 || (r.SendToAckMicros.P50 > 0) != (qos == 1) {
					t.Errorf("%s to %s at QoS %d: %+v", in, out, qos, r)
				}
			}
		}
	}
}

func TestEachProtocolCarriesEachKindOfWorkload(t *testing.T) {
	t.Parallel()
	ins, outs := urls(harness.Start(t))
	for i, in := range ins {
		route := "--in " + in + " --out " + outs[max(i-1, 0)]
		verify(t, 6, 6, "%s --qos 1 --size 600000 --publishers 2 --count 3", route)
		verify(t, 50, 50, "%s --new-topics --count 50", route)
		verify(t, 20, 20, "%s --qos 1 --latency --count 20", route)
		if r := verify(t, 20, 20, "%s --qos 1 --publishers 3 --rate 200 --duration 100ms", route); r.Seconds < 0.095 {
			t.Errorf("%s: the last message was early, at %v s", route, r.Seconds)
		}
	}
	for _, url := range outs { // More than any window or credit.
		verify(t, 5000, 5000, "--in %s --qos 1 --size 24 --publishers 1 --window 1000 --undelivered 1024 --count 5000", url)
	}
}

func TestTLSVerifiesTheBroker(t *testing.T) {
	t.Parallel()
	b := harness.New(t)
	secure := b.AddTLS()
	b.Start()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	harness.Check(t, os.WriteFile(authority, []byte(secure.Authority.CertificatePEM), 0o600))
	verify(t, 160, 160, "--in smfs://%s --out mqtts://%s --ca %s --qos 1 --count 10", secure.SMF, secure.MQTT, authority)
	verify(t, 160, 160, "--in https://%s --out amqps://%s --ca %s --qos 1 --count 10", secure.REST, secure.AMQP, authority)
	if _, stderr, err := command("--in mqtts://%s", secure.MQTT); err == nil || !strings.Contains(stderr, "certificate") {
		t.Errorf("without the authority: %v, %s", err, stderr)
	}
}

func TestQueueIsFilledAndVerifiedAfterACrash(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	b.CreateQueue("q", nil)
	const half = "--qos 1 --queue q --publishers 3 --count 40"
	ins, _ := urls(b)
	for i, in := range ins {
		verify(t, 120, 0, "%s --only publish --seed 7 --in %s", half, in)
		if i == 0 {
			b.Crash()
		}
		verify(t, 0, 120, "%s --only consume --seed 7 --out %s", half, []string{"smf://" + b.SMF, "amqp://" + b.AMQP}[i%2])
		if depth := b.Depth("q"); depth != 0 {
			t.Fatalf("%d messages from %s are left", depth, in)
		}
	}
	verify(t, 120, 0, "%s --only publish --seed 7 --in %s", half, ins[1])
	if _, stderr, err := command("%s --only consume --seed 8 --out %s", half, ins[1]); err == nil || !strings.Contains(stderr, "corrupted") {
		t.Errorf("with another seed: %v, %s", err, stderr)
	}
}

func TestWebhookIsAnEgress(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for connections, order := range map[int]string{1: "", 4: "--unordered"} {
		name, port := fmt.Sprint("hook", connections), harness.FreePort(t)
		hook := harness.DefaultVPN + "/restDeliveryPoints/" + name
		b.CreateQueue(name, nil)
		b.Configure(http.MethodPut, hook, harness.JSON{"enabled": true})
		b.Configure(http.MethodPut, hook+"/queueBindings/"+name, harness.JSON{"postRequestTarget": "/"})
		b.Configure(http.MethodPut, hook+"/restConsumers/main", harness.JSON{
			"enabled": true, "remoteHost": "127.0.0.1", "remotePort": port, "outgoingConnectionCount": connections,
		})
		verify(t, 320, 320, "--in smf://%s --out webhook://%s --queue %s --qos 1 --count 20 %s", b.SMF, harness.Address(port), name, order)
	}
}

func TestProgressGoesToStandardError(t *testing.T) {
	t.Parallel()
	stdout, stderr, err := command("--address %s --rate 20 --duration 2s --progress", harness.Start(t).MQTT)
	if err != nil || !strings.Contains(stdout, "40 sent, 40 delivered") || !strings.Contains(stderr, " delivered ") {
		t.Errorf("%v\n%s%s", err, stdout, stderr)
	}
}

func TestRefusalNamesItsCause(t *testing.T) {
	t.Parallel()
	b := harness.Start(t)
	for args, want := range map[string]string{
		"--in " + b.MQTT:                                         "want scheme://",
		"--in ftp://" + b.MQTT:                                   "one of amqp://",
		"--in http://" + b.REST:                                  "REST only publishes",
		"--in webhook://" + b.REST:                               "only consumes",
		"--qos 1 --in nats://" + b.MQTT:                          "neither QoS 1",
		"--queue q --address " + b.MQTT:                          "MQTT cannot consume from a queue",
		"--queue q --in smf://" + b.SMF:                          "Unknown Queue",
		"--queue q --in amqp://" + b.AMQP:                        "amqp:not-found",
		"--vpn other --in smf://" + b.SMF:                        "Message VPN Not Allowed",
		"--queue q --qos 1 --only publish --in smf://" + b.SMF:   "Queue Not Found",
		"--queue q --qos 1 --only publish --in http://" + b.REST: "Queue Not Found",
		"--rate 1000000000 --duration 10ms --timeout 3s --in smf://" + b.SMF + " --undelivered 1": "rate is more than",
	} {
		if _, stderr, err := command("%s", args); err == nil || !strings.Contains(stderr, want) {
			t.Errorf("%s: got %v, %s, want %q", args, err, stderr, want)
		}
	}
}
