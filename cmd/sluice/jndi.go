package main

import (
	"context"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
)

func newJNDICommand() *cobra.Command {
	var (
		vpn  string
		file jndiFile
	)
	cmd := &cobra.Command{
		Use:   "jndi",
		Short: "Print a jndi.properties for Apache Qpid JMS",
		Long: `Ask a running broker about a message VPN, and print a jndi.properties for Apache
Qpid JMS. It binds a connection factory, every durable queue and the topic of
every durable topic endpoint, each under its own name.

The admin password is SLUICE_ADMIN_PASSWORD or, without that, is read from the
file admin-password in the data folder. No password is printed: with --username,
the application takes its own from SLUICE_PASSWORD when it loads the file.`,
		Example: `  sluice jndi > src/main/resources/jndi.properties
  sluice jndi --vpn shop --username till --topic sales/eu --topic 'prices/>'`,
		Args: cobra.NoArgs,
	}
	f := cmd.Flags()
	f.StringVar(&vpn, "vpn", "default", "`name` of the message VPN")
	f.StringArrayVar(&file.topics, "topic", nil, "a `topic` to bind as well; may be repeated")
	f.StringVar(&file.factory, "factory", "ConnectionFactory", "JNDI `name` of the connection factory")
	f.StringVar(&file.username, "username", "", "client `username` for the connection factory")
	return managing(cmd, func(ctx context.Context, client *semp.Client, _ []string) error {
		if vpn == "" || file.factory == "" || slices.Contains(file.topics, "") {
			return driver.Usage.Errorf("--vpn, --factory and --topic each need a name")
		}
		if err := file.describe(ctx, client, vpn); err != nil {
			return err
		}
		_, err := io.WriteString(cmd.OutOrStdout(), file.String())
		return err
	})
}

// describe fills in what the broker knows: the VPN's AMQP port and its endpoints.
func (f *jndiFile) describe(ctx context.Context, client *semp.Client, name string) error {
	vpn, err := semp.Get[struct {
		Enabled     bool
		AMQPEnabled bool   `json:"serviceAmqpPlainTextEnabled"`
		AMQPPort    uint16 `json:"serviceAmqpPlainTextListenPort"`
	}](ctx, client, semp.Path("config", "msgVpns", name))
	switch {
	case semp.IsNotFound(err):
		return driver.Refused.Errorf("the broker has no message VPN %q", name)
	case err != nil:
		return err
	case !vpn.AMQPEnabled || vpn.AMQPPort == 0:
		return driver.Refused.Errorf("plain AMQP is off in message VPN %q, and the connection factory needs its port\nSet the VPN's serviceAmqpPlainTextEnabled and serviceAmqpPlainTextListenPort", name)
	case !vpn.Enabled:
		return driver.Refused.Errorf("message VPN %q is disabled", name)
	}
	f.url = "amqp://" + client.Options.Address(vpn.AMQPPort)

	// Only the monitor has an endpoint's topic, and only it lists temporary endpoints.
	queues, err := semp.List[struct{ QueueName string }](ctx, client, semp.Path("config", "msgVpns", name, "queues"), "queueName")
	if err != nil {
		return err
	}
	for _, queue := range queues {
		f.queues = append(f.queues, queue.QueueName)
	}
	endpoints, err := semp.List[struct {
		Durable          bool
		DestinationTopic string
	}](ctx, client, semp.Path("monitor", "msgVpns", name, "topicEndpoints"), "durable", "destinationTopic")
	for _, endpoint := range endpoints {
		if endpoint.Durable && endpoint.DestinationTopic != "" {
			f.topics = append(f.topics, endpoint.DestinationTopic)
		}
	}
	return err
}
