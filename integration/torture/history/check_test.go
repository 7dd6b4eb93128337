package history

import (
	"bytes"
	"encoding/json"
	"go/build"
	"slices"
	"strings"
	"testing"
)

func event(kind Kind, n int) Event {
	return Event{Kind: kind, ID: ID{"p", n}, Consumer: "c", Sum: uint32(n)}
}

func with(e Event, change func(*Event)) Event {
	change(&e)
	return e
}

func got(n int) Event { return event(Deliver, n) }

func toD(e *Event) { e.Consumer = "d" }

func copyOf(n int, id string, marked bool) Event {
	return with(got(n), func(e *Event) { e.Copy, e.MayRepeat = id, marked })
}

func judge(least Tally, events ...Event) (rules []Rule, _ error) {
	var lines bytes.Buffer
	for _, e := range events {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return nil, err
		}
	}
	faults, _, err := Check(&lines, least)
	for _, f := range faults {
		rules = append(rules, f.Rule)
	}
	return rules, err
}

// start has 1 and 2 acknowledged, 3 without a verdict, 4 refused, and 5 and 6 in a
// transaction without a verdict.
func start() []Event {
	transacted := func(e *Event) { e.Transaction = 1 }
	return []Event{
		event(Join, 0), event(Send, 1), event(Send, 2), event(Ack, 1), event(Ack, 2), event(Send, 3), event(Send, 4), event(Refuse, 4),
		with(event(Send, 5), transacted), with(event(Send, 6), transacted),
	}
}

func TestEachFaultIsFoundAndNothingElse(t *testing.T) {
	resend := with(event(Send, 2), func(e *Event) { e.Resend = true })
	for name, c := range map[string]struct {
		then []Event
		want []Rule
	}{
		"only what was acknowledged":        {[]Event{got(1), got(2)}, nil},
		"all that may have been stored":     {[]Event{got(1), got(2), got(3), got(5), got(6)}, nil},
		"a late one without a verdict":      {[]Event{got(1), got(2), got(5), got(6), got(3)}, nil},
		"a marked redelivery":               {[]Event{got(1), got(2), copyOf(1, "", true)}, nil},
		"a marked redelivery of one copy":   {[]Event{copyOf(1, "a", false), got(2), copyOf(1, "a", true)}, nil},
		"a redelivery recorded first":       {[]Event{copyOf(1, "a", true), copyOf(1, "a", false), got(2)}, nil},
		"a copy for each unprotected send":  {[]Event{resend, got(1), copyOf(2, "a", false), copyOf(2, "b", false)}, nil},
		"a loss":                            {[]Event{got(2)}, []Rule{Lost}},
		"a loss at the end":                 {[]Event{got(1)}, []Rule{Lost}},
		"a silent consumer":                 {[]Event{got(1), got(2), {Kind: Join, Consumer: "d"}}, []Rule{Lost, Lost}},
		"a reordering":                      {[]Event{got(2), got(1)}, []Rule{Reordered}},
		"no order promised":                 {[]Event{got(1), got(2), {Kind: Join, Consumer: "d", Unordered: true}, with(got(2), toD), with(got(1), toD)}, nil},
		"overtaken by one without verdict":  {[]Event{got(1), got(3), got(2)}, []Rule{Reordered}},
		"a reordering under a mark":         {[]Event{got(2), copyOf(1, "", true)}, []Rule{Reordered}},
		"a duplicate":                       {[]Event{got(1), got(2), got(2)}, []Rule{Duplicated}},
		"a duplicate under a mark":          {[]Event{got(1), copyOf(2, "a", true), copyOf(2, "b", true)}, []Rule{Duplicated}},
		"a duplicate of a protected resend": {[]Event{event(Send, 2), got(1), got(2), got(2)}, []Rule{Duplicated}},
		"more copies than sends":            {[]Event{resend, got(1), got(2), got(2), got(2)}, []Rule{Duplicated}},
		"one copy twice without a mark":     {[]Event{got(1), copyOf(2, "a", false), copyOf(2, "a", false)}, []Rule{Unmarked}},
		"another payload":                   {[]Event{got(1), got(2), with(got(3), func(e *Event) { e.Sum++ })}, []Rule{Corrupted}},
		"a damaged payload":                 {[]Event{got(1), got(2), with(got(0), func(e *Event) { e.Damaged = true })}, []Rule{Corrupted}},
		"an invention":                      {[]Event{got(1), got(2), got(7)}, []Rule{NeverSent}},
		"a refused one":                     {[]Event{got(1), got(2), got(4)}, []Rule{Refused}},
		"a transaction's first half":        {[]Event{got(1), got(2), got(5)}, []Rule{HalfApplied}},
		"a transaction's second half":       {[]Event{got(1), got(2), got(6)}, []Rule{HalfApplied}},
	} {
		if rules, err := judge(nil, append(start(), c.then...)...); err != nil || !slices.Equal(rules, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, rules, err, c.want)
		}
	}
}

