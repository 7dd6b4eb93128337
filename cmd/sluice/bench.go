package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/bench"
	"sluice/cmd/sluice/internal/terminal"
)

func newBenchCommand() *cobra.Command {
	var (
		workload                  bench.Workload
		route                     benchRoute
		latency, asJSON, progress bool
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure any broker's verified throughput and latency",
		Long: `Publish to a broker as fast as it delivers, or at a fixed --rate, and report
delivered messages per second and latency percentiles. The run fails if a message
is lost, duplicated, reordered or corrupted, or if the broker stalls.

The schemes of --in and --out pick the protocols; a last s adds TLS:
  SMF         smf://  smfs://
  MQTT 3.1.1  mqtt:// mqtts://
  AMQP 1.0    amqp:// amqps://
  REST        http:// https://   for --in
  Webhook     webhook://         for --out: listen there for the broker's posts
  NATS        nats:// natss://   at QoS 0

Latencies include the wait behind other messages in flight; --latency sends one
at a time. A persistent session is removed from the broker afterwards.`,
		Example: `  sluice bench
  sluice bench --subscribers 50
  sluice bench --qos 1 --in smf://127.0.0.1 --out amqp://127.0.0.2
  sluice bench --qos 1 --rate 20000 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cmd.SilenceUsage = true
			driver, err := route.driver(workload)
			if err != nil {
				return err
			}
			if latency {
				workload = workload.OneAtATime()
			}
			// An interrupted run still removes its sessions.
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			var report func(bench.Progress)
			if progress || !cmd.Flags().Changed("progress") && terminal.Is(cmd.ErrOrStderr()) {
				report = progressWriter(cmd.ErrOrStderr(), workload)
			}
			result, err := bench.Run(ctx, driver, workload, report)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
			}
			return result.WriteTable(cmd.OutOrStdout())
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	options := &route.options
	f.StringVar(&route.in, "in", "", "`URL` to publish to (default: mqtt:// and --address)")
	f.StringVar(&route.out, "out", "", "`URL` to consume from (default: that of --in)")
	f.StringVar(&route.address, "address", "127.0.0.1:1883", "the broker's MQTT `host:port`, without --in")
	f.StringVar(&options.Username, "username", "", "client username")
	f.StringVar(&options.Password, "password", "", "client password")
	f.StringVar(&options.VPN, "vpn", "", "`name` of the message VPN, for SMF; elsewhere the port chooses it")
	f.StringVar(&route.caFile, "ca", "", "PEM `file` of the certificates to trust for TLS, in place of the system's")
	f.StringVar(&options.Topic, "topic", "", "topic to publish to (default: the queue, or else a new topic under bench/)")
	f.StringVar(&options.Queue, "queue", "", "`name` of an empty queue to consume from, or in AMQP any address")
	f.BoolVar(&options.NewTopics, "new-topics", false, "add a level to the topic that differs for every message")
	f.IntVar(&workload.QoS, "qos", 0, "0 for direct messages, or 1 for guaranteed ones")
	f.IntVar(&workload.PayloadBytes, "size", 0, "payload `bytes`, at least 24 (default 100, or 1024 at QoS 1)")
	f.IntVar(&workload.Publishers, "publishers", 0, "publishing connections (default 1, or 16 at QoS 1)")
	f.IntVar(&workload.Subscribers, "subscribers", 1, "subscribing connections, each of which gets every message")
	f.IntVar(&workload.Window, "window", 0, "most unacknowledged messages per publisher at QoS 1 (default 16)")
	f.IntVar(&workload.Undelivered, "undelivered", 0, "most messages sent but not yet delivered (default 4096, or 1024 with several subscribers)")
	f.BoolVar(&options.CleanSession, "clean-session", false, "subscribe with a clean MQTT session at QoS 1, not a persistent one")
	f.BoolVar(&latency, "latency", false, "keep only one message in flight")
	f.IntVar(&workload.Rate, "rate", 0, "offer this many `messages` per second, and time each from when it was due")
	f.BoolVar(&workload.Unordered, "unordered", false, "accept any order, as from a webhook with several connections")
	f.StringVar(&workload.Only, "only", "", "do one `half`: publish to fill a queue, or consume to drain it")
	f.Uint64Var(&workload.Seed, "seed", 0, "make the payloads from this `number`, the same for both halves (default: random)")
	f.DurationVar(&workload.Settle, "settle", 0, "wait this long before publishing, for subscriptions to spread through a cluster")
	f.DurationVar(&workload.Duration, "duration", bench.DefaultDuration, "how long to publish")
	f.Uint64Var(&workload.Count, "count", 0, "stop early after this many messages per publisher")
	f.DurationVar(&workload.Timeout, "timeout", bench.DefaultTimeout, "fail if the broker makes no progress for this long")
	f.BoolVar(&progress, "progress", false, "write a line each second to standard error (default: if that is a terminal)")
	f.BoolVar(&asJSON, "json", false, "print the result as JSON")
	for _, name := range []string{"publishers", "window", "undelivered"} {
		cmd.MarkFlagsMutuallyExclusive("latency", name)
	}
	return cmd
}

func progressWriter(to io.Writer, w bench.Workload) func(bench.Progress) {
	var last bench.Progress
	return func(p bench.Progress) {
		what, count, before := "delivered", p.Delivered, last.Delivered
		if w.Only == bench.OnlyPublish {
			what, count, before = "acknowledged", p.Acknowledged, last.Acknowledged
		}
		fmt.Fprintf(to, "%4.0f s %12d %s %10.0f/s\n", p.Elapsed.Seconds(), count, what, float64(count-before)/(p.Elapsed-last.Elapsed).Seconds())
		last = p
	}
}
