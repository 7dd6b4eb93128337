package core

import (
	"slices"
	"strings"
)

// The methods in this file compare filters as the sets of topics that they match.
// They ignore a shared subscription's group.

func (l level) multiple() bool { return l.kind >= oneOrMore }

// Overlaps reports whether some topic matches both filters.
func (f Filter) Overlaps(g Filter) bool {
	if len(f.levels) > len(g.levels) {
		f, g = g, f
	}
	for i, a := range f.levels {
		b := g.levels[i]
		if !a.includes(b, i == 0) && !b.includes(a, i == 0) {
			return false
		} else if a.multiple() || b.multiple() {
			return true
		}
	}
	return len(f.levels) == len(g.levels) || g.levels[len(f.levels)].kind == zeroOrMore
}

// Covers reports whether f matches every topic that g does.
func (f Filter) Covers(g Filter) bool {
	for i, a := range f.levels {
		if i == len(g.levels) {
			return a.kind == zeroOrMore
		}
		b := g.levels[i]
		switch {
		case !a.includes(b, i == 0):
			return false
		case b.kind == zeroOrMore && i > 0: // g matches the parent too
			return a.kind == zeroOrMore
		case a.multiple():
			return true
		case b.multiple():
			return i+1 < len(f.levels) && f.levels[i+1].kind == zeroOrMore
		}
	}
	return len(f.levels) == len(g.levels)
}

// includes reports whether l accepts every name that other does, at one level.
func (l level) includes(other level, first bool) bool {
	if other.kind == literal {
		return l.matches(other.text, first)
	}
	hidden := first && l.text == "" && strings.HasPrefix(other.text, "$")
	return l.kind != literal && strings.HasPrefix(other.text, l.text) && !hidden
}

// Literal returns the filter's level at that depth, from 0, if it has no wildcard.
func (f Filter) Literal(depth int) (name string, ok bool) {
	if depth >= len(f.levels) || f.levels[depth].kind != literal {
		return "", false
	}
	return f.levels[depth].text, true
}

// HasLevel reports whether name is one of the filter's literal levels.
func (f Filter) HasLevel(name string) bool { return slices.Contains(f.levels, level{literal, name}) }

// Replace returns the filter with each literal level replaced by what value gives
// for it, which is never parsed. It reports false if a replacement is not exactly
// one level, or would be a reserved first level.
func (f Filter) Replace(value func(name string) (string, bool)) (Filter, bool) {
	f.levels = slices.Clone(f.levels)
	for i, l := range f.levels {
		if with, replaced := value(l.text); replaced && l.kind == literal {
			if with == "" || strings.Contains(with, "/") || i == 0 && hiddenFromWildcard(with, "") {
				return f, false
			}
			f.levels[i].text = with
		}
	}
	return f, true
}

// Widen returns the filter with a one-level wildcard in place of each level that is name.
func (f Filter) Widen(name string) Filter {
	f.levels = slices.Clone(f.levels)
	for i, l := range f.levels {
		if l == (level{literal, name}) {
			f.levels[i] = level{kind: prefixed}
		}
	}
	return f
}
