package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"sluice"
	"sluice/router"
	"sluice/spool"
)

// portFlags are in the order in which help shows them.
var portFlags = []struct {
	name    string
	service sluice.Service
}{
	{"smf-port", sluice.SMF},
	{"smf-compressed-port", sluice.SMFCompressed},
	{"smf-ws-port", sluice.SMFWebSocket},
	{"mqtt-port", sluice.MQTT},
	{"mqtt-ws-port", sluice.MQTTWebSocket},
	{"amqp-port", sluice.AMQP},
	{"amqp-ws-port", sluice.AMQPWebSocket},
	{"rest-port", sluice.REST},
	{"admin-port", sluice.Management},
	{"smf-tls-port", sluice.SMFTLS},
	{"smf-wss-port", sluice.SMFWebSocketTLS},
	{"mqtt-tls-port", sluice.MQTTTLS},
	{"mqtt-wss-port", sluice.MQTTWebSocketTLS},
	{"amqp-tls-port", sluice.AMQPTLS},
	{"amqp-wss-port", sluice.AMQPWebSocketTLS},
	{"rest-tls-port", sluice.RESTTLS},
	{"admin-tls-port", sluice.ManagementTLS},
}

func newServeCommand() *cobra.Command {
	opts := sluice.Options{Ports: map[sluice.Service]sluice.Port{}}
	var logLevel, logFormat string
	var group groupFlags
	var cluster clusterFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker until it is interrupted.

A port is a number, 0 for any free one, or "off". The MQTT, AMQP and REST ports
belong to the message VPN "default", and stay as they were last set. All VPNs
share the others. Those with TLS open only with --tls-cert.

The management user is "admin". Its password is SLUICE_ADMIN_PASSWORD or, without
that, is generated into the file admin-password in the data folder.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Log, err = newLogger(logLevel, logFormat); err != nil {
				return err
			}
			opts.AdminPassword = os.Getenv("SLUICE_ADMIN_PASSWORD")
			if opts.Group, err = group.options(); err != nil {
				return err
			} else if opts.Cluster, err = cluster.options(); err != nil {
				return err
			}
			return withStorageAdvice(opts.DataDir, serve(cmd.Context(), opts))
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&opts.DataDir, "data", sluice.DefaultDataDir, "`folder` for messages and configuration")
	f.StringVar(&opts.ConfigFile, "config", "", "YAML `file` of VPNs, users, queues and webhooks, applied at each start")
	f.Var(addressFlag{&opts.Listen}, "listen", "address of every listener")
	for _, port := range portFlags {
		f.Var(portFlag{opts.Ports, port.service}, port.name, "port for "+string(port.service))
	}
	f.StringVar(&opts.TLSCertificate, "tls-cert", "", "PEM `file` with the broker's certificate chain; it is read again when it changes")
	f.StringVar(&opts.TLSKey, "tls-key", "", "PEM `file` with its private key, unless that is in the same file")
	f.BoolVar(&opts.TLSOnly, "tls-only", false, "turn off every port without TLS that is not given")
	f.Var(listFlag{&opts.AllowedOrigins}, "allow-origin", "web pages that may use REST, WebSocket and management, such as https://app.example; * is all")
	f.BoolVar(&opts.AllowAnonymous, "allow-anonymous", false, "admit clients without a password on an address that is not loopback")
	f.Var(networksFlag{&opts.OutboundAllow}, "outbound-allow", "networks that webhook, token and key URLs may reach in spite of a wider denial; link-local ones are denied by default")
	f.Var(networksFlag{&opts.OutboundDeny}, "outbound-deny", "networks that they may not reach, such as 10.0.0.0/8,127.0.0.0/8")
	f.Var(secondsFlag{&opts.MQTTKeepAlive}, "mqtt-keep-alive", "longest keep-alive of an MQTT 5 client, such as 60 or 2m; 0 leaves it to the client")
	f.Var(sizeFlag{&opts.MemoryLimit}, "memory-limit", "memory that the broker may use, such as 256MiB or 4GiB; by default the container's or the machine's")
	group.add(f)
	cluster.add(f)
	f.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
	f.StringVar(&logFormat, "log-format", "text", "text or json")
	return cmd
}

func serve(ctx context.Context, opts sluice.Options) error {
	ctx, restoreSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	started := time.Now()
	limitRuntime(&opts)
	broker, err := sluice.Start(opts)
	if err != nil {
		return withPortAdvice(err)
	}
	state := "Sluice is ready"
	if opts.Group != nil {
		state = "Sluice has started, and serves clients while it leads its group"
	} else if opts.Cluster != nil {
		state = "Sluice has started, and serves clients once it has joined its cluster"
	}
	opts.Log.Info().Str("version", version()).Str("data", opts.DataDir).Stringer("took", time.Since(started).Round(time.Millisecond)).Msg(state)

	select {
	case <-ctx.Done():
		restoreSignals() // a second one ends the process at once, which loses nothing acknowledged
		opts.Log.Info().Msg("shutting down")
	case <-broker.Done():
	}
	if err := broker.Shutdown(context.WithoutCancel(ctx)); err != nil {
		return withPortAdvice(err)
	}
	opts.Log.Info().Msg("stopped")
	return nil
}

func withPortAdvice(err error) error {
	if errors.Is(err, spool.ErrInGroup) {
		return fmt.Errorf("%w\nStart it with --ha-peers, as before", err)
	} else if errors.Is(err, router.ErrInCluster) {
		return fmt.Errorf("%w\nStart it with --cluster-peers, as before; sluice cluster drain takes it out", err)
	}
	if taken, ok := errors.AsType[*sluice.PortError](err); ok {
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			return fmt.Errorf("%w\n--listen must be one of this machine's addresses", err)
		}
		switch taken.Service {
		case sluice.GroupLinks:
			return fmt.Errorf("%w\nChoose another port with --ha-port", err)
		case sluice.ClusterLinks:
			return fmt.Errorf("%w\nChoose another port with --cluster-port", err)
		}
		for _, port := range portFlags {
			if port.service == taken.Service {
				return fmt.Errorf("%w\nChoose another port with --%[2]s, or do without with --%[2]s off", err, port.name)
			}
		}
	}
	return err
}
