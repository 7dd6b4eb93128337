package core

import "strings"

// Siblings tells which other topics match the same filters as one did, at a fraction
// of the cost of matching them. It holds until the trie changes.
type Siblings[V comparable] struct {
	// parent is all of the topic but the name of its last level. It is empty if no other is known.
	parent string
	// ends are the nodes at which that name was looked up.
	ends []*trieNode[V]
	// name is that name, and checked says that no filter has it.
	name    string
	checked bool
}

// MatchFamily is Match, and makes s the topic's.
func (t *Trie[V]) MatchFamily(topic string, found []V, s *Siblings[V]) []V {
	clear(s.ends)
	split := strings.LastIndexByte(topic, '/') + 1
	*s = Siblings[V]{parent: topic[:split], name: topic[split:], ends: s.ends[:0]}
	return t.root.match(topic, true, found, s)
}

// Include reports whether a topic differs only in its last level, and no filter names either's.
func (s *Siblings[V]) Include(topic string) bool {
	name, below := strings.CutPrefix(topic, s.parent)
	if !below || s.parent == "" || strings.IndexByte(name, '/') >= 0 {
		return false
	}
	s.checked = s.checked || !s.named(s.name)
	return s.checked && !s.named(name)
}

func (s *Siblings[V]) named(name string) bool {
	for _, n := range s.ends {
		if n.literal(name) != nil {
			return true
		} else if n.wild == nil {
			continue
		}
		for _, p := range n.wild.prefixLengths {
			if p.length > 0 && p.length <= len(name) && n.wild.prefixed[name[:p.length]] != nil {
				return true
			}
		}
	}
	return false
}
