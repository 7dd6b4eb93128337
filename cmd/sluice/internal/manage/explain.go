package manage

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/semp"
	"sluice/core"
	"sluice/translate"
)

func (p Program) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain TOPIC", Short: "Say where a message would go, and why not",
		Long: `Say what would become of a message that was published now, without publishing one:
whether the ACL allows it, what subscribes to it, and what would refuse it.

The exit code is 4 if the publisher would be refused, and 6 if nothing would get
the message.`,
		Example: "  sluice explain orders/eu --username till\n  sluice explain --queue orders --size 2000000",
	}
	f := cmd.Flags()
	f.SortFlags = false
	toQueue := f.BoolP("queue", "q", false, "the destination is a queue, not a topic")
	username := f.String("username", "", "the publisher's client `username`; without one it is anonymous")
	clientID := f.String("client-id", "", "an MQTT publisher's client `id`, for ACLs that use it")
	mode := f.String("mode", "persistent", "persistent, non-persistent or direct")
	bytes := f.Uint("size", 0, "the message's size in `bytes`")
	_ = cmd.RegisterFlagCompletionFunc("username", p.complete(users.names))
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(pubsub.ModeNames, cobra.ShellCompDirectiveNoFileComp))
	return p.command(cmd, inVPN, func(s *session, args []string) error {
		to := translate.ParseAddress(args[0], translate.UnspecifiedNode, translate.TopicNode)
		if *toQueue {
			to = translate.ParseAddress(args[0], translate.UnspecifiedNode, translate.QueueNode)
		}
		if !slices.Contains(pubsub.ModeNames, *mode) {
			return driver.Usage.Errorf("--mode must be one of: %s", strings.Join(pubsub.ModeNames, ", "))
		} else if err := core.CheckTopic(to.Topic()); err != nil {
			return driver.Usage.Errorf("%w", err)
		}
		query := url.Values{
			"topic": {to.Topic()}, "clientUsername": {*username}, "clientId": {*clientID}, "deliveryMode": {*mode}, "size": {fmt.Sprint(*bytes)},
		}
		e, err := semp.Get[record](s.ctx, s.client, route("monitor", s.vpnPath(), "routeExplanation")+"?"+query.Encode())
		if err != nil {
			return err
		}
		s.answer(e, func() { s.out.explanation(e, *username) })
		matches := e.parts("matches")
		switch {
		case !e.flag("accepted"):
			return driver.Refused.Errorf("the publisher would be refused: %s", e.text("refusal"))
		case e.number("matchCount") == 0:
			return driver.NotFound.Errorf("the message would be lost: nothing subscribes to it")
		case int(e.number("matchCount")) == len(matches) && !slices.ContainsFunc(matches, func(m record) bool { return m.text("refusal") == "" }):
			return driver.NotFound.Errorf("the message would be lost: nothing that matches would take it")
		}
		return nil
	})
}

func (o *output) explanation(e record, asked string) {
	o.details([]column{
		textColumn("Destination", "topic"),
		{"Username", func(e record) string {
			name := e.text("clientUsername")
			return choose(asked == "" || asked == name, name, fmt.Sprintf("%s, as there is no %q", name, asked))
		}, false},
		textColumn("Profile", "clientProfileName"),
		{"ACL", func(e record) string {
			return e.text("aclProfileName") + choose(e.flag("aclAllows"), ", which allows it", ", which denies it")
		}, false},
		{"Publisher is", func(e record) string { return choose(e.flag("accepted"), "accepted", "refused") }, false},
	}, e)
	matches := e.parts("matches")
	o.section([]column{
		textColumn("Kind", "kind"), textColumn("Name", "name"),
		{"Subscriptions", func(m record) string {
			filters, _ := m["subscriptions"].([]any)
			return strings.TrimSuffix(fmt.Sprintln(filters...), "\n")
		}, false},
		{"Outcome", func(m record) string {
			switch {
			case m.flag("rejectsToSender"):
				return "rejects it, so nothing gets it: " + m.text("refusal")
			case m.text("refusal") != "":
				return "misses it: " + m.text("refusal")
			}
			return choose(e.flag("accepted"), "gets it", "would get it") + choose(m.flag("hasSelector"), ", if its selector agrees", "") +
				choose(m.text("note") != "", "; "+m.text("note"), "")
		}, false},
	}, matches)
	if unlisted := e.number("matchCount") - int64(len(matches)); unlisted > 0 {
		o.line("and %d more", unlisted)
	}
}

func (p Program) discardsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "discards [PATTERN]", Short: "List the messages that were lost lately, and why",
		Long: `List the messages that were lately refused, dropped or moved to a dead message
queue, newest first. A row stands for all that met the same end within a second,
and has the topic and publisher of the first. PATTERN picks topics. In it and in
the flags, * is any text.`,
		Example: `  sluice discards 'orders/*'
  sluice discards --publisher '*till-7'`,
	}
	limit := cmd.Flags().UintP("count", "n", 50, "most rows to show; 0 is all that the broker remembers")
	publisher := cmd.Flags().String("publisher", "*", "only those published by clients whose names fit this `pattern`")
	where := cmd.Flags().String("where", "*", "only those lost by endpoints or subscribers whose names fit this `pattern`")
	return p.command(cmd, inVPN, func(s *session, args []string) error {
		all, topics, publishers, places := []record{}, wildcard(append(args, "*")[0]), wildcard(*publisher), wildcard(*where)
		s.local = true
		// One page, since the ranks move with each new discard.
		err := s.each(route("monitor", s.vpnPath(), "recentDiscards"), url.Values{"count": {"1000"}}, func(r record) bool {
			if topics.MatchString(r.text("topic")) && publishers.MatchString(r.text("publisherName")) && places.MatchString(r.text("where")) {
				all = append(all, r)
			}
			return *limit == 0 || uint(len(all)) < *limit
		})
		if err == nil {
			s.answer(all, func() {
				s.out.table([]column{
					timeColumn("Time", "time"), numberColumn("Count", "count"), textColumn("Reason", "reason"), textColumn("Fate", "fate"),
					textColumn("Topic", "topic"), textColumn("Publisher", "publisherName"), textColumn("Where", "where"),
				}, all)
			})
		}
		return err
	})
}
