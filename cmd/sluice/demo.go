package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"sluice"
	"sluice/cmd/sluice/internal/demo"
)

func newDemoCommand() *cobra.Command {
	opts := sluice.Options{Ports: map[sluice.Service]sluice.Port{}, OnlyListedPorts: true}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a scratch broker with simulated traffic, to look at in the web console",
		Long: `Run a scratch broker with simulated MQTT sensors, an AMQP order service, a REST
payment gateway, an SMF archiver and a webhook, until it is interrupted.

It listens on loopback, on the usual ports or, where one is taken, on a free one.
Its data is in a temporary folder, which is deleted at the end. The password of
the management user "admin" is SLUICE_ADMIN_PASSWORD, or is generated and printed.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer restoreSignals()
			if opts.Log, err = newLogger("warn", "text"); err != nil {
				return err
			}
			// The audit log ignores the level, and would bury the console's address.
			opts.Log = opts.Log.Hook(zerolog.LevelHook{InfoHook: zerolog.HookFunc(func(e *zerolog.Event, _ zerolog.Level, _ string) { e.Discard() })})
			return runDemo(ctx, opts, cmd.OutOrStdout())
		},
	}
	cmd.Flags().SortFlags = false
	for _, port := range portFlags {
		for _, service := range demo.Services {
			if port.service == service {
				cmd.Flags().Var(portFlag{opts.Ports, service}, port.name, "port for "+string(service))
			}
		}
	}
	return cmd
}

func runDemo(ctx context.Context, opts sluice.Options, out io.Writer) (err error) {
	if opts.DataDir, err = os.MkdirTemp("", "sluice-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(opts.DataDir)
	given, generated := os.Getenv("SLUICE_ADMIN_PASSWORD"), strings.ToLower(rand.Text())
	opts.AdminPassword = cmp.Or(given, generated)
	if given != "" {
		generated = "that in SLUICE_ADMIN_PASSWORD"
	}
	// The commands that manage a broker look for it here.
	passwordFile := filepath.Join(opts.DataDir, "admin-password")
	if err := os.WriteFile(passwordFile, []byte(opts.AdminPassword), 0o600); err != nil {
		return err
	}

	broker, err := startDemoBroker(opts, sluice.Service.DefaultPort)
	if err != nil {
		return withPortAdvice(err)
	}
	defer func() { err = errors.Join(err, broker.Shutdown(context.WithoutCancel(ctx))) }()
	stop, err := demo.Start(broker, passwordFile, opts.Log)
	if err != nil {
		return err
	}
	defer stop()

	fmt.Fprintf(out, "Open the console:\n\n  http://%s/\n  username  admin\n  password  %s\n\nYour own clients are welcome too:\n\n", broker.Address(sluice.Management), generated)
	fmt.Fprintf(out, "  mqtt://%s  amqp://%s  http://%s  smf://%s\n\n",
		broker.Address(sluice.MQTT), broker.Address(sluice.AMQP), broker.Address(sluice.REST), broker.Address(sluice.SMF))
	fmt.Fprintf(out, "Ctrl-C stops the demo and deletes %s.\n", opts.DataDir)
	select {
	case <-ctx.Done():
	case <-broker.Done():
	}
	return nil
}

// startDemoBroker gives a service that has no port in opts its usual one or, if that is taken, a free one.
func startDemoBroker(opts sluice.Options, usual func(sluice.Service) sluice.Port) (*sluice.Broker, error) {
	movable := map[sluice.Service]bool{}
	for _, service := range demo.Services {
		if port, chosen := opts.Ports[service]; !chosen {
			opts.Ports[service], movable[service] = usual(service), true
		} else if port == sluice.PortOff {
			return nil, fmt.Errorf("the demo needs %s, so its port cannot be off", service)
		}
	}
	for {
		broker, err := sluice.Start(opts)
		taken, ok := errors.AsType[*sluice.PortError](err)
		if !ok || !movable[taken.Service] {
			return broker, err
		}
		opts.Ports[taken.Service], movable[taken.Service] = sluice.AnyPort, false
	}
}
