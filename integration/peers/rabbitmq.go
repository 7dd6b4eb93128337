//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
)

var (
	oneRabbitMQ     = &setup{rabbitMQ, 1, startRabbitMQ}
	queueRabbitMQ   = oneRabbitMQ.then(declareQuorumQueue)
	rabbitMQCluster = (&setup{rabbitMQ, 3, startRabbitMQ}).then(declareQuorumQueue)
)

const rabbitMQSettings = `listeners.tcp.1 = %s
mqtt.listeners.tcp.1 = %s
mqtt.durable_queue_type = quorum
mqtt.prefetch = 1024
mqtt.mailbox_soft_limit = 0
log.console = true
log.console.level = warning
log.file = false
cluster_formation.peer_discovery_backend = classic_config
%s`

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// startRabbitMQ runs a port mapper of its own, since Erlang would leave one behind
// that listens on every address. The links between nodes are on loopback too.
func startRabbitMQ(ctx context.Context, l *lab, d *deployment) error {
	mapper, err := l.newNode()
	if err != nil {
		return err
	}
	d.helpers = append(d.helpers, mapper)
	mapperPort, err := freePort()
	if err != nil {
		return err
	}
	mapper.args = []string{installed("rabbitmq/bin/epmd")(l)}
	mapper.env = []string{
		"PATH=" + installed("rabbitmq/bin")(l) + ":" + os.Getenv("PATH"), "HOME=" + mapper.dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort, "ERL_AFLAGS=-kernel inet_dist_use_interface {127,0,0,1}",
		"ERL_CRASH_DUMP_SECONDS=0",
	}
	if err := errors.Join(mapper.write(".erlang.cookie", "%s", l.secret), mapper.launch(ctx)); err != nil {
		return err
	}
	if err := mapper.await(ctx, func() bool { return accepts("127.0.0.1:" + mapperPort) }); err != nil {
		return err
	}
	var members strings.Builder
	for i := range d.nodes {
		fmt.Fprintf(&members, "cluster_formation.classic_config.nodes.%d = bench%[1]d@localhost\n", i+1)
	}
	for i, n := range d.nodes {
		linkPort, err := freePort()
		if err := errors.Join(err, n.write("plugins", "[rabbitmq_mqtt]."), n.write("rabbitmq.conf", rabbitMQSettings, n.at(amqpPort), n.at(mqttPort), &members)); err != nil {
			return err
		}
		n.args = []string{installed("rabbitmq/lib/rabbitmq/sbin/rabbitmq-server")(l)}
		n.env = append(slices.Clone(mapper.env), fmt.Sprintf("RABBITMQ_NODENAME=bench%d@localhost", i+1), "RABBITMQ_DIST_PORT="+linkPort,
			"RABBITMQ_CONFIG_FILE="+n.path("rabbitmq.conf"), "RABBITMQ_ENABLED_PLUGINS_FILE="+n.path("plugins"),
			"RABBITMQ_MNESIA_BASE="+n.path("data"), "RABBITMQ_LOG_BASE="+n.dir,
			"RUNNING_UNDER_SYSTEMD=true") // Then the script becomes the broker, and not its parent.
		if err := n.launch(ctx); err != nil {
			return err
		}
	}
	for _, n := range d.nodes {
		if err := errors.Join(n.awaitPort(ctx, amqpPort), n.awaitPort(ctx, mqttPort)); err != nil {
			return err
		}
	}
	return nil
}

// declareQuorumQueue makes the queue "bench", led by the first node, and checks that every node has a replica.
func declareQuorumQueue(ctx context.Context, l *lab, d *deployment) error {
	const declare = `{new, Q} = rabbit_amqqueue:declare(rabbit_misc:r(<<"/">>, queue, <<"bench">>), true, false,
		[{<<"x-queue-type">>, longstr, <<"quorum">>}], none, <<"bench">>), length(maps:get(nodes, amqqueue:get_type_state(Q))).`
	said, err := output(ctx, d.nodes[0].env, installed("rabbitmq/lib/rabbitmq/sbin/rabbitmqctl")(l), "eval", declare)
	if replicas := strings.TrimSpace(string(said)); err == nil && replicas != strconv.Itoa(len(d.nodes)) {
		return fmt.Errorf("the quorum queue has %s replicas on %d nodes", replicas, len(d.nodes))
	}
	return err
}
