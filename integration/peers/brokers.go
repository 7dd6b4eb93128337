//go:build linux

package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os/user"
	"path/filepath"
	"strings"
)

const (
	mqttPort, mqttTLSPort = 1883, 8883
	amqpPort              = 5672
	natsPort, routePort   = 4222, 6222
	smfPort               = 55555
	restPort, webhookPort = 9000, 3000
	adminPort             = 8080
	profilePort           = 6060
)

// product is a broker, as the report describes it.
type product struct {
	name, settings string
	version        func(*lab) string
}

var (
	sluice    = &product{"Sluice", "default settings, but for the quotas that a row exceeds; syncs before it acknowledges", goVersion(func(l *lab) string { return l.sluice })}
	mosquitto = &product{"Mosquitto", "persistence on, 1,024 in flight, 100,000 queued; does not sync before it acknowledges", condaVersion("mosquitto", "mosquitto")}
	nats      = &product{"NATS", "its own protocol at QoS 0, and MQTT on a JetStream file store at QoS 1; syncs before it acknowledges only where a line says so", goVersion(installed("nats-server"))}
	rabbitMQ  = &product{"RabbitMQ", "quorum queues, MQTT prefetch 1,024, no dropping at QoS 0; syncs before it acknowledges", condaVersion("rabbitmq", "rabbitmq-server")}
	mochi     = &product{"mochi", "its example server, all in memory", goVersion(installed("mochi"))}

	products  = []*product{sluice, mosquitto, nats, rabbitMQ, mochi}
	peerNames = []string{"mosquitto", "nats", "rabbitmq", "mochi"}
)

func installed(path string) func(*lab) string {
	return func(l *lab) string { return filepath.Join(l.installed, path) }
}

// goVersion gives the commit that was built, or else the release's number.
func goVersion(binary func(*lab) string) func(*lab) string {
	return func(l *lab) string {
		info, err := buildinfo.ReadFile(binary(l))
		if err != nil {
			return ""
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.7s", setting.Value)
			}
		}
		return strings.TrimPrefix(info.Main.Version, "v")
	}
}

func condaVersion(prefix, name string) func(*lab) string {
	return func(l *lab) string {
		records, _ := filepath.Glob(filepath.Join(l.installed, prefix, "conda-meta", name+"-[0-9]*.json"))
		if len(records) == 0 {
			return ""
		}
		version, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(records[0]), name+"-"), "-")
		return version
	}
}

// setup is one way to run a product.
type setup struct {
	product *product
	nodes   int
	// start launches d's nodes, and returns once they serve.
	start func(ctx context.Context, l *lab, d *deployment) error
}

// deploy returns a deployment that must be stopped, even with an error.
func (l *lab) deploy(ctx context.Context, s *setup) (*deployment, error) {
	d := new(deployment)
	for range s.nodes {
		n, err := l.newNode()
		if err != nil {
			return d, err
		}
		d.nodes = append(d.nodes, n)
	}
	return d, s.start(ctx, l, d)
}

// serve launches a node, and waits for a port.
func (n *node) serve(ctx context.Context, port int, args ...string) error {
	n.args = args
	if err := n.launch(ctx); err != nil {
		return err
	}
	return n.awaitPort(ctx, port)
}

var oneMosquitto = &setup{mosquitto, 1, func(ctx context.Context, l *lab, d *deployment) error {
	n := d.nodes[0]
	me, err := user.Current() // Started by root, Mosquitto would become a user who cannot write to the folder.
	if err != nil {
		return err
	}
	if err := n.write("conf", `allow_anonymous true
user %s
persistence true
persistence_location %s/
max_inflight_messages 1024
max_queued_messages 100000
listener %d %s
listener %d %[4]s
certfile %[6]s
keyfile %s
`, me.Username, n.dir, mqttPort, n.host, mqttTLSPort, l.certificate, l.key); err != nil {
		return err
	}
	return n.serve(ctx, mqttTLSPort, installed("mosquitto/sbin/mosquitto")(l), "-c", n.path("conf"))
}}

var oneMochi = &setup{mochi, 1, func(ctx context.Context, l *lab, d *deployment) error {
	n := d.nodes[0]
	return n.serve(ctx, mqttPort, installed("mochi")(l), "-tcp", n.at(mqttPort), "-ws", n.at(0), "-info", n.at(0))
}}

var (
	oneNATS     = natsSetup(1, natsPort, "")
	natsTLS     = natsSetup(1, natsPort, `tls { cert_file: "{certificate}", key_file: "{key}" }`)
	natsMQTT    = natsSetup(1, mqttPort, `jetstream { store_dir: "{dir}" }`+"\n"+`mqtt { host: "{host}", port: 1883 }`)
	natsSynced  = natsSetup(1, mqttPort, `jetstream { store_dir: "{dir}", sync_interval: always }`+"\n"+`mqtt { host: "{host}", port: 1883 }`)
	natsCluster = natsSetup(2, routePort, `cluster { name: bench, listen: "{host}:6222", routes: ["nats://{first}:6222"] }`)
)

// natsSetup adds settings to each node's own, and waits for the port that opens last.
func natsSetup(nodes, port int, settings string) *setup {
	return &setup{nats, nodes, func(ctx context.Context, l *lab, d *deployment) error {
		for i, n := range d.nodes {
			fill := strings.NewReplacer("{certificate}", l.certificate, "{key}", l.key, "{dir}", n.dir, "{host}", n.host, "{first}", d.nodes[0].host)
			if err := n.write("conf", "server_name: bench%d\nlisten: %q\n%s\n", i, n.at(natsPort), fill.Replace(settings)); err != nil {
				return err
			}
			if err := n.serve(ctx, port, installed("nats-server")(l), "-c", n.path("conf")); err != nil {
				return err
			}
			if err := n.awaitPort(ctx, natsPort); err != nil {
				return err
			}
		}
		return l.awaitLinks(ctx, d, "nats")
	}}
}
