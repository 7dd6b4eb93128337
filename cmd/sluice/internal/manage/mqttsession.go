package manage

import (
	"github.com/spf13/cobra"

	"sluice/core/config"
	"sluice/core/declare"
)

var mqttSessions = &resource{
	kind: config.MQTTSession,
	columns: []column{
		textColumn("Client id", "mqttSessionClientId"),
		{"State", func(r record) string {
			return choose(r.text("clientName") != "", "connected", choose(r.flag("enabled"), "away", "disabled"))
		}, false},
		textColumn("Owner", "owner"), numberColumn("Subscriptions", "subscriptionCount"), numberColumn("Messages", "depth"),
		bytesColumn("Size", "msgSpoolUsage"), timeColumn("Expires", "expiryTime"),
	},
	more:   []column{countsColumn("Discarded", "discardedMsgCountByReason")},
	expand: func(s *session, at declare.Path, r record) error { return s.attach(r, at, "subscriptions") },
	sections: func(out *output, r record) {
		out.section([]column{textColumn("Subscription", "subscriptionTopic"), numberColumn("QoS", "subscriptionQos")}, r.parts("subscriptions"))
	},
}

func (p Program) mqttSessionCommand() *cobra.Command {
	return Group("session", "See, browse and delete MQTT sessions, connected or not", []string{"sessions"},
		p.listCommand(mqttSessions), p.showCommand(mqttSessions), p.browseCommand(mqttSessions), p.deleteCommand(mqttSessions, nil))
}
