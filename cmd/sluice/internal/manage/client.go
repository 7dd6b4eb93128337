package manage

import (
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
)

var clients = &resource{
	kind: &config.Kind{Noun: "client", Collection: "clients", NameAttribute: "clientName", Parent: config.VPN},
	columns: []column{
		textColumn("Name", "clientName"), textColumn("Protocol", "protocol"), textColumn("Username", "clientUsername"), textColumn("Address", "clientAddress"),
		{"Connected", func(r record) string { return (time.Duration(r.number("uptime")) * time.Second).String() }, true},
		numberColumn("Published", "dataRxMsgCount"), numberColumn("Delivered", "dataTxMsgCount"),
		numberColumn("Refused", "rxDiscardedMsgCount"), numberColumn("Dropped", "txDiscardedMsgCount"),
	},
	more: []column{
		textColumn("Logged in as", "originalClientUsername"), textColumn("Profile", "clientProfileName"), textColumn("ACL", "aclProfileName"),
		textColumn("Platform", "platform"), textColumn("Version", "softwareVersion"),
		{"Slow", func(r record) string { return choose(r.flag("slowSubscriber"), "yes", "") }, false},
	},
	expand: func(s *session, at declare.Path, r record) error { return s.attach(r, at, "subscriptions", "txFlows") },
	sections: func(out *output, r record) {
		out.section([]column{textColumn("Subscription", "subscriptionTopic"), numberColumn("QoS", "subscriptionQos")}, r.parts("subscriptions"))
		out.section(append([]column{textColumn("Consumes from", "endpointName")}, flowColumns[2:]...), r.parts("txFlows"))
	},
}

func (p Program) clientCommand() *cobra.Command {
	disconnect := &cobra.Command{Use: "disconnect NAME", Aliases: []string{"kick"}, Short: "Disconnect a client, which may connect again"}
	return Group("client", "See and disconnect connected clients", []string{"clients"},
		p.listCommand(clients), p.showCommand(clients),
		p.about(clients, disconnect, func(s *session, at declare.Path, _ []string) error {
			_, err := semp.Send[record](s.ctx, s.client, http.MethodPut, route("action", at, "disconnect"), nil)
			if err == nil {
				s.answer(record{"clientName": at.Name()}, func() { s.out.line("disconnected %s", nameOf(at)) })
			}
			return err
		}))
}
