package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/terminal"
	"sluice/core"
	"sluice/translate"
)

// What pub, sub and request share.

const messagingHelp = `

The scheme of --url picks the protocol:
  SMF     smf://  smfs://    over WebSocket: smf+ws:// smf+wss://
          smfz:// is compressed; several hosts may follow, with commas
  MQTT 5  mqtt:// mqtts://   over WebSocket: ws:// wss://
  AMQP    amqp:// amqps://
  REST    http:// https://

Exit codes: 1 input or output failed, 2 usage, 3 no connection, 4 refused,
5 timed out, 130 interrupted.`

// messagingCommand is an annotation. All such a command's own errors have a
// driver.Failure, so any other is cobra's, about the command line.
const messagingCommand = "messaging"

func exitCode(cmd *cobra.Command, err error) int {
	if failure, ok := driver.FailureOf(err); ok {
		return int(failure)
	} else if _, ok := cmd.Annotations[messagingCommand]; ok {
		return int(driver.Usage)
	}
	return 1
}

// connectionFlags say which broker to use, and which of its destinations.
type connectionFlags struct {
	options driver.Options
	queue   bool
}

// setUpMessaging completes cmd, whose first argument is a destination. run's
// context ends at an interrupt.
func setUpMessaging(cmd *cobra.Command, c *connectionFlags, run func(context.Context, *pubsub.Session, core.Destination, []string) error) {
	cmd.Long += messagingHelp
	cmd.Annotations = map[string]string{messagingCommand: ""}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a topic, or a queue with --queue\nSee '" + cmd.CommandPath() + " --help'")
		}
		destination, err := parseDestination(args[0], c.queue)
		if err != nil {
			return err
		}
		session := &pubsub.Session{Timeout: pubsub.DefaultTimeout, Notices: cmd.ErrOrStderr()}
		if session.Broker, err = driver.NewBroker(c.options, session.Notice); err != nil {
			return err
		}
		return run(interruptible(cmd.Context()), session, destination, args[1:])
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&c.options.URL, "url", "u", "smf://127.0.0.1:55555", "the broker's `URL`")
	f.BoolVarP(&c.queue, "queue", "q", false, "the destination is a queue, not a topic")
}

// addLoginFlags comes last, so that help shows a command's own flags first.
func (c *connectionFlags) addLoginFlags(f *pflag.FlagSet) {
	f.StringVar(&c.options.Username, "username", "", "client `username`")
	f.StringVar(&c.options.Password, "password", "", "its `password`; SLUICE_PASSWORD keeps it out of the process list")
	f.StringVar(&c.options.Token, "token", "", "a `JWT` to log in with instead; SLUICE_TOKEN keeps it out of the process list")
	f.StringVar(&c.options.CertFile, "cert", "", "PEM `file` with a client certificate to log in with, over TLS")
	f.StringVar(&c.options.KeyFile, "key", "", "PEM `file` with its private key, unless that is in the same file")
	f.StringVar(&c.options.VPN, "vpn", "", "`name` of the message VPN, for SMF; elsewhere the port chooses it")
	f.StringVar(&c.options.CAFile, "ca", "", "PEM `file` of the certificates to trust for TLS, in place of the system's")
}

// interruptible ends at the first signal. A second one ends the process.
func interruptible(parent context.Context) context.Context {
	signal.Ignore(syscall.SIGPIPE) // A closed pipe is an error, after which messages are given back.
	signalled, restore := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(parent)
	context.AfterFunc(signalled, func() {
		restore()
		cancel(driver.Interrupted.Errorf("interrupted"))
	})
	return ctx
}

// parseDestination reads a topic, or a queue if it is said to be one or starts with queue://.
func parseDestination(text string, queue bool) (core.Destination, error) {
	kind := translate.TopicNode
	if queue {
		kind = translate.QueueNode
	}
	d := translate.ParseAddress(text, translate.UnspecifiedNode, kind)
	if d.Name == "" {
		return d, errors.New("the name of a topic or queue cannot be empty")
	}
	return d, core.CheckTopic(d.Topic())
}

// outputFlags say how messages are written.
type outputFlags struct{ verbose, json, raw, noNewline bool }

func (o *outputFlags) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVarP(&o.verbose, "verbose", "v", false, "show every field and property")
	f.BoolVar(&o.json, "json", false, "write each message as one line of JSON")
	f.BoolVar(&o.raw, "raw", false, "write only payloads, unescaped unless to a terminal")
	f.BoolVar(&o.noNewline, "no-newline", false, "write no newline after a message")
	cmd.MarkFlagsMutuallyExclusive("verbose", "json", "raw")
}

func (o *outputFlags) output(to io.Writer, format pubsub.Format) *pubsub.Output {
	switch {
	case o.verbose:
		format = pubsub.Verbose
	case o.json:
		format = pubsub.JSON
	case o.raw && terminal.Is(to):
		format = pubsub.Payload
	case o.raw:
		format = pubsub.Raw
	}
	return &pubsub.Output{To: to, Format: format, NoNewline: o.noNewline}
}

// waitFlag is a secondsFlag that is not negative, and shows its default.
type waitFlag struct{ secondsFlag }

func newWaitFlag(duration *time.Duration) waitFlag { return waitFlag{secondsFlag{duration}} }

func (f waitFlag) Type() string { return "duration" }

func (f waitFlag) String() string {
	if *f.duration == 0 {
		return "0"
	}
	return f.duration.String()
}

func (f waitFlag) Set(text string) error {
	if err := f.secondsFlag.Set(text); err != nil || *f.duration < 0 {
		return errors.New("want a number of seconds, or a time such as 500ms, 2m or 1h")
	}
	return nil
}
