package main

import (
	"context"
	"errors"
	"net"
	"testing"

	"sluice"
	"sluice/cmd/sluice/internal/demo"
)

func TestDemoLeavesATakenPortUnlessItWasChosen(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	taken := sluice.Port(holder.Addr().(*net.TCPAddr).Port)
	start := func(chosen map[sluice.Service]sluice.Port) (*sluice.Broker, error) {
		return startDemoBroker(sluice.Options{DataDir: t.TempDir(), OnlyListedPorts: true, Ports: chosen}, func(sluice.Service) sluice.Port { return taken })
	}

	broker, err := start(map[sluice.Service]sluice.Port{})
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Shutdown(context.Background()) //nolint:errcheck // Its folder is thrown away.
	for _, service := range demo.Services {
		if address := broker.Address(service); !address.IsValid() || sluice.Port(address.Port()) == taken {
			t.Errorf("%s is at %v", service, address)
		}
	}

	_, err = start(map[sluice.Service]sluice.Port{sluice.MQTT: taken})
	if refusal, ok := errors.AsType[*sluice.PortError](err); !ok || refusal.Service != sluice.MQTT {
		t.Errorf("with a chosen port that is taken: %v", err)
	}
}
