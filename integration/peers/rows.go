//go:build linux

package main

import "context"

// row is one kind of work, at which its series take turns.
type row struct {
	name, title string
	series      []series
	lines       []line
	// script measures a fresh broker. Without one, each series is a timed load.
	script  func(context.Context, *trial) (figures, error)
	charted bool
}

// series is a broker and the arguments of `sluice bench`, whose defaults say the rest.
type series struct {
	name  string
	setup *setup
	args  string
}

// line is an entry in the table of targets: a figure, or its ratio to the least of some others.
type line struct {
	work   string
	of     figure
	beside []figure
	// At most one limit is set.
	atLeast, atMost float64
}

// figure names the median of a metric, over the runs of a series.
type figure struct {
	series string
	metric metric
}

// versus is a line that compares one metric.
func versus(work string, m metric, series string, others ...string) line {
	l := alone(work, m, series)
	for _, other := range others {
		l.beside = append(l.beside, figure{other, m})
	}
	return l
}

func alone(work string, m metric, series string) line { return line{work: work, of: figure{series, m}} }

func (l line) floor(limit float64) line {
	l.atLeast = limit
	return l
}

func (l line) ceiling(limit float64) line {
	l.atMost = limit
	return l
}

const (
	viaMQTT, viaSMF, viaAMQP = "Sluice, MQTT", "Sluice, SMF", "Sluice, AMQP"

	mqttURL, smfURL, amqpURL, natsURL = " --in mqtt://{1}", " --in smf://{1}", " --in amqp://{1}", " --in nats://{1}"
	trusted                           = " --ca {certificate}"
	durableSMF                        = smfURL + " --queue bench --topic bench/queued"
	oneSender                         = "--qos 1 --publishers 1 --window 256" + amqpURL
)

// direct100 is Sluice and its two main peers at some direct load.
func direct100(args string) []series {
	return []series{
		{viaMQTT, plainSluice, args + mqttURL}, {viaSMF, plainSluice, args + smfURL},
		{"NATS", oneNATS, args + natsURL}, {"Mosquitto", oneMosquitto, args + mqttURL},
	}
}

var twoMembers = sluiceCluster(2)

