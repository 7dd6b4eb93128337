package core

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func mustParse(t testing.TB, syntax Syntax, text string) Filter {
	t.Helper()
	f, err := ParseFilter(syntax, text)
	if err != nil {
		t.Fatalf("ParseFilter(%q): %v", text, err)
	}
	return f
}

func TestFiltersKeepTheirDialect(t *testing.T) {
	for _, c := range []struct {
		syntax         Syntax
		filter         string
		matches, skips []string
	}{
		{SMF, "a/b", []string{"a/b"}, []string{"A/b", "a/b/c", "a/b/", "a"}},
		{SMF, "a/*", []string{"a/b", "a/*", "a/"}, []string{"a", "a/b/c"}},
		{SMF, "a/*/c/*", []string{"a/b/c/d"}, []string{"a/c/d", "a/b/c/d/e"}},
		{SMF, "a/red*/c", []string{"a/red/c", "a/redder/c"}, []string{"a/re/c", "a/red/x/c"}},
		{SMF, "a/*b", []string{"a/*b"}, []string{"a/xb"}},
		{SMF, "a/b*c", []string{"a/b*c"}, []string{"a/bxc", "a/bc"}},
		{SMF, "a/>", []string{"a/b", "a/b/c", "a/"}, []string{"a", "ab/c"}},
		{SMF, "a/*/c/>", []string{"a/b/c/d/e"}, []string{"a/b/c"}},
		{SMF, "a/b>", []string{"a/b>"}, []string{"a/bc", "a/b/c"}},
		{SMF, "a/>/c", []string{"a/>/c"}, []string{"a/b/c"}},
		{SMF, ">", []string{"a", "a/b", "#LOG/x"}, []string{"#P2P/v:b/c", "$SYS/x"}},
		{SMF, "*/x", []string{"a/x"}, []string{"$SYS/x", "#P2P/x"}},
		{SMF, "#P2*/x", []string{"#P2Q/x"}, []string{"#P2P/x"}},
		{SMF, "$S*/x", []string{"$SYS/x"}, []string{"SYS/x"}},
		{SMF, "a/+/#", []string{"a/+/#"}, []string{"a/b/c"}},
		{SMF, "#share/g/a/*", []string{"a/b"}, []string{"#share/g/a/b"}},
		{MQTT, "a/#", []string{"a", "a/", "a/b/c"}, []string{"ab"}},
		{MQTT, "a/+/#", []string{"a/b", "a//c"}, []string{"a"}},
		{MQTT, "#", []string{"a", "/", "a/$b"}, []string{"$SYS", "#P2P/x"}},
		{MQTT, "+/+", []string{"/a", "a/", "/"}, []string{"a", "$a/b"}},
		{MQTT, "$SYS/#", []string{"$SYS", "$SYS/a"}, []string{"SYS"}},
		{MQTT, "a/*/>", []string{"a/*/>"}, []string{"a/b/c"}},
		{MQTT, "!a//b. c", []string{"!a//b. c"}, []string{"a//b. c", "!a/b. c"}},
		{MQTT, "_P2P/v:b/#", []string{"#P2P/v:b", "#P2P/v:b/c"}, []string{"_P2P/v:b"}},
		{MQTT, "_P2P", []string{"#P2P"}, []string{"_P2P"}},
		{MQTT, "$share/g/#", []string{"a"}, []string{"$share/g/a"}},
	} {
		f := mustParse(t, c.syntax, c.filter)
		var trie Trie[int]
		trie.Add(f, 1)
		for _, topic := range slices.Concat(c.matches, c.skips) {
			var tree TopicTree[int]
			tree.Set(topic, 1)
			want := slices.Contains(c.matches, topic)
			got := [...]bool{f.Matches(topic), len(trie.Match(topic, nil)) == 1, len(slices.Collect(tree.Matching(f))) == 1}
			if got != [...]bool{want, want, want} {
				t.Errorf("%q on %q: filter, trie and tree say %v, want %v", c.filter, topic, got, want)
			}
		}
	}
}

func TestInvalidFiltersAreRefused(t *testing.T) {
	tooDeep, tooLong := strings.Repeat("a/", MaxTopicLevels)+"a", strings.Repeat("a", MaxTopicBytes+1)
	for syntax, filters := range map[Syntax][]string{
		SMF:  {"", "/a", "a//b", "a/", "a\x00", "\xff", "#share/g", "#share//a", "#share/g*/a", tooDeep, tooLong},
		MQTT: {"", "a/#/b", "a#", "a/red+", "+a", "$share/g", "$share/g/", "$share//a", "$share/+/a", "$share/#/a", tooDeep, tooLong},
	} {
		for _, filter := range filters {
			if _, err := ParseFilter(syntax, filter); !errors.Is(err, InvalidFilter) {
				t.Errorf("syntax %d, %.20q: got %v", syntax, filter, err)
			}
		}
		mustParse(t, syntax, tooDeep[2:])
		mustParse(t, syntax, tooLong[1:])
	}
}

func TestTopicLimits(t *testing.T) {
	for topic, valid := range map[string]bool{
		"a": true, "/": true, "*/>/+/#": true, "é": true, "": false, "a\x00": false, "\xc3": false,
		strings.Repeat("a", 4096): true, strings.Repeat("a", 4097): false,
		strings.Repeat("/", 127): true, strings.Repeat("/", 128): false,
	} {
		if err := CheckTopic(topic); (err == nil) != valid || err != nil && ReasonOf(err) != InvalidTopic {
			t.Errorf("%.20q (%d bytes): %v", topic, len(topic), err)
		}
	}
}

