package manage

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
	"sluice/protocols/admin"
)

const drainPoll = 100 * time.Millisecond

func (p Program) clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show the members, and this one's links to them",
		Long: `Show the cluster as the member that is asked sees it. OUTBOX is the guaranteed
messages that wait here for another member. The counts are of what went from here
to there, since this member started; LOST is direct messages, either way.`,
	}
	p.command(cmd, onBroker, func(s *session, _ []string) error {
		status, err := s.cluster()
		if err == nil {
			s.answer(status, func() { s.out.cluster(status) })
		}
		return err
	}).Annotations[AnyNode] = "" // so that of several hosts, one that is joining can say why
	return Group("cluster", "Inspect a cluster, and take members out of it", nil, cmd, p.drainCommand(), p.removeMemberCommand(), p.clusteredTopicCommand())
}

func (s *session) cluster() (record, error) { return s.monitor(nil, "cluster") }

// clusterToChange refuses a broker that is in none.
func (s *session) clusterToChange() (record, error) {
	status, err := s.cluster()
	if status.text("state") == admin.NoCluster {
		return nil, driver.Refused.Errorf("the broker at %s is in no cluster", s.client.URL())
	}
	return status, err
}

// linkColumn is empty in the row of the member that is asked.
func linkColumn(c column) column {
	return column{c.title, func(m record) string { return choose(m.flag("self"), "", c.text(m)) }, c.numeric}
}

var clusterColumns = []column{
	textColumn("Member", "name"), textColumn("State", "state"),
	{"Link", func(m record) string {
		return choose(m.flag("self"), "this one", choose(m.flag("reachable"), "up", "DOWN"))
	}, false},
	linkColumn(numberColumn("Outbox", "outboxMessages")), linkColumn(bytesColumn("Size", "outboxBytes")),
	linkColumn(numberColumn("Forwarded", "forwardedSent")), linkColumn(numberColumn("Direct", "directSent")), linkColumn(numberColumn("Lost", "directLost")),
}

func outOfReach(status record) (names []string) {
	for _, m := range status.parts("members") {
		if !m.flag("reachable") {
			names = append(names, m.text("name"))
		}
	}
	return names
}

func (o *output) cluster(status record) {
	state, members := status.text("state"), status.parts("members")
	switch state {
	case admin.NoCluster:
		o.line("This broker is in no cluster. 'sluice serve --cluster-peers' makes it a member of one.")
		return
	case admin.ClusterLeft:
		o.line("%s has left the cluster, and may be stopped.", readable(status.text("name")))
		return
	}
	o.details([]column{
		textColumn("Member", "name"),
		{"State", func(record) string {
			return state + choose(status.number("heldMessages") > 0, ", with "+count(status.number("heldMessages"), "message")+" to hand over", "")
		}, false},
		{"In reach", func(record) string {
			reach := fmt.Sprintf("%d of %s", len(members)-len(outOfReach(status)), count(len(members), "member"))
			return choose(state == admin.ClusterJoining, "", reach+choose(status.flag("majority"), "", "; messages flow, but changes need a majority"))
		}, false},
		textColumn("Problem", "problem"),
	}, status)
	o.section(clusterColumns, members)
	warnings, _ := status["warnings"].([]any)
	for i, warning := range warnings {
		o.line("%sWarning: %s", choose(i == 0, "\n", ""), warning)
	}
}

func (p Program) drainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "drain", Short: "Have a member hand over all that it holds, and leave",
		Long: `Have the member at --host send its clients away, hand its messages and MQTT
sessions to another, and leave the cluster for good. That cannot be called off,
and goes on if this command or the member is stopped. To restart a member, just
restart it.`,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return p.command(cmd, onBroker, func(s *session, _ []string) error {
		if len(semp.OptionsIn(cmd.Flags()).Hosts()) > 1 {
			return driver.Usage.Errorf("--host must name only the member to drain; of an HA group, its leader")
		}
		status, err := s.clusterToChange()
		if state := status.text("state"); err == nil && state == admin.ClusterServing {
			err = s.agree(*yes, "take", status.text("name")+" out of the cluster for good")
		}
		if state := status.text("state"); err == nil && (state == admin.ClusterServing || state == admin.ClusterJoining) {
			_, err = semp.Send[record](s.ctx, s.client, http.MethodPut, route("action", nil, "cluster", "drain"), nil)
		}
		if err != nil {
			return err
		} else if status, err = s.awaitLeaving(); err != nil {
			return fmt.Errorf("%w\nThe drain goes on while the member runs; repeat this command to follow it", err)
		}
		s.answer(status, func() { s.out.cluster(status) })
		return nil
	})
}

func (s *session) awaitLeaving() (record, error) {
	var progress atomic.Value
	progress.Store("draining")
	defer s.showProgress(func() string { return progress.Load().(string) })()
	for {
		status, err := s.cluster()
		if err != nil || status.text("state") == admin.ClusterLeft {
			return status, err
		}
		held, missing := status.number("heldMessages"), outOfReach(status)
		progress.Store(choose(held > 0, count(held, "message")+" to hand over", "leaving") + choose(missing != nil, "; waiting for "+strings.Join(missing, ", "), ""))
		select {
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case <-time.After(drainPoll):
		}
	}
}

func memberNames(status record) (names []string) {
	for _, m := range status.parts("members") {
		names = append(names, m.text("name"))
	}
	return names
}

func (p Program) removeMemberCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME", Aliases: []string{"rm"}, Short: "Take out a member that is gone for good",
		Long: `Take out a member that is gone for good, and give up the messages and sessions
that only it held. For one that runs, use drain, which loses nothing.`,
		Example: "  sluice cluster remove 10.0.0.3",
		ValidArgsFunction: p.completeFirst(func(s *session, _ []string) ([]string, error) {
			status, err := s.cluster()
			return outOfReach(status), err
		}),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return p.command(cmd, onBroker, func(s *session, args []string) error {
		status, err := s.clusterToChange()
		if err != nil {
			return err
		}
		names := memberNames(status)
		name := admin.MemberNamed(names, args[0])
		if !slices.Contains(names, name) {
			return driver.NotFound.Errorf("%.250q is not one of the members: %s", name, strings.Join(names, ", "))
		} else if !slices.Contains(outOfReach(status), name) {
			return driver.Refused.Errorf("%s is running; drain it instead, which loses nothing", name)
		} else if err := s.agree(*yes, "remove", name+" and give up whatever only it holds"); err != nil {
			return err
		}
		response, err := semp.Send[record](s.ctx, s.client, http.MethodPut, route("action", nil, "cluster", "remove"), record{"name": name})
		if err == nil {
			s.answer(response.Data, func() { s.out.line("removed member %s", readable(name)) })
		}
		return err
	})
}

// hear keeps what an answer says of the cluster.
func (s *session) hear(meta semp.Meta) {
	s.member, s.warnings = meta.ClusterMember, append(s.warnings, meta.Warnings...)
}

// noteCluster follows a command that has succeeded.
func (s *session) noteCluster() {
	for _, warning := range s.warnings {
		s.notice("warning: %s", warning)
	}
	if s.local && s.member != "" && !s.json {
		s.notice("this covers only cluster member %s; each has its own messages and clients", s.member)
	}
}
