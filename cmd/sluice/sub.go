package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/core"
)

// browseIdle ends a browse, since a browser is not told of the queue's end.
const browseIdle = time.Second

func newSubCommand() *cobra.Command {
	var (
		connection connectionFlags
		format     outputFlags
		sub        pubsub.Subscriber
		reply      string
		echo       bool
	)
	cmd := &cobra.Command{
		Use:   "sub [flags] DESTINATION",
		Short: "Print the messages of a topic or queue",
		Long: `Print messages until interrupted. A line with "subscribed" goes to standard
error once none can be missed. A message leaves its queue only after it was
written out.

A topic may have wildcards: * for one level and a last > for the rest or, over
MQTT, + and #. Quote them from the shell.`,
		Example: `  sluice sub 'orders/>'
  sluice sub --url mqtt://127.0.0.1 -v 'orders/#'
  sluice sub -q orders --selector "region = 'eu'" --count 10 --json
  sluice sub -q orders --browse
  sluice sub --reply pong ping`,
	}
	f := cmd.Flags()
	setUpMessaging(cmd, &connection, func(ctx context.Context, session *pubsub.Session, from core.Destination, args []string) error {
		if sub.From = from; echo {
			sub.Answer = pubsub.Echo
		} else if f.Changed("reply") {
			content := new(pubsub.Template).With([]byte(reply)).Content
			sub.Answer = func(*driver.Message) core.Content { return content }
		}
		if sub.Browse && !f.Changed("timeout") {
			sub.Idle = browseIdle
		}
		switch {
		case len(args) > 0:
			return errors.New("sub takes one topic or queue; quote a topic that has wildcards")
		case sub.Limit < 0:
			return errors.New("--count cannot be negative")
		case sub.Browse && from.Kind != core.ToQueue:
			return errors.New("--browse is for queues; add --queue")
		}
		if err := session.Broker.CheckSource(sub.Source); err != nil {
			return err
		}
		sub.Output = format.output(cmd.OutOrStdout(), pubsub.Line)
		return session.Subscribe(ctx, &sub)
	})
	f.IntVarP(&sub.Limit, "count", "n", 0, "stop after this `number` of messages")
	f.Var(newWaitFlag(&sub.Idle), "timeout", "stop when no message came for this long (default: never, or 1s with --browse)")
	f.StringVar(&sub.Selector, "selector", "", "take only messages that meet this `condition`")
	f.BoolVar(&sub.Browse, "browse", false, "show a queue's messages and leave them in it")
	f.BoolVar(&sub.Guaranteed, "guaranteed", false, "have a topic's messages wait on disk, so that slow output loses none")
	f.StringVar(&reply, "reply", "", "answer each request with this `text`")
	f.BoolVar(&echo, "echo", false, "answer each request with its own payload")
	cmd.MarkFlagsMutuallyExclusive("reply", "echo", "browse")
	format.add(cmd)
	connection.addLoginFlags(f)
	return cmd
}
