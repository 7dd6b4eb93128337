package config

import (
	"maps"
	"slices"
	"strings"
)

// Object is one node of a configuration. It never changes: a new configuration
// shares every subtree that stayed the same, so comparing pointers tells what
// a change touched.
type Object struct {
	Kind *Kind
	Name string
	// Origin is set when the object is made, and never changes.
	Origin Origin

	values   map[string]any
	children map[*Kind][]*Object // sorted by name
}

// Origin says who made an object. The values are stored.
type Origin string

// Origins. Clients make only endpoints and queues' subscriptions.
const (
	ByOperator Origin = ""
	ByClient   Origin = "client"
	// Temporary is a client's endpoint that does not outlive that client for long.
	Temporary Origin = "temporary"
)

// Empty returns the configuration of a broker that has no objects.
func Empty() *Object { return &Object{Kind: Broker} }

// Value returns the value of one of the kind's attributes.
func (o *Object) Value(a *Attribute) any {
	if v, ok := o.values[a.Name]; ok {
		return v
	}
	return a.Default
}

// SameSettings reports whether two objects have equal attributes, whatever their
// children. One that was stored before an attribute existed has its default.
func (o *Object) SameSettings(other *Object) bool {
	return !slices.ContainsFunc(o.Kind.Attributes, func(a *Attribute) bool { return o.Value(a) != other.Value(a) })
}

// Children returns the children of one kind, sorted by name. The caller must
// not change the slice. A nil object has no children.
func (o *Object) Children(k *Kind) []*Object {
	if o == nil {
		return nil
	}
	return o.children[k]
}

// Child returns the named child, or nil.
func (o *Object) Child(k *Kind, name string) *Object {
	siblings := o.Children(k)
	if i, found := search(siblings, name); found {
		return siblings[i]
	}
	return nil
}

func search(siblings []*Object, name string) (int, bool) {
	return slices.BinarySearchFunc(siblings, name, func(o *Object, name string) int { return strings.Compare(o.Name, name) })
}

// Find returns the object at path below o, or a NotFound error that names the
// first missing step.
func (o *Object) Find(path Path) (*Object, error) {
	for _, step := range path {
		if o = o.Child(step.Kind, step.Name); o == nil {
			return nil, errorf(NotFound, "%s %q does not exist", step.Kind.Noun, step.Name)
		}
	}
	return o, nil
}

// with returns a copy of o in which the object at path has those values, or is
// gone if values is nil. The path's parent must exist. The origin is for a new object.
func (o *Object) with(path Path, origin Origin, values map[string]any) *Object {
	return draft{}.with(o, path, origin, values)
}

// draft has the objects, and with a kind their lists of children, that a run of changes
// has copied. Nobody else sees those yet, so the next change need not copy them again.
type draft map[part]bool

type part struct {
	of   *Object
	kind *Kind
}

func (d draft) with(o *Object, path Path, origin Origin, values map[string]any) *Object {
	if !d[part{of: o}] {
		o = new(*o)
		o.children, d[part{of: o}] = maps.Clone(o.children), true
	}
	if len(path) == 0 {
		o.values = values
		return o
	}
	step := path[0]
	siblings := o.children[step.Kind]
	if !d[part{o, step.Kind}] {
		siblings, d[part{o, step.Kind}] = slices.Clone(siblings), true
	}
	i, found := search(siblings, step.Name)
	if !found {
		siblings = slices.Insert(siblings, i, &Object{Kind: step.Kind, Name: step.Name, Origin: origin})
	}
	if len(path) == 1 && values == nil {
		siblings = slices.Delete(siblings, i, i+1)
	} else {
		siblings[i] = d.with(siblings[i], path[1:], origin, values)
	}
	if o.children == nil {
		o.children = map[*Kind][]*Object{}
	}
	o.children[step.Kind] = siblings
	return o
}

// Diff calls changed for each child of kind k that differs between two
// versions of an object, in order of name. Either version may be nil, and so
// is a child on the side that lacks it.
func Diff(before, after *Object, k *Kind, changed func(before, after *Object)) {
	old, next := before.Children(k), after.Children(k)
	for len(old) > 0 || len(next) > 0 {
		switch {
		case len(next) == 0 || len(old) > 0 && old[0].Name < next[0].Name:
			changed(old[0], nil)
			old = old[1:]
		case len(old) == 0 || next[0].Name < old[0].Name:
			changed(nil, next[0])
			next = next[1:]
		default:
			if old[0] != next[0] {
				changed(old[0], next[0])
			}
			old, next = old[1:], next[1:]
		}
	}
}

// Step is one level of a Path.
type Step struct {
	Kind *Kind
	Name string
}

// Path leads from the root of a configuration to an object.
type Path []Step

// At returns the path of an object of kind k, given its ancestors' names from
// the top and then its own: At(Queue, "default", "orders").
func At(k *Kind, names ...string) Path {
	path := make(Path, len(names))
	for i := len(names) - 1; i >= 0; i-- {
		path[i], k = Step{k, names[i]}, k.Parent
	}
	return path
}

// Child returns the path of a child of the object at p.
func (p Path) Child(k *Kind, name string) Path { return append(slices.Clip(p), Step{k, name}) }

// Names returns the name attributes of every step.
func (p Path) Names() map[string]string {
	names := map[string]string{}
	for _, step := range p {
		for i, part := range step.Kind.SplitName(step.Name) {
			names[step.Kind.NameAttributes()[i]] = part
		}
	}
	return names
}

// Parent returns the path of the parent of the object at p.
func (p Path) Parent() Path { return p[:len(p)-1] }

// Last returns the step that names the object itself.
func (p Path) Last() Step { return p[len(p)-1] }