var rows = []row{{
	name: "direct", title: "Direct, 100 B, 1 to 1", charted: true,
	series: append(direct100(""), series{"mochi", oneMochi, mqttURL}, series{"RabbitMQ", oneRabbitMQ, mqttURL}),
	lines: []line{
		versus("Direct, 1 to 1, MQTT", rate, viaMQTT, "NATS").floor(2),
		versus("Direct, 1 to 1, SMF", rate, viaSMF, "NATS").floor(2),
		alone("Allocations per direct message, MQTT", allocations, viaMQTT).ceiling(1),
		alone("Allocations per direct message, SMF", allocations, viaSMF).ceiling(1),
	},
}, {
	name: "fanout", title: "Direct, 100 B, 1 to 50", charted: true, series: direct100("--subscribers 50"),
	lines: []line{
		versus("Direct, 1 to 50, MQTT", rate, viaMQTT, "NATS").floor(3),
		versus("Direct, 1 to 50, SMF", rate, viaSMF, "NATS").floor(3),
	},
}, {
	name: "latency", title: "Direct, 100 B, one at a time", series: direct100("--latency"),
	lines: []line{
		versus("Direct latency, p50, MQTT", deliveryP50, viaMQTT, "Mosquitto").ceiling(1.25),
		versus("Direct latency, p50, SMF", deliveryP50, viaSMF, "Mosquitto").ceiling(1.25),
	},
}, {
	name: "guaranteed", title: "Guaranteed, 1 KiB, 16 publishers with 16 in flight", charted: true,
	series: []series{
		{viaMQTT, queueSluice, "--qos 1" + mqttURL}, {viaSMF, queueSluice, "--qos 1" + durableSMF},
		{"RabbitMQ", oneRabbitMQ, "--qos 1" + mqttURL}, {"Mosquitto, unsynced", oneMosquitto, "--qos 1" + mqttURL},
		{"NATS, unsynced", natsMQTT, "--qos 1" + mqttURL}, {"mochi, in memory", oneMochi, "--qos 1" + mqttURL},
	},
	lines: []line{
		versus("Guaranteed, MQTT", rate, viaMQTT, "RabbitMQ").floor(6),
		versus("Guaranteed, MQTT", rate, viaMQTT, "Mosquitto, unsynced").floor(2),
		versus("Guaranteed, SMF", rate, viaSMF, "RabbitMQ").floor(6),
		versus("Guaranteed, SMF", rate, viaSMF, "Mosquitto, unsynced").floor(2),
	},
}, {
	name: "amqp", title: "Durable AMQP, 1 KiB, one sender with 256 in flight", charted: true,
	series: []series{{viaAMQP, queueSluice, oneSender + " --queue bench"}, {"RabbitMQ", queueRabbitMQ, oneSender + " --queue /queues/bench"}},
	lines:  []line{versus("Guaranteed, AMQP", rate, viaAMQP, "RabbitMQ").floor(5)},
}, {
	name: "sync", title: "Guaranteed, 1 KiB, one at a time",
	series: []series{
		{viaMQTT, queueSluice, "--qos 1 --latency" + mqttURL}, {viaSMF, queueSluice, "--qos 1 --latency" + durableSMF},
		{"NATS, synced", natsSynced, "--qos 1 --latency" + mqttURL},
	},
	lines: []line{
		versus("One synced publish to its ack, p50, MQTT", ackP50, viaMQTT, "NATS, synced").ceiling(0.75),
		versus("One synced publish to its ack, p50, SMF", ackP50, viaSMF, "NATS, synced").ceiling(0.75),
	},
}, {
	name: "cross", title: "Guaranteed, between protocols",
	series: []series{
		{viaMQTT, plainSluice, "--qos 1" + mqttURL}, {viaAMQP, plainSluice, "--qos 1" + amqpURL},
		{"Sluice, MQTT to AMQP", plainSluice, "--qos 1 --out amqp://{1}" + mqttURL},
		{"Sluice, AMQP to MQTT", plainSluice, "--qos 1 --out mqtt://{1}" + amqpURL},
	},
	lines: []line{
		versus("MQTT in, AMQP out, beside the slower alone", rate, "Sluice, MQTT to AMQP", viaMQTT, viaAMQP).floor(0.8),
		versus("AMQP in, MQTT out, beside the slower alone", rate, "Sluice, AMQP to MQTT", viaMQTT, viaAMQP).floor(0.8),
	},
}, {
	name: "subscriptions", title: "Direct MQTT, among other subscriptions",
	series: []series{{"Sluice, alone", plainSluice, mqttURL}, {"Sluice, among 1,000,000", crowdedSluice, "--new-topics" + mqttURL}},
	lines: []line{
		versus("Direct, 1,000,000 other subscriptions and a new topic each time", rate, "Sluice, among 1,000,000", "Sluice, alone").floor(0.5),
	},
}, {
	name: "tls", title: "TLS, direct unless noted",
	series: []series{
		{viaMQTT, tlsSluice, "--in mqtts://{1}" + trusted}, {viaSMF, tlsSluice, "--in smfs://{1}" + trusted},
		{"NATS", natsTLS, "--in natss://{1}" + trusted}, {"Sluice, MQTT, guaranteed", tlsSluice, "--qos 1 --in mqtts://{1}" + trusted},
	},
	lines: []line{versus("Direct over TLS, MQTT", rate, viaMQTT, "NATS"), versus("Direct over TLS, SMF", rate, viaSMF, "NATS")},
}, {
	name: "http", title: "HTTP, guaranteed, 1 KiB, 16 connections",
	series: []series{
		{"Sluice, REST to SMF", queueSluice, "--qos 1 --in http://{1} --out smf://{1} --queue bench"},
		{"Sluice, SMF to webhook", webhookSluice, queued + " --out webhook://{1}:3000 --unordered"},
	},
	lines: []line{alone("REST publishes", rate, "Sluice, REST to SMF"), alone("Webhook deliveries", rate, "Sluice, SMF to webhook")},
}, {
	name: "idle", script: idleConnections,
	series: []series{
		{"Sluice", plainSluice, ""}, {"Mosquitto", oneMosquitto, ""}, {"NATS", natsMQTT, ""}, {"RabbitMQ", oneRabbitMQ, ""}, {"mochi", oneMochi, ""},
	},
	lines: []line{
		alone("Idle MQTT connection, of 10,000", idleKiB, "Sluice").ceiling(12),
		versus("The same", idleKiB, "Sluice", "Mosquitto"), versus("The same", idleKiB, "Sluice", "NATS"),
		versus("The same", idleKiB, "Sluice", "RabbitMQ"), versus("The same", idleKiB, "Sluice", "mochi"),
		alone("Idle connections: 100,000, or as the descriptor limit allows", mostConnections, "Sluice"),
		alone("Idle MQTT connection, of that many", idleKiBAtMost, "Sluice").ceiling(12),
	},
}, {
	name: "backlog", script: backlog, series: []series{{"Sluice", backlogSluice, ""}},
	lines: []line{
		alone("Backlog of 10,000,000 of 1 KiB: peak memory", peakMiB, "Sluice").ceiling(768),
		alone("Backlog: disk", diskMiB, "Sluice"),
		{work: "Backlog: filling, beside the steady rate", of: figure{"Sluice", fillRate}, beside: []figure{{"Sluice", steadyRate}}, atLeast: 0.7},
		{work: "Backlog: draining, beside the steady rate", of: figure{"Sluice", drainRate}, beside: []figure{{"Sluice", steadyRate}}, atLeast: 0.7},
		alone("Backlog: ready after `kill -9`", readySeconds, "Sluice").ceiling(5),
	},
}, {
	name: "pinned", script: pinned, series: []series{{"Sluice", backlogSluice, ""}},
	lines: []line{alone("One message waits while 10 GiB pass, 64 KiB each: peak disk", diskMiB, "Sluice").ceiling(512)},
}, {
	name: "replicated", title: "Three replicas, 1 KiB, one sender with 256 in flight", charted: true,
	series: []series{{viaAMQP, sluiceGroup, oneSender + " --queue bench"}, {"RabbitMQ", rabbitMQCluster, oneSender + " --queue /queues/bench"}},
	lines:  []line{versus("Replicated on three nodes, AMQP", rate, viaAMQP, "RabbitMQ").floor(3)},
}, {
	name: "failover", script: failover, series: []series{{"Sluice", sluiceGroup, ""}},
	lines: []line{alone("A new leader is ready, with 1,000,000 waiting", readySeconds, "Sluice").ceiling(2)},
}, {
	name: "cluster", title: "Direct, 100 B, from one member to another", charted: true,
	series: []series{
		{viaMQTT, twoMembers, "--settle 300ms --out mqtt://{2}" + mqttURL}, {viaSMF, twoMembers, "--settle 300ms --out smf://{2}" + smfURL},
		{"NATS", natsCluster, "--settle 300ms --out nats://{2}" + natsURL},
	},
	lines: []line{
		versus("Direct between two members, MQTT", rate, viaMQTT, "NATS").floor(0.5),
		versus("Direct between two members, SMF", rate, viaSMF, "NATS").floor(0.5),
		alone("Of a million messages, those that cross to a subscriber's member", crossings, viaMQTT),
	},
}, {
	name: "members", title: "Direct MQTT, within one member of a cluster",
	series: []series{{"Sluice, 1 member", plainSluice, mqttURL}, {"Sluice, 3 members", sluiceCluster(3), mqttURL}, {"Sluice, 5 members", sluiceCluster(5), mqttURL}},
	lines: []line{
		versus("A member's CPU per local message, one of 3", firstCPU, "Sluice, 3 members", "Sluice, 1 member").ceiling(1.1),
		versus("A member's CPU per local message, one of 5", firstCPU, "Sluice, 5 members", "Sluice, 1 member").ceiling(1.1),
		alone("Of a million local messages, those that cross to the other 4", crossings, "Sluice, 5 members"),
	},
}}

func rowNames() (names []string) {
	for _, r := range rows {
		names = append(names, r.name)
	}
	return names
}
