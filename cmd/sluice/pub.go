package main

import (
	"context"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/pubsub"
	"sluice/core"
)

func newPubCommand() *cobra.Command {
	var (
		connection connectionFlags
		message    messageFlags
		timeout    = pubsub.DefaultTimeout
	)
	cmd := &cobra.Command{
		Use:   "pub [flags] DESTINATION [PAYLOAD...]",
		Short: "Publish messages to a topic or queue",
		Long: `Publish a message for each payload, for each --file or, with neither, for each
line of standard input. The command succeeds, silently, once the broker has
confirmed them all; only direct messages have no confirmation.`,
		Example: `  sluice pub orders/eu 'one order'
  sluice pub -q orders -p region=eu -p total:double=9.5 --ttl 1h -f order.json
  tail -f app.log | sluice pub --url mqtt://127.0.0.1 logs/app`,
	}
	setUpMessaging(cmd, &connection, func(ctx context.Context, session *pubsub.Session, to core.Destination, args []string) error {
		template, err := message.template(session.Broker, to)
		if err != nil {
			return err
		}
		payloads, err := message.payloads(cmd, args)
		if err != nil {
			return err
		}
		if payloads == nil {
			promptIfTyped(cmd, "each line that you type is a message; Ctrl-D ends")
			payloads = pubsub.Lines(cmd.InOrStdin())
		}
		session.Timeout = timeout
		return session.Publish(ctx, template, payloads)
	})
	f := cmd.Flags()
	message.add(f)
	f.StringVar(&message.replyTo, "reply-to", "", "reply `address`: a topic, or queue://name")
	f.BoolVar(&message.Retain, "retain", false, "make it the topic's retained message, over MQTT")
	f.Var(newWaitFlag(&timeout), "timeout", "longest wait for each answer from the broker; 0 is no limit")
	connection.addLoginFlags(f)
	return cmd
}