func TestAQueueHasATopicInEveryProtocol(t *testing.T) {
	if got := Topic(TopicFromMQTT("_P2P/QUE/a/b")); got != Queue("a/b") || TopicToMQTT(got.Topic()) != "_P2P/QUE/a/b" {
		t.Errorf("got %+v", got)
	}
	if got := TopicFromMQTT("_P2Px/_P2P"); got != "_P2Px/_P2P" {
		t.Errorf("only a whole first level changes, got %q", got)
	}
}

func TestTrieAndTreeAgreeWithPlainMatching(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	join := func(words ...string) string {
		levels := make([]string, 1+rng.IntN(3))
		for i := range levels {
			levels[i] = words[rng.IntN(len(words))]
		}
		return strings.Join(levels, "/")
	}
	var (
		trie    Trie[int]
		tree    TopicTree[string]
		filters = map[int]Filter{}
		topics  = map[string]bool{}
	)
	for range 4000 {
		f, err := ParseFilter(Syntax(rng.IntN(2)), join("a", "ab", "a*", "ab*", "*", ">", "+", "#", "$", "$*", ""))
		topic := join("a", "ab", "abc", "", "$x", "#P2P", "*")
		if err != nil {
			continue
		}
		if id := rng.IntN(600); filters[id].levels != nil {
			trie.Remove(filters[id], id)
			delete(filters, id)
		} else {
			trie.Add(f, id)
			filters[id] = f
		}
		if topics[topic] = !topics[topic]; topics[topic] {
			tree.Set(topic, topic)
		} else {
			tree.Delete(topic)
		}

		var wantIDs []int
		for id, each := range filters {
			if each.Matches(topic) {
				wantIDs = append(wantIDs, id)
			}
		}
		if got := trie.Match(topic, nil); !sameSet(got, wantIDs) {
			t.Fatalf("%q matches filters %v, want %v", topic, got, wantIDs)
		}
		var siblings Siblings[int]
		trie.MatchFamily(topic, nil, &siblings)
		for _, name := range []string{"a", "abc", "", "z", "z/z"} {
			if other := topic[:strings.LastIndex(topic, "/")+1] + name; siblings.Include(other) && !sameSet(trie.Match(other, nil), wantIDs) {
				t.Fatalf("%q passes for a sibling of %q", other, topic)
			}
		}
		var wantTopics []string
		for each, present := range topics {
			if present && f.Matches(each) {
				wantTopics = append(wantTopics, each)
			}
		}
		if got := slices.Collect(tree.Matching(f)); !sameSet(got, wantTopics) {
			t.Fatalf("%q matches topics %q, want %q", f, got, wantTopics)
		}
	}

	for id, f := range filters {
		trie.Remove(f, id)
	}
	for topic := range topics {
		tree.Delete(topic)
	}
	if trie.root.literals != nil || trie.root.wild != nil || len(tree.children) != 0 {
		t.Errorf("nodes are left over: %+v, %+v", trie.root, tree)
	}
}

func TestAWideLevelFindsEachNameAsItGrowsShrinksAndChurns(t *testing.T) {
	var trie Trie[int]
	first, next := 0, 0
	topic := func(n int) string { return "wide/" + strconv.Itoa(n) }
	for _, width := range []int{5 * sievedLiterals, 10, 2 * sievedLiterals} {
		for range 10 * sievedLiterals {
			trie.Add(mustParse(t, MQTT, topic(next)), next)
			for next++; next-first > width; first++ {
				trie.Remove(mustParse(t, MQTT, topic(first)), first)
			}
			for _, n := range []int{first, (first + next) / 2, next - 1} { // also while a sieve is being replaced
				if got := trie.Match(topic(n), nil); !slices.Equal(got, []int{n}) {
					t.Fatalf("%s matches %v among %d to %d", topic(n), got, first, next-1)
				}
			}
		}
		for n := first - 100; n < next+100; n++ {
			if got := trie.Match(topic(n), nil); slices.Equal(got, []int{n}) != (first <= n && n < next) {
				t.Fatalf("%s matches %v among %d to %d", topic(n), got, first, next-1)
			}
		}
	}
}

func sameSet[T int | string](a, b []T) bool {
	slices.Sort(a)
	slices.Sort(b)
	return slices.Equal(a, b)
}

func FuzzFilter(f *testing.F) {
	f.Add(true, "$share/g/a/+/#", "a/b")
	f.Add(false, "a/re*/>", "a/red/c")
	f.Fuzz(func(t *testing.T, mqtt bool, text, topic string) {
		filter, err := ParseFilter(map[bool]Syntax{true: MQTT}[mqtt], text)
		if err != nil || CheckTopic(topic) != nil {
			return
		}
		var trie Trie[int]
		trie.Add(filter, 1)
		if got := len(trie.Match(topic, nil)); (got == 1) != filter.Matches(topic) || got > 1 {
			t.Fatalf("the trie finds %q %d times for %q", text, got, topic)
		}
	})
}

func BenchmarkTrieMatch(b *testing.B) {
	var trie Trie[int]
	for i, text := range []string{"plant/+/line/+/temp", "plant/7/#", "other/#"} {
		trie.Add(mustParse(b, MQTT, text), i)
	}
	var found []int
	b.ReportAllocs()
	for b.Loop() {
		found = trie.Match("plant/7/line/3/temp", found[:0])
	}
}
