package core

import (
	"slices"
	"testing"
)

// paths returns every path of 1 to depth of those levels.
func paths(levels []string, depth int) []string {
	all := slices.Clone(levels)
	for from := 0; depth > 1; depth-- {
		parents := all[from:]
		from = len(all)
		for _, parent := range parents {
			for _, level := range levels {
				all = append(all, parent+"/"+level)
			}
		}
	}
	return all
}

func TestFiltersCompareAsTheTopicsTheyMatch(t *testing.T) {
	topics := paths([]string{"a", "ab", "ac", "z", "$s", "$t", "#P2P", "_P2P", "#x"}, 3)
	matched := map[*Filter][]bool{}
	for syntax, levels := range map[Syntax][]string{
		SMF:  {"a", "ab", "a*", "*", ">", "$s", "$*", "#P2P", "#*"},
		MQTT: {"a", "+", "#", "_P2P"},
	} {
		for _, text := range paths(levels, 2) {
			f, err := ParseFilter(syntax, text)
			if first, _ := f.Literal(0); err != nil || first == ">" {
				continue
			}
			for _, topic := range topics {
				matched[&f] = append(matched[&f], f.Matches(topic))
			}
		}
	}
	for f, byF := range matched {
		for g, byG := range matched {
			overlaps, covers := false, true
			for i := range topics {
				overlaps, covers = overlaps || byF[i] && byG[i], covers && (byF[i] || !byG[i])
			}
			if f.Overlaps(*g) != overlaps || f.Covers(*g) != covers {
				t.Errorf("%s and %s: overlap is %v, want %v; cover is %v, want %v", f, g, f.Overlaps(*g), overlaps, f.Covers(*g), covers)
			}
		}
	}
}
