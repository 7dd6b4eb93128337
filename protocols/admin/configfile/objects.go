package configfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"sluice/core/config"
	"sluice/core/declare"
)

// object reads the object at path, or with an empty path the whole file. named is
// where its name stands, and nameKey the key that gave it, if one did.
func (p *parser) object(path declare.Path, named, body *yaml.Node, nameKey string) {
	kind, what, index := path.Kind(), "the file", len(p.file.Objects)
	o := declare.Object{Path: path, Attributes: config.Values{}}
	if len(path) > 0 {
		what = path[len(path)-1:].String()
		p.file.Objects, p.file.lines = append(p.file.Objects, o), append(p.file.lines, named.Line)
	}
	var ports *entry
	for _, e := range p.section(body, what) {
		switch child, a := kind.Child(e.key), kind.Attribute(e.key); {
		case child != nil:
			p.collection(path, child, e.value)
		case a != nil:
			p.attribute(&o, index, a, e)
		case kind == config.VPN && e.key == portsKey:
			ports = &e
		case nameKey != "" && (e.key == nameKey || e.key == kind.QualifierAttribute), len(path) == 0 && strings.HasPrefix(e.key, "x-"):
		default:
			p.fail(e.at.Line, "%s has no key %.80q%s", what, e.key, suggestKey(kind, e.key))
		}
	}
	if ports != nil {
		p.ports(&o, ports.value)
	}
	if kind == config.VPN && len(o.Attributes) == 0 { // it is named only for what is in it
		o.IfExists = declare.Leave
	}
	if len(path) > 0 {
		p.file.Objects[index] = o
	}
}

// collection reads a mapping by name, a list, or a single name.
func (p *parser) collection(parent declare.Path, kind *config.Kind, node *yaml.Node) {
	lines := map[string]int{}
	add := func(name string, named, body *yaml.Node, nameKey string) {
		name = qualified(kind, name)
		if err := kind.CheckName(name); err != nil {
			p.fail(named.Line, "the name of %s %.80q: %v", kind.Noun, name, err)
		} else if lines[name] != 0 {
			p.fail(named.Line, "%.80q is given twice; the first is on line %d", name, lines[name])
		} else if named.Style == 0 && strings.HasPrefix(named.Value, "\u00a0") {
			p.fail(named.Line, "a no-break space indents this line; YAML needs plain spaces")
		} else {
			lines[name] = named.Line
			p.object(parent.Child(kind, name), named, body, nameKey)
		}
	}
	items := node.Content
	switch {
	case node.Kind == yaml.MappingNode:
		for _, e := range p.mapping(node, 0) {
			if isNull(e.value) || e.value.Kind == yaml.MappingNode {
				p.refuseMisplaced(kind, e)
			}
			add(e.key, e.at, e.value, "")
		}
		return
	case isNull(node):
		return
	case node.Kind == yaml.ScalarNode && node.Style == 0 && (strings.ContainsAny(node.Value, " \t,") || strings.HasPrefix(node.Value, "-")):
		p.fail(node.Line, "%s must be a list, as in [a, b], or a mapping by name", kind.Collection)
	case node.Kind == yaml.ScalarNode:
		items = []*yaml.Node{node}
	}
	for _, item := range items {
		if item = resolve(item); !p.afford("") {
			return
		} else if item.Kind != yaml.MappingNode {
			if name, ok := p.text(item, "the name of a "+kind.Noun); ok {
				add(name, item, &yaml.Node{Kind: yaml.MappingNode}, "")
			}
		} else if name, key, ok := p.nameIn(kind, item); ok {
			add(name, item, item, key)
		}
	}
}

// refuseMisplaced catches a key that was indented too little or too much, and so would
// silently name an object: a queue called "subscriptions".
func (p *parser) refuseMisplaced(kind *config.Kind, e entry) {
	if e.at.Style == 0 && isKeyNear(kind, e.key) {
		p.fail(e.at.Line, "this would make a %s called %q; check the indentation, or quote the name", kind.Noun, e.key)
	}
}

func isKeyNear(kind *config.Kind, name string) bool {
	return kind.Child(name) != nil || kind.Parent.Child(name) != nil || kind == config.VPN && name == portsKey
}

// nameIn finds the name of a list's item, under "name" or as SEMP spells it.
func (p *parser) nameIn(kind *config.Kind, item *yaml.Node) (name, key string, ok bool) {
	entries := p.mapping(item, 0)
	at := slices.IndexFunc(entries, func(e entry) bool { return e.key == "name" || e.key == kind.NameAttribute })
	if at < 0 {
		p.fail(item.Line, "a %s in a list needs the key name; or leave out the dash, and make its name the key", kind.Noun)
		return "", "", false
	}
	name, ok = p.text(entries[at].value, "the name of a "+kind.Noun)
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.key == kind.QualifierAttribute }); i >= 0 && kind.QualifierAttribute != "" {
		qualifier, given := p.text(entries[i].value, kind.QualifierAttribute)
		if name, ok = qualifier+","+name, ok && given; ok && qualified(kind, name) != name {
			p.fail(entries[i].at.Line, "%s must be smf or mqtt", kind.QualifierAttribute)
		}
	}
	return name, entries[at].key, ok
}

const usualSyntax = "smf,"

// qualified completes the name of an ACL exception that does not say its syntax.
func qualified(kind *config.Kind, name string) string {
	if kind.QualifierAttribute == "" || strings.HasPrefix(name, usualSyntax) || strings.HasPrefix(name, "mqtt,") {
		return name
	}
	return usualSyntax + name
}
