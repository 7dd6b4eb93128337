package manage

import (
	"github.com/spf13/cobra"

	"sluice/core/config"
)

var clusteredTopics = &resource{kind: config.ClusteredTopic, columns: []column{textColumn("Topic", config.ClusteredTopic.NameAttribute)}}

func (p Program) clusteredTopicCommand() *cobra.Command {
	add := &cobra.Command{
		Use: "add FILTER...", Aliases: []string{"create"}, Short: "Offer what matches to the queues of every member",
		Long: `Offer the messages that match to the queues of every member, so that a queue with
--clustered=false has a copy on each. A clustered queue needs none of this, and
would get each message once for each member.`,
		Example: "  sluice cluster topic add 'prices/>'\n  sluice queue create cache --topic 'prices/>' --clustered=false",
	}
	remove := &cobra.Command{
		Use: "remove FILTER...", Aliases: []string{"rm", "delete"}, Short: "Delete clustered topics", ValidArgsFunction: p.complete(clusteredTopics.names),
	}
	return Group("topic", "List, add and remove clustered topics", []string{"topics"}, p.listCommand(clusteredTopics),
		p.command(add, inVPN, func(s *session, filters []string) error {
			return s.change(s.filters(s.vpnPath(), config.ClusteredTopic, filters)...)
		}),
		p.command(remove, inVPN, func(s *session, filters []string) error {
			return s.removeFilters(s.vpnPath(), config.ClusteredTopic, filters)
		}))
}
