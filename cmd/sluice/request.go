package main

import (
	"context"
	"errors"

	"github.com/nats-io/nuid"
	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/pubsub"
	"sluice/core"
)

func newRequestCommand() *cobra.Command {
	var (
		connection connectionFlags
		message    messageFlags
		format     outputFlags
		timeout    = pubsub.DefaultTimeout
	)
	cmd := &cobra.Command{
		Use:   "request [flags] DESTINATION [PAYLOAD]",
		Short: "Send a request to a topic or queue, and print the reply",
		Long: `Send one request and print the first reply. The payload is the argument, the
--file or, with neither, all of standard input. The responder may use any
protocol; 'sluice sub --reply' is one.`,
		Example: `  sluice sub --reply pong ping &
  sluice request ping 'anyone there?'
  sluice request --url http://127.0.0.1:9000 -q quotes -f order.json --timeout 30`,
	}
	setUpMessaging(cmd, &connection, func(ctx context.Context, session *pubsub.Session, to core.Destination, args []string) error {
		if len(args) > 1 || len(message.files) > 1 {
			return errors.New("a request has one payload; quote one that has spaces")
		}
		template, err := message.template(session.Broker, to)
		if err != nil {
			return err
		}
		if template.CorrelationID == nil {
			template.CorrelationID = []byte(nuid.Next())
		}
		payloads, err := message.payloads(cmd, args)
		if err != nil {
			return err
		}
		if payloads == nil {
			promptIfTyped(cmd, "type the request; Ctrl-D sends it")
			payloads = pubsub.Files([]string{"-"}, cmd.InOrStdin())
		}
		return session.Request(ctx, template, payloads, timeout, format.output(cmd.OutOrStdout(), pubsub.Payload))
	})
	f := cmd.Flags()
	message.add(f)
	f.Var(newWaitFlag(&timeout), "timeout", "longest wait for the reply; 0 is no limit")
	format.add(cmd)
	connection.addLoginFlags(f)
	return cmd
}
