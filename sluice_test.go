package sluice_test

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var plainServices = []sluice.Service{
	sluice.SMF, sluice.SMFCompressed, sluice.SMFWebSocket, sluice.MQTT, sluice.MQTTWebSocket,
	sluice.AMQP, sluice.AMQPWebSocket, sluice.REST, sluice.Management,
}

func options(t *testing.T) sluice.Options {
	opts := sluice.Options{DataDir: t.TempDir(), Ports: map[sluice.Service]sluice.Port{}}
	for _, service := range plainServices {
		opts.Ports[service] = sluice.AnyPort
	}
	return opts
}

func start(t *testing.T, opts sluice.Options) *sluice.Broker {
	t.Helper()
	broker, err := sluice.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	return broker
}

func shutdown(t *testing.T, broker *sluice.Broker) {
	t.Helper()
	if err := broker.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestBrokersLiveSideBySideAndLeaveNothingBehind(t *testing.T) {
	for _, broker := range []*sluice.Broker{start(t, options(t)), start(t, options(t))} {
		socket, err := net.Dial("tcp", broker.Address(sluice.MQTT).String())
		if err != nil {
			t.Fatal(err)
		}
		go func() { // a client that leaves when the broker does
			_, _ = io.Copy(io.Discard, socket)
			_ = socket.Close()
		}()
		for _, service := range plainServices {
			if !broker.Address(service).Addr().IsLoopback() {
				t.Errorf("%s listens on %v", service, broker.Address(service))
			}
		}
		shutdown(t, broker)
		shutdown(t, broker)
		<-broker.Done()
	}
}

func TestAFailedStartNamesThePortAndReleasesTheFolder(t *testing.T) {
	other := start(t, options(t))
	defer shutdown(t, other)
	for _, service := range plainServices {
		opts := options(t)
		opts.Ports[service] = sluice.Port(other.Address(service).Port())
		_, err := sluice.Start(opts)
		if taken, ok := errors.AsType[*sluice.PortError](err); !ok || taken.Service != service || !errors.Is(err, syscall.EADDRINUSE) {
			t.Errorf("%s: got %v", service, err)
		}
		opts.Ports[service] = sluice.PortOff
		broker := start(t, opts)
		if broker.Address(service).IsValid() {
			t.Errorf("%s is not off", service)
		}
		shutdown(t, broker)
	}
}

func TestInvalidOptionsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*sluice.Options){
		"not a port":    func(o *sluice.Options) { o.Ports[sluice.AMQP] = 70000 },
		"no service":    func(o *sluice.Options) { o.Ports["mqtt"] = 1883 },
		"whole seconds": func(o *sluice.Options) { o.MQTTKeepAlive = 1500 * time.Millisecond },
		"not a directory": func(o *sluice.Options) {
			o.DataDir = filepath.Join(o.DataDir, "file")
			_ = os.WriteFile(o.DataDir, nil, 0o600)
		},
	} {
		opts := options(t)
		change(&opts)
		if _, err := sluice.Start(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
