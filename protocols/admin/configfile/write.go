package configfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"sluice/core/config"
	"sluice/core/declare"
)

// Format returns the file that declares the objects, in which a parent comes before
// its children. Each secret that is Kept gets a variable; their names are returned.
// The text is harmless on a terminal.
func Format(objects []declare.Object) (text string, variables []string, _ error) {
	w := writer{children: map[string][]declare.Object{}, taken: map[string]bool{}}
	for _, o := range objects {
		if len(o.Path) > 0 {
			parent := o.Path[:len(o.Path)-1].Key()
			w.children[parent] = append(w.children[parent], o)
		}
	}
	encoded, err := yaml.Dump(w.object(declare.Object{}), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	var b strings.Builder
	for _, r := range string(encoded) {
		if isHidden(r) { // and so within double quotes, where YAML has Go's escapes
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String(), w.variables, err
}

func isHidden(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }

type writer struct {
	// children are by their parent's key.
	children  map[string][]declare.Object
	variables []string
	taken     map[string]bool
}

func bare(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

var plainlySafe = regexp.MustCompile(`^[\pL/][\pL\pN_./>*+@ -]*$`)

func quoted(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	switch {
	case strings.HasPrefix(text, "-----BEGIN ") && strings.Contains(text, "\n") && !strings.ContainsFunc(text, isHidden):
		node.Style = yaml.LiteralStyle
	case plainlySafe.MatchString(text):
		node.Style = 0
	case shellVariable.MatchString(text):
		node.Style |= yaml.TaggedStyle
	}
	return node
}

func add(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, bare(key), value)
}

func inline(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: pairs}
}

func (w *writer) object(o declare.Object) *yaml.Node {
	kind, body, ports := o.Path.Kind(), &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
	if kind == config.VPN && len(o.Attributes) == 0 { // or it would keep the settings that it finds
		add(body, config.VPNEnabled.Name, bare("true"))
	}
	for _, a := range kind.Attributes {
		value, given := o.Attributes[a.Name]
		text, isText := value.(string)
		port := slices.IndexFunc(Ports, func(port Port) bool { return port.Service.Port.Attribute == a })
		switch {
		case o.Hashes[a.Name] != "":
			add(body, a.Name, inline(bare(hashKey), quoted(string(o.Hashes[a.Name]))))
		case slices.Contains(o.Kept, a.Name):
			add(body, a.Name, inline(bare(envKey), bare(w.variable(o.Path, a)), bare(orKeepKey), bare("true")))
		case !given:
		case port >= 0 && fmt.Sprint(value) == "0":
			add(ports, Ports[port].Name, bare("off"))
		case port >= 0:
			add(ports, Ports[port].Name, bare(fmt.Sprint(value)))
		case isText:
			add(body, a.Name, quoted(text))
		default:
			add(body, a.Name, bare(fmt.Sprint(value)))
		}
	}
	if ports.Content != nil {
		add(body, portsKey, ports)
	}
	for _, child := range kind.Children {
		if collection := w.collection(child, w.children[o.Path.Key()]); collection.Content != nil {
			add(body, child.Collection, collection)
		}
	}
	return body
}

// collection is a list of names for a kind that has nothing else.
func (w *writer) collection(kind *config.Kind, siblings []declare.Object) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	if len(kind.Attributes)+len(kind.Children) == 0 {
		node.Kind = yaml.SequenceNode
	}
	for _, o := range siblings {
		if o.Path.Kind() != kind {
			continue
		}
		name := quoted(o.Path.Name())
		if short := strings.TrimPrefix(name.Value, usualSyntax); qualified(kind, short) == name.Value {
			name = quoted(short)
		}
		if isKeyNear(kind, name.Value) {
			name.Style = yaml.DoubleQuotedStyle
		}
		if node.Content = append(node.Content, name); node.Kind == yaml.MappingNode {
			node.Content = append(node.Content, w.object(o))
		}
	}
	return node
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// variable makes up a name for a secret's, which no other has.
func (w *writer) variable(path declare.Path, a *config.Attribute) string {
	words := []string{"SECRET"}
	for _, step := range path {
		words = append(words, step.Name)
	}
	stem := notInVariable.ReplaceAllString(strings.ToUpper(strings.Join(append(words, strings.TrimPrefix(a.Name, "authentication")), "_")), "_")
	name := stem
	for n := 2; w.taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", stem, n)
	}
	w.taken[name], w.variables = true, append(w.variables, name)
	return name
}
