package manage

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sluice/core/config"
	"sluice/core/declare"
)

var queues, topicEndpoints = newEndpoints(config.Queue), newEndpoints(config.TopicEndpoint)

var flowColumns = []column{
	textColumn("Consumer", "clientName"), textColumn("Protocol", "protocol"), textColumn("State", "activityState"),
	numberColumn("Unacked", "unackedMsgCount"), numberColumn("Acked", "ackedMsgCount"), textColumn("Selector", "selector"),
}

func newEndpoints(kind *config.Kind) *resource {
	return &resource{
		kind: kind,
		columns: []column{
			textColumn("Name", kind.NameAttribute), numberColumn("Messages", "depth"), numberColumn("Unacked", "txUnackedMsgCount"),
			bytesColumn("Size", "msgSpoolUsage"), numberColumn("Consumers", "bindCount"), numberColumn("In/s", "rxMsgRate"), numberColumn("Out/s", "txMsgRate"),
			{"Discarded", discardedTotal, true}, {"State", endpointState, false},
		},
		more: []column{
			{"Quota", func(r record) string { return size(r.number(config.Quota(kind).Name) * config.MB) }, false},
			textColumn("Access", config.QueueAccessType.Name), textColumn("Topic", "destinationTopic"), textColumn("Selector", "selector"),
			countsColumn("Discarded for", "discardedMsgCountByReason"), countsColumn("Dead for", "toDmqMsgCountByReason"),
		},
		expand: func(s *session, at declare.Path, r record) error {
			if kind == config.Queue {
				return s.attach(r, at, "subscriptions", "txFlows")
			}
			return s.attach(r, at, "txFlows")
		},
		sections: func(out *output, r record) {
			out.section([]column{textColumn("Subscription", "subscriptionTopic")}, r.parts("subscriptions"))
			out.section(flowColumns, r.parts("txFlows"))
		},
	}
}

func discardedTotal(r record) string {
	var total int64
	counts := r.part("discardedMsgCountByReason")
	for reason := range counts {
		total += counts.number(reason)
	}
	return fmt.Sprint(total)
}

func endpointState(r record) string {
	switch in, out := r.flag(config.QueueIngress.Name), r.flag(config.QueueEgress.Name); {
	case !in:
		return choose(out, "draining", "disabled")
	case !out:
		return "paused"
	}
	return choose(r.flag("durable"), "ready", "temporary")
}

func (p Program) endpointCommand(r *resource) *cobra.Command {
	name := strings.ReplaceAll(r.kind.Noun, " ", "-")
	return Group(name, "Make, inspect, browse, purge and redrive "+r.kind.Noun+"s", []string{name + "s"},
		p.listCommand(r), p.showCommand(r), p.endpointSettingsCommand(r, true), p.endpointSettingsCommand(r, false), p.deleteCommand(r, nil),
		p.switchCommand(r, "pause", "Stop delivering from a "+r.kind.Noun+", which still takes messages", config.QueueEgress, false),
		p.switchCommand(r, "resume", "Let consumers bind again", config.QueueEgress, true),
		p.browseCommand(r), p.purgeCommand(r), p.redriveCommand(r))
}

// endpointSettingsCommand is create or update.
func (p Program) endpointSettingsCommand(r *resource, creates bool) *cobra.Command {
	cmd := &cobra.Command{Use: "update NAME", Short: "Change a " + r.kind.Noun + "'s settings"}
	given, topics := newSettings(cmd, r.kind), new([]string)
	if creates {
		cmd.Use, cmd.Short = "create NAME", "Make a "+r.kind.Noun+" that is ready to use"
	}
	if creates && r.kind == config.Queue {
		cmd.Example = `  sluice queue create orders --topic 'orders/>'
  sluice queue create jobs --access non-exclusive --max-redeliveries 5 --dmq jobs.dead`
		topics = topicFlag(cmd)
	}
	p.addEndpointFlags(given)
	declared := given.update
	if creates {
		declared = given.creation()
	}
	return p.about(r, cmd, func(s *session, at declare.Path, _ []string) error {
		if !creates && len(given.values()) == 0 {
			return errNoSettings
		}
		var others []declare.Object
		if dmq, named := given.flagged[config.QueueDeadMessages.Name].(string); named {
			given.flagged[config.QueueRespectEligible.Name] = false // or a message would have to ask for it
			if dead := queues.path(s, dmq); dead.Key() != at.Key() {
				others = append(others, ensured(dead))
			}
		}
		if partitions, _ := given.flagged[config.QueuePartitions.Name].(int64); partitions > 0 && given.flagged[config.QueueAccessType.Name] == nil {
			given.flagged[config.QueueAccessType.Name] = config.NonExclusive
		}
		return s.change(append(append(others, declared(at)), s.subscriptions(at, *topics)...)...)
	})
}

func (p Program) addEndpointFlags(given *settings) {
	given.flag("access", config.QueueAccessType.Attribute, "its `type`: exclusive for one consumer at a time, or non-exclusive to share the work", nil)
	if given.kind == config.Queue {
		given.flag("partitions", config.QueuePartitions.Attribute, "`number` of partitions, which keep each key in order; implies non-exclusive", nil)
	}
	given.flag("quota", config.Quota(given.kind).Attribute, "most that it holds, as a `size` such as 500MB", parseMegabytes)
	given.flag("ttl", config.QueueMaxTTL.Attribute, "longest `time` that a message waits, such as 1h; 0 is no limit", parseSeconds)
	given.flag("max-redeliveries", config.QueueMaxRedelivery.Attribute, "`number` after which a message is dead; 0 is no limit", nil)
	given.flag("dmq", config.QueueDeadMessages.Attribute, "`queue` that takes all its dead messages, and is made if it is missing", nil)
	given.flag("owner", config.QueueOwner.Attribute, "client `username` with every right on it", nil)
	given.flag("permission", config.QueuePermission.Attribute, "others' `rights`: no-access, read-only, consume (when new), modify-topic or delete", nil)
	given.switchFlag("clustered", config.QueueClustered, "in a cluster, share it among the members; with --clustered=false each has its own")
	_ = given.cmd.RegisterFlagCompletionFunc("dmq", p.complete(queues.names))
	_ = given.cmd.RegisterFlagCompletionFunc("owner", p.complete(users.names))
	given.addSetFlags()
}
