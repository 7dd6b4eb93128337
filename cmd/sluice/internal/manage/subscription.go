package manage

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/semp"
	"sluice/core/config"
	"sluice/core/declare"
)

func topicFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArrayP("topic", "t", nil, "`filter` for the queue to subscribe to, such as 'orders/>'; may be repeated")
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// subscriptions declares a queue's.
func (s *session) subscriptions(queue declare.Path, filters []string) []declare.Object {
	return s.filters(queue, config.QueueSubscription, filters)
}

// filters declares objects whose names are topic filters.
func (s *session) filters(parent declare.Path, kind *config.Kind, filters []string) (objects []declare.Object) {
	for _, filter := range distinct(filters) {
		s.warnOfMQTTSyntax(filter)
		objects = append(objects, ensured(parent.Child(kind, filter)))
	}
	return objects
}

func (s *session) warnOfMQTTSyntax(filter string) {
	if slices.ContainsFunc(strings.Split(filter, "/"), func(level string) bool { return level == "+" || level == "#" }) {
		s.notice("in %q, + and # match only themselves; the wildcards here are * and >", filter)
	}
}

func (p Program) subscriptionCommand() *cobra.Command {
	add := &cobra.Command{Use: "add QUEUE FILTER...", Short: "Subscribe a queue to topics", Example: "  sluice subscription add orders 'orders/>' '!orders/test/>'"}
	remove := &cobra.Command{Use: "remove QUEUE FILTER...", Aliases: []string{"rm", "delete"}, Short: "Take subscriptions from a queue"}
	return Group("subscription", "List, add and remove queues' subscriptions", []string{"subscriptions"},
		p.command(&cobra.Command{
			Use: "list [QUEUE]", Aliases: []string{"ls"}, Short: "List those of one queue, or of all", ValidArgsFunction: p.completeFirst(queues.names),
		}, inVPN, listSubscriptions),
		p.about(queues, add, func(s *session, at declare.Path, filters []string) error {
			return s.change(s.subscriptions(at, filters)...)
		}),
		p.about(queues, remove, func(s *session, at declare.Path, filters []string) error {
			return s.removeFilters(at, config.QueueSubscription, filters)
		}))
}

func (s *session) removeFilters(parent declare.Path, kind *config.Kind, filters []string) error {
	var paths []declare.Path
	for _, filter := range distinct(filters) { // so that a mistyped one removes none
		paths = append(paths, parent.Child(kind, filter))
		if _, err := s.monitor(paths[len(paths)-1]); err != nil {
			return err
		}
	}
	return s.remove(paths...)
}

func listSubscriptions(s *session, args []string) error {
	names := args
	if len(args) == 0 {
		all, err := queues.matching(s, "*", false)
		if err != nil {
			return err
		}
		for _, queue := range all {
			if queue.number("subscriptionCount") > 0 {
				names = append(names, queue.text(config.Queue.NameAttribute))
			}
		}
	}
	var done atomic.Int64
	all, stop := []record{}, s.showProgress(func() string { return "read the subscriptions of " + count(done.Load(), "queue") })
	for _, name := range names {
		found, err := s.list(queues.path(s, name), config.QueueSubscription.Collection)
		if done.Add(1); err != nil && (len(args) > 0 || !semp.IsNotFound(err)) {
			stop()
			return err
		}
		all = append(all, found...)
	}
	stop()
	s.answer(all, func() {
		s.out.table([]column{
			textColumn("Queue", config.Queue.NameAttribute), textColumn("Subscription", config.QueueSubscription.NameAttribute),
			{"Added by", func(r record) string { return choose(r.flag("createdByManagement"), "operator", "client") }, false},
		}, all)
	})
	return nil
}
