package core

import (
	"slices"
	"strings"
)

// Trie holds values under filters of either dialect, and finds those whose
// filter matches a topic. The zero value is empty. Match may be called from
// several goroutines, but not beside Add or Remove.
type Trie[V comparable] struct {
	root trieNode[V]
}

type trieNode[V comparable] struct {
	literals map[string]*trieNode[V]
	// wild is nil unless a wildcard is among the children.
	wild   *wildcards[V]
	values []V
	// index is nil in all but the few nodes that are large.
	index *nodeIndex[V]
}

type nodeIndex[V comparable] struct {
	// positions indexes values once there are too many to search.
	positions map[V]int
	// names has those of literals once there are many.
	names nameSieve
}

func (n *trieNode[V]) indexed() *nodeIndex[V] {
	if n.index == nil {
		n.index = &nodeIndex[V]{}
	}
	return n.index
}

func (n *trieNode[V]) positions() map[V]int {
	if n.index == nil {
		return nil
	}
	return n.index.positions
}

type wildcards[V comparable] struct {
	oneOrMore, zeroOrMore *trieNode[V]
	prefixed              map[string]*trieNode[V]
	// prefixLengths has the distinct lengths among those, so that matching need not try each.
	prefixLengths []prefixLength
}

type prefixLength struct{ length, children int }

const (
	searchedValues = 16
	sievedLiterals = 4096
)

// Add stores v under f. It must not be there already.
func (t *Trie[V]) Add(f Filter, v V) {
	n := &t.root
	for _, l := range f.levels {
		child := n.child(l)
		if child == nil {
			child = &trieNode[V]{}
			n.setChild(l, child)
		}
		n = child
	}
	n.values = append(n.values, v)
	if positions := n.positions(); positions != nil {
		positions[v] = len(n.values) - 1
	} else if len(n.values) > searchedValues {
		n.indexed().positions = make(map[V]int, len(n.values))
		for i, each := range n.values {
			n.index.positions[each] = i
		}
	}
}

// Remove takes v from under f, if it is there.
func (t *Trie[V]) Remove(f Filter, v V) { t.root.remove(f.levels, v) }

func (n *trieNode[V]) remove(levels []level, v V) {
	if len(levels) == 0 {
		n.removeValue(v)
		return
	}
	child := n.child(levels[0])
	if child == nil {
		return
	}
	child.remove(levels[1:], v)
	if len(child.values) == 0 && child.literals == nil && child.wild == nil {
		n.setChild(levels[0], nil)
	}
}

func (n *trieNode[V]) removeValue(v V) {
	positions := n.positions()
	i, found := positions[v]
	if positions == nil {
		i = slices.Index(n.values, v)
		found = i >= 0
	}
	if !found {
		return
	}
	last := len(n.values) - 1
	n.values[i] = n.values[last]
	if positions != nil {
		positions[n.values[i]] = i
		delete(positions, v)
	}
	n.values = slices.Delete(n.values, last, last+1)
}

func (n *trieNode[V]) child(l level) *trieNode[V] {
	switch {
	case l.kind == literal:
		return n.literals[l.text]
	case n.wild == nil:
		return nil
	case l.kind == oneOrMore:
		return n.wild.oneOrMore
	case l.kind == zeroOrMore:
		return n.wild.zeroOrMore
	}
	return n.wild.prefixed[l.text]
}

// setChild adds one or, with nil, removes one.
func (n *trieNode[V]) setChild(l level, child *trieNode[V]) {
	if l.kind == literal {
		if setEntry(&n.literals, l.text, child); child != nil {
			n.sift(l.text)
		}
		return
	} else if n.wild == nil {
		n.wild = &wildcards[V]{}
	}
	switch w := n.wild; l.kind {
	case oneOrMore:
		w.oneOrMore = child
	case zeroOrMore:
		w.zeroOrMore = child
	default:
		before := len(w.prefixed)
		setEntry(&w.prefixed, l.text, child)
		i := slices.IndexFunc(w.prefixLengths, func(p prefixLength) bool { return p.length == len(l.text) })
		if i < 0 {
			w.prefixLengths = append(w.prefixLengths, prefixLength{len(l.text), 1})
		} else if w.prefixLengths[i].children += len(w.prefixed) - before; w.prefixLengths[i].children == 0 {
			w.prefixLengths = slices.Delete(w.prefixLengths, i, i+1)
		}
	}
	if w := n.wild; w.oneOrMore == nil && w.zeroOrMore == nil && w.prefixed == nil {
		n.wild = nil
	}
}

// sift follows the addition of a literal.
func (n *trieNode[V]) sift(name string) {
	if len(n.literals) >= sievedLiterals {
		n.indexed().names.added(name, n.literals, len(n.literals))
	} else if n.index != nil {
		n.index.names = nameSieve{}
	}
}

func (n *trieNode[V]) literal(name string) *trieNode[V] {
	if n.index != nil && n.index.names.excludes(name) {
		return nil
	}
	return n.literals[name]
}

// setEntry deletes for nil, and leaves no empty map.
func setEntry[T any](in *map[string]*T, key string, value *T) {
	if value != nil && *in == nil {
		*in = map[string]*T{key: value}
	} else if value != nil {
		(*in)[key] = value
	} else if delete(*in, key); len(*in) == 0 {
		*in = nil
	}
}

// Match appends to found the value of every filter that matches topic.
func (t *Trie[V]) Match(topic string, found []V) []V {
	return t.root.match(topic, true, found, nil)
}

func (n *trieNode[V]) match(topic string, first bool, found []V, s *Siblings[V]) []V {
	name, rest, more := strings.Cut(topic, "/")
	if !more && s != nil {
		s.ends = append(s.ends, n)
	}
	if n.wild == nil {
		return n.literal(name).descend(rest, more, found, s)
	} else if !first || !hiddenFromWildcard(name, "") {
		found = n.wild.zeroOrMore.appendValues(n.wild.oneOrMore.appendValues(found))
	}
	found = n.literal(name).descend(rest, more, found, s)
	for _, p := range n.wild.prefixLengths {
		if p.length <= len(name) && (!first || !hiddenFromWildcard(name, name[:p.length])) {
			found = n.wild.prefixed[name[:p.length]].descend(rest, more, found, s)
		}
	}
	return found
}

func (n *trieNode[V]) descend(rest string, more bool, found []V, s *Siblings[V]) []V {
	switch {
	case n == nil:
		return found
	case more:
		return n.match(rest, false, found, s)
	case n.wild != nil:
		found = n.wild.zeroOrMore.appendValues(found)
	}
	return n.appendValues(found)
}

func (n *trieNode[V]) appendValues(found []V) []V {
	if n == nil {
		return found
	}
	return append(found, n.values...)
}
