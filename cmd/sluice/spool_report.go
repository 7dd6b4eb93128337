package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"sluice/cmd/sluice/internal/pubsub"
	"sluice/cmd/sluice/internal/terminal"
	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// writeDiagnosis writes a line for each finding, under headings, and ends with
// what is kept.
func writeDiagnosis(to io.Writer, d *spool.Diagnosis, repaired bool) error {
	out := bufio.NewWriter(to)
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(out, "%s:\n  %s\n", heading, pubsub.Harmless(strings.Join(lines, "\n  ")))
		}
	}
	var damage []string
	for _, place := range d.Damage {
		damage = append(damage, place.Describe())
	}
	section("Damage", damage)
	lost := losses(d)
	section("Lost", lost)
	section("Note", notes(d))
	keeps := "A repair would keep"
	switch {
	case len(damage) == 0:
		fmt.Fprintln(out, "No damage.")
		keeps = "The folder has"
	case len(lost) == 0:
		fmt.Fprintln(out, "Nothing is lost.")
	}
	if repaired {
		keeps = "The new folder has"
	}
	fmt.Fprintf(out, "%s %s, %s, %s and %s.\n", keeps, terminal.Count(d.VPNs, "message VPN"), terminal.Count(d.Endpoints, "endpoint"),
		terminal.Count(d.Messages, "waiting message"), terminal.Count(d.Retained, "retained message"))
	return out.Flush()
}

func losses(d *spool.Diagnosis) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if d.CheckpointLost {
		add("the checkpoint: the configuration and sessions as of then, and which endpoint held each older message")
	}
	for _, gap := range d.Gaps {
		add("unknown records, written %s", period(gap))
	}
	for _, loss := range d.Lost {
		add("%s: %s, msgId %s", holder(loss.Holder), terminal.Count(len(loss.Positions), "message"), runs(loss.Positions))
	}
	for _, topic := range d.LostRetained {
		add("VPN %q: the retained message of topic %q", topic.VPN, topic.Name)
	}
	for _, unlisted := range d.Unlisted {
		if unlisted.Name == "" {
			add("VPN %q: the checkpoint's list of %s; the intact ones are in a salvaged queue", unlisted.VPN, terminal.Count(unlisted.Messages, "retained message"))
		} else {
			add("%s: the checkpoint's list of %s; the intact ones are back in it, or in a salvaged queue", holder(unlisted.Holder), terminal.Count(unlisted.Messages, "message"))
		}
	}
	for _, session := range slices.SortedFunc(maps.Keys(d.Sessions), func(a, b state.Holder) int {
		return cmp.Or(cmp.Compare(a.VPN, b.VPN), cmp.Compare(a.Name, b.Name))
	}) {
		add("%s, which began after the damaged part", holder(session))
	}
	for _, refusal := range d.Configuration {
		add("a change to the %v", refusal)
	}
	return lines
}

func notes(d *spool.Diagnosis) (lines []string) {
	if d.Torn.File != "" {
		lines = append(lines, fmt.Sprintf("the last write before a crash is incomplete, and is left out: file %s, offset %d", d.Torn.File, d.Torn.Offset))
	}
	for _, strays := range d.Strays {
		lines = append(lines, fmt.Sprintf("%s, which is closed to clients, takes %s that had no known endpoint", holder(strays.Holder), terminal.Count(strays.Messages, "message")))
	}
	if d.InDoubt {
		lines = append(lines,
			"messages that had been consumed or refused may be back, and all are marked as redelivered",
			"changes to the configuration may be among what is lost, so review passwords and permissions")
	}
	if d.InGroup {
		lines = append(lines, "this is a group member's folder; a repair gives a single broker's, with this node's log as far as it goes")
	}
	return lines
}

var holderNouns = map[state.EndpointKind]string{
	state.Queue: "queue", state.TopicEndpoint: "topic endpoint", state.SessionQueue: "MQTT session",
	state.GroupQueue: "shared subscription", state.Temporary: "temporary endpoint",
}

func holder(h state.Holder) string {
	if h.VPN == "" {
		return fmt.Sprintf("%s %q", holderNouns[h.Kind], h.Name)
	}
	return fmt.Sprintf("VPN %q, %s %q", h.VPN, holderNouns[h.Kind], h.Name)
}

// runs writes ascending positions as in "1, 4-9".
func runs(positions []state.Seq) string {
	var parts []string
	for len(positions) > 0 {
		n := 1
		for n < len(positions) && positions[n] == positions[0]+state.Seq(n) {
			n++
		}
		part := fmt.Sprint(positions[0])
		if n > 1 {
			part += fmt.Sprint("-", positions[n-1])
		}
		parts, positions = append(parts, part), positions[n:]
	}
	return strings.Join(parts, ", ")
}

func period(gap state.Gap) string {
	at := func(t core.Millis) string { return time.UnixMilli(int64(t)).UTC().Format("2006-01-02T15:04:05.000Z") }
	switch {
	case gap.After != 0 && gap.Before != 0:
		return "between " + at(gap.After) + " and " + at(gap.Before)
	case gap.After != 0:
		return "after " + at(gap.After)
	case gap.Before != 0:
		return "before " + at(gap.Before)
	}
	return "at an unknown time"
}