func TestAGroupsFaultsAreFoundAndNothingElse(t *testing.T) {
	split, outage, mend, send, ack := Event{Kind: Split}, Event{Kind: Outage}, Event{Kind: Mend}, event(Send, 1), event(Ack, 1)
	probe := with(send, func(e *Event) { e.ToMinority = true })
	replica := func(node string, index uint64, digest string) Event {
		return Event{Kind: Replica, Node: node, Index: index, Digest: digest}
	}
	for name, c := range map[string]struct {
		events []Event
		want   []Rule
	}{
		"an ack in an outage":           {[]Event{outage, send, ack, mend}, []Rule{Minority}},
		"an ack from the smaller side":  {[]Event{split, probe, ack, mend}, []Rule{Minority}},
		"an ack from the larger side":   {[]Event{split, send, ack, mend}, nil},
		"an ack that was on its way":    {[]Event{send, outage, send, ack, mend}, nil},
		"an ack after the mend":         {[]Event{outage, send, mend, outage, ack, mend}, nil},
		"an ack when all is well again": {[]Event{outage, mend, send, ack}, nil},
		"replicas that agree":           {[]Event{replica("a", 7, "x"), replica("b", 7, "x"), replica("c", 8, "y")}, nil},
		"replicas that differ":          {[]Event{replica("a", 7, "x"), replica("b", 8, "z"), replica("c", 7, "y")}, []Rule{Diverged}},
	} {
		if rules, err := judge(nil, c.events...); err != nil || !slices.Equal(rules, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, rules, err, c.want)
		}
	}
}

func TestARunThatDidTooLittleFails(t *testing.T) {
	events := append(start(), got(1), got(2), copyOf(2, "", true), Event{Kind: Kill})
	reached := Tally{string(Kill): 1, Of(Ack, "p"): 2, Of(Deliver, "c"): 3, Redelivered: 1, Resent: 0}
	if rules, err := judge(reached, events...); err != nil || rules != nil {
		t.Errorf("got %q, %v", rules, err)
	}
	for name, count := range reached {
		if rules, err := judge(Tally{name: count + 1}, events...); err != nil || !slices.Equal(rules, []Rule{TooLittle}) {
			t.Errorf("%s: got %q, %v", name, rules, err)
		}
	}
}

func TestAHistoryThatCannotBeIsAnError(t *testing.T) {
	for _, lines := range []string{`{"Kind":"ack","Number":1}`, `{"Kind":"deliver","Consumer":"c"}`, `{"Kind":"se`} {
		if _, _, err := Check(strings.NewReader(lines), nil); err == nil {
			t.Errorf("%s was accepted", lines)
		}
	}
}

func TestTheCheckerImportsNothingOfTheBroker(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	if err != nil || slices.ContainsFunc(pkg.Imports, func(path string) bool { return strings.HasPrefix(path, "sluice") }) {
		t.Errorf("it imports %q, %v", pkg.Imports, err)
	}
}
