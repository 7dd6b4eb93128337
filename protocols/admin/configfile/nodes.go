package configfile

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// parser turns YAML's nodes into a File. It goes on after a mistake, to find the others.
type parser struct {
	file     *File
	sources  Sources
	mistakes []mistake
	// reported keeps an anchor's mistake from being repeated for each alias.
	reported       map[mistake]bool
	entries, bytes int
}

func (p *parser) fail(line int, format string, args ...any) {
	if m := (mistake{line, fmt.Sprintf(format, args...)}); !p.reported[m] {
		p.reported[m], p.mistakes = true, append(p.mistakes, m)
	}
}

// afford counts an entry and its text, and reports whether the limits allow them.
func (p *parser) afford(text string) bool {
	p.entries, p.bytes = p.entries+1, p.bytes+len(text)
	if p.entries > maxEntries || p.bytes > maxTextBytes {
		p.fail(0, "with its aliases and files it has more than %d entries or %d MiB; apply it in parts", maxEntries, maxTextBytes>>20)
		return false
	}
	return true
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// text returns a scalar as it was typed, whatever type YAML would give it: 007 and no are names too.
func (p *parser) text(node *yaml.Node, what string) (string, bool) {
	switch {
	case node.Kind != yaml.ScalarNode:
		p.fail(node.Line, "%s must be one value, not a list or a mapping", what)
	case node.Tag == "!" || node.Style&yaml.TaggedStyle != 0 && node.ShortTag() != "!!str" && node.ShortTag() != "!!int" && node.ShortTag() != "!!bool":
		p.fail(node.Line, "%s starts with !, and so needs quotes", what)
	case node.Anchor != "" && node.Value == "" && isNull(node):
		p.fail(node.Line, "%s starts with &, and so needs quotes", what)
	case isNull(node) && node.Value == "":
		p.fail(node.Line, `%s has no value; text that starts with # needs quotes, and empty text is ""`, what)
	case node.Style == 0 && (strings.HasPrefix(node.Value, "“") || strings.HasPrefix(node.Value, "‘")):
		p.fail(node.Line, "%s has typographic quotes; YAML needs straight ones", what)
	default:
		return node.Value, p.afford(node.Value)
	}
	return "", false
}

// entry is a key of a mapping, with its value.
type entry struct {
	key   string
	at    *yaml.Node
	value *yaml.Node
}

// maxMergeDepth also ends a mapping that merges itself.
const maxMergeDepth = 16

// mapping returns a mapping's entries, and then those that it merges with << and does not override.
func (p *parser) mapping(node *yaml.Node, depth int) (all []entry) {
	lines, merged := map[string]int{}, []*yaml.Node{}
	for i := 0; i+1 < len(node.Content) && p.afford(""); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		if key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode {
			merged = append(merged, value.Content...)
		} else if key.ShortTag() == "!!merge" {
			merged = append(merged, value)
		} else if text, ok := p.text(key, "a key"); ok && lines[text] != 0 {
			p.fail(key.Line, "%.80q is given twice; the first is on line %d", text, lines[text])
		} else if ok {
			lines[text], all = key.Line, append(all, entry{text, key, value})
		}
	}
	for _, source := range merged {
		if !p.afford("") {
			break
		} else if resolve(source).Kind != yaml.MappingNode || depth == maxMergeDepth {
			p.fail(source.Line, "<< takes mappings, nested at most %d deep", maxMergeDepth)
			continue
		}
		for _, e := range p.mapping(resolve(source), depth+1) {
			if lines[e.key] == 0 {
				lines[e.key], all = e.at.Line, append(all, e)
			}
		}
	}
	return all
}

// section is mapping for a node that may be empty, or something else by mistake.
func (p *parser) section(node *yaml.Node, what string) []entry {
	if node.Kind == yaml.MappingNode {
		return p.mapping(node, 0)
	} else if isNull(node) {
		return nil
	}
	hint := ""
	if node.Kind == yaml.ScalarNode && strings.ContainsAny(node.Value, ":=") {
		hint = ", with a colon and a plain space"
	}
	p.fail(node.Line, "%s must hold lines of key: value%s", what, hint)
	return nil
}
