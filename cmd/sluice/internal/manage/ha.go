package manage

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice/cmd/sluice/internal/driver"
	"sluice/cmd/sluice/internal/semp"
)

// AnyNode is the annotation of a command that a group's node answers without leading.
const AnyNode = "any-node"

func (p Program) haCommand() *cobra.Command {
	status := p.command(&cobra.Command{Use: "status", Short: "Show the members, their roles and how far each lags"}, onBroker, (*session).haStatus)
	status.Annotations[AnyNode] = ""
	verify := &cobra.Command{
		Use: "verify", Short: "Check that every member has the same data",
		Long: "Compare a hash of each member's state and messages, taken at one point of the log while traffic goes on.\nEach member reads all that it stores. The exit code is 7 if they differ, and 3 if one gives no hash.",
	}
	remove := &cobra.Command{Use: "remove ADDRESS", Short: "Take a member out of the group", ValidArgsFunction: p.completeFirst(memberAddresses)}
	transfer := &cobra.Command{
		Use: "transfer [ADDRESS]", Short: "Pass the lead to another member", ValidArgsFunction: p.completeFirst(memberAddresses),
		Long: "Pass the lead to a member, by default the one that is furthest along. Clients are disconnected, and connect to it.",
	}
	return Group("ha", "Manage a high-availability group", nil,
		status, p.haAddCommand(),
		p.command(remove, onBroker, func(s *session, args []string) error {
			return s.haAction("remove", record{"address": args[0]}, func(r record) { s.out.line("removed %s", r.text("address")) })
		}),
		p.command(transfer, onBroker, func(s *session, args []string) error {
			return s.haAction("transfer", record{"address": strings.Join(args, "")}, func(r record) { s.out.line("%s now leads", r.text("address")) })
		}),
		p.haPromoteCommand(), p.command(verify, onBroker, (*session).haVerify))
}

func (s *session) haAction(name string, arguments record, forPeople func(record)) error {
	response, err := semp.SendAndWait[record](s.ctx, s.client, http.MethodPut, semp.Path("action", "ha", name), arguments)
	if err == nil {
		s.answer(response.Data, func() { forPeople(response.Data) })
	}
	return err
}

func memberAddresses(s *session, _ []string) (addresses []string, err error) {
	status, err := s.monitor(nil, "ha")
	for _, member := range status.parts("members") {
		addresses = append(addresses, member.text("address"))
	}
	return addresses, err
}

// ifReachable leaves a column empty for a member whose figures are not known.
func ifReachable(c column) column {
	return column{c.title, func(r record) string { return choose(r.flag("reachable"), c.text(r), "") }, c.numeric}
}

var memberColumns = []column{
	textColumn("Member", "address"), textColumn("Role", "role"),
	ifReachable(numberColumn("Index", "index")), ifReachable(numberColumn("Lag", "lagEntries")), ifReachable(bytesColumn("Lag size", "lagBytes")),
	{"State", func(r record) string {
		if !r.flag("reachable") {
			return "out of reach: " + r.text("problem")
		}
		return choose(r.flag("diskFull"), "disk full", "up")
	}, false},
}

func (s *session) haStatus([]string) error {
	status, err := s.monitor(nil, "ha")
	if err != nil {
		return err
	}
	s.answer(status, func() {
		term := column{"Term", func(r record) string { return choose(r.number("term") == 0, "", r.text("term")) }, false}
		s.out.details([]column{textColumn("Node", "address"), textColumn("Status", "summary"), term}, status)
		s.out.section(memberColumns, status.parts("members"))
	})
	return nil
}

func (p Program) haAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add ADDRESS", Short: "Add a node to the group",
		Long: "Add a node, before or after starting it on an empty folder with the group's secret and --ha-peers.\n" +
			"It gets a copy of the data, and then votes. ADDRESS is its --ha-advertise, or else its --listen.",
		Example: "  sluice ha add 10.0.0.4\n  sluice ha add dr.example.com --recovery",
	}
	recovery := cmd.Flags().Bool("recovery", false, "make it a disaster-recovery standby, which follows without a vote")
	return p.command(cmd, onBroker, func(s *session, args []string) error {
		return s.haAction("add", record{"address": args[0], "recovery": *recovery}, func(r record) {
			s.out.line("added %s%s; 'sluice ha status' shows it catch up", r.text("address"), choose(*recovery, " as a recovery standby", ""))
		})
	})
}

func (p Program) haPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "promote", Short: "Make one node a new group, after a disaster",
		Long: "Make the node at --host the only member of a new group, with the data that it has.\n" +
			"It keeps the durable endpoints and deletes the temporary ones. Whatever had not reached it is lost,\n" +
			"and the old group's folders cannot join it. This cannot be undone.",
		Example: "  sluice ha promote --host dr.example.com",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if len(semp.OptionsIn(cmd.Flags()).Hosts()) > 1 {
				return driver.Usage.Errorf("--host must name the one node to promote")
			}
			return nil
		},
	}
	force, yes := cmd.Flags().Bool("force", false, "do so even while the group has a leader in reach"), cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return p.command(cmd, onBroker, func(s *session, _ []string) error {
		status, err := s.monitor(nil, "ha")
		// The broker refuses in the other cases, with no need to ask.
		if err == nil && status.number("term") != 0 && (status.text("leader") == "" || *force) {
			err = s.confirm(*yes, "the temporary endpoints of "+status.text("address")+" and its place in its group")
		}
		if err != nil {
			return err
		}
		return s.haAction("promote", record{"force": *force}, func(r record) {
			s.out.line("%s is now a group of its own", status.text("address"))
			s.out.line("%s", describeLoss(r))
		})
	})
}

func describeLoss(promotion record) string {
	heard, err := time.Parse(time.RFC3339Nano, promotion.text("lastContact"))
	if err != nil {
		return "It has heard no leader since it started, so how far behind it was is not known."
	}
	behind := "it had all of the log"
	if n := promotion.number("behindEntries"); n > 0 {
		behind = fmt.Sprintf("it was behind by %d of the log's entries (%s)", n, size(promotion.number("behindBytes")))
	}
	return fmt.Sprintf("When it last heard a leader, at %s, %s. It lacks whatever the old group took in since.", heard.Local().Format(time.DateTime), behind)
}

func (s *session) haVerify([]string) error {
	stop := s.showProgress(func() string { return "the members are reading their data" })
	response, err := semp.SendAndWait[record](s.ctx, s.client, http.MethodPut, semp.Path("action", "ha", "verify"), nil)
	if stop(); err != nil {
		return err
	}
	result := response.Data
	s.answer(result, func() {
		s.out.table([]column{
			textColumn("Member", "address"), {"Index", func(r record) string { return choose(r.text("digest") == "", "", r.text("index")) }, true},
			{"Digest", func(r record) string {
				return choose(r.text("digest") == "", "none: "+r.text("problem"), r.text("digest"))
			}, false},
		}, result.parts("members"))
	})
	switch result.text("verdict") {
	case "different":
		return driver.Differs.Errorf("the members' data differs")
	case "incomplete":
		return driver.Unreachable.Errorf("not every member could be compared")
	}
	return nil
}
