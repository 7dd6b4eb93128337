package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Counts that a Tally has besides those of each Kind.
const (
	Redelivered = "redelivery"
	Resent      = "resend"
	// Doomed counts the messages that were first sent to nodes without a majority.
	Doomed = "send to a minority"
	// Agreed counts the hashes that matched another node's.
	Agreed = "replicas that agree"
)

// Tally counts events by Kind, and also those of each client by what Of returns.
type Tally map[string]int

// Of names the count of one client's events of a kind.
func Of(kind Kind, client string) string { return string(kind) + "/" + client }

func (t Tally) add(e Event) {
	t[string(e.Kind)]++
	switch e.Kind {
	case Ack, Refuse:
		t[Of(e.Kind, e.Publisher)]++
	case Deliver:
		t[Of(e.Kind, e.Consumer)]++
	}
	if e.Resend {
		t[Resent]++
	}
}

// String has a line for each count.
func (t Tally) String() string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprintf(&lines, "%9d  %s\n", t[name], name)
	}
	return lines.String()
}

// Short lists the counts that are below those of least.
func (t Tally) Short(least Tally) (short []string) {
	for _, name := range slices.Sorted(maps.Keys(least)) {
		if t[name] < least[name] {
			short = append(short, fmt.Sprintf("%s: %d of %d", name, t[name], least[name]))
		}
	}
	return short
}
