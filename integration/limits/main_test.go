// Package limits_test goes past each limit of docs/limits.md, on the real binary.
// The tests that take long or move many bytes need the build tag "limits".
package limits_test

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"testing"

	"sluice/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20
)

type protocol string

const (
	mqtt protocol = "MQTT"
	amqp protocol = "AMQP"
	smf  protocol = "SMF"
	rest protocol = "REST"
)

var allProtocols = []protocol{mqtt, amqp, smf, rest}

// answers are what each protocol's client is told: words that must all be in it, split by "|".
type answers map[protocol]string

// tenant is a VPN that admits anyone.
type tenant struct {
	broker    *harness.Broker
	name      string
	addresses map[protocol]string
}

func defaultTenant(b *harness.Broker) *tenant {
	return &tenant{b, "default", map[protocol]string{mqtt: b.MQTT, amqp: b.AMQP, smf: b.SMF, rest: b.REST}}
}

// start returns the first-boot VPN of a new broker, with those changes to it and to its client profile.
func start(t *testing.T, vpn, profile harness.JSON, args ...string) *tenant {
	t.Helper()
	v := defaultTenant(harness.Start(t, args...))
	v.configure(http.MethodPatch, "", vpn)
	v.configure(http.MethodPatch, "/clientProfiles/default", profile)
	return v
}

func (v *tenant) configure(method, path string, values harness.JSON) {
	v.broker.Configure(method, "/msgVpns/"+v.name+path, values)
}

// neighbour makes another VPN on the same broker.
func (v *tenant) neighbour(t *testing.T, name string) *tenant {
	t.Helper()
	n := &tenant{v.broker, name, maps.Clone(v.addresses)}
	settings := harness.JSON{"enabled": true, "maxMsgSpoolUsage": 1000}
	for p, service := range map[protocol]string{mqtt: "Mqtt", amqp: "Amqp", rest: "RestIncoming"} {
		port := harness.FreePort(t)
		n.addresses[p] = harness.Address(port)
		settings["service"+service+"PlainTextEnabled"], settings["service"+service+"PlainTextListenPort"] = true, port
	}
	n.configure(http.MethodPut, "", settings)
	n.configure(http.MethodPatch, "/clientUsernames/default", harness.JSON{"enabled": true})
	n.configure(http.MethodPatch, "/clientProfiles/default", harness.JSON{
		"allowGuaranteedMsgSendEnabled": true, "allowGuaranteedMsgReceiveEnabled": true, "allowGuaranteedEndpointCreateEnabled": true,
	})
	return n
}

func (v *tenant) status() harness.JSON {
	return v.broker.Monitor("/msgVpns/" + v.name)["data"].(harness.JSON)
}

func (v *tenant) buffered() int { return int(v.status()["bufferUsage"].(float64)) }

func (v *tenant) discarded(reason string) int {
	n, _ := v.status()["discardedMsgCountByReason"].(harness.JSON)[reason].(float64)
	return int(n)
}

func (v *tenant) expectAllGivenBack(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the VPN buffers nothing", func() bool { return v.buffered() == 0 })
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// expect checks what a client was told. An empty want is success.
func expect(t *testing.T, what, got, want string) {
	t.Helper()
	for words := range strings.SplitSeq(want, "|") {
		if !strings.Contains(got, words) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", what, got, want)
			return
		}
	}
}

// each runs a test for each protocol that has an answer.
func each(t *testing.T, want answers, test func(t *testing.T, p protocol, want string)) {
	t.Helper()
	for _, p := range allProtocols {
		if answer, has := want[p]; has {
			t.Run(string(p), func(t *testing.T) { test(t, p, answer) })
		}
	}
}
